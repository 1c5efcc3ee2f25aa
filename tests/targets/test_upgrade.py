"""A second install in the same environment."""

import base64
from contextlib import ExitStack

import pytest

from kubeproof.api import ApiError, labels_of, reference, with_labels
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.errors import ClusterError
from kubeproof.labels import RUN
from kubeproof.settings import Settings
from kubeproof.supervisor import leftovers
from kubeproof.targets.installer import Installer

TEXT = {"type": "string"}


@pytest.fixture
def installer(kube, client, tmp_path):
    yield Installer(client, EnvironmentSetup(kube.namespace, Settings(), tmp_path, tmp_path, ExitStack(), print))
    for kind in ("apiextensions.k8s.io/v1/CustomResourceDefinition", "v1/Namespace"):
        leftovers.start_removing(client, client.list(kind, labels=f"{RUN}={kube.namespace}"))


@pytest.fixture
def made(kube):
    def made(kind, name, api_version="v1", **fields):
        return reference(api_version, kind, name, kube.namespace) | fields

    return made


def test_an_upgrade_changes_adds_and_drops_and_keeps_what_others_wrote(installer, client, made):
    def release(*more, **data):
        return [made("ConfigMap", "settings", data=data), made("Secret", "keys", stringData=data), *more]

    installer.install(release(changed="1", dropped="1"))
    settings, keys = (client.patch(each, {"data": {"theirs": "MQ=="}}) for each in release())
    installer.install(release(added := made("ServiceAccount", "added"), changed="2", new="2"))
    assert client.get(settings)["data"] == {"changed": "2", "new": "2", "theirs": "MQ=="}
    assert client.get(settings)["metadata"]["uid"] == settings["metadata"]["uid"]
    assert RUN in labels_of(client.get(added))
    installer.install(release(changed=(odd := "🚀 \x7f\x85\u2028 é \\ud83d\\ude80")))
    assert client.get(settings)["data"] == {"changed": odd, "theirs": "MQ=="}
    assert client.get(keys)["data"] == {"changed": base64.b64encode(odd.encode()).decode(), "theirs": "MQ=="}


def test_an_upgrade_drops_items_of_lists_and_keeps_what_the_server_chose(installer, client, made):
    def service(*ports):
        return made("Service", "web", spec={"ports": [{"name": f"p{port}", "port": port} for port in ports]})

    installer.install([service(80, 443)])
    address = client.get(service())["spec"]["clusterIP"]
    installer.install([service(443)])
    spec = client.get(service())["spec"]
    assert ([each["port"] for each in spec["ports"]], spec["clusterIP"]) == ([443], address)


def test_a_crds_new_version_and_fields_serve_the_same_upgrade(installer, client, made, kube):
    group = f"{kube.namespace}.example.com"

    def definition(versions, **fields):
        template = {"type": "object", "x-kubernetes-embedded-resource": True, "properties": {"spec": TEXT}}
        free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": {"a": TEXT}}
        fields |= {"templates": {"type": "array", "items": template}, "free": free}
        schema = {
            "openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
        }
        served = [{"name": name, "served": True, "storage": name == "v1", "schema": schema} for name in versions]
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Cake", "plural": "cakes"}, "versions": served}
        return made("CustomResourceDefinition", f"cakes.{group}", "apiextensions.k8s.io/v1", spec=spec)

    def cake(name, version, **spec):
        return made("Cake", name, f"{group}/{version}", spec=spec)

    installer.install([cake("old", "v1", size="big"), definition(["v1"], size=TEXT)])
    cakes = [cake("old", "v1", icing="pink"), cake("new", "v2", icing="blue")]
    installer.install([*cakes, definition(["v1", "v2"], size=TEXT, icing=TEXT)])
    assert [client.get(each)["spec"] for each in cakes] == [{"icing": "pink"}, {"icing": "blue"}]


@pytest.mark.parametrize("labels", [{}, {RUN: "another"}])
def test_what_is_not_this_runs_is_never_changed(labels, installer, client, made):
    theirs = client.create(with_labels(made("ConfigMap", "theirs", data={"a": "theirs"}), labels))
    for value in ("1", "2"):
        installer.install([made("ConfigMap", "theirs", data={"a": value})])
    assert client.get(theirs) == theirs
    pod = made("Pod", "theirs", spec={"containers": [{"name": "a", "image": "a"}]})
    client.create(with_labels(pod, labels))
    with pytest.raises(ClusterError, match="Pod theirs is already in the cluster and is not this run's"):
        installer.install([pod])


def test_a_change_that_the_server_refuses_is_an_error_and_can_be_corrected(installer, client, made):
    installer.install([keys := made("Secret", "keys", type="Opaque", stringData={"a": "1"})])
    with pytest.raises(ApiError, match=r"apply Secret keys was refused .* immutable"):
        installer.install([made("Secret", "keys", type="example.com/other", stringData={"a": "2"})])
    assert client.get(keys)["data"] == {"a": "MQ=="}
    installer.install([made("Secret", "keys", type="Opaque", stringData={"b": "1"})])
    assert client.get(keys)["data"] == {"b": "MQ=="}


def test_within_one_install_the_first_of_a_name_wins_but_not_over_an_implied_namespace(installer, client, kube):
    secret = reference("v1", "Secret", "certificate", name := f"{kube.namespace}-implied")
    assert installer.install_early([secret | {"stringData": {"a": "1"}}]) == []
    installer.install([secret, namespace := with_labels(reference("v1", "Namespace", name), {"defined": "later"})])
    assert client.get(secret)["data"] == {"a": "MQ=="}
    assert labels_of(client.get(namespace))["defined"] == "later"
