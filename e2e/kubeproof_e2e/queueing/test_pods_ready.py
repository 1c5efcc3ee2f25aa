"""The PodsReady condition."""

import pytest

from kubeproof import Kube, Object, conformance, name_of
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import OFF, REPORTING
from kubeproof_e2e.queueing.rules import says
from kubeproof_e2e.queueing.tester import QueueTester, assignment

READY = says("PodsReady", True)


def start_with_their_last_pods(kube: Kube, queues: QueueTester, *sized: tuple[Object, int]) -> None:
    """Each Job has this many pods, which run unready. PodsReady waits for the last of them."""
    __tracebackhide__ = True
    pods = [queues.pods(job, count) for job, count in sized]
    with kube.step("All pods but one are Ready"), kube.always(queues.workloads, from_start=True).count(0, READY):
        for pod in (pod for own in pods for pod in own[1:]):
            kube.pods.ready(pod)
        for job, count in sized:
            kube.eventually(job).has({"status": {"active": count, "ready": count - 1}})
            queues.shows(job, "PodsReady", False, "WaitForStart")
        queues.pause()
    with kube.step("The last is Ready"):
        for own in pods:
            kube.pods.ready(own[0])
        for job, _ in sized:
            queues.shows(job, "PodsReady", True, "Started")


@OFF
@conformance("Q-17", feature=Feature.PODS_READY)
def test_no_condition_while_the_feature_is_off(kube: Kube, queues: QueueTester) -> None:
    """With waitForPodsReady off, a Workload MUST never have a PodsReady condition."""
    kube.nodes.create()
    queue = queues.create(0)
    job = queues.submit(queue)
    with kube.never(queues.workload(job), from_start=True).has({"status": {"conditions": [{"type": "PodsReady"}]}}):
        queues.counts(queue, pending=1, admitted=0)
        queues.raise_quota(queue, 1)
        queues.admitted(job)
        kube.eventually(job).has({"status": {"ready": 1}})
        kube.pods.succeed(*queues.pods(job, 1))
        queues.shows(job, "Finished", True, "Succeeded")


@REPORTING
@conformance("Q-18", feature=Feature.PODS_READY)
def test_true_once_every_pod_is_ready(kube: Kube, queues: QueueTester) -> None:
    """PodsReady MUST be False (WaitForStart) until every pod is Ready, and then True (Started)."""
    kube.nodes.create(start="unready")
    job = queues.running(queues.create(3), 3)
    start_with_their_last_pods(kube, queues, (job, 3))


@REPORTING
@conformance("Q-19", feature=Feature.PODS_READY)
def test_the_count_is_the_lesser_of_parallelism_and_completions(kube: Kube, queues: QueueTester) -> None:
    """Quota and PodsReady MUST both go by the lesser of parallelism and completions, or by parallelism alone."""
    kube.nodes.create(start="unready")
    queue, sized = queues.create(11), []
    for parallelism, completions, count in ((3, 2, 2), (2, 5, 2), (3, None, 3)):
        name = f"{parallelism}-of-{completions or 'any'}"
        job = queues.submit(queue, parallelism, completions=completions, name=name)
        assert assignment(queues.admitted(job))[1:] == (count, count), f"the quota of {name_of(job)}"
        sized.append((job, count))
    start_with_their_last_pods(kube, queues, *sized)


@REPORTING
@conformance("Q-20", feature=Feature.PODS_READY)
def test_succeeded_pods_count_as_ready(kube: Kube, queues: QueueTester) -> None:
    """A pod that has succeeded MUST count as ready, so PodsReady MUST NOT dip as pods finish."""
    kube.nodes.create(start="manual")
    queue = queues.create(5)
    job, relay = queues.running(queue, 3), queues.running(queue, 2, completions=6)
    (quick, second, third), first_leg = queues.pods(job, 3), queues.pods(relay, 2)
    with kube.step("One pod succeeds without ever being Ready, and the others become Ready"):
        kube.pods.succeed(quick)
        for pod in (second, third, *first_leg):
            kube.pods.ready(pod)
        queues.shows(job, "PodsReady", True, "Started")
        queues.shows(relay, "PodsReady", True, "Started")
    with kube.always(queues.workloads).each(READY):
        with kube.step("Pods succeed; in the Job with 6 completions their successors stay Pending"):
            for pod in (second, *first_leg):
                kube.pods.succeed(pod)
            kube.eventually(job).has({"status": {"succeeded": 2, "ready": 1}})
            kube.eventually(relay).has({"status": {"succeeded": 2, "active": 2, "ready": 0}})
        with kube.step("The last pod succeeds"):
            kube.pods.succeed(third)
            queues.shows(job, "Finished", True, "Succeeded")


@REPORTING
@conformance("Q-21", feature=Feature.PODS_READY)
@pytest.mark.parametrize("eviction", ["Preempted", "Deactivated"])
def test_false_without_admission(kube: Kube, queues: QueueTester, eviction: str) -> None:
    """Without admission PodsReady MUST be False (WaitForStart), and after a new one MUST wait for the new pods."""
    kube.nodes.create(start="unready")
    queue = queues.create(1, preemption={"withinClusterQueue": "LowerPriority"})
    job = queues.running(queue)
    kube.pods.ready(*queues.pods(job, 1))
    with kube.step("A Workload that waits for quota"):
        queues.shows(queues.submit(queue, 2), "PodsReady", False, "WaitForStart")
    queues.shows(job, "PodsReady", True, "Started")
    with kube.step(f"The ready one is {eviction.lower()}"):
        if eviction == "Preempted":
            rival = queues.submit(queue, priority=queues.priority_class(10))
        else:
            queues.set_active(job, False)
        queues.evicted(job, eviction)
        queues.shows(job, "PodsReady", False, "WaitForStart")
    with kube.step("It is admitted again"), kube.never(queues.workload(job)).has(READY):
        if eviction == "Preempted":
            kube.delete(rival)
        else:
            queues.set_active(job, True)
        queues.admitted(job)
        [pod] = queues.pods(job, 1)
        queues.pause()
    with kube.step("Its new pod becomes Ready"):
        kube.pods.ready(pod)
        queues.shows(job, "PodsReady", True, "Started")


@REPORTING
@conformance("Q-22", feature=Feature.PODS_READY)
def test_losing_a_pod_and_recovering(kube: Kube, queues: QueueTester) -> None:
    """When a started Job lacks a ready pod, PodsReady MUST be False (WaitForRecovery), then True (Recovered)."""
    kube.nodes.create()
    queue = queues.create(3)
    # One pod only: beside a Ready one, a failed pod shows in the Job's status only once it is replaced, after 10 s.
    wavering, failing = queues.running(queue, 2), queues.running(queue, backoffLimit=1)
    for job in (wavering, failing):
        queues.shows(job, "PodsReady", True, "Started")
    (pod, _), (doomed,) = queues.pods(wavering, 2), queues.pods(failing, 1)
    with kube.always(queues.workloads).each(says("Admitted", True)):
        with kube.step("A pod of one Job turns unready, and a pod of another fails"):
            kube.pods.unready(pod)
            kube.pods.fail(doomed)
            for job in (wavering, failing):
                queues.shows(job, "PodsReady", False, "WaitForRecovery")
        with kube.step("The first is Ready again"):
            kube.pods.ready(pod)
            queues.shows(wavering, "PodsReady", True, "Recovered")


@REPORTING
@conformance("Q-23", feature=Feature.PODS_READY)
def test_an_unready_job_blocks_nobody(kube: Kube, queues: QueueTester) -> None:
    """Without blockAdmission, a Job that fits MUST be admitted although another's pods are not ready."""
    queue = queues.create(2)
    first = queues.running(queue)
    queues.shows(first, "PodsReady", False)
    with kube.step("Submit a second Job"), kube.never(queues.workload(first)).has(READY):
        queues.running(queue)
