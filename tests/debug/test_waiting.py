"""The likely cause of a wait that times out on something that is itself waiting."""

import pytest

from kubeproof.debug.dump import Dump, gather
from kubeproof.system.redaction.redactor import Redactor
from tests.samples import claim, mounting, needing_secret, pod, service

MOUNTING_SECRET = mounting("data")
MOUNTING_SECRET["spec"]["volumes"] = [{"name": "data", "secret": {"secretName": "tls"}}]
INIT = {"name": "migrate", "image": "busybox", "command": ["sleep", "600"]}


def causes(kube):
    gather(dump := Dump(), kube.operator, kube._context, lambda: Redactor([]), 0)
    assert not dump.problems
    return dump.causes


@pytest.mark.parametrize(
    ("manifest", "event", "cause"),
    [
        (claim("data"), "WaitForFirstConsumer", "PersistentVolumeClaim data is Pending: waiting for first consumer"),
        (claim("data", storageClassName="gp3"), "ProvisioningFailed", 'Pending: storageclass.storage.k8s.io "gp3" not'),
        (needing_secret("login"), "Failed", 'Pod pod is in CreateContainerConfigError: secret "login" not found'),
        (MOUNTING_SECRET, "FailedMount", 'in ContainerCreating: MountVolume.SetUp failed for volume "data" : secret'),
        (pod(initContainers=[INIT]), "Started", "Pod pod is waiting for its init container migrate to end"),
        (
            pod(readinessGates=[{"conditionType": "example.com/a"}]),
            "Started",
            'readiness gate "example.com/a" does not',
        ),
    ],
)
def test_what_waits_is_named(kube, manifest, event, cause):
    made = kube.create(manifest)
    kube.eventually(kube.select("v1/Event")).at_least(1, {"reason": event})
    kube.eventually(made).satisfies(lambda _: any(cause in each for each in causes(kube)))


def test_a_service_without_an_address_is_named(kube):
    kube.create(service("web", loadBalancerClass="example.com/metal"))
    assert causes(kube) == ["Service web has no address from a load balancer of the class example.com/metal"]


def test_a_sound_pod_is_no_cause(kube):
    kube.create(claim("data"))
    kube.eventually(kube.create(mounting("data"))).has({"status": {"phase": "Running"}})
    assert causes(kube) == []
