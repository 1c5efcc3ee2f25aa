"""Which pods are a job's, across deletions and restarts."""

import math

import pytest

from kubeproof import Kube, conformance, name_of, uid_of
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import NAME_LABEL, UID_LABEL, BroadcastJobTester
from kubeproof_e2e.common import ORPHAN, RUNNING


@conformance("BJ-29", feature=Feature.OWNERSHIP)
def test_deleting_a_job(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Deleting a job MUST remove its pods, unless it is deleted with orphan propagation."""
    nodes = kube.nodes.create(2)
    for propagation in ("Background", "Foreground", "Orphan"):
        job = jobs.create()
        pods = jobs.runs_on(job, nodes)
        kube.eventually(jobs.pods(job), timeout="pod_start").each(RUNNING)
        with kube.step(f"Delete a job with {propagation} propagation"):
            kube.delete(job, propagation=propagation)
            kube.eventually(job, timeout="garbage_collection").gone()
            kube.eventually(jobs.pods(job), timeout="garbage_collection").count(0)
            for pod in pods:
                if propagation == "Orphan":
                    kube.throughout(kube.always(pod).has(ORPHAN))
                else:
                    kube.eventually(pod).gone()
    kube.quiet(0.5)


@conformance("BJ-30", feature=Feature.FOREIGN_PODS)
def test_other_pods_are_left_alone(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job MUST NOT count, adopt or delete another job's pods, look-alikes, or the orphans of a namesake."""
    nodes = kube.nodes.create(2)
    with kube.step("Leave the orphans of a job of the same name"):
        earlier = jobs.create(name="twin")
        strangers = jobs.runs_on(earlier, nodes)
        kube.eventually(jobs.pods(earlier), timeout="pod_start").each(RUNNING)
        kube.delete(earlier, propagation="Orphan")
        kube.eventually(earlier, timeout="garbage_collection").gone()
    with kube.step("Add a second job, and an unowned pod with the job's own labels"):
        job, neighbour = jobs.create(name="twin", paused=True), jobs.create()
        jobs.runs_on(neighbour, nodes)
        metadata = {"name": "look-alike", "labels": {NAME_LABEL: "twin", UID_LABEL: uid_of(job)}}
        spec = {"nodeName": name_of(nodes[0]), "restartPolicy": "Never", "containers": [jobs.container()]}
        look_alike = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | kube.nodes.placement}
        strangers.append(kube.pods.succeed(kube.create(look_alike)))
        for pod in strangers:
            kube.throughout(kube.always(pod).has(ORPHAN))
    with kube.step("The job runs its own pod on each node, and counts only those"):
        jobs.edit(job, paused=False)
        jobs.runs_on(job, nodes)
        jobs.reaches(job, phase="running", active=2, succeeded=0)
        jobs.succeed_pods(job, 2)
        jobs.completes(job, succeeded=2)
        jobs.reaches(neighbour, phase="running", active=2, succeeded=0)


@pytest.mark.serial
@conformance("BJ-32", feature=Feature.RESTART)
def test_catches_up_after_a_restart(kube: Kube, jobs: BroadcastJobTester) -> None:
    """After a restart the operator MUST catch up without duplicate pods, and honour a pending time to live."""
    nodes = kube.nodes.create(2)
    job = jobs.create()
    finishing, running = jobs.runs_on(job, nodes)
    expiring = jobs.create()
    jobs.succeed_pods(expiring, 2)
    jobs.completes(expiring)
    ttl = math.ceil(kube.seconds(4))
    jobs.edit(expiring, completionPolicy={"ttlSecondsAfterFinished": ttl})
    with kube.step("While the operator is down, finish a pod and add a node"), kube.operator.stopped():
        kube.pods.succeed(finishing)
        [added] = kube.nodes.create()
    with kube.step("It catches up"):
        same, _ = jobs.runs_on(job, [nodes[1], added])
        assert uid_of(same) == uid_of(running)
        jobs.reaches(job, phase="running", desired=3, active=2, succeeded=1)
    with kube.step("The finished job still expires"):
        kube.eventually(expiring, timeout=kube.reaction_after(ttl)).gone()
