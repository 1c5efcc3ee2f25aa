"""A run's private folder: its credentials, its logs, and a record of what it started."""

import contextlib
import json
import os
import shutil
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kubeproof.errors import ClusterError
from kubeproof.supervisor.location import PREFIX, folder_of
from kubeproof.system.processes import Identity, poll
from kubeproof.system.scratch import scratch_is_full

_LONGEST_SOCKET_PATH = 100  # 104 on macOS and 108 on Linux.
_STOP_SECONDS = 600


@dataclass(frozen=True)
class RunFolder:
    """Each record is a small JSON file with one writer:

    owner       the process that the run lives and dies with, unless it is kept
    supervisor  the supervisor's process
    settings    what the supervisor is to start
    target      the fingerprint of a kept cluster's target file, as the supervisor read it
    eager       the operator is to start at once, not with the first spec
    own_suites  only kubeproof's conformance suites will run
    attached    in place of a supervisor: the id of the kept cluster that serves this run
    kept        why the supervisor outlives its run, and what it runs
    problem     what the supervisor could not undo
    """

    run: str

    @classmethod
    def all(cls) -> Iterator[Self]:
        for path in sorted(folder_of("").parent.glob(f"{PREFIX}*")):
            folder = cls(path.name.removeprefix(PREFIX))
            if folder.is_private():
                yield folder

    @property
    def path(self) -> Path:
        return folder_of(self.run)

    @property
    def socket(self) -> str:
        return str(self.path / "socket")

    @property
    def children(self) -> Path:
        return self.path / "children"

    @property
    def log(self) -> Path:
        return self.path / "supervisor.log"

    def create(self) -> None:
        if len(os.fsencode(self.socket)) > _LONGEST_SOCKET_PATH:
            raise ClusterError(f"{self.path.parent} is too long a path to hold a socket; set TMPDIR to a shorter one")
        if full := scratch_is_full():
            raise ClusterError(full)
        try:
            self.path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise ClusterError(f"cannot create {self.path}: {error.strerror}") from None
        if not self.is_private():
            raise ClusterError(f"{self.path} exists and is not private to this user")
        self.children.mkdir(exist_ok=True)

    def is_private(self) -> bool:
        try:
            status = self.path.lstat()
        except FileNotFoundError:
            return False
        return status.st_uid == os.getuid() and not status.st_mode & 0o077

    def read(self, record: str) -> Any:
        try:
            return json.loads((self.path / f"{record}.json").read_text())
        except FileNotFoundError:
            return None

    def write(self, record: str, value: object) -> None:
        draft = self.path / f"{record}.draft"
        draft.write_text(json.dumps(value))
        draft.replace(self.path / f"{record}.json")

    def living(self, record: str) -> Identity | None:
        """The owner or the supervisor, if it is alive."""
        text = self.read(record)
        return process if text and (process := Identity.parse(text)).is_alive() else None

    def is_abandoned(self) -> bool:
        if self.read("owner") or self.read("supervisor"):
            return not self.living("owner") and not self.living("supervisor")
        try:
            return time.time() - self.path.stat().st_mtime > 60  # Its maker may be about to write its owner.
        except FileNotFoundError:
            return False

    def orphans(self) -> list[Identity]:
        return [child for note in self.children.glob("*") if (child := Identity.parse(note.name)).is_alive()]

    def remove(self) -> str | None:
        """Stop the supervisor and all it started, and delete the folder. Returns what could not be undone."""
        if supervisor := self.living("supervisor"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(supervisor.pid, signal.SIGTERM)
            poll(lambda: not supervisor.is_alive(), _STOP_SECONDS)
            supervisor.kill_group()
        return self.erase()

    def erase(self) -> str | None:
        from kubeproof.clusters.kind import delete_owned_cluster  # Each worker imports this module, and erases nothing.

        for orphan in self.orphans():
            orphan.kill_group()
        problem: str | None = self.read("problem")
        try:
            delete_owned_cluster(self.path)
        except ClusterError as error:
            return str(error)  # The folder stays, so that a later run tries again.
        shutil.rmtree(self.path, ignore_errors=True)
        return problem
