"""Where a run keeps its private files. Light to import, as every pytest session asks."""

import tempfile
from pathlib import Path

PREFIX = "kubeproof-run-"


def folder_of(run: str) -> Path:
    return Path(tempfile.gettempdir()).absolute() / f"{PREFIX}{run}"
