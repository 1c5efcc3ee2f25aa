"""What a spec may do to the operator under test: read its log, stop it, and inject faults."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import pytest

from kubeproof.errors import BadInput, KubeproofError
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.faults.fault import Fault, Firing
from kubeproof.kube.context import SpecContext
from kubeproof.system.processes import read_from


class Operator:
    def __init__(self, context: SpecContext) -> None:
        self._context = context
        self._facts = context.reservation.facts.operator
        self._log_start = self._facts.log.stat().st_size if self._facts else 0

    def log(self) -> str:
        """What the operator has printed since this spec began."""
        return read_from(self._facts.log, self._log_start) if self._facts else ""

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """The operator is down during the block, and ready again after it. Skips the spec if it cannot be stopped."""
        if self._facts is None:
            raise BadInput("there is no operator to stop; name a target")
        if not self._context.reservation.need.alone:
            raise BadInput("other specs share the operator; mark this one with @pytest.mark.serial to stop it")
        if self._facts.fixed_configuration is not None:
            pytest.skip(f"the operator is run as {self._facts.run_as}, so kubeproof cannot stop it")
        lock = self._facts.write_lock
        with lock.writing() if lock else nullcontext():  # Not in the midst of a restart.
            self._context.reservation.set_operator(running=False)
        try:
            yield
        finally:
            self._context.reservation.set_operator(running=True)


@contextmanager
def injected(context: SpecContext, text: str, on_enter: Callable[[], object]) -> Iterator[None]:
    __tracebackhide__ = True
    on_enter()
    fault, operator = Fault.parse(text), context.reservation.facts.operator
    if operator is None:
        raise BadInput("there is no operator to inject a fault into; name a target")
    if not context.reservation.need.alone:
        raise BadInput("other specs share the operator; mark this one with @pytest.mark.serial to inject a fault")
    if context.write_lock is None:
        pytest.skip(f"the operator is run as {operator.run_as}, and faults need --run-as process")
    number = arm(context, fault)
    try:
        yield
    except Exception:
        # If the spec catches the exception and goes on, the fault must be over all the same, and must have fired.
        with suppress(KubeproofError):
            if disarm(context, number).at is None:
                context.history.guards.append(partial(_fail_as_unfired, context, fault))
        raise
    if disarm(context, number, context.history.timeouts.seconds("reaction")).at is None:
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
