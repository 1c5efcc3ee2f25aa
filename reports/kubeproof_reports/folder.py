"""Reading a run's folder. It may come from anywhere, so no name or link in it may lead outside."""

from pathlib import Path

from kubeproof_reports.output import RESULTS
from kubeproof_reports.results import BadResults, Results


def file_in(folder: Path, name: str | Path) -> Path | None:
    """The regular file of this name, unless it is missing or lies outside the folder."""
    try:
        file = (folder / name).resolve()
        return file if file.is_relative_to(folder.resolve()) and file.is_file() else None
    except (OSError, RuntimeError, ValueError):  # A name too long, a loop of links, a NUL.
        return None


def load_folder(folder: Path) -> Results:
    if not folder.is_dir():
        raise BadResults(f"{folder} is not a folder; name the one that a run had as --out")
    if not file_in(folder, RESULTS):
        raise BadResults(f"{folder} has no {RESULTS} of its own: it is not a run's --out, or that run did not end")
    return Results.load(folder / RESULTS)
