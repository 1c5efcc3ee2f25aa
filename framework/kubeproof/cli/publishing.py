"""Making a run's folder fit to hand to strangers."""

import os
import shutil
from pathlib import Path
from typing import Any

from kubeproof.debug.redaction import Redactor
from kubeproof.targets.target import Target
from kubeproof_reports import output
from kubeproof_reports.results import Results

_FREE_TEXT = ("reason", "message", "causes", "title", "text", "object", "replay", "hot_loops")
# An environment has many a USE_TOKEN=true, and blanking each "true" would shred the bundle.
_SHORTEST_SECRET = 8


def redactor_for(target: Target) -> Redactor:
    """Each spec hides its own secrets. This hides those that the operator was started with, and may have printed."""
    process = target.file.run.process
    sources = [os.environ, process.env if process else {}, *(each.env for each in target.configurations.values())]
    variables = [
        {"name": name, "value": value}
        for source in sources
        for name, value in source.items()
        if len(value) >= _SHORTEST_SECRET
    ]
    redactor = Redactor()
    redactor.learn_from({"kind": "Process", "env": variables})
    return redactor


def make_publishable(folder: Path, results: Results, redactor: Redactor) -> Results:
    for file in (folder / output.FAILURES).rglob("*"):
        if file.is_file():
            file.write_text(redactor.text(file.read_text(encoding="utf-8", errors="replace")), encoding="utf-8")
    results = Results.model_validate(_redacted(results.model_dump(), redactor))
    output.write_reports(results, folder)
    # The one is hundreds of files that repeat results.json, and nothing can vouch for what is in the other.
    for name in ("allure-results", output.CLUSTER_LOGS):
        if (folder / name).exists():
            shutil.rmtree(folder / name)
    return results


def _redacted(value: Any, redactor: Redactor, field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each, redactor, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, redactor, field) for each in value]
    return redactor.text(value) if isinstance(value, str) and field in _FREE_TEXT else value
