"""A bundle's folder: its files, their limits and their checksums. Nothing outside it is ever opened."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from kubeproof_reports.certificate.rejected import Rejected, some
from kubeproof_reports.output import BADGE, CHECKSUMS, JUNIT, LOG, README, REPORT, RESULTS, SIGNATURE

MOST_ENTRIES = 10_000
DEEPEST_FOLDER = 5
LARGEST_BUNDLE = 512 * 2**20
LARGEST_FILE = 64 * 2**20
LARGEST_SUMMARY = 2 * 2**20

_SUMMARIES = (REPORT, README, BADGE, CHECKSUMS, SIGNATURE)
_REQUIRED = (REPORT, RESULTS, JUNIT, LOG, README, BADGE)
_CHECKSUM_LINE = re.compile(r"([0-9a-f]{64})  (.*\S)")
_LINE_ENDINGS = (
    "has had its line endings converted to CRLF, as git does with core.autocrlf; "
    "commit the bundle's .gitattributes with it, and check it out again"
)


def read_files(folder: Path) -> dict[str, bytes]:
    """By their paths within the folder. Each is read once, so what is parsed is what was checked.

    Hidden files are no part of a bundle: git, file managers and artifact stores add and drop them.
    """
    files, room = {}, LARGEST_BUNDLE
    for name in _regular_files(folder):
        limit = LARGEST_SUMMARY if name in _SUMMARIES else LARGEST_FILE
        try:
            with open(folder / name, "rb", opener=_without_following) as file:
                files[name] = content = file.read(limit + 1)
        except OSError as error:
            raise Rejected(f"cannot read {name}: {error.strerror}") from None
        if len(content) > limit:
            raise Rejected(f"{name} is larger than the limit of {limit >> 20} MiB")
        if (room := room - len(content)) < 0:
            raise Rejected(f"the bundle is larger than the limit of {LARGEST_BUNDLE >> 20} MiB")
    return files


def checksums_of(files: dict[str, bytes]) -> bytes:
    """As `sha256sum` writes them."""
    names = sorted(files.keys() - {CHECKSUMS, SIGNATURE})
    return os.fsencode("".join(f"{_checksum(files[name])}  {name}\n" for name in names))


def require_intact(files: dict[str, bytes]) -> None:
    listed = _listed(files)
    if missing := {*_REQUIRED, *listed} - files.keys():
        raise Rejected(f"missing from the bundle: {some(missing)}")
    if added := files.keys() - listed.keys() - {CHECKSUMS, SIGNATURE}:
        raise Rejected(f"not listed in {CHECKSUMS}: {some(added)}")
    if edited := [name for name, checksum in listed.items() if _checksum(files[name]) != checksum]:
        if all(_checksum(files[name].replace(b"\r\n", b"\n")) == listed[name] for name in edited):
            raise Rejected(f"{edited[0]} {_LINE_ENDINGS}")
        raise Rejected(f"edited since the checksums were written: {some(edited)}")


def _listed(files: dict[str, bytes]) -> dict[str, str]:
    """The names are only ever looked up among the files that were found, never opened."""
    if CHECKSUMS not in files:
        raise Rejected(f"missing from the bundle: {CHECKSUMS}")
    if b"\r\n" in files[CHECKSUMS]:
        raise Rejected(f"{CHECKSUMS} {_LINE_ENDINGS}")
    listed: dict[str, str] = {}
    for number, line in enumerate(files[CHECKSUMS].splitlines(), 1):
        if not (found := _CHECKSUM_LINE.fullmatch(os.fsdecode(line))):
            raise Rejected(f"{CHECKSUMS} was edited: line {number} is not a checksum, two spaces and a name")
        checksum, name = found.groups()
        if name.startswith("/") or ".." in name.split("/"):
            raise Rejected(f"{CHECKSUMS} names a path outside the bundle: {name}")
        if name in listed:
            raise Rejected(f"{CHECKSUMS} lists {name} twice")
        listed[name] = checksum
    return listed


def _regular_files(root: Path) -> Iterator[str]:
    pending, entries = [Path()], 0
    while pending:
        folder = pending.pop()
        if len(folder.parts) > DEEPEST_FOLDER:
            raise Rejected(f"{folder} is more than {DEEPEST_FOLDER} folders deep")
        try:
            with os.scandir(root / folder) as listing:
                for entry in listing:
                    if (entries := entries + 1) > MOST_ENTRIES:
                        raise Rejected(f"the bundle has more than {MOST_ENTRIES} files and folders")
                    if entry.name.startswith("."):
                        continue
                    name, mode = folder / entry.name, entry.stat(follow_symlinks=False).st_mode
                    if stat.S_ISDIR(mode):
                        pending.append(name)
                    elif stat.S_ISREG(mode):
                        yield name.as_posix()
                    else:
                        raise Rejected(f"{name} is {'a symbolic link' if stat.S_ISLNK(mode) else 'not a regular file'}")
        except OSError as error:
            raise Rejected(f"cannot read {root / folder}: {error.strerror}") from None


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
