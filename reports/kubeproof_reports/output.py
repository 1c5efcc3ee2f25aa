"""The folder that a run's reports go to. Every pytest session imports this, so it imports no report."""

import secrets
import shutil
import time
from pathlib import Path

RESULTS = "results.json"
JUNIT = "junit.xml"
PAGE = "report.html"
ALLURE = "allure-results"
FAILURES = "failures"
CLUSTER_LOGS = "cluster-logs"
OPERATOR_LINES = "operator-on-this-spec.log"
# What a certificate's bundle adds.
REPORT = "conformance.yaml"
LOG = "log.txt"
README = "README.md"
BADGE = "badge.svg"
CHECKSUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"
_RUNS = ("reports", "runs")
_MARK = ".kubeproof"
_FILES = (RESULTS, JUNIT, PAGE)
_FOLDERS = (ALLURE, FAILURES, CLUSTER_LOGS)


def default_folder(base: Path) -> Path:
    return base.joinpath(*_RUNS, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def prepare(folder: Path) -> None:
    """Clear an earlier run's reports away, so that they cannot be taken for this one's. Nothing else is touched."""
    if not (folder / _MARK).exists():
        for name in (*_FILES, *_FOLDERS):
            if (folder / name).exists():
                raise FileExistsError(0, f"it holds a {name} that kubeproof did not write")
    mark(folder)
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)


def would_clear(folder: Path, other: Path) -> bool:
    """Whether preparing the folder would remove reports from the other one."""
    folder, other = folder.resolve(), other.resolve()
    return other == folder or any(other.is_relative_to(folder / name) for name in _FOLDERS)


def mark(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).write_text("The reports in this folder are replaced by the next run that is sent here.\n")
    if folder.parent.parts[-2:] == _RUNS and not (folder.parent / ".gitignore").exists():
        (folder.parent / ".gitignore").write_text("*\n")


def file_in(folder: Path, name: str | Path) -> Path | None:
    """The regular file of this name, unless it is missing or lies outside the folder, which may be anyone's."""
    try:
        file = (folder / name).resolve()
        return file if file.is_relative_to(folder.resolve()) and file.is_file() else None
    except (OSError, RuntimeError, ValueError):  # A name too long, a loop of links, a NUL.
        return None
