"""Injecting faults on a spec's behalf."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from kubeproof.errors import BadInput, KubeproofError
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.faults.fault import Fault, Firing
from kubeproof.kube.context import SpecContext
from kubeproof.supervisor.protocol import ReadTraffic


@contextmanager
def injected(context: SpecContext, text: str, on_enter: Callable[[], None]) -> Iterator[None]:
    __tracebackhide__ = True
    on_enter()
    fault, operator = Fault.parse(text), context.reservation.facts.operator
    if operator is None:
        raise BadInput("there is no operator to inject a fault into; name a target")
    if not context.exclusive:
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
    requests = context.reservation.traffic(ReadTraffic()).requests
    seen = [f"{each['count']} x {each['verb']} {each['resource']}" for each in requests] or ["none"]
    ending = "A fault that never fired proves nothing."
    raise ExpectationFailed(f"Expected the fault '{fault}' to fire. The operator's requests were:", seen, ending)


def arm(context: SpecContext, fault: Fault) -> int:
    context.armed.append(context.reservation.arm(fault))
    return context.armed[-1]


def disarm(context: SpecContext, number: int, patience: float = 0) -> Firing:
    if number not in context.armed:  # A fixture's block, which was disarmed when the spec's body ended.
        return context.reservation.disarm(number, 0)
    context.armed.remove(number)
    context.firings.append(context.reservation.disarm(number, patience))
    return context.firings[-1]
