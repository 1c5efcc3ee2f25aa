import base64

import pytest

from kubeproof.api import name_of, namespace_of, reference
from kubeproof.errors import BadInput
from kubeproof.targets import olm
from tests.samples import controller, definition

RULES = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
HOOK = {"deploymentName": "shops", "targetPort": 9443, "admissionReviewVersions": ["v1"], "generateName": "a.b.c"}


def bundle(mode="AllNamespaces", **more):
    deployment = controller(
        "shops", volumeMounts=[{"name": "cert", "mountPath": "/tmp/k8s-webhook-server/serving-certs"}]
    )
    deployment["spec"]["template"]["spec"]["volumes"] = [{"name": "cert", "secret": {"secretName": "absent"}}]
    install = {"deployments": [{"name": "shops", "spec": deployment["spec"]}]}
    install["permissions"] = [{"serviceAccountName": "shops", "rules": RULES}]
    spec = {"install": {"spec": install}, "installModes": [{"type": mode, "supported": True}]} | more
    version = reference("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "shops.v1", "placeholder")
    return [version | {"spec": spec}, definition("Shop", "example.com")]


@pytest.mark.parametrize(
    ("mode", "role", "served"), [("AllNamespaces", "ClusterRole", ""), ("OwnNamespace", "Role", "ops")]
)
def test_its_rights_and_its_pods_say_which_namespaces_it_serves(mode, role, served):
    made = {obj["kind"]: obj for obj in olm.expand(bundle(mode), "ops")}
    assert made.keys() == {"ServiceAccount", role, f"{role}Binding", "Deployment", "CustomResourceDefinition"}
    assert (made[role]["rules"], namespace_of(made["Deployment"])) == (RULES, "ops")
    assert made["Deployment"]["spec"]["template"]["metadata"]["annotations"]["olm.targetNamespaces"] == served


def test_its_webhooks_get_a_service_and_a_certificate():
    hooks = [
        HOOK | {"type": "ValidatingAdmissionWebhook", "webhookPath": "/validate"},
        HOOK | {"type": "ConversionWebhook", "conversionCRDs": ["shops.example.com"]},
    ]
    made = {obj["kind"]: obj for obj in olm.expand(bundle(webhookdefinitions=hooks), None)}
    client = made["ValidatingWebhookConfiguration"]["webhooks"][0]["clientConfig"]
    assert client["service"] == {
        "name": name_of(made["Service"]),
        "namespace": "operators",
        "port": 443,
        "path": "/validate",
    }
    assert base64.b64decode(client["caBundle"]).decode() == made["Secret"]["stringData"]["ca.crt"]
    assert (
        made["CustomResourceDefinition"]["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"]
        == client["caBundle"]
    )
    assert made["Service"]["spec"]["ports"] == [{"name": "443", "port": 443, "targetPort": 9443}]
    volumes = made["Deployment"]["spec"]["template"]["spec"]["volumes"]
    assert {each["secret"]["secretName"] for each in volumes} == {name_of(made["Secret"])}


def test_a_missing_field_is_named():
    with pytest.raises(BadInput, match="lacks a field 'deploymentName'"):
        olm.expand(bundle(webhookdefinitions=[{"type": "ConversionWebhook"}]), None)
