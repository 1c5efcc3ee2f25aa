"""What an operator does when it is started with an option."""

import contextlib

import pytest

from kubeproof import ApiError, Kube, conformance, name_of, owner_reference
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TrainingTester

POD_GROUP = "scheduling.volcano.sh/v1beta1/PodGroup"


@pytest.mark.operator_configuration("volcano")
@conformance("TJ-32", feature=Feature.GANG_SCHEDULING)
def test_gang_scheduling(kube: Kube, jobs: TrainingTester) -> None:
    """With Volcano, a job MUST own a PodGroup of its size until it ends, and its pods MUST name the group."""
    job = jobs.create({jobs.kind.leader_type: jobs.role(schedulerName="my-own"), "Worker": 2})
    with kube.step("The job gets a PodGroup, which Volcano admits"):
        wanted = {"metadata": {"ownerReferences": [owner_reference(job)]}, "spec": {"minMember": 3}}
        [group] = kube.eventually(kube.select(POD_GROUP, name=name_of(job))).each(wanted)
        kube.patch_status(group, {"phase": "Inqueue"})
    with kube.step("Its pods name the group, and Volcano unless they name a scheduler of their own"):
        pods = jobs.launch(job)
        for replica, pod in pods.items():
            assert pod["metadata"].get("annotations", {}).get("scheduling.k8s.io/group-name") == name_of(job)
            assert pod["spec"]["schedulerName"] == ("my-own" if replica == jobs.leader else "volcano")
    with kube.step("The group goes when the job ends"):
        jobs.complete(pods)
        kube.eventually(group).gone()
    with kube.step("A scheduling policy reaches the group"):
        job = jobs.create(jobs.led(workers=1), schedulingPolicy={"minAvailable": 1, "queue": "research"})
        kube.eventually(kube.select(POD_GROUP, owner=job)).each({"spec": {"minMember": 1, "queue": "research"}})


@pytest.mark.operator_configuration("start-order")
@conformance("TJ-47", feature=Feature.START_ORDER)
def test_start_order(kube: Kube, jobs: TrainingTester) -> None:
    """Other pods MUST be created only once every PS of a TFJob, or the Master of a PyTorchJob, is running."""
    first_type = jobs.kind.first_type
    job = jobs.create({first_type: 2, **jobs.led(workers=1)})  # Two of a PS, but a Master leads and is alone.
    first = [replica for replica in jobs.replicas(job) if replica.startswith(first_type.lower())]
    later = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) not in first, "that are to wait")
    with kube.always(later, from_start=True).count(0), kube.step(f"The rest wait while a {first_type} is Pending"):
        *others, last = jobs.has_pods(job, first).values()
        for pod in others:
            kube.pods.ready(pod)
        kube.quiet(0.5)
    with kube.step("They follow the last"):
        kube.pods.ready(last)
        jobs.has_pods(job, jobs.replicas(job))


@pytest.mark.operator_configuration("tfjob-only")
@conformance("TJ-48", feature=Feature.WORKLOAD_SELECTION)
def test_workload_selection(kube: Kube, tfjobs: TrainingTester, pytorchjobs: TrainingTester) -> None:
    """An operator that is told to serve only TFJobs MUST run them, and MUST leave PyTorchJobs alone."""
    manifest = pytorchjobs.manifest(pytorchjobs.led())
    with contextlib.ExitStack() as untouched:
        try:
            ignored = kube.create(manifest)
        except ApiError as error:  # The webhook of a kind that is switched off need not answer.
            if "failed calling webhook" not in error.message:
                raise
        else:
            untouched.enter_context(kube.always(pytorchjobs.pods(ignored), from_start=True).count(0))
            untouched.enter_context(kube.always(ignored).has({"status": None}))
        with kube.step("A later TFJob runs"):
            tfjobs.run(tfjobs.create(tfjobs.led()))
            kube.quiet(0.3)
