"""What the bundled operator does beyond the conformance suite. One run of kubeproof collects the spec_ functions."""

import pytest

from kubeproof import ApiError, refused
from kubeproof.api import condition, name_of, uid_of
from kubeproof_e2e.queueing.rules import says
from kubeproof_e2e.queueing.tester import PRIORITY_LABEL, QUEUE_LABEL, QueueTester, assignment, placement


def run_specs(project, *options):
    project.run(__file__, "--target=bundled", *options, "--", "-opython_functions=spec_*").expect(0)
    assert project.outcomes == {name: "passed" for name in globals() if name.startswith("spec_")}


@pytest.mark.nightly
def test_as_a_process(project):
    run_specs(project)


def test_as_a_pod(project, on_kind):
    run_specs(project, *on_kind)


@pytest.fixture
def queues(kube):
    return QueueTester(kube)


@pytest.mark.serial
def spec_only_queued_jobs_notice_an_outage(kube, queues):
    with kube.operator.stopped():
        queues.pods(queues.submit(None), 1)
        with pytest.raises(ApiError, match="failed calling webhook"):
            queues.submit("any")


def spec_a_missing_queue_is_named_and_can_be_corrected(kube, queues):
    job = queues.submit("mispelt")
    waiting = queues.shows(job, "QuotaReserved", False, "Inadmissible")
    assert condition(waiting, "QuotaReserved")["message"] == "the LocalQueue mispelt does not exist"
    kube.patch(job, {"metadata": {"labels": {QUEUE_LABEL: name_of(queues.create(1).local)}}})
    queues.admitted(job)


def spec_a_missing_priority_class_is_named_and_awaited(kube, queues):
    name = kube.name(cluster_wide=True)
    job = queues.submit(queues.create(0), priority=name)
    complaint = {"message": f"the WorkloadPriorityClass {name} does not exist", "involvedObject": {"uid": uid_of(job)}}
    kube.eventually(kube.select("v1/Event")).count(1, complaint)
    kube.create(
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "WorkloadPriorityClass",
            "metadata": {"name": name},
            "value": 7,
        }
    )
    assert queues.workload(job)["spec"]["priority"] == 7
    kube.patch(job, {"metadata": {"labels": {PRIORITY_LABEL: queues.priority_class(8)}}})
    kube.eventually(queues.workload(job)).has({"spec": {"priority": 8}})


def spec_a_job_that_grows_queues_again(kube, queues):
    queue = queues.create(2)
    job = queues.running(queue, completions=5)
    kube.patch(job, {"spec": {"parallelism": 3}})
    queues.evicted(job, "JobChanged")
    kube.eventually(queues.workload(job)).has({"spec": {"podSets": [{"count": 3}]}})
    queues.raise_quota(queue, 3)
    assert assignment(queues.admitted(job))[1:] == (3, 3)


def spec_a_deleted_workload_is_replaced_and_its_job_restored(kube, queues):
    queue = queues.create({queues.flavor(nodeLabels={"sort": "x"}, tolerations=[{"operator": "Exists"}]): 1})
    job = queues.running(queue, pod={"nodeSelector": None, "tolerations": None, "schedulerName": "none"})
    kube.patch(queue.cluster, {"spec": {"stopPolicy": "Hold"}})
    kube.eventually(queue.cluster).has(says("Active", False))
    kube.delete(queues.workload(job))
    [successor] = kube.eventually(queues.workloads).each(says("QuotaReserved", False))
    assert uid_of(successor) != uid_of(queues.workload(job))
    assert (kube.get(job)["spec"]["suspend"], placement(kube.get(job))) == (True, ({}, []))


def spec_a_workload_without_a_job_gives_up_its_quota(kube, queues):
    queue = queues.create(1)
    first, second = queues.running(queue), queues.submit(queue)
    kube.delete(first, propagation="Orphan")
    kube.eventually(queues.workload(first), timeout="garbage_collection").has(says("Finished", True, "OwnerNotFound"))
    queues.admitted(second)


def spec_a_job_that_loses_its_label_leaves_the_queue(kube, queues):
    job = queues.submit(queues.create(0))
    workload = queues.workload(job)
    kube.patch(job, {"metadata": {"labels": {QUEUE_LABEL: None}}})
    kube.eventually(workload).gone()


def spec_a_namespace_is_admitted_once_it_matches(kube, queues):
    job = queues.submit(queues.create(1, namespaceSelector={"matchLabels": {"team": kube.namespace}}))
    queues.shows(job, "QuotaReserved", False, "Inadmissible")
    kube.patch(kube.get("v1/Namespace", kube.namespace), {"metadata": {"labels": {"team": kube.namespace}}})
    queues.admitted(job)


def spec_v1beta1_is_served_too(kube):
    queues = QueueTester(kube, "v1beta1")
    workload = queues.admitted(queues.submit(queues.create(2), 2))
    assert (workload["apiVersion"], assignment(workload)[2]) == ("kueue.x-k8s.io/v1beta1", 2)


def spec_a_quota_that_makes_no_sense_is_refused(queues):
    for quota in (-1, "-1", "lots"):
        with refused("nominalQuota"):
            queues.cluster_queue({"x": quota})
    group = {"coveredResources": ["cpu"], "flavors": [{"name": "x", "resources": [{"name": "cpu", "nominalQuota": 1}]}]}
    with refused("only one group"):
        queues.cluster_queue({}, resourceGroups=[group, group])
    with refused("exactly the coveredResources"):
        queues.cluster_queue({}, resourceGroups=[group | {"coveredResources": ["cpu", "memory"]}])
