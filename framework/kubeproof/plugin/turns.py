"""Keeping xdist's workers in one group of specs at a time, so that the operator restarts only between groups.

The supervisor cannot tell a worker that is between two specs from one that has left the group. So each worker holds
a lock for every group that it may still come to, and a spec starts once no lock of an earlier group is held. Waits
point only backwards, and a lock ends with its process, so neither the order of tests nor a crash can deadlock them.
"""

from collections.abc import Generator

import pytest
from filelock import FileLock

from kubeproof.plugin.collection.selection import turns_of
from kubeproof.plugin.run import RUN, uses_kube
from kubeproof.supervisor.folder import RunFolder

TURNS = "turns"
"""The record in the run's folder that holds each item's group."""


def take_turns(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Call at collection: xdist sends no test before all its workers have collected."""
    given = getattr(config, "workerinput", {})
    if given.get("kubeproof-in-order") and any(turns := turns_of(items)):
        folder = RunFolder(config.stash[RUN].id)
        folder.create()
        if given["workerid"] == "gw0":
            folder.write(TURNS, turns)
        config.pluginmanager.register(_Turns(folder, given["workerid"], dict(zip(items, turns, strict=True))))


class _Turns:
    def __init__(self, folder: RunFolder, worker: str, turns: dict[pytest.Item, int]) -> None:
        self._folder = folder.path
        self._turns = turns
        self._over = 0
        """All groups before this one are known to be over."""
        self._locks = [FileLock(folder.path / f"turn-{turn}-{worker}.lock") for turn in range(max(turns.values()))]
        for lock in self._locks:
            lock.acquire()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Generator[None]:
        self._move_on(item)
        try:
            return (yield)
        finally:
            self._move_on(nextitem)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        while uses_kube(item) and self._over < self._turns[item]:
            for path in self._folder.glob(f"turn-{self._over}-*.lock"):
                with FileLock(path).acquire(poll_interval=0.01):
                    pass
            self._over += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._move_on(None)

    def _move_on(self, item: pytest.Item | None) -> None:
        for lock in self._locks[: self._turns[item] if item else None]:
            lock.release()
