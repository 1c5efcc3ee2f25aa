"""What the training controllers do beyond the suite: their log, their Events, and objects that are in their way."""

import json

import pytest

from kubeproof.api import condition, name_of, owner_reference, uid_of
from kubeproof.api.definitions import is_definition
from kubeproof.api.documents import read_manifests
from kubeproof_e2e.training import Dialect
from kubeproof_e2e.training.tester import TFJOB, TrainingTester
from kubeproof_operator import MANIFESTS
from tests.operator.test_command import await_message

POD_GROUP = "scheduling.volcano.sh/v1beta1/PodGroup"


def events_of(kube, job):
    return kube.select("v1/Event").where({"involvedObject": {"uid": uid_of(job)}})


@pytest.fixture
def operator(project, kube):
    stand_in = MANIFESTS.parent / "training" / "volcano-stand-in.yaml"
    for definition in filter(is_definition, read_manifests(MANIFESTS / "training.yaml") + read_manifests(stand_in)):
        kube.create(definition)
    flags = [f"--kubeconfig={kube.kubeconfig}", "--workloads=TFJob", "--gang-scheduler-name=volcano"]
    process = project.start("kubeproof_operator", *flags)
    await_message(process, "controllers running")
    return process


def test_a_jobs_life_in_logs_and_events_despite_objects_in_its_way(operator, kube):
    """One test, as the kinds are the cluster's and a create waits for 2 s while they are new."""
    jobs = TrainingTester(kube, TFJOB, Dialect())
    with kube.step("A misspelt field fails the job"):
        misspelt = jobs.fails(jobs.create({"Worker": jobs.role(nodeSelektor={})}))
        assert "tfReplicaSpecs.Worker.template" in condition(misspelt, "Failed")["message"]
        assert "nodeSelektor" in condition(misspelt, "Failed")["message"]
        kube.eventually(kube.select(POD_GROUP, owner=misspelt)).count(0)
    with kube.step("A name that is taken holds up only its own index, and only while it is"):
        squatter = jobs.create_pod("mnist", "worker-0", labels={})
        job = jobs.create({"Worker": 2}, name="mnist", restart="ExitCode", spec={"enableDynamicWorker": True})
        jobs.has_pods(job, ["worker-1"])
        kube.eventually(events_of(kube, job)).at_least(1, {"reason": "NameTaken", "type": "Warning"})
        kube.delete(squatter)
        pods = jobs.run(job)
    with kube.step("The PodGroup follows the job's size, and comes back"):
        job = jobs.scale(job, 3)
        [group] = kube.eventually(kube.select(POD_GROUP, owner=job)).each({"spec": {"minMember": 3}})
        kube.delete(group)
        kube.eventually(kube.select(POD_GROUP, owner=job)).count(1)
    with kube.step("The services follow the template's ports"):
        edited = jobs.role(3, restart="ExitCode")
        edited["template"]["spec"]["containers"][0]["ports"] = [{"name": TFJOB.port_name, "containerPort": 3333}]
        kube.patch(job, {"spec": {TFJOB.replicas_field: {"Worker": edited}}})
        kube.eventually(jobs.services(job)).count(3, {"spec": {"ports": [{"port": 3333}]}})
    with kube.step("A stray pod, a retry, and success"):
        jobs.create_pod("mnist", "worker-x", ownerReferences=[owner_reference(job)])
        kube.pods.fail(pods["worker-1"], 137)
        jobs.pod_of(job, "worker-1", after=pods["worker-1"])
        kube.pods.succeed(pods["worker-0"])
        reasons = ["TFJobRunning", "TFJobRestarting", "InvalidReplica", "TFJobSucceeded"]
        for reason in reasons:
            kube.eventually(events_of(kube, job)).count(1, {"reason": reason})

    operator.terminate()
    *lines, last = map(json.loads, operator.stderr)
    assert last["message"] == "stopped"
    identities = {(line["namespace"], line["name"], line["uid"]) for line in lines}
    assert identities == {(kube.namespace, name_of(each), uid_of(each)) for each in (misspelt, job)}
    about_replicas = [line for line in lines if line.get("object", "").startswith("mnist-worker-")]
    assert {"created a Pod", "created a Service", "deleted a Pod"} <= {line["message"] for line in about_replicas}
    for line in about_replicas:
        if "has the name" not in line["message"]:
            assert line["object"] == f"mnist-{line['replica_type']}-{line['replica_index']}"
