"""The operator as a Deployment, whose pods are simulated here. test_kind.py runs real ones."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from kubeproof.api import reference
from kubeproof.api.documents import to_yaml
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.supervisor.operator import Operator
from kubeproof.targets.target import load_target

CLUSTER = SimpleNamespace(kind="existing", disposable=False, real_containers=True)


@pytest.fixture
def operator(kube, client, tmp_path):
    named, labels = {"namespace": kube.namespace, "name": "manager"}, {"app": "manager"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "manager"}]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    (tmp_path / "all.yaml").write_text(to_yaml(reference("apps/v1", "Deployment", **named) | {"spec": spec}))

    def operator(way, **more):
        target = {"version": 1, "implementation": {"name": kube.namespace}, "install": [{"manifests": "all.yaml"}]}
        target |= {"run": {way: {"deployment": named, **more}}, "configurations": {"other": {"args": ["${files}"]}}}
        (tmp_path / "target.yaml").write_text(to_yaml(target))
        setup = EnvironmentSetup(kube.namespace, Settings(), tmp_path, tmp_path, exits, errors.append)
        loaded = load_target(tmp_path / "target.yaml")
        return Operator(loaded, loaded, setup, CLUSTER, client)

    errors = []
    with ExitStack() as exits:
        yield operator
    assert not errors


def test_pods_are_started_followed_and_stopped_and_cannot_be_killed(operator, kube):
    pods = operator("pods")
    pods.run("other")
    assert [pod["spec"]["containers"][0]["args"] for pod in kube.list("Pod")] == [["/etc/kubeproof"]] * 2
    installed = operator("installed")
    installed.run("other")
    assert (installed.facts.fixed_configuration, installed.proxy, pods.proxy) == ("default", None, None)
    pods.crash_operator(on_killed=pytest.fail)
    installed.stop()
    assert len(kube.list("Pod")) == 2
    pods.stop()
    assert kube.list("Pod") == []


def test_a_container_that_the_deployment_lacks_is_named(operator):
    with pytest.raises(BadInput, match=r"run\.pods\.container: Deployment/manager has no container typo"):
        operator("pods", container="typo")
