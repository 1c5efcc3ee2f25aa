"""The worker's half of the scheduler.

An xdist worker starts a test only when it knows the next one. Choosing that one so early would tie it to a worker that
may be busy for long, and to an environment that may not be free by then. So the scheduler follows each spec with a
placeholder, which is never reported. It also carries the fault trials, which xdist must not count as tests.
"""

import pickle
from collections.abc import Generator
from pathlib import Path

import pytest

from kubeproof.plugin.collection.marker import SPEC, Spec
from kubeproof.plugin.running.reruns import Reruns, run_unreported
from kubeproof.plugin.running.state import STATE, SpecState


class _Placeholder(pytest.Item):
    def runtest(self) -> None:
        """Only its teardown matters."""


class PlaceholderPlugin:
    def __init__(self, trial_file: Path, reruns: Reruns) -> None:
        self._trial_file = trial_file
        self._reruns = reruns

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        item = _Placeholder.from_parent(session, name="session")
        item.stash[SPEC], item.stash[STATE] = Spec(item.nodeid, item.name, item.nodeid), SpecState()
        session.items.append(item)
        try:
            return (yield)
        finally:
            session.items.remove(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not isinstance(item, _Placeholder):
            return None
        if self._trial_file.exists():
            trial = pickle.loads(self._trial_file.read_bytes())
            self._trial_file.write_bytes(pickle.dumps(self._reruns.run_trial(item.session, trial)))
        if nextitem is None and (teardown := run_unreported(item)[-1]).failed:  # Of a session's fixture.
            item.ihook.pytest_runtest_logreport(report=teardown)
        return True
