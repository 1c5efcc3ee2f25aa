"""A worker's places in the pool."""

from collections.abc import Generator
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path

import pytest

from kubeproof.errors import BadInput, KubeproofError
from kubeproof.kube.context import SpecContext
from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import RUN, is_worker, uses_kube, worker_name
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.supervisor.client import Reservation, ask, join
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.pool import Need
from kubeproof.supervisor.protocol import Choose, Reserve, WorkerId
from kubeproof.system.processes import Identity
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target

_WORTH_A_START = 1e6  # Seconds of waiting work. The engine has decided that by itself.


class Reservations:
    def __init__(self, config: pytest.Config, target: Target | None) -> None:
        self.backlog: dict[pytest.Item, float] = {}
        self.next_item: pytest.Item | None = None
        self._config = config
        self._run = config.stash[RUN]
        self._target = target
        self._ahead: Reservation | None = None
        """For the next spec."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> Generator[None, object, object]:
        self.next_item, ahead = nextitem, self._ahead
        try:
            return (yield)
        finally:
            if ahead and ahead is self._ahead:  # The spec was skipped before it needed its place.
                self._ahead = None
                self.reserve_ahead()
                ahead.release()

    def pytest_unconfigure(self) -> None:
        if self._ahead:
            self._ahead.release()

    def need_of(self, item: pytest.Item) -> Need | None:
        """None if it will not get as far as an environment."""
        spec = item.stash[SPEC]
        known = self._target.configurations if self._target else [DEFAULT_CONFIGURATION]
        if not uses_kube(item) or spec.configuration not in known or claims.why_unsupported(spec, self._target):
            return None
        return self.need(item)

    def need(self, item: pytest.Item) -> Need:
        # Alone, a spec is also credited with the requests that bear no sign of it.
        is_watched = ATTEMPT in item.stash or (self._run.settings.injects_faults and not is_worker(self._config))
        return Need(item.stash[SPEC].configuration, item.stash[SPEC].serial or is_watched)

    def begin(self, item: pytest.Item, token: str, *, is_module: bool, module: SpecContext | None) -> Reservation:
        reservation, self._ahead = self._ahead, None
        try:
            reservation = reservation or self._reserve(item, module.token if module else None)
            reservation.begin(token, is_module=is_module, module=module.token if module else None)
            operator = reservation.facts.operator
            if self._run.settings.injects_faults and not (operator and operator.write_lock):
                how = f"{operator.name} is run as {operator.run_as}" if operator else "no target is named"
                raise BadInput(f"faults need an operator that kubeproof runs as a process or as local pods, and {how}")
            return reservation
        except KubeproofError:
            if reservation:
                reservation.release()
            raise

    def reserve_ahead(self) -> None:
        """Call it before a release, or the pool might restart the operator between two specs that are alike."""
        if is_worker(self._config) and not self._ahead and self.next_item and self.need_of(self.next_item):
            with suppress(KubeproofError):  # That spec will meet it.
                self._ahead = self._reserve(self.next_item, None)

    def for_engine(self, number: int, release: Path | None) -> Reservation | None:
        """An environment to itself. The first is waited for, and a further one is None if the pool has no room."""
        worker = self._worker(f"{worker_name(self._config)}/{number}")
        need = Need(DEFAULT_CONFIGURATION, alone=True, release=release)
        if number and not ask(self._supervisor, Choose(worker, [need], _WORTH_A_START)):
            return None
        reservation = Reservation(self._supervisor, Reserve(worker, need, 0))
        if number:  # The reservation now holds the place that was chosen.
            ask(self._supervisor, Choose(worker, []))
        return reservation

    def _reserve(self, item: pytest.Item, beside: str | None) -> Reservation:
        worker = self._worker(worker_name(self._config))
        return Reservation(self._supervisor, Reserve(worker, self.need(item), self.backlog.get(item, 0), beside))

    def _worker(self, name: str) -> WorkerId:
        return WorkerId(self._run.id, self._owner, name, self._run.settings.keep_operator)

    @cached_property
    def _owner(self) -> Identity:
        return Identity.of(self._run.owner_pid)

    @cached_property
    def _supervisor(self) -> RunFolder:
        settings = self._run.settings_for(self._target.path if self._target else None)
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        # The supervisor inherits our standard error, to show its progress while it starts.
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            return join(self._run.id, self._owner, settings)
