"""`check` on the shapes in which operators ship."""

import copy
import json
import subprocess
import sys

from kubeproof.api import reference
from kubeproof.api.documents import read_manifests, to_yaml
from tests.check.test_command import QUICK, plant
from tests.mutants.operator import _STATUS, CLEAN, SitesMutant
from tests.project import Finished
from tests.serving import serving

OPTIONS = ["--binary=sites/manager", "--sample=sites/sample.yaml", *QUICK]


def install_of(project):
    """All else, and the Deployment."""
    *others, deployment = read_manifests(project.folder / "sites/install.yaml")
    return others, deployment


def with_a_helper_first(project):
    """It has the operator's image and rights, and the more telling name."""
    plant(project, "OP-03")
    manager = project.folder / "sites/manager"
    manager.write_text(manager.read_text().replace("\n", '\n[ "$IDLE" ] && exec sleep 3600\n', 1))
    others, deployment = install_of(project)
    helper = json.loads(json.dumps(deployment).replace('"app": "sites"', '"app": "helper"'))
    helper["metadata"]["name"] = "sites-controller"
    helper["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "IDLE", "value": "1"}]
    project.write("all.yaml", to_yaml(*others, helper, deployment))


def test_of_workloads_with_the_same_rights_the_one_that_acts_is_the_operator(project):
    with_a_helper_first(project)
    done = project.kubeproof("check", "all.yaml", *OPTIONS, "--focus=OP-03")
    done.expect(1, "the operator is Deployment/sites, as it acts on the sample")
    [finding] = project.specs["OP-03"].findings
    assert "scale deployment sites --replicas" in (project.out / finding.folder / "report.md").read_text()


def test_a_helper_that_is_named_as_the_operator_does_not_pass(project):
    with_a_helper_first(project)
    done = project.kubeproof("check", "all.yaml", *OPTIONS, "--focus=OP-03", "--operator=Deployment/sites-controller")
    done.expect(4, "Check it with --operator Deployment/sites")


def test_a_stateful_set_from_a_pipe_in_a_given_namespace_without_what_is_omitted(project):
    CLEAN.plant(project.folder)
    others, deployment = install_of(project)
    operator = deployment | {"kind": "StatefulSet", "metadata": {"name": "sites"}}
    operator["spec"]["template"]["spec"]["containers"][0]["args"] = None
    job = reference("batch/v1", "Job", "unwanted") | {"spec": {"template": {"spec": {"hostNetwork": True}}}}
    line = [
        sys.executable,
        "-m",
        "kubeproof",
        "check",
        "-",
        *OPTIONS,
        "--namespace=sites",
        "--omit=Job",
        "--focus=OP-(03|30)",
    ]
    env = project.env | {"XDG_STATE_HOME": str(project.folder / "state")}
    done = subprocess.run(
        line, input=to_yaml(*others, job, operator), cwd=project.folder, env=env, capture_output=True, text=True
    )
    Finished(done.returncode, done.stdout, done.stderr).expect(0, "the operator is StatefulSet/sites")
    assert project.outcomes == {"OP-03": "passed", "OP-30": "passed"}
    assert project.results.environment.operator.name == "sites"


def test_an_olm_bundle(project):
    CLEAN.plant(project.folder)
    others, deployment = install_of(project)
    [rules] = (obj["rules"] for obj in others if obj["kind"] == "ClusterRole")
    install = {"permissions": [{"serviceAccountName": "sites", "rules": rules}]}
    install["deployments"] = [{"name": "sites", "spec": deployment["spec"]}]
    spec = {"install": {"spec": install}, "installModes": [{"type": "AllNamespaces", "supported": True}]}
    version = reference("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "site-operator.v1.0.0")
    project.write("bundle/manifests/all.yaml", to_yaml(others[0], version | {"spec": spec}))
    project.write("bundle/metadata/annotations.yaml", "annotations: {}")
    project.kubeproof("check", "bundle", *OPTIONS, "--namespace=sites", "--focus=OP-01").expect(0)
    assert project.results.environment.operator.name == "site-operator"


def test_an_operator_from_a_url_that_defines_its_kind_itself_and_then_exits_once(project):
    CLEAN.plant(project.folder)
    (definition, *others), deployment = install_of(project)
    operator = copy.deepcopy(deployment)
    pod = operator["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "keys", "secret": {"secretName": "keys", "optional": True}}]
    first_start = f"""
if not client.find(keys := reference("v1", "Secret", "keys", "sites")):
    threading.Event().wait(2)
    client.create(keys)
    os._exit(0)
client.create({definition!r})
threading.Event().wait(2)
client.discovery.forget()
"""
    queue = "queue, sites = WorkQueue("
    SitesMutant("", [("manager.py", queue, first_start + queue)], {}, "").plant(project.folder / "own")
    [role] = (obj for obj in others if obj["kind"] == "ClusterRole")
    role["rules"].append({"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["create"]})
    with serving({"/latest": to_yaml(*others, operator).encode()}) as server:
        options = [*OPTIONS, "--binary=own/sites/manager", "--focus=OP-01"]
        project.kubeproof("check", f"{server.url}/latest", *options).expect(0)


def test_an_operator_that_waits_in_a_reconcile_for_its_simulated_pods_is_not_blamed(project):
    waits = [("manager.py", "    queue.start(2)\n", "    queue.start(1)\n")]
    waits.append(("manager.py", _STATUS, f"    threading.Event().wait()\n{_STATUS}"))
    SitesMutant("", waits, {}, "").plant(project.folder)
    done = project.kubeproof("check", "sites/install.yaml", *OPTIONS, "--focus=OP-01", "--operands=simulated")
    done.expect(5, "may be waiting for the simulated pods of the first")
