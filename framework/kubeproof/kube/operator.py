"""What a spec may do to the operator under test: read its log, stop it, upgrade it, and inject faults."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

import pytest

from kubeproof.api import Object, reference
from kubeproof.errors import BadInput, KubeproofError
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.journal import OperatorRequest
from kubeproof.kube.context import SpecContext
from kubeproof.supervisor.protocol import OperatorFacts
from kubeproof.system.processes import read_from
from kubeproof.targets.target import locate_target


class Operator:
    def __init__(self, context: SpecContext) -> None:
        self._context = context
        self._facts = context.reservation.facts.operator
        self._log_start = self._facts.log.stat().st_size if self._facts else 0
        self._log_read = self._log_start
        self._requests: list[OperatorRequest] = []
        self._reading = threading.Lock()
        facts = self._facts
        self.deployment = facts.controller.reference if facts and facts.controller else None
        self.service_account = _named("v1", "ServiceAccount", facts.service_account if facts else None)
        self.can_be_stopped = bool(facts and facts.fixed_configuration is None)

    def log(self, *, new: bool = False) -> str:
        """What the operator has printed since this spec began; with `new`, the whole lines since the last such call."""
        if not (self._facts and new):
            return read_from(self._facts.log, self._log_start) if self._facts else ""
        with self._reading, self._facts.log.open("rb") as file:
            file.seek(self._log_read)
            content = file.read()
            self._log_read += (length := content.rfind(b"\n") + 1)
        return content[:length].decode(errors="replace")

    def requests(self) -> list[OperatorRequest] | None:
        """All that it has sent since this spec began, oldest first. None where it does not run behind the proxy."""
        self._to_itself("observe")
        self._context.judges_requests = True
        if error := self._context.reservation.error:
            raise error
        if self._context.write_lock is None:
            return None
        with self._reading:
            self._requests += self._context.reservation.new_requests()
            return self._requests[:]

    @contextmanager
    def exits(self) -> Iterator[list[str]]:
        """During the block, each exit of the operator's is described in the list, and does not end the run."""
        self._to_itself("crash")
        exits: list[str] = []
        self._context.reservation.allow_exits(exits)
        try:
            yield exits
        finally:
            self._context.reservation.allow_exits(None)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """The operator is down during the block, and ready again after it. Skips the spec if it cannot be stopped."""
        facts = self._to_itself("stop")
        if facts.fixed_configuration is not None:
            pytest.skip(f"the operator is run as {facts.run_as}, so kubeproof cannot stop it")
        with self._between_restarts():
            self._context.reservation.set_operator(running=False)
        try:
            yield
        finally:
            self._context.reservation.set_operator(running=True)

    def upgrade(self, target: str | os.PathLike[str] | None = None) -> None:
        """Roll out another target file's install and image, or with None the run's own again, and wait until ready."""
        self._replace(target, is_upgrade=True)

    def install(self, target: str | os.PathLike[str] | None = None) -> None:
        """As `upgrade`, but as if nothing had been installed before, so that a chart's crds/ count too."""
        self._replace(target, is_upgrade=False)

    def _replace(self, target: str | os.PathLike[str] | None, *, is_upgrade: bool) -> None:
        facts = self._to_itself("upgrade")
        if facts.run_as != "pods":
            pytest.skip(f"the operator is run as {facts.run_as}, and an upgrade needs --run-as pods")
        beside = target is not None and (self._context.folder / target).exists()
        path = None if target is None else locate_target(os.fspath(target), self._context.folder if beside else None)
        self._context.history.note_write()
        with self._between_restarts():
            self._context.reservation.install(path, is_upgrade=is_upgrade)
        self._context.client.discovery.forget()

    def kill_leader(self) -> Object:
        """Kill the container that holds the operator's Lease, which is left to expire. Returns its pod."""
        facts = self._to_itself("kill")
        if facts.run_as != "pods" or facts.write_lock is None:
            pytest.skip("a leader can be killed only where the operator runs as pods on the local cluster")
        self._context.history.note_write()
        with self._between_restarts():
            return self._context.reservation.kill_leader()

    def _to_itself(self, verb: str) -> OperatorFacts:
        if self._facts is None:
            raise BadInput(f"there is no operator to {verb}; name a target")
        if not self._context.reservation.need.alone:
            raise BadInput(f"other specs share the operator; mark this one with @pytest.mark.serial to {verb} it")
        return self._facts

    def _between_restarts(self) -> AbstractContextManager[object]:
        lock = self._context.write_lock
        return lock.writing() if lock else nullcontext()


def _named(api_version: str, kind: str, key: tuple[str, str] | None) -> Object | None:
    return reference(api_version, kind, key[1], key[0]) if key else None


@contextmanager
def injected(context: SpecContext, text: str, on_enter: Callable[[], object], timeout: float | str) -> Iterator[None]:
    __tracebackhide__ = True
    on_enter()
    fault, operator = Fault.parse(text), context.reservation.facts.operator
    if operator is None:
        raise BadInput("there is no operator to inject a fault into; name a target")
    if not context.reservation.need.alone:
        raise BadInput("other specs share the operator; mark this one with @pytest.mark.serial to inject a fault")
    if context.write_lock is None:
        pytest.skip(
            f"the operator is run as {operator.run_as}, and faults need a process, or pods on the local cluster"
        )
    number = arm(context, fault)
    try:
        yield
    except Exception:
        # If the spec catches the exception and goes on, the fault must be over all the same, and must have fired.
        with suppress(KubeproofError):
            if disarm(context, number).at is None:
                context.history.guards.append(partial(_fail_as_unfired, context, fault))
        raise
    if disarm(context, number, context.history.timeouts.seconds(timeout)).at is None:
        _fail_as_unfired(context, fault)


def _fail_as_unfired(context: SpecContext, fault: Fault) -> None:
    __tracebackhide__ = True
    requests = context.reservation.traffic().requests
    seen = [f"{each['count']} x {each['verb']} {each['resource']}" for each in requests] or ["none"]
    ending = "A fault that never fired proves nothing."
    raise ExpectationFailed(f"Expected the fault '{fault}' to fire. The operator's requests were:", seen, ending)


def arm(context: SpecContext, fault: Fault) -> int:
    context.armed.append(context.reservation.arm(fault))
    return context.armed[-1]


def disarm(context: SpecContext, number: int, seconds: float = 0) -> Firing:
    if number not in context.armed:  # A fixture's block, which was disarmed when the spec's body ended.
        return context.reservation.disarm(number, 0)
    context.armed.remove(number)
    context.firings.append(context.reservation.disarm(number, seconds))
    return context.firings[-1]
