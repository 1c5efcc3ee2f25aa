"""Which Jobs are queued, and the Workload that stands for each."""

from kubeproof import Kube, conformance, name_of, uid_of
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import PLAIN
from kubeproof_e2e.queueing.tester import UID_LABEL, QueueTester

pytestmark = PLAIN


@conformance("Q-01", feature=Feature.SUSPENSION)
def test_a_queued_job_is_born_suspended(queues: QueueTester) -> None:
    """A Job with the queue label MUST already be suspended in the reply to its creation."""
    queue = queues.create(0)
    for suspend in (None, False):
        assert queues.submit(queue, suspend=suspend)["spec"]["suspend"], f"sent with suspend {suspend}, it would run"


@conformance("Q-02", feature=Feature.SUSPENSION)
def test_other_jobs_are_left_alone(kube: Kube, queues: QueueTester) -> None:
    """A Job without the queue label MUST NOT be suspended or get a Workload, and MUST start its pods."""
    queue = queues.create(1)
    job = queues.submit(None, 2)
    with kube.always(job).has({"spec": {"suspend": False}}), kube.always(queues.workloads).at_most(1):
        queues.pods(job, 2)
        with kube.step("A later Job is queued and admitted, so the operator has seen the first"):
            queues.running(queue)
            queues.counts(queue, pending=0, admitted=1)


@conformance("Q-03", feature=Feature.SUSPENSION)
def test_a_queued_job_gets_one_workload(kube: Kube, queues: QueueTester) -> None:
    """A queued Job MUST get exactly one Workload, which it controls, with its queue and its number of pods."""
    queue = queues.create(3)
    with kube.always(queues.workloads).at_most(1):
        job = queues.submit(queue, 3)
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name_of(job), "uid": uid_of(job), "controller": True}
        spec = {"queueName": name_of(queue.local), "active": True, "priority": 0}
        metadata = {"ownerReferences": [owner], "labels": {UID_LABEL: uid_of(job)}}
        workload = kube.eventually(queues.workload(job)).has({"metadata": metadata, "spec": spec})
        assert [(each["name"], each["count"]) for each in workload["spec"]["podSets"]] == [("main", 3)]
        queues.admitted(job)
