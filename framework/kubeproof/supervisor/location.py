"""Where a run keeps its private files. Light to import, as every pytest session asks."""

import secrets
import tempfile
from pathlib import Path

PREFIX = "kubeproof-run-"
STARTED_RUN = "_KUBEPROOF_STARTED_RUN"
"""The environment variable by which `kubeproof run` hands pytest a run that it has begun to set up."""


def new_run_id() -> str:
    return secrets.token_hex(3)


def folder_of(run: str) -> Path:
    return Path(tempfile.gettempdir()).absolute() / f"{PREFIX}{run}"
