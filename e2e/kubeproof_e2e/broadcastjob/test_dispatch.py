"""A pod for each node."""

import pytest

from kubeproof import Kube, conformance, name_of, uid_of
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import NAME_LABEL, REQUIRED, UID_LABEL, BroadcastJobTester, node_of
from kubeproof_e2e.common import RUNNING, active


@pytest.mark.slow
@conformance("BJ-00", feature=Feature.DISPATCH)
def test_runs_to_completion_on_real_and_fake_nodes(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job that tolerates a node's taint MUST run to completion there and on every untainted node."""
    with kube.step("Add a fake tainted node beside the cluster's own"):
        [fake] = kube.nodes.create()
        count = len(kube.nodes.reachable([kube.nodes.toleration]))
        parallelism = max(1, count - 1)
    with kube.step(f"Run `sleep 5` on {count} nodes, {parallelism} at a time"):
        pod = {"nodeSelector": {}, "containers": [jobs.container(command=["sleep", "5"])]}
        job = jobs.create(pod=pod, parallelism=parallelism)
        jobs.reaches(job, desired=count)
    with kube.always(jobs.pods(job), from_start=True).at_most(parallelism, active):
        with kube.step("Finish the fake node's pod"):
            on_fake = jobs.pods(job).where(lambda pod: node_of(pod) == name_of(fake), "on the fake node")
            kube.pods.succeed(kube.eventually(on_fake, timeout="pod_start").count(1)[0])
        with kube.step("Every node gets a pod, and every pod succeeds"):
            kube.eventually(jobs.pods(job), timeout="pod_start").count(count)
            jobs.completes(job, timeout="pod_start", succeeded=count)


@conformance("BJ-01", feature=Feature.DISPATCH)
def test_one_pod_per_node(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job MUST start exactly one pod on each eligible node, and report itself running."""
    nodes = kube.nodes.create(3)
    job = jobs.create()
    with kube.step("Each node gets one pod"):
        jobs.runs_on(job, nodes)
    with kube.step("The status counts them"):
        counts = {"desired": 3, "active": 3, "succeeded": 0, "failed": 0}
        job = jobs.reaches(job, phase="running", conditions=[], completionTime=None, **counts)
        assert job["status"].get("startTime")


@conformance("BJ-02", feature=Feature.DISPATCH)
def test_pods_carry_the_template_and_their_owner(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A pod MUST carry the template's metadata, both job labels and a controller reference, and bind to its node."""
    nodes = kube.nodes.create(2)
    job = jobs.create(pod_metadata={"labels": {"team": "storage"}, "annotations": {"note": "from the template"}})
    owner = {"kind": "BroadcastJob", "name": name_of(job), "uid": uid_of(job)}
    metadata = {
        "generateName": f"{name_of(job)}-",
        "labels": {"team": "storage", NAME_LABEL: name_of(job), UID_LABEL: uid_of(job)},
        "annotations": {"note": "from the template"},
        "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}],
    }
    for node, pod in zip(nodes, jobs.runs_on(job, nodes), strict=True):
        with kube.step("The pod has the metadata, and is bound to its node"):
            bound = {"nodeName": name_of(node), **kube.nodes.placement}
            pod = kube.eventually(pod).has({"metadata": metadata, "spec": bound})
            assert len(pod["metadata"]["ownerReferences"]) == 1
        with kube.step("It is pinned by one affinity term, unless the operator bound it itself"):
            if affinity := pod["spec"].get("affinity"):
                pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name_of(node)]}]}
                assert affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] == [pin]


@conformance("BJ-09", feature=Feature.DISPATCH)
def test_a_new_node_gets_a_pod(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A node that joins while a job is unfinished MUST get a pod, and the job MUST wait for that pod."""
    [first] = kube.nodes.create()
    job = jobs.create()
    [pod] = jobs.runs_on(job, [first])
    kube.eventually(pod, timeout="pod_start").has(RUNNING)
    jobs.reaches(job, desired=1, active=1)
    with kube.step("Add a node"):
        [second] = kube.nodes.create()
        old_pod, new_pod = jobs.runs_on(job, [first, second])
        jobs.reaches(job, desired=2, active=2)
    with kube.step("The job completes only once the new node's pod has"):
        kube.pods.succeed(old_pod)
        jobs.reaches(job, phase="running", succeeded=1, active=1)
        kube.pods.succeed(new_pod)
        jobs.completes(job, succeeded=2)


@conformance("BJ-28", feature=Feature.DISPATCH)
def test_a_deleted_pod_is_replaced(kube: Kube, jobs: BroadcastJobTester) -> None:
    """While a job is unfinished, a node whose pod is deleted MUST get a new one, even if that pod had succeeded."""
    nodes = kube.nodes.create(2)
    job = jobs.create()
    _, original = jobs.runs_on(job, nodes)
    with kube.step("Force-delete an active pod"):
        kube.eventually(original, timeout="pod_start").has(RUNNING)
        kube.delete(original, force=True)
        _, replacement = jobs.runs_on(job, nodes)
        assert uid_of(replacement) != uid_of(original)
    with kube.step("Force-delete a pod that has succeeded"):
        kube.pods.succeed(replacement)
        jobs.reaches(job, active=1, succeeded=1)
        kube.delete(replacement, force=True)
        jobs.runs_on(job, nodes)
        jobs.reaches(job, phase="running", active=2, succeeded=0)


@conformance("BJ-31", feature=Feature.LIVE_EDITS)
def test_a_new_image_is_for_later_pods_only(kube: Kube, jobs: BroadcastJobTester) -> None:
    """An edit of the template MUST leave existing pods alone, and later pods MUST follow it."""
    kube.nodes.create(2)
    job = jobs.create(parallelism=1)
    [first] = jobs.active_pods(job, 1)
    untouched = {"metadata": {"deletionTimestamp": None}, "spec": {"containers": [{"image": kube.workload_image}]}}
    with kube.always(first).has(untouched), kube.step("Change the image, and let a second pod start"):
        newer = "example.invalid/workload:2"
        jobs.edit(job, parallelism=2, template={"spec": {"containers": [jobs.container(image=newer)]}})
        [second] = [pod for pod in jobs.active_pods(job, 2) if uid_of(pod) != uid_of(first)]
        assert second["spec"]["containers"][0]["image"] == newer
        jobs.reaches(job, active=2)
