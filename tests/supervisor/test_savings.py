"""What a run leaves undone to save time, and when it must not."""

import json

import pytest

from kubeproof.plugin.distribution.plan import ORDINARY, Plan
from kubeproof.supervisor.pool import Need

OPERATOR = """
    import pathlib, psutil, signal

    with pathlib.Path("starts").open("a") as starts:
        parts = (each for each in psutil.Process().parent().children() if each.name().startswith("kube-controller"))
        print(*(word for word in next(parts).cmdline() if word.startswith("--controllers")), file=starts)
    print("ready", flush=True)
    signal.pause()
"""
ACCOUNT = {"namespace": "default", "name": "operator"}


def write_target(project, reads="pods", **process):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "operator"}}
    role = rbac | {"kind": "ClusterRole", "rules": [{"apiGroups": [""], "resources": [reads], "verbs": ["get"]}]}
    binding = rbac | {"kind": "ClusterRoleBinding", "subjects": [{"kind": "ServiceAccount", **ACCOUNT}]}
    binding["roleRef"] = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "operator"}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": ACCOUNT}
    project.write("install.yaml", "\n---\n".join(map(json.dumps, [account, role, binding])))
    project.write("manager.py", OPERATOR)
    project.write("test_it.py", "def test_it(kube): ...")
    process |= {"command": ["${python}", "manager.py"], "ready": {"log": "ready"}, "serviceAccount": ACCOUNT}
    target = {"version": 1, "implementation": {"name": "it"}, "install": [{"manifests": "install.yaml"}]}
    project.write("target.yaml", json.dumps(target | {"run": {"process": process}, "suites": {"scheduling": {}}}))


def starts(project):
    return (project.folder / "starts").read_text().splitlines()


def test_a_kept_operator_is_restarted_unless_that_is_waived_and_its_build_is_the_same(project):
    def starts_after_a_run(*options):
        project.pytest("--kube-target=target.yaml", *options).expect(0, "kept by")
        return len(starts(project))

    write_target(project, artifact="manager.py")
    project.cluster_up("--target=target.yaml")
    assert starts_after_a_run("--kube-keep-operator") == 1
    assert starts_after_a_run() == 2
    project.write("manager.py", OPERATOR + "    # An edit.\n")
    assert starts_after_a_run("--kube-keep-operator") == 3


@pytest.mark.nightly
def test_an_operator_whose_build_is_not_known_is_always_restarted(project):
    write_target(project)
    project.cluster_up("--target=target.yaml")
    project.pytest("--kube-target=target.yaml", "--kube-keep-operator").expect(0, "kept by")
    assert len(starts(project)) == 2


@pytest.mark.parametrize(
    ("reads", "selection", "controllers"),
    [
        ("pods", ["scheduling", "--shard=1/16"], "*,-endpoint"),
        ("endpoints", ["scheduling", "--shard=1/16"], "*"),
        pytest.param("pods", ["test_it.py"], "*", marks=pytest.mark.nightly),
    ],
)
def test_endpoints_are_left_out_only_if_nobody_can_read_them(project, reads, selection, controllers):
    write_target(project, reads)
    project.run(*selection, "--target=target.yaml", "-n0").expect(0)
    assert starts(project) == [f"--controllers={controllers}"]


def test_configurations_in_which_few_specs_can_run_at_once_start_first():
    many, few, serial = Need("many", False), Need("few", False), Need("serial", True)
    needs = [many, many, many, Need("many", True), few, few, *[serial] * 5, None, ORDINARY]
    plan = Plan(needs, [1] * len(needs), [None] * len(needs), None)
    assert plan.in_order(range(len(needs))) == [ORDINARY, serial, few, Need("many", True), many]
