"""Jobs whose pods are not ready in time. One without nodes never is."""

import time
from contextlib import AbstractContextManager

import pytest

from kubeproof import ClusterError, Kube, Object, condition, conformance, dig, name_of, parse_time
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import BLOCKING_WITH_TIMEOUT, LIMITED, TIMING_OUT, Timers
from kubeproof_e2e.queueing.rules import has_admission, job_name
from kubeproof_e2e.queueing.tester import Queue, QueueTester

OVER_THE_LIMIT = "DeactivatedDueToRequeuingLimitExceeded"


def turned(workload: Object, type_: str) -> float:
    return parse_time(dig(condition(workload, type_), "lastTransitionTime"))


def is_spared(kube: Kube, queues: QueueTester, job: Object, timers: Timers) -> AbstractContextManager[None]:
    """A block in which the Job is not evicted. If its pods did miss a timer, the operator is not to blame."""
    last: Object = {}

    def is_not_evicted(workload: Object) -> None:
        if dig(condition(workload, "Evicted"), "status") != "True":
            last.update(workload)
            return
        ready = condition(last, "PodsReady") or {}
        is_recovering = ready.get("reason") == "WaitForRecovery"
        since, timer = ("PodsReady", timers.recovery) if is_recovering else ("Admitted", timers.timeout)
        if ready.get("status") != "True" and turned(workload, "Evicted") - turned(last or workload, since) >= timer:
            raise ClusterError(
                f"the pods of {name_of(job)} took longer than the operator's timer of {timer} s to be seen as ready; "
                "on a slow or busy machine, raise --timeout-scale"
            )
        raise AssertionError("it was evicted, although its pods were ready or still had time")

    return kube.always(queues.workload(job)).satisfies(is_not_evicted)


def admitted_as_the_clock_turns(queues: QueueTester, queue: Queue, *, jobs: int, quota: int) -> list[Object]:
    """A timer runs from a whole second, so Jobs that must beat it wait without quota until one begins."""
    __tracebackhide__ = True
    waiting = [queues.submit(queue) for _ in range(jobs)]
    for job in waiting:
        queues.workload(job)
    queues.next_second()
    queues.raise_quota(queue, quota)
    for job in waiting:
        queues.admitted(job)
    return waiting


def times_out(queues: QueueTester, job: Object, *, since: float, after: int) -> Object:
    """Evicted no sooner than this many seconds after a timestamp. Returns the Workload as its backoff begins."""
    __tracebackhide__ = True
    workload = queues.evicted(job, "PodsReadyTimeout", after=after)
    waited = turned(workload, "Evicted") - since
    assert waited >= after, f"it was evicted after {waited:g} s of {after} s"
    return workload


def backs_off(workload: Object, *, count: int, seconds: int) -> float:
    """Returns the time at which the backoff is over."""
    __tracebackhide__ = True
    state = workload["status"]["requeueState"]
    assert state["count"] == count
    delay = parse_time(state["requeueAt"]) - turned(workload, "Evicted")
    assert seconds <= delay <= seconds + 1, f"backoff {count} lasts {delay:g} s, not {seconds} s"  # Cut to seconds.
    return parse_time(state["requeueAt"])


def returns(queues: QueueTester, job: Object, *, not_before: float, after: int) -> float:
    """Requeued and admitted again once its backoff is over. Returns the time of the admission."""
    __tracebackhide__ = True
    queues.shows(job, "Requeued", False, "PodsReadyTimeout")
    queues.shows(job, "Requeued", True, "BackoffFinished", after=after)
    admitted = turned(queues.admitted(job), "Admitted")
    assert admitted >= not_before, f"it was admitted {not_before - admitted:g} s before its requeueAt"
    return admitted


@TIMING_OUT
@conformance("Q-27", feature=Feature.TIMEOUT)
def test_a_job_that_never_starts_is_evicted(kube: Kube, queues: QueueTester, timers: Timers) -> None:
    """A Job that is not ready within the timeout MUST be evicted, and requeued after a backoff that doubles."""
    kube.nodes.create()
    queue, nowhere = queues.create(0), {"nodeSelector": kube.nodes.selector | {"kubeproof.dev/nowhere": "true"}}
    [punctual] = admitted_as_the_clock_turns(queues, queue, jobs=1, quota=3)
    kube.throughout(is_spared(kube, queues, punctual, timers))
    veteran = queues.running(queue, pod=nowhere)
    kube.patch_status(queues.workload(veteran), {"requeueState": {"count": 5}})
    began, job = time.monotonic(), queues.submit(queue, pod=nowhere)
    admitted = turned(queues.admitted(job), "Admitted")
    with kube.step("It times out"):
        workload = times_out(queues, job, since=admitted, after=timers.timeout)
        assert time.monotonic() - began >= timers.timeout - 1, "it was evicted sooner than its timestamps say"
        requeue_at = backs_off(workload, count=1, seconds=timers.backoff)
    with kube.step("It is admitted again after the backoff"):
        admitted = returns(queues, job, not_before=requeue_at, after=timers.backoff)
    with kube.step("After five earlier requeues, the backoff is at its longest"):
        backs_off(queues.shows(veteran, "Evicted", True), count=6, seconds=timers.longest_backoff)
    with kube.step("It has a whole new timeout, and then twice the backoff"):
        backs_off(times_out(queues, job, since=admitted, after=timers.timeout), count=2, seconds=2 * timers.backoff)


def exhausts_its_requeues(kube: Kube, queues: QueueTester, timers: Timers) -> Object:
    __tracebackhide__ = True
    job = queues.running(queues.create(1))
    with kube.step("It times out, and gets the one requeue that the limit allows"):
        queues.evicted(job, "PodsReadyTimeout", after=timers.timeout)
        queues.shows(job, "Requeued", True, "BackoffFinished", after=timers.backoff)
        queues.admitted(job)
    with kube.step("It times out again"):
        queues.evicted(job, OVER_THE_LIMIT, after=timers.timeout)
        kube.eventually(queues.workload(job)).has({"spec": {"active": False}, "status": {"requeueState": None}})
    return job


@LIMITED
@conformance("Q-28", feature=Feature.BACKOFF_LIMIT)
def test_deactivated_at_the_backoff_limit(kube: Kube, queues: QueueTester, timers: Timers) -> None:
    """A Job that times out once more than backoffLimitCount allows MUST be deactivated, with no further backoff."""
    with kube.always(queues.workloads).count(0, {"status": {"requeueState": {"count": 2}}}):
        queues.waits(exhausts_its_requeues(kube, queues, timers))


@LIMITED
@conformance("Q-31", feature=Feature.REACTIVATION)
def test_reactivation_after_the_backoff_limit(kube: Kube, queues: QueueTester, timers: Timers) -> None:
    """A Workload that was deactivated at the backoff limit MUST be admitted again once it is reactivated."""
    job = exhausts_its_requeues(kube, queues, timers)
    with kube.step("Reactivate it"):
        queues.set_active(job, True)
        queues.shows(job, "Requeued", True, "Reactivated")
        assert dig(queues.admitted(job), "status", "requeueState", "count") is None


@TIMING_OUT
@conformance("Q-29", feature=Feature.RECOVERY_TIMEOUT)
def test_a_job_that_does_not_recover_is_evicted(kube: Kube, queues: QueueTester, timers: Timers) -> None:
    """A started Job that lacks a ready pod for the whole recoveryTimeout MUST be evicted, and no other."""
    kube.nodes.create()
    recovering, lost = admitted_as_the_clock_turns(queues, queues.create(0), jobs=2, quota=2)
    kube.throughout(is_spared(kube, queues, recovering, timers))
    [pod], [lost_pod] = queues.pods(recovering, 1), queues.pods(lost, 1)
    with kube.step("Both start, and then each loses its pod's readiness"), is_spared(kube, queues, lost, timers):
        for job in (recovering, lost):
            queues.shows(job, "PodsReady", True, "Started")
        kube.pods.unready(pod)
        kube.pods.unready(lost_pod)
        queues.shows(recovering, "PodsReady", False, "WaitForRecovery")
        since = turned(queues.shows(lost, "PodsReady", False, "WaitForRecovery"), "PodsReady")
    with kube.step("One recovers in time"):
        kube.pods.ready(pod)
        queues.shows(recovering, "PodsReady", True, "Recovered")
    with kube.step("The other is evicted, and backs off"):
        backs_off(times_out(queues, lost, since=since, after=timers.recovery), count=1, seconds=timers.backoff)


@conformance("Q-30", feature=Feature.REQUEUE_ORDER)
@pytest.mark.parametrize(
    "timestamp", [pytest.param("Eviction", marks=TIMING_OUT), pytest.param("Creation", marks=LIMITED)]
)
def test_the_place_of_a_requeued_job(kube: Kube, queues: QueueTester, timers: Timers, timestamp: str) -> None:
    """A Job that timed out MUST rejoin its queue by the time of its eviction or its creation, as configured."""
    queue = queues.create(0, queueingStrategy="StrictFIFO")
    evicted = queues.submit(queue, 2)
    queues.workload(evicted)
    queues.next_second()
    younger = queues.submit(queue, 2)
    with kube.step("The first Job times out, and rejoins the queue"), queues.held(younger):
        queues.raise_quota(queue, 2)
        queues.shows(evicted, "Admitted", True)
        queues.close(queue)  # A third Job that took the quota meanwhile would race a timeout of its own.
        queues.evicted(evicted, "PodsReadyTimeout", after=timers.timeout)
        queues.shows(evicted, "Requeued", True, "BackoffFinished", after=timers.backoff)
    winner = younger if timestamp == "Eviction" else evicted
    with kube.step(f"The {'younger' if winner is younger else 'evicted'} Job is next"):
        queues.raise_quota(queue, 2)
        first = kube.eventually(queues.workloads.where(has_admission)).at_least(1)
        assert [job_name(each) for each in first] == [name_of(winner)]


@pytest.mark.serial
@BLOCKING_WITH_TIMEOUT
@conformance("Q-33", feature=Feature.BACKOFF_DEFAULTS)
def test_the_backoff_limit_alone(kube: Kube, queues: QueueTester, timers: Timers) -> None:
    """backoffLimitCount MUST apply when it is the only field of requeuingStrategy that is set."""
    if not kube.dialect.backoff_limit_alone:
        needs = "backoffLimitCount alone in pods-ready-block-timeout, and backoffLimitAlone in the dialect"
        pytest.skip(f"it needs {needs}")
    queue = queues.create(0)
    job = queues.submit(queue)
    # The default backoff is a minute long, so the Workload is given the one requeue that the limit allows.
    kube.patch_status(queues.workload(job), {"requeueState": {"count": 1}})
    with kube.step("It times out after its last requeue"):
        queues.raise_quota(queue, 1)
        queues.shows(job, "Evicted", True, OVER_THE_LIMIT, after=timers.timeout)
        kube.eventually(queues.workload(job)).has({"spec": {"active": False}})
