"""What the proxy saw of a spec, and the comparison with its clean runs."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from typing import Any

import pytest

from kubeproof.api import dig
from kubeproof.errors import KubeproofError
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.faults.fault import LONGEST_RETRY
from kubeproof.faults.trial import Attempt
from kubeproof.kube.context import SpecContext
from kubeproof.kube.operator import arm, disarm

ATTEMPT = pytest.StashKey[Attempt]()
"""On an item while a fault campaign runs it again."""
DEADLINE = pytest.StashKey[float | None]()
"""When the campaign's budget ends."""

# As shares of the timeouts `quiet` and `reaction`.
_QUIET = 0.25
_TIMEOUT = 0.25


class CountsDiffer(ExpectationFailed):
    pass


def begin(context: SpecContext, attempt: Attempt | None) -> None:
    if context.write_lock and context.reservation.need.alone:
        context.client.around_writes = context.write_lock.writing
    if attempt and attempt.is_fresh:
        context.reservation.set_operator(running=False)
        context.reservation.set_operator(running=True)
    if attempt and attempt.fault:
        if attempt.stands_by:
            _write_after_the_operator(context)
            if attempt.fault.stand_by:
                arm(context, attempt.fault.stand_by)
        arm(context, attempt.fault)


def _write_after_the_operator(context: SpecContext) -> None:
    """Or the spec could make a write needless before the operator has tried it, and so before the fault is due."""
    around, seconds = context.client.around_writes, context.history.timeouts.seconds

    @contextlib.contextmanager
    def once_quiet(path: str) -> Iterator[None]:
        if context.armed:
            context.reservation.traffic(seconds("quiet") * _QUIET, seconds("reaction") * _TIMEOUT)
        with around(path):
            yield

    context.client.around_writes = once_quiet


def skip_at(deadline: float, context: SpecContext) -> None:
    def budget_is_left() -> None:
        if time.time() > deadline:
            pytest.skip("the budget for faults is spent")

    context.history.guards.append(budget_is_left)
    timer = threading.Timer(deadline - time.time() + 0.01, context.history.wake)
    timer.start()
    context.exits.callback(timer.cancel)


def conclude(context: SpecContext, attempt: Attempt | None) -> None:
    """After a body that has passed. It may have ended while the operator was still at work, or was being held up."""
    __tracebackhide__ = True
    if not (context.write_lock and context.settings.injects_faults):
        return
    baseline, seconds = attempt and attempt.baseline, context.history.timeouts.seconds
    settled = (seconds("quiet") * _QUIET, seconds("reaction") * _TIMEOUT, baseline.agreed if baseline else {})
    context.traffic = context.reservation.traffic(*settled)
    if context.armed:
        _disarm_all(context)
        context.traffic = context.reservation.traffic(*settled)
    context.history.wait(lambda: True, 0)  # The operator may have crashed meanwhile.
    context.traffic.discount(garbage_of(context))
    has_fired = any(firing.at for firing in context.firings)
    if baseline and has_fired and (differences := baseline.differences(context.traffic.counts)):
        headline = "Expected the operator to create and delete as many objects as it does without the fault:"
        raise CountsDiffer(headline, differences, "The spec's own checks passed.")


def observe(context: SpecContext, attempt: Attempt | None) -> dict[str, Any]:
    """After any body: ends its faults, and returns plain data for its report."""
    if context.write_lock is None:
        return {}
    with contextlib.suppress(KubeproofError):  # The spec has met the same trouble.
        _disarm_all(context)
        context.traffic = context.traffic or context.reservation.traffic()
        # client-go doubles its wait before a new list with each expiry, which would soon fail some later spec.
        if has_expired := any(firing.at and firing.fault.kind == "expire" for firing in context.firings):
            context.reservation.set_operator(running=False)
        if has_expired or (context.firings and context.reservation.error):
            context.reservation.set_operator(running=True)  # The clean-up needs its webhooks and finalizers.
    if (traffic := context.traffic) is None:
        return {}
    data: dict[str, Any] = {
        "requests": traffic.requests,
        "hot_loops": [] if context.judges_requests else traffic.hot_loops,
    }
    if context.settings.injects_faults:
        data["traffic"] = vars(traffic) | {"writes": [*map(tuple, traffic.writes)]}
        data["configuration"] = context.reservation.need.configuration
    for firing in context.firings:
        if attempt and firing.fault == attempt.fault and firing.at:
            # A longer silence is not a delay.
            retried = next((write.at for write in traffic.writes if write.at > firing.ended), firing.ended)
            data["delay"] = (retried if retried < firing.ended + LONGEST_RETRY else firing.ended) - firing.at
    return data


def garbage_of(context: SpecContext) -> Iterator[str]:
    """What outlived an owner that the spec deleted. Whether the operator or the collector gets to it is a race."""
    for stream in context.history.streams.values():
        for change in stream.changes[:]:
            obj = change.object
            owners = [owner["uid"] for owner in dig(obj, "metadata", "ownerReferences", default=[])]
            if any(context.deleted.get(uid, math.inf) < change.at for uid in owners):
                yield change.uid


def _disarm_all(context: SpecContext) -> None:
    for number in [*context.armed]:
        disarm(context, number)
