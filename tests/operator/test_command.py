"""`kubeproof-operator`, run by hand."""

import json

import pytest
import urllib3

from kubeproof.api import reference
from kubeproof.api.definitions import is_definition
from kubeproof.api.documents import read_manifests
from kubeproof.system.ports import reserve_port
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester
from kubeproof_operator import MANIFESTS
from tests.project import finish


def await_message(process, message):
    for line in process.stderr:
        if (entry := json.loads(line))["message"] == message:
            return entry
    pytest.fail(f"the operator ended without logging {message!r}")


def test_it_serves_probes_and_metrics_and_hands_over_on_sigterm(project, kube):
    kube.create(*filter(is_definition, read_manifests(MANIFESTS / "broadcastjob.yaml")))
    address = f"127.0.0.1:{reserve_port()}"
    common = [f"--kubeconfig={kube.kubeconfig}", f"--leader-election-namespace={kube.namespace}"]
    common.append("--workloads=BroadcastJob")  # Other tests' CRDs come and go on this cluster.
    leader = project.start("kubeproof_operator", *common, f"--health-address={address}")
    assert await_message(leader, "workload started")["workload"] == "BroadcastJob"
    await_message(leader, "controllers running")
    standby = project.start("kubeproof_operator", *common)
    await_message(standby, "workload started")

    jobs, nodes = BroadcastJobTester(kube), kube.nodes.create()
    job = jobs.create()
    jobs.reaches(job, active=1)
    entry = await_message(leader, "created a pod")
    assert {key: entry[key] for key in ("namespace", "name", "uid")}.items() <= job["metadata"].items()
    answers = {path: urllib3.request("GET", f"http://{address}/{path}") for path in ("healthz", "readyz", "metrics")}
    assert [answer.status for answer in answers.values()] == [200] * 3
    assert b'kubeproof_operator_reconcile_seconds_count{kind="BroadcastJob"}' in answers["metrics"].data

    lease = kube.get(reference("coordination.k8s.io/v1", "Lease", "kubeproof-operator"))
    leader.terminate()
    await_message(leader, "stopped")
    assert leader.wait(60) == 0
    await_message(standby, "controllers running")
    assert kube.get(lease)["spec"]["holderIdentity"] != lease["spec"]["holderIdentity"]
    jobs.runs_on(job, nodes + kube.nodes.create())


def test_an_unknown_workload_is_refused(project, kube):
    process = project.start("kubeproof_operator", f"--kubeconfig={kube.kubeconfig}", "--workloads=Nonesuch")
    finish(process).expect(1, "unknown name 'Nonesuch'")
