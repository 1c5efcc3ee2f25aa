"""The folder that a run's reports go to."""

import secrets
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubeproof_reports.results import Results

RESULTS = "results.json"
FAILURES = "failures"
CLUSTER_LOGS = "cluster-logs"
_RUNS = ("reports", "runs")
_MARK = ".kubeproof"
_FILES = (RESULTS, "junit.xml", "report.html")
_FOLDERS = ("allure-results", FAILURES, CLUSTER_LOGS)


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


def write_reports(results: "Results", folder: Path) -> None:
    from kubeproof_reports.allure import write_allure
    from kubeproof_reports.html import report_page
    from kubeproof_reports.junit import write_junit

    write_junit(results, folder / "junit.xml")
    write_allure(results, folder / "allure-results", folder)
    (folder / "report.html").write_text(report_page(results, folder), encoding="utf-8")
    # Last, and whole or not at all: its presence says that the rest is complete.
    draft = folder / f"{RESULTS}.draft"
    draft.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / RESULTS)
