"""What needs no cluster."""

from pathlib import Path

import pytest

from kubeproof.errors import BadInput
from kubeproof.nodes.pod_status import Container, restarts_after
from kubeproof.runtime.bubblewrap import remedy
from kubeproof.runtime.filesystem import resolved
from kubeproof.runtime.invocation import command_of, expand
from kubeproof.targets.hooks import hooks_for
from kubeproof.targets.inference import operator_container


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$(B)", "$(A)"),
        ("$(NONE) $A $(A $", "$(NONE) $A $(A $"),
    ],
)
def test_references_to_variables(text, expanded):
    assert expand(text, {"A": "1", "B": "$(A)"}) == expanded


@pytest.mark.parametrize(
    ("container", "line"),
    [
        ({}, "entry cmd"),
        ({"command": ["c"]}, "c"),
        ({"args": ["a"]}, "entry a"),
        ({"command": ["c"], "args": ["a"]}, "c a"),
    ],
)
def test_a_containers_command_overrides_its_images(container, line):
    assert command_of(container, {"Entrypoint": ["entry"], "Cmd": ["cmd"]}, {}) == line.split()


def test_links_are_resolved_inside_the_root(tmp_path):
    (tmp_path / "var").mkdir()
    for name, target in (("var/run", "/run"), ("var/up", "../../../etc"), ("loop", "loop")):
        (tmp_path / name).symlink_to(target)
    assert [resolved(tmp_path, each) for each in ("/var/run/a", "/var/up/a")] == [Path("/run/a"), Path("/etc/a")]
    with pytest.raises(BadInput, match="loop"):
        resolved(tmp_path, "/loop")


def test_the_remedy_names_the_setting_that_forbids_namespaces(tmp_path):
    (tmp_path / "kernel").mkdir()
    (setting := tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in remedy(tmp_path)
    setting.write_text("0\n")
    assert "sysctl" not in remedy(tmp_path)


def test_a_metrics_proxy_is_not_the_operator():
    deployment = {"spec": {"template": {"spec": {"containers": [{"name": "kube-rbac-proxy"}, {"name": "manager"}]}}}}
    assert operator_container(deployment, None) == {"name": "manager"}


def test_hooks_go_by_weight():
    def hook(name, moments, weight):
        return {
            "kind": "Job",
            "metadata": {"name": name, "annotations": {"helm.sh/hook": moments, "helm.sh/hook-weight": weight}},
        }

    hooks = [
        hook("a", "pre-install", "10"),
        hook("b", "post-install, pre-install", "9"),
        hook("c", "pre-install", "-1"),
    ]
    assert [each["metadata"]["name"] for each in hooks_for([*hooks, hook("d", "pre-delete", "0")], "pre-install")] == [
        *"cba"
    ]


def test_hooks_of_one_weight_go_by_name_and_then_by_kind():
    hooks = [
        {"kind": kind, "metadata": {"name": name, "annotations": {"helm.sh/hook": "pre-install"}}}
        for kind, name in (("Job", "a"), ("ServiceAccount", "b"), ("Job", "b"))
    ]
    assert hooks_for(hooks[::-1], "pre-install") == hooks


@pytest.mark.parametrize(
    ("container", "restarting"),
    [
        ({}, [1, 42]),
        ({"restartPolicy": "Never"}, []),
        ({"restartPolicy": "Always"}, [0, 1, 42]),
        ({"restartPolicy": "Never", "restartPolicyRules": [{"exitCodes": {"operator": "In", "values": [42]}}]}, [42]),
        (
            {"restartPolicy": "Never", "restartPolicyRules": [{"exitCodes": {"operator": "NotIn", "values": [1]}}]},
            [0, 42],
        ),
    ],
)
def test_a_containers_own_rules_come_before_its_pods_restart_policy(container, restarting):
    pod = {"spec": {"restartPolicy": "OnFailure"}}
    assert [code for code in (0, 1, 42) if restarts_after(pod, Container("main", container, {}), code)] == restarting
