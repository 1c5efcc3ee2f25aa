"""Which user and group ids a user namespace gets."""

import contextlib
import json
import os
import pwd
from collections.abc import Iterator
from pathlib import Path

from kubeproof.errors import ClusterError
from kubeproof.system.processes import run

MOST_IDS = 2**16
_REMEDY = "install the package uidmap or shadow-utils, and give your user a range in /etc/subuid and /etc/subgid"


class Pause:
    """Holds bubblewrap up between making its user namespace and using it, so that the ids can be mapped."""

    def __init__(self, *, pauses: bool = True) -> None:
        (self._info, info), (resume, self._resume) = os.pipe(), os.pipe()
        self.options = ["--info-fd", str(info), *(("--userns-block-fd", str(resume)) if pauses else ())]
        self.descriptors = [info, resume] if pauses else [info]
        self._theirs = (info, resume)

    @contextlib.contextmanager
    def first_process(self) -> Iterator[int | None]:
        """Once bubblewrap has been started. None if it has failed before that."""
        for each in self._theirs:
            os.close(each)
        with os.fdopen(self._info, "rb") as info, os.fdopen(self._resume, "wb"):
            text = b""
            while not text.endswith(b"}\n") and (line := info.readline()):
                text += line
            yield json.loads(text)["child-pid"] if text else None


def map_all(pid: int) -> None:
    """Each id to itself, which takes root."""
    for kind in ("uid", "gid"):
        _map_to_itself(pid, kind)


def map_ours(pid: int) -> str | None:
    """This user becomes root, and its subordinate ids the others. Returns why there are no others, if so."""
    problems = []
    for kind, own in (("uid", os.getuid()), ("gid", os.getgid())):
        try:
            _map_many(pid, kind, own)
        except (ClusterError, OSError) as error:
            problems.append(f"{error}; {_REMEDY}")
            if kind == "gid":
                Path(f"/proc/{pid}/setgroups").write_text("deny")
            Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {own} 1")
    return next(iter(problems), None)


def first_subordinate(table: str, names: set[str]) -> int | None:
    """In the text of /etc/subuid, of a range that is large enough."""
    rows = (line.strip().split(":") for line in table.splitlines())
    ranges = (row[1:] for row in rows if len(row) == 3 and row[0] in names and "".join(row[1:]).isdecimal())
    return next((int(start) for start, count in ranges if start and int(count or 0) >= MOST_IDS - 1), None)


def _map_to_itself(pid: int, kind: str) -> None:
    """In two ranges, as none may span two of the namespace above."""
    Path(f"/proc/{pid}/{kind}_map").write_text(f"0 0 1\n1 1 {MOST_IDS - 1}")


def _map_many(pid: int, kind: str, own: int) -> None:
    if os.getuid() == own == 0:
        _map_to_itself(pid, kind)
        return
    names, table = {str(os.getuid())}, Path(f"/etc/sub{kind}")
    with contextlib.suppress(KeyError):  # In a container the user may have no account.
        names.add(pwd.getpwuid(os.getuid()).pw_name)
    if (start := first_subordinate(table.read_text(), names)) is None:
        raise ClusterError(f"{table} has no range of {MOST_IDS - 1} ids for this user")
    run([f"new{kind}map", *map(str, (pid, 0, own, 1, 1, start, MOST_IDS - 1))])
