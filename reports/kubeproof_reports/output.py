"""The folder that a run's reports go to. Every pytest session imports this, so it imports no report."""

import contextlib
import hashlib
import json
import secrets
import time
from collections.abc import Callable, Iterable
from pathlib import Path

RESULTS = "results.json"
JUNIT = "junit.xml"
PAGE = "report.html"
SUMMARY = "summary.md"
ALLURE = "allure-results"
FAILURES = "failures"
CLUSTER_LOGS = "cluster-logs"
COVERAGE = "coverage"
STORED = ".findings"
"""Scenarios that later runs replay first. No run clears them."""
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
"""A line for each file that kubeproof has written in the folder, with its digest. No other is ever replaced."""
_ALWAYS_WRITTEN = (RESULTS, JUNIT, PAGE, f"{ALLURE}/environment.properties", f"{ALLURE}/categories.json")
_FOLDERS = (ALLURE, FAILURES, CLUSTER_LOGS, COVERAGE)


def default_folder(base: Path) -> Path:
    return base.joinpath(*_RUNS, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def is_default(folder: Path) -> bool:
    return folder.parent.parts[-2:] == _RUNS


def prepare(folder: Path, inputs: Callable[[], Iterable[Path]] = tuple) -> None:
    """Clear an earlier run's reports away, so that they cannot be taken for this one's.

    `inputs` gives the files and folders that this run reads. They stay, and if one is of a finding, all findings do.
    """
    own = _unchanged(folder)
    read = [each.resolve() for each in inputs()] if own else []
    read = [each for each in read if each.is_relative_to(folder.resolve()) and each != folder.resolve()]
    if any(each.is_relative_to(folder.resolve() / FAILURES) for each in read):
        read.append(folder.resolve() / FAILURES)
    kept = {name: digest for name, digest in own.items() if any(map((folder / name).resolve().is_relative_to, read))}
    _remove(folder, own.keys() - kept.keys())
    for name in _ALWAYS_WRITTEN:
        if _exists(folder / name):
            raise FileExistsError(0, f"it holds a {name} that is not as this kubeproof wrote it; move that away")
    _mark(folder)
    (folder / _MARK).write_text("".join(_line(name, digest, "input") for name, digest in kept.items()))


def write(folder: Path, name: str | Path, content: str | bytes) -> Path:
    """Whole or not at all. It replaces only what this run has written, and raises FileExistsError for any other."""
    file, name = folder / name, Path(name).as_posix()
    data = content.encode(errors="replace") if isinstance(content, str) else content
    digest = hashlib.sha256(data).hexdigest()
    if _exists(file):
        present = _digest_of(folder, name)
        if present == digest:
            return file
        if [name, present, "report"] not in _entries(folder):
            raise FileExistsError(0, f"it holds a {name} that this run did not write; move that away")
    _mark(folder)
    with (folder / _MARK).open("a") as mark:
        mark.write(_line(name, digest, "report"))
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    return file


def remove(folder: Path, *names: str) -> None:
    """What kubeproof has written under these names of files or folders."""
    _remove(folder, [each for each in _unchanged(folder) if any(map(Path(each).is_relative_to, names))])


def unused_name(folder: Path, name: Path) -> Path:
    """For a new subfolder, where an earlier run's may have had to stay."""
    number, unused = 1, name
    while _exists(folder / unused):
        number += 1
        unused = name.with_name(f"{name.name}-{number}")
    return unused


def would_clear(folder: Path, other: Path) -> bool:
    """Whether preparing the folder would remove reports from the other one."""
    folder, other = folder.resolve(), other.resolve()
    return other == folder or any(other.is_relative_to(folder / name) for name in _FOLDERS)


def file_in(folder: Path, name: str | Path) -> Path | None:
    """The regular file of this name, unless it is missing or lies outside the folder, which may be anyone's."""
    try:
        file = (folder / name).resolve()
        return file if file.is_relative_to(folder.resolve()) and file.is_file() else None
    except (OSError, RuntimeError, ValueError):  # A name too long, a loop of links, a NUL.
        return None


def _mark(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / _MARK).is_symlink():
        raise FileExistsError(0, f"its {_MARK} is a link")
    if is_default(folder) and not _exists(folder.parent / ".gitignore"):
        (folder.parent / ".gitignore").write_text("*\n")


def _line(name: str, digest: str, role: str) -> str:
    return json.dumps([name, digest, role]) + "\n"


def _entries(folder: Path) -> list[list[str]]:
    """A line that cannot be read proves nothing, so its file stays."""
    entries = []
    for line in (folder / _MARK).read_bytes().splitlines() if (folder / _MARK).is_file() else ():
        with contextlib.suppress(ValueError, TypeError):
            name, digest, role = map(str, json.loads(line))
            entries.append([name, digest, role])
    return entries


def _unchanged(folder: Path) -> dict[str, str]:
    return {name: digest for name, digest, _ in _entries(folder) if _digest_of(folder, name) == digest}


def _digest_of(folder: Path, name: str) -> str | None:
    file = None if (folder / name).is_symlink() else file_in(folder, name)
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else None


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / name).unlink()
        with contextlib.suppress(OSError):  # It is not empty.
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _exists(path: Path) -> bool:
    return path.is_symlink() or path.exists()
