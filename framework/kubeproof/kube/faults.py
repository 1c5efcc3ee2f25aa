"""Injecting faults on a spec's behalf."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pytest

from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.faults.fault import Fault, Firing
from kubeproof.kube.context import SpecContext
from kubeproof.supervisor.protocol import ReadTraffic


@contextmanager
def injected(context: SpecContext, text: str, on_enter: Callable[[], None]) -> Iterator[None]:
    __tracebackhide__ = True
    on_enter()
    fault, operator = Fault.parse(text), context.lease.facts.operator
    if operator is None:
        raise BadInput("there is no operator to inject a fault into; name a target")
    if not context.exclusive:
        raise BadInput("other specs share the operator; mark this one with @pytest.mark.serial to inject a fault")
    if context.gate is None:
        pytest.skip(f"the operator is run as {operator.run_as}, and faults need --run-as process")
    number = arm(context, fault)
    yield  # If the block fails, the plugin lifts the fault before it explains the failure.
    if lift(context, number, context.history.timeouts.seconds("reaction")).at is None:
        requests = context.lease.traffic(ReadTraffic()).requests
        seen = [f"{each['count']} x {each['verb']} {each['resource']}" for each in requests] or ["none"]
        ending = "A fault that never fired proves nothing."
        raise ExpectationFailed(f"Expected the fault '{fault}' to fire. The operator's requests were:", seen, ending)


def arm(context: SpecContext, fault: Fault) -> int:
    context.armed.append(context.lease.arm(fault))
    return context.armed[-1]


def lift(context: SpecContext, number: int, patience: float = 0) -> Firing:
    context.armed.remove(number)
    context.firings.append(context.lease.lift(number, patience))
    return context.firings[-1]
