"""blockAdmission: one Job starts at a time. It acts on the whole cluster, so its specs run alone."""

import pytest

from kubeproof import Kube, Object, condition, conformance, dig, name_of
from kubeproof_e2e.common import RUNNING
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import BLOCKING, BLOCKING_WITH_TIMEOUT, REPORTING, Timers
from kubeproof_e2e.queueing.rules import job_name, says, starting
from kubeproof_e2e.queueing.tester import QueueTester

ENDINGS = [pytest.param(ending, marks=BLOCKING) for ending in ("deleted", "failed", "deactivated")]
DEADLOCK = pytest.param(False, marks=REPORTING, id="deadlock")
PREVENTION = pytest.param(True, marks=[BLOCKING, pytest.mark.serial], id="prevention")


@BLOCKING
@pytest.mark.serial
@conformance("Q-24", feature=Feature.BLOCK_ADMISSION)
def test_one_job_starts_at_a_time(kube: Kube, queues: QueueTester) -> None:
    """While an admitted Job's pods are not ready, no Job of any queue may be admitted."""
    kube.nodes.create(start="unready")
    queue, other_queue = queues.create(3), queues.create(1)
    first = queues.running(queue)
    [first_pod] = queues.pods(first, 1)
    with kube.always(queues.workloads).at_most(1, starting):
        waiting = {name_of(job): job for job in (queues.submit(other_queue), queues.submit(queue))}
        for job in waiting.values():
            queues.workload(job)
        with kube.step("As the first Job becomes ready, one of the two others is admitted"):
            kube.pods.ready(first_pod)
            queues.shows(first, "PodsReady", True)
            [chosen] = kube.eventually(queues.workloads.where(starting)).count(1)
        with kube.step("The last is admitted when that one is ready"):
            kube.pods.ready(*queues.pods(waiting.pop(job_name(chosen) or ""), 1))
            [last] = waiting.values()
            queues.admitted(last)
    with kube.step("The first Job loses its readiness, which blocks a newcomer"):
        kube.pods.ready(*queues.pods(last, 1))
        kube.pods.unready(first_pod)
        queues.shows(last, "PodsReady", True)
        queues.shows(first, "PodsReady", False, "WaitForRecovery")
        newcomer = queues.submit(queue)
        queues.waits(newcomer)
    with kube.step("Nothing else held the newcomer back"):
        kube.delete(first)
        queues.admitted(newcomer)


@pytest.mark.serial
@conformance("Q-25", feature=Feature.BLOCK_ADMISSION)
@pytest.mark.parametrize("ending", [*ENDINGS, pytest.param("timed-out", marks=BLOCKING_WITH_TIMEOUT)])
def test_the_block_ends_with_the_unready_job(kube: Kube, queues: QueueTester, timers: Timers, ending: str) -> None:
    """A Job that is held back MUST be admitted when the unready one is deleted, fails, is deactivated or times out."""
    queue = queues.create(2)
    with kube.always(queues.workloads).at_most(1, starting):
        unready = queues.running(queue)
        blocked = queues.submit(queue)
        queues.counts(queue, pending=1, admitted=1)
        with kube.step(f"The unready Job is {ending}"):
            if ending == "deleted":
                kube.delete(unready)
            elif ending == "failed":
                kube.nodes.create(start="unready")
                kube.pods.fail(queues.pods(unready, 1)[0])
            elif ending == "deactivated":
                queues.set_active(unready, False)
            else:
                queues.shows(unready, "Evicted", True, "PodsReadyTimeout", after=timers.timeout)
            queues.admitted(blocked)


def two_jobs_and_room_for_four_pods(kube: Kube, queues: QueueTester) -> tuple[Object, Object]:
    """Quota for both Jobs of 3. Their pods are gated, so that the spec decides in which order they are scheduled."""
    __tracebackhide__ = True
    kube.nodes.create(2, allocatable={"cpu": "2500m"})  # The half is for a network plugin's pod.
    queue = queues.create(6)
    gated = {"schedulingGates": [{"name": "kubeproof.dev/turn"}]}
    return queues.running(queue, 3, pod=gated), queues.submit(queue, 3, pod=gated)


def schedule(kube: Kube, *pods: Object) -> list[bool]:
    """Let the pods through to the scheduler one by one, and return which of them got a node."""
    __tracebackhide__ = True

    def has_been_tried(pod: Object) -> bool:
        return "nodeName" in pod["spec"] or dig(condition(pod, "PodScheduled"), "reason") == "Unschedulable"

    placed = []
    for pod in pods:
        kube.patch(pod, {"spec": {"schedulingGates": None}})
        placed.append("nodeName" in kube.eventually(pod).satisfies(has_been_tried)["spec"])
    return placed


def deadlock(kube: Kube, queues: QueueTester, a: Object, b: Object) -> None:
    with kube.step("Both are admitted, and their pods take turns"):
        queues.admitted(b)
        alternating = [pod for pair in zip(queues.pods(a, 3), queues.pods(b, 3), strict=True) for pod in pair]
        assert schedule(kube, *alternating) == [True, True, True, True, False, False]
    with kube.step("Each is stuck with 2 pods running and 1 Pending"):
        with kube.always(queues.workloads, from_start=True).count(0, says("PodsReady", True)):
            for job in (a, b):
                kube.eventually(job).has({"status": {"active": 3, "ready": 2}})
            queues.pause()
        for job in (a, b):
            phases = [pod["status"]["phase"] for pod in kube.list(kube.select("v1/Pod", owner=job))]
            assert sorted(phases) == ["Pending", "Running", "Running"]


def prevention(kube: Kube, queues: QueueTester, a: Object, b: Object) -> None:
    with kube.always(queues.workloads, from_start=True).at_most(1, starting):
        with kube.step("The second Job has no pods to take turns with, so the first gets all 3"):
            with queues.held(b):
                *early, last = a_pods = queues.pods(a, 3)
                assert schedule(kube, *early) == [True, True]
            assert schedule(kube, last) == [True]
        with kube.step("Only then is the second admitted, with room for 1 pod"):
            queues.shows(a, "PodsReady", True)
            queues.admitted(b)
            b_pods = queues.pods(b, 3)
            assert schedule(kube, *b_pods) == [True, False, False]
    with kube.step("The first completes, which makes the second whole"):
        for pod in a_pods:
            kube.pods.succeed(pod)
        kube.eventually(kube.select("v1/Pod", owner=b), timeout="pod_start").count(3, RUNNING)
    with kube.step("Both finish"):
        for pod in b_pods:
            kube.pods.succeed(pod)
        for job in (a, b):
            queues.shows(job, "Finished", True, "Succeeded")


@conformance("Q-26", feature=Feature.BLOCK_ADMISSION)
@pytest.mark.parametrize("blocking", [DEADLOCK, PREVENTION])
def test_two_jobs_that_fit_the_quota_but_not_the_nodes(kube: Kube, queues: QueueTester, blocking: bool) -> None:
    """Two Jobs that would each get only some of their pods MUST, under blockAdmission, run whole in turn."""
    (prevention if blocking else deadlock)(kube, queues, *two_jobs_and_room_for_four_pods(kube, queues))
