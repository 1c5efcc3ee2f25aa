"""Pods that the namespace's ResourceQuota refuses."""

from kubeproof import Kube, Object, conformance, dig
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester, finished


def limit_pods(kube: Kube, count: int) -> Object:
    """Admission goes by the quota's status, so this waits for it."""
    __tracebackhide__ = True
    hard = {"hard": {"pods": str(count)}}
    quota = kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": hard})
    return kube.eventually(quota).has({"status": hard | {"used": {"pods": "0"}}})


@conformance("BJ-36", feature=Feature.POD_QUOTA)
def test_refused_pods_are_not_active(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job MUST NOT count as active a pod whose creation was refused."""
    kube.nodes.create(3)
    limit_pods(kube, 1)
    job = jobs.create()

    def counts_a_refused_pod(seen: Object) -> bool:
        return bool(dig(seen, "status", "active", default=0) > 1)

    never_more = kube.never(job, from_start=True).satisfies(counts_a_refused_pod)
    with kube.step("The quota admits one pod of three"), never_more:
        jobs.active_pods(job, 1)
        jobs.reaches(job, phase="running", desired=3, active=1)
        kube.quiet(0.3)


@conformance("BJ-37", feature=Feature.POD_QUOTA)
def test_refused_pods_are_tried_again(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A refused pod MUST NOT fail or complete its job, and MUST be created once the quota allows it."""
    nodes = kube.nodes.create(2)
    quota = limit_pods(kube, 0)
    job = jobs.create()
    with kube.never(job, from_start=True).satisfies(finished):
        with kube.step("The quota admits no pod"):
            jobs.reaches(job, phase="running", desired=2, failed=0)
        with kube.step("Raise it"):
            kube.patch(quota, {"spec": {"hard": {"pods": "2"}}})
            jobs.runs_on(job, nodes)
            jobs.reaches(job, phase="running", active=2, failed=0)
