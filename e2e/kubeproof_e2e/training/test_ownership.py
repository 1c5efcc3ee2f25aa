"""Which pods are a job's, across deletions and restarts."""

import pytest

from kubeproof import Kube, conformance, name_of, owner_reference, uid_of
from kubeproof_e2e.common import KEPT, ORPHAN
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TrainingTester, finished


@conformance("TJ-11", feature=Feature.ADOPTION)
def test_indexes_are_checked_and_not_counted(kube: Kube, jobs: TrainingTester) -> None:
    """When two pods claim index 0 and none index 1, index 1 MUST be created, and no third pod for index 0."""
    name = kube.name()
    twins = [uid_of(jobs.create_pod(name, "worker-0", name=f"twin-{letter}")) for letter in "ab"]
    job = jobs.create(jobs.led(workers=2), name=name)
    third = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) == "worker-0" and uid_of(pod) not in twins, "at 0")
    with kube.always(third, from_start=True).count(0), kube.step("Index 1 is filled, although there are two workers"):
        kube.pods.ready(jobs.pod_of(job, jobs.leader))
        jobs.succeed_worker(job, jobs.pod_of(job, "worker-1"))


@conformance("TJ-44", feature=Feature.STRAY_PODS)
def test_stray_pods(kube: Kube, jobs: TrainingTester) -> None:
    """A second pod at an index MUST be deleted; one without a valid index MUST be warned of, kept and not counted."""
    job = jobs.create(jobs.led(workers=1))
    pods, owned = jobs.run(job), [owner_reference(job)]
    with kube.step("A Pending twin of a running worker goes"):
        jobs.create_pod(name_of(job), "worker-0", name="twin", ownerReferences=owned)
        assert uid_of(jobs.has_pods(job, pods)["worker-0"]) == uid_of(pods["worker-0"])
    with kube.step("A pod with the index `one` is warned of, and its failure is not the job's"):
        stray = jobs.create_pod(name_of(job), "worker-one", ownerReferences=owned)
        kube.throughout(jobs.keeps(jobs.pods(job), [*pods.values(), stray]))
        kube.pods.fail(stray)
        warnings = kube.select("v1/Event").where({"type": "Warning", "involvedObject": {"uid": uid_of(job)}})
        kube.eventually(warnings).at_least(1, lambda event: name_of(stray) in event["message"])
        kube.pods.succeed(pods["worker-0"])
        jobs.reaches(job, Worker={"succeeded": 1, "failed": None})


@conformance("TJ-13", feature=Feature.ADOPTION)
def test_an_orphan_is_adopted(kube: Kube, jobs: TrainingTester) -> None:
    """An ownerless pod with a job's labels MUST gain the job as its controller, and fill its index."""
    name = kube.name()
    orphan = kube.pods.ready(jobs.create_pod(name, "worker-1"))
    job = jobs.create(jobs.led(workers=2), name=name)
    with kube.step("It is adopted and counted"):
        kube.eventually(orphan).has({"metadata": {"ownerReferences": [owner_reference(job)]}})
        assert uid_of(jobs.launch(job)["worker-1"]) == uid_of(orphan)
        jobs.succeed_worker(job, orphan)


@conformance("TJ-45", feature=Feature.ADOPTION)
def test_adoption_stays_in_the_namespace(kube: Kube, jobs: TrainingTester) -> None:
    """An ownerless pod in another namespace MUST NOT be adopted, whatever its labels."""
    name = kube.name()
    foreigner = jobs.create_pod(name, jobs.leader, namespace=kube.create_namespace())
    with kube.always(foreigner).has(ORPHAN), kube.step("The job runs a pod of its own"):
        jobs.run(jobs.create(jobs.led(), name=name))


@conformance("TJ-14", feature=Feature.RELEASE)
def test_a_relabelled_pod_is_released(kube: Kube, jobs: TrainingTester) -> None:
    """A pod whose job-name label is changed MUST be released and kept, and its index refilled once its name is free."""
    job = jobs.create(jobs.led(workers=1))
    pod = jobs.run(job)["worker-0"]
    with kube.step("Relabel the worker"), kube.always(pod).has(KEPT):
        kube.patch(pod, {"metadata": {"labels": {jobs.dialect.label_keys.job_name: "set-aside"}}})
        kube.eventually(pod).has(ORPHAN)
        jobs.reaches(job, Worker={"active": None})
    with kube.step("Delete it"):
        kube.delete(pod)
        jobs.pod_of(job, "worker-0", after=pod)


@conformance("TJ-15", feature=Feature.OWNERSHIP)
def test_other_pods_are_left_alone(kube: Kube, jobs: TrainingTester) -> None:
    """A job MUST NOT claim, count or delete another controller's pods, another job's, or those of a namesake."""
    name = kube.name()
    with kube.step("Surround the job with look-alikes that have succeeded or failed"):
        rival = [owner_reference(kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}))]
        strangers = [
            kube.pods.fail(jobs.create_pod(name, jobs.leader, name="in-range", ownerReferences=rival)),
            jobs.create_pod(name, "worker-1", name="out-of-range", ownerReferences=rival),
        ]
        neighbour, namesake = jobs.create(jobs.led()), jobs.manifest(jobs.led(), name=name)
        namesake["metadata"]["namespace"] = kube.create_namespace()
        for other in (neighbour, kube.create(namesake)):
            strangers.append(kube.pods.succeed(jobs.pod_of(other, jobs.leader)))
        for pod in strangers:
            owners = pod["metadata"]["ownerReferences"]
            kube.throughout(kube.always(pod).has({"metadata": {"ownerReferences": owners, "deletionTimestamp": None}}))
    with kube.step("The job runs its own pods, and counts only those"):
        job, pods = jobs.running(jobs.led(workers=1), name=name, cleanPodPolicy="All")
        jobs.reaches(job, **{jobs.kind.leader_type: {"active": 1, "succeeded": None, "failed": None}})
    with kube.step("It cleans up only its own"):
        jobs.complete(pods)
        jobs.has_pods(job, [])


@conformance("TJ-46", feature=Feature.POD_LOSS)
def test_deleting_a_pod_decides_nothing(kube: Kube, jobs: TrainingTester) -> None:
    """A running pod that is deleted MUST be replaced without failing the job; a succeeded one MUST NOT run again."""
    job, pods = jobs.running(jobs.led(workers=jobs.role(2, terminationGracePeriodSeconds=30)))
    kube.throughout(kube.never(job).satisfies(finished))
    with kube.step("Delete a worker that has succeeded"):
        jobs.succeed_worker(job, pods["worker-0"])
        kube.delete(pods["worker-0"])
        kube.eventually(pods["worker-0"]).gone()
        again = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) == "worker-0", "for worker-0")
        kube.throughout(kube.always(again).count(0))
    with kube.step("Delete a running worker, which reports a failure as it dies"):
        kube.delete(pods["worker-1"])
        replacement = jobs.pod_of(job, "worker-1", after=pods["worker-1"])
        kube.pods.succeed(replacement)
        jobs.reaches(job, "Running", Worker={"succeeded": 2, "failed": None})


@conformance("TJ-29", feature=Feature.OWNERSHIP)
def test_a_job_created_again_starts_afresh(kube: Kube, jobs: TrainingTester) -> None:
    """Deleting a job MUST remove its pods and services, and a new job of its name MUST start afresh."""
    first, pods = jobs.launched(jobs.led(workers=1))
    jobs.has_services(first, pods)
    jobs.succeed_worker(first, pods["worker-0"])
    with kube.step("Delete the job"):
        kube.delete(first)
        for kind in ("v1/Pod", "v1/Service"):
            kube.eventually(kube.select(kind), timeout="garbage_collection").count(0)
    with kube.step("Create it again"):
        second = jobs.create(jobs.led(workers=1), name=name_of(first))
        jobs.has_services(second, jobs.run(second))
        jobs.reaches(second, "Running", Worker={"active": 1, "succeeded": None})


@pytest.mark.serial
@conformance("TJ-34", feature=Feature.RESTART)
def test_catches_up_after_a_restart(kube: Kube, tfjobs: TrainingTester, pytorchjobs: TrainingTester) -> None:
    """After a restart the operator MUST refill a lost index and catch up its counts, and leave other pods alone."""
    both = [(jobs, jobs.create(jobs.led(workers=2))) for jobs in (tfjobs, pytorchjobs)]
    before = [jobs.run(job) for jobs, job in both]
    with kube.step("While the operator is down, delete one worker and let another succeed"), kube.operator.stopped():
        for pods in before:
            kube.delete(pods["worker-0"])
            kube.pods.succeed(pods["worker-1"])
    for (jobs, job), pods in zip(both, before, strict=True):
        with kube.step(f"The {jobs.kind.name} catches up"):
            jobs.pod_of(job, "worker-0", after=pods["worker-0"])
            jobs.reaches(job, Worker={"succeeded": 1})
            now = jobs.has_pods(job, pods)
            assert [replica for replica in pods if uid_of(now[replica]) != uid_of(pods[replica])] == ["worker-0"]
