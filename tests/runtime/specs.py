"""Run by test_local_pods.py against the chart beside this file."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from kubeproof import ApiError, name_of, uid_of
from kubeproof.errors import BadInput
from kubeproof.system import binaries
from kubeproof.system.processes import poll

pytestmark = pytest.mark.serial
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
LIMITS = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}, "spec": {"limits": []}}


def pods(kube, app="operator"):
    return kube.list("Pod", labels={"app": app}, namespace="system")


def ask(kube, question, of=None, **arguments):
    pod = of or pods(kube)[0]
    return kube.request("GET", f"/api/v1/namespaces/system/pods/{name_of(pod)}:8080/proxy/{question}", query=arguments)


def test_arguments_and_environment(kube):
    facts = ask(kube, "facts")
    assert facts["argv"] == ["serve", "8080", "red $(COLOUR) $(UNKNOWN)", "two words; $HOME"]
    wanted = {"NAMESPACE": "system", "MEMORY": "64", "INSPECTOR_SERVICE_PORT_HTTP": "80"}
    assert wanted.items() <= facts["env"].items()
    assert (facts["uid"], "CLOUD_PASSWORD" in facts["env"]) == (1234, False)


def test_files(kube):
    assert ask(kube, "read", path="/scratch/prepared") == "prepared"
    assert ask(kube, "read", path=os.path.realpath("target.yaml")).startswith("version: 1")
    for path in ("/new", "/etc/new", "/etc/inspector/new", os.path.realpath("new"), str(Path.home() / "new")):
        assert ask(kube, "write", path=path) == "OSError", path


def test_a_volume_follows_its_source(kube):
    settings = kube.get("ConfigMap", "pre-install", namespace="system")
    kube.patch(settings, {"data": {"size": "large"}})
    assert poll(lambda: ask(kube, "read", path="/etc/inspector/size") == "large", 60)
    kube.patch(settings, {"data": {"size": None}})
    assert poll(lambda: ask(kube, "read", path="/etc/inspector/size") == "FileNotFoundError", 60)


def test_hooks_have_run_and_are_gone(kube):
    assert kube.get("ConfigMap", "post-install", namespace="system")
    assert kube.list("Job", namespace="system") == []


def test_it_has_its_accounts_rights_and_meets_faults(kube):
    path = "/api/v1/namespaces/system/configmaps"
    assert ask(kube, "api", path=path, host="kubernetes.default.svc") == 200
    assert ask(kube, "api", path="/api/v1/namespaces/system/secrets") == 403
    assert ask(kube, "api", of=pods(kube, "dashboard")[0], path=path) == 403
    with kube.fault("500 at list configmaps"):
        assert ask(kube, "api", path=path) == 500


def test_it_reaches_its_fellows_and_what_is_allowed_and_nothing_else(kube):
    [dashboard], operators = pods(kube, "dashboard"), {json.dumps(name_of(each)) for each in pods(kube)}
    assert {ask(kube, "connect", of=dashboard, host="inspector", port=80) for _ in range(4)} == operators
    assert ask(kube, "connect", host=dashboard["status"]["podIP"], port=8080) == json.dumps(name_of(dashboard))
    assert ask(kube, "connect", host="localhost", port=9090) in operators
    allowed, other = os.environ["ALLOWED_PORT"], os.environ["OTHER_PORT"]
    assert ask(kube, "connect", host="host.kubeproof.internal", port=allowed) == json.dumps(os.uname().nodename)
    for host, port in (("host.kubeproof.internal", other), ("127.0.0.1", allowed), ("127.0.0.1", other)):
        assert ask(kube, "connect", host=host, port=port) == "ConnectionRefusedError"
    assert ask(kube, "connect", host="db.shop", port=80) == "gaierror"
    assert "kubeproof: the pod looked up 'db.shop" in kube.operator.log()


def test_a_webhook_is_called_through_its_service(kube):
    with pytest.raises(ApiError, match="denied by one"):
        kube.create(LIMITS)
    assert "service" in kube.get("ValidatingWebhookConfiguration", "inspector")["webhooks"][0]["clientConfig"]


def test_a_failing_probe_makes_a_pod_unready(kube):
    pod = pods(kube)[0]
    ask(kube, "remove", of=pod, path="/scratch/prepared")
    kube.eventually(pod).has({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    ask(kube, "write", of=pod, path="/scratch/prepared")
    kube.eventually(pod).has(READY)


def test_logs_and_digest(kube):
    pod = pods(kube)[0]
    kubectl = [binaries.tool("kubectl", None), f"--kubeconfig={kube.kubeconfig}", "--namespace=system"]
    shown = subprocess.check_output([*kubectl, "logs", name_of(pod), "-c", "manager", "--tail=1"], text=True)
    assert shown == f"serving on {name_of(pod)}\n"
    digest = hashlib.sha256(Path("inspector").read_bytes()).hexdigest()
    assert pod["status"]["containerStatuses"][0]["imageID"].endswith(digest)
    with pytest.raises(BadInput, match="really runs"):
        kube.pods.unready(pod)


def test_a_stop_is_graceful_and_a_kill_is_not(kube):
    with kube.fault("kill"):
        pass
    assert "stopping gracefully" not in kube.operator.log()
    with kube.operator.stopped():
        assert pods(kube) == []
        assert kube.operator.log().count("stopping gracefully") == 4
        assert kube.operator.log().count("before the stop") == 2


def test_a_killed_leader_is_restarted_and_its_lease_is_left(kube):
    with pytest.raises(BadInput, match="no one leader"):
        kube.operator.kill_leader()
    leader, metadata = pods(kube)[1], {"name": "leader", "namespace": "system"}
    spec = {"holderIdentity": f"{name_of(leader)}_1234"}
    lease = kube.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
    assert uid_of(kube.operator.kill_leader()) == uid_of(leader)
    restarted = {"restartCount": 1, "ready": True, "lastState": {"terminated": {"exitCode": 137}}}
    kube.eventually(leader).has({"status": {"containerStatuses": [restarted]}})
    assert kube.get(lease)["spec"] == spec
    with kube.operator.stopped():
        assert kube.get(lease)["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize("turn", [1, 2])
def test_an_upgrade_lasts_until_the_spec_ends(kube, turn):
    assert ask(kube, "facts")["env"]["VERSION"] == "one"
    if turn == 1:
        kube.operator.upgrade("next.yaml")
        assert {ask(kube, "facts", of=pod)["env"]["VERSION"] for pod in pods(kube)} == {"two"}
        with pytest.raises(ApiError, match="denied by two"):
            kube.create(LIMITS)
