"""Taking quota, waiting for it, and giving it back."""

import pytest

from kubeproof import Kube, Object, conformance, dig, name_of, quantity
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import PLAIN
from kubeproof_e2e.queueing.rules import says
from kubeproof_e2e.queueing.tester import QueueTester, assignment

pytestmark = PLAIN


@conformance("Q-04", feature=Feature.QUOTA)
def test_a_job_that_fits_is_admitted(kube: Kube, queues: QueueTester) -> None:
    """A Job that fits MUST be admitted and start its pods, with its usage recorded on it and on its queues."""
    flavor = queues.flavor()
    queue = queues.create({flavor: 4})
    job = queues.submit(queue, 3)
    workload = queues.admitted(job)
    assert workload["status"]["admission"]["clusterQueue"] == name_of(queue.cluster)
    assert assignment(workload) == (flavor, 3, 3)
    queues.pods(job, 3)
    queues.counts(queue, pending=0, admitted=1)

    def reports_three_cpus(current: Object) -> None:
        for field in ("flavorsReservation", "flavorsUsage"):
            [usage] = current["status"][field]
            assert usage["name"] == flavor
            assert {each["name"]: quantity(each["total"]) for each in usage["resources"]} == {"cpu": 3}

    kube.eventually(queue.cluster).satisfies(reports_three_cpus)


@conformance("Q-05", feature=Feature.QUOTA)
def test_a_job_that_does_not_fit_waits_whole(kube: Kube, queues: QueueTester) -> None:
    """A Job that needs more than is free, or a resource without quota, MUST wait whole until there is enough."""
    queue = queues.create(2)
    queues.running(queue)
    over_free, over_quota = queues.submit(queue, 2), queues.submit(queue, 3)
    uncovered = queues.submit(queue, requests={"memory": "1Mi"})
    with kube.step("They wait, and count as pending"), queues.held(over_free, over_quota, uncovered):
        queues.counts(queue, pending=3, admitted=1)
    with kube.step("One that is resumed by hand is suspended again"):
        kube.patch(over_free, {"spec": {"suspend": False}})
        kube.eventually(over_free).has({"spec": {"suspend": True}})
    with kube.step("More quota admits all but the one that needs memory"), queues.held(uncovered):
        queues.raise_quota(queue, 7)
        queues.admitted(over_free)
        queues.admitted(over_quota)
        queues.counts(queue, pending=1, admitted=3)


@conformance("Q-06", feature=Feature.QUOTA)
@pytest.mark.parametrize("ending", ["Succeeded", "Failed"])
def test_a_finished_job_frees_its_quota(kube: Kube, queues: QueueTester, ending: str) -> None:
    """When a Job completes or fails, its Workload MUST stay, marked Finished, and the next Job MUST be admitted."""
    kube.nodes.create()
    queue = queues.create(1)
    first = queues.running(queue)
    second = queues.submit(queue)
    with queues.held(second):
        [pod] = queues.pods(first, 1)
    with kube.step("The first Job ends"), kube.always(queues.workload(first)).exists():
        (kube.pods.succeed if ending == "Succeeded" else kube.pods.fail)(pod)
        queues.shows(first, "Finished", True, ending)
        queues.admitted(second)


@conformance("Q-07", feature=Feature.QUOTA)
def test_a_deleted_job_frees_its_quota(kube: Kube, queues: QueueTester) -> None:
    """When a Job is deleted, its Workload MUST go and the next Job MUST be admitted."""
    queue = queues.create(1)
    first = queues.running(queue)
    second = queues.submit(queue)
    with queues.held(second):
        queues.counts(queue, pending=1, admitted=1)
    with kube.step("Delete the first Job"):
        kube.delete(first)
        kube.eventually(queues.workload(first), timeout="garbage_collection").gone()
        queues.admitted(second)


@conformance("Q-14", feature=Feature.QUOTA)
def test_a_job_waits_for_its_queues_to_exist(kube: Kube, queues: QueueTester) -> None:
    """A Job whose LocalQueue, ClusterQueue or flavor is missing MUST be accepted, and wait until all three exist."""
    local_name, cluster_name, flavor = (kube.name(cluster_wide=True) for _ in range(3))
    job = queues.submit(local_name)
    with queues.held(job):
        with kube.step("There is no LocalQueue"):
            queues.shows(job, "QuotaReserved", False, "Inadmissible")
        with kube.step("There is no ClusterQueue"):
            local = queues.local_queue(cluster_name, local_name)
            kube.eventually(local).has(says("Active", False, "ClusterQueueDoesNotExist"))
        with kube.step("There is no flavor"):
            cluster = queues.cluster_queue({flavor: 1}, cluster_name)
            kube.eventually(cluster).has(says("Active", False, "FlavorNotFound"))
            kube.eventually(local).has(says("Active", False, "ClusterQueueIsInactive"))
    with kube.step("All three exist"):
        queues.flavor(flavor)
        queues.admitted(job)
        for queue in (cluster, local):
            kube.eventually(queue).has(says("Active", True, "Ready"))


@conformance("Q-16", feature=Feature.RECLAIMABLE_PODS)
@pytest.mark.parametrize("parallelism", [3, 4], ids=["3-of-3", "4-of-3"])
def test_pods_that_are_done_free_their_quota(kube: Kube, queues: QueueTester, parallelism: int) -> None:
    """A running Job MUST give back the quota of each pod that it will not need again, and no more."""
    kube.nodes.create()
    queue = queues.create(3)
    first = queues.running(queue, parallelism, completions=3)
    second = queues.submit(queue)
    with queues.held(second):
        pods = queues.pods(first, 3)
    with kube.step("One pod of three succeeds"), kube.never(queues.workload(first)).has(says("Finished", True)):
        kube.pods.succeed(pods[0])
        workload = queues.workload(first)
        workload = kube.eventually(workload).satisfies(lambda each: bool(dig(each, "status", "reclaimablePods")))
        [spare] = workload["status"]["reclaimablePods"]
        assert spare["count"] == 1, f"{spare['count']} of 3 pods are reclaimable while 2 still run"
        queues.admitted(second)


@pytest.mark.serial
@conformance("Q-32", feature=Feature.RESTART)
def test_usage_survives_a_restart(kube: Kube, queues: QueueTester) -> None:
    """After a restart the operator MUST count what it had admitted before it admits anything more."""
    queue = queues.create(3)
    staying, leaving = queues.running(queue, 2), queues.running(queue)
    large, small = queues.submit(queue, 2, priority=queues.priority_class(10)), queues.submit(queue)
    queues.workload(small)
    with queues.held(large), kube.always(staying).has({"spec": {"suspend": False}}):
        with kube.step("While the operator is down, free room for one pod"), kube.operator.stopped():
            kube.delete(leaving)
        with kube.step("It admits the Job of one pod, and not the more urgent one of two"):
            queues.admitted(small)
            queues.counts(queue, pending=1, admitted=2)


@conformance("Q-34", feature=Feature.ORPHANED_WORKLOADS)
def test_an_orphaned_workload_has_no_claim_to_quota(kube: Kube, queues: QueueTester) -> None:
    """When a Job is deleted with orphan propagation, its Workload MUST neither keep quota nor go on waiting for it."""
    queue = queues.create(1)
    running = queues.running(queue)
    waiting, last = queues.submit(queue), queues.submit(queue)
    with queues.held(waiting, last):
        queues.counts(queue, pending=2, admitted=1)
    with kube.step("Orphan the Workload of a Job that waits"), queues.held(last):
        kube.delete(waiting, propagation="Orphan")
        kube.eventually(waiting, timeout="garbage_collection").gone()
        queues.counts(queue, pending=1, admitted=1)
    with kube.step("Orphan the one that has the quota"):
        kube.delete(running, propagation="Orphan")
        kube.eventually(running, timeout="garbage_collection").gone()
        queues.admitted(last)


@conformance("Q-35", feature=Feature.RECLAIMABLE_PODS)
def test_an_evicted_job_asks_only_for_what_is_left(kube: Kube, queues: QueueTester) -> None:
    """A Job that is evicted after some of its pods have succeeded MUST need quota only for the rest."""
    kube.nodes.create()
    queue = queues.create(2)
    job = queues.running(queue, 2)
    with kube.step("One pod of two succeeds, and another Job takes its quota"):
        kube.pods.succeed(queues.pods(job, 2)[0])
        queues.running(queue)
    with kube.step("Deactivate it"):
        queues.set_active(job, False)
        queues.evicted(job, "Deactivated")
    with kube.step("Reactivated, it fits in the quota of one pod"):
        queues.set_active(job, True)
        assert assignment(queues.admitted(job))[1:] == (1, 1)
