"""The pods, services and PodGroups that the training controllers make."""

import copy
import json

import pytest

from kubeproof_e2e.training.tester import variables
from kubeproof_operator.training.gang import Gang
from kubeproof_operator.training.job import ROLE_LABEL, Slot
from kubeproof_operator.training.pytorch import PyTorchJob
from kubeproof_operator.training.replicas import new_pod, new_service
from kubeproof_operator.training.tensorflow import TFJob
from tests.operator.test_training_plan import job_of, options, role

WORKER = Slot("Worker", 0)


def tf_config(job, slot):
    return json.loads(variables(new_pod(job, slot)["spec"]["containers"][0])["TF_CONFIG"])


@pytest.mark.parametrize("kind", [TFJob, PyTorchJob])
def test_making_pods_leaves_the_cached_job_as_it_was(kind):
    worker = role(2, kind=kind, env=[{"name": "A", "value": "1"}], ports=[{"containerPort": 80}])
    worker["template"]["metadata"] = {"labels": {"a": "b"}, "annotations": {"c": "d"}}
    job = job_of({"Master": 1, "Worker": worker}, kind)
    before = copy.deepcopy(job.object)
    for slot in job.slots:
        for scheduler in ("volcano", "other"):
            Gang(scheduler).enrol(new_pod(job, slot), job)
    assert job.object == before


def test_the_cluster_domain_comes_from_the_flag_or_the_environment(monkeypatch):
    monkeypatch.setenv("CUSTOM_CLUSTER_DOMAIN", "from.env")
    for flags, domain in ([], "from.env"), (["--cluster-domain=from.flag"], "from.flag"):
        addresses = tf_config(job_of({"Worker": 2}, flags=flags), WORKER)["cluster"]["worker"]
        assert addresses == [f"j-worker-{index}.ns.svc.{domain}:2222" for index in (0, 1)]


def test_a_sparse_cluster_holds_the_chiefs_own_address():
    job = job_of({"Chief": 1, "Worker": 2}, spec={"enableDynamicWorker": True})
    assert tf_config(job, Slot("Chief", 0))["cluster"]["chief"] == {"0": "j-chief-0.ns.svc:2222"}


def test_the_template_cannot_claim_the_leaders_role_or_keep_a_tf_config():
    worker = role(env=[{"name": "TF_CONFIG", "value": "stale"}])
    worker["template"]["metadata"] = {"labels": {ROLE_LABEL: "master"}}
    pod = new_pod(job_of({"Chief": 1, "Worker": worker}), WORKER)
    assert ROLE_LABEL not in pod["metadata"]["labels"]
    [only] = pod["spec"]["containers"][0]["env"]
    assert json.loads(only["value"])["task"] == {"type": "worker", "index": 0}


def test_a_service_names_every_port_and_lists_none_twice():
    ports = [{"containerPort": 2222}, {"containerPort": 2222, "protocol": "UDP"}, {"name": "ui", "containerPort": 80}]
    service = new_service(job_of({"Worker": role(ports=ports)}), WORKER)
    named = {port["name"]: (port["port"], port["protocol"]) for port in service["spec"]["ports"]}
    assert named == {"tfjob-port": (2222, "TCP"), "udp-2222": (2222, "UDP"), "ui": (80, "TCP")}


def test_any_scheduler_but_volcano_gets_the_group_of_scheduler_plugins():
    job = job_of({"PS": 1, "Worker": 2}, schedulingPolicy={"queue": "q", "scheduleTimeoutSeconds": 9})
    gang, pod = Gang("coscheduler"), new_pod(job, WORKER)
    group = gang.new_group(job)
    assert group["apiVersion"] == "scheduling.x-k8s.io/v1alpha1"
    assert group["spec"] == {"minMember": 3, "scheduleTimeoutSeconds": 9}
    gang.enrol(pod, job)
    assert pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == "j"
    assert pod["spec"]["schedulerName"] == "coscheduler"


def test_a_gang_cannot_start_in_order(capsys):
    with pytest.raises(SystemExit):
        options("--gang-scheduler-name=volcano", "--start-in-order")
    assert "not allowed with" in capsys.readouterr().err
