import pytest

from tests.fidelity.scenario import READY

MOUNT = [{"name": "settings", "mountPath": "/settings"}]
ITEM = [{"key": "password", "path": "password"}]
ENVIRONMENTS = {
    "secretKeyRef": (
        "Secret",
        {"env": [{"name": "P", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]},
    ),
    "configMapKeyRef": (
        "ConfigMap",
        {"env": [{"name": "P", "valueFrom": {"configMapKeyRef": {"name": "login", "key": "password"}}}]},
    ),
    "secretRef": ("Secret", {"envFrom": [{"secretRef": {"name": "login"}}]}),
    "configMapRef": ("ConfigMap", {"envFrom": [{"configMapRef": {"name": "login"}}]}),
}
VOLUMES = {
    "secret": ("Secret", {"secret": {"secretName": "login", "items": ITEM}}),
    "configMap": ("ConfigMap", {"configMap": {"name": "login", "items": ITEM}}),
    "projected": ("Secret", {"projected": {"sources": [{"secret": {"name": "login", "items": ITEM}}]}}),
}


def login(kind, key="password"):
    data = {"stringData" if kind == "Secret" else "data": {key: "x"}}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "login"}, **data}


def mounting(scenario, source):
    return scenario.pod(scenario.container(volumeMounts=MOUNT), volumes=[{"name": "settings", **source}])


@pytest.mark.parametrize("way", ENVIRONMENTS)
def test_the_environment_waits_for_its_object(scenario, kube, way):
    kind, fields = ENVIRONMENTS[way]
    pod = scenario.pod(scenario.container(**fields))
    scenario.note("message", scenario.until_waiting(pod, "CreateContainerConfigError"))
    scenario.note("event", scenario.until_event(pod, "Failed"))
    kube.create(login(kind))
    scenario.until(pod, READY)


@pytest.mark.parametrize("way", ["secretKeyRef", "configMapKeyRef"])
def test_the_environment_waits_for_its_key(scenario, kube, way):
    kind, fields = ENVIRONMENTS[way]
    kube.apply(login(kind, "user"))
    pod = scenario.pod(scenario.container(**fields))
    scenario.note("message", scenario.until_waiting(pod, "CreateContainerConfigError"))
    kube.apply(login(kind))
    scenario.until(pod, READY)


@pytest.mark.parametrize("way", VOLUMES)
def test_a_volume_waits_for_its_object(scenario, kube, way):
    kind, source = VOLUMES[way]
    pod = mounting(scenario, source)
    scenario.note("event", scenario.until_event(pod, "FailedMount", "not found"))
    kube.create(login(kind))
    scenario.until(pod, READY)


@pytest.mark.parametrize("way", VOLUMES)
def test_a_volume_waits_for_its_key(scenario, kube, way):
    kind, source = VOLUMES[way]
    kube.apply(login(kind, "user"))
    pod = mounting(scenario, source)
    scenario.note("event", scenario.until_event(pod, "FailedMount", "password"))
    kube.apply(login(kind))
    scenario.until(pod, READY)


def test_what_is_optional_is_not_waited_for(scenario, kube):
    kube.create(login("ConfigMap", "user"))
    key = {"name": "P", "valueFrom": {"configMapKeyRef": {"name": "login", "key": "password", "optional": True}}}
    container = scenario.container(
        env=[key], envFrom=[{"secretRef": {"name": "no", "optional": True}}], volumeMounts=MOUNT
    )
    volume = {"name": "settings", "secret": {"secretName": "no", "optional": True}}
    scenario.until(scenario.pod(container, volumes=[volume]), READY)


def test_a_volume_that_no_container_mounts_is_not_waited_for(scenario):
    scenario.until(scenario.pod(volumes=[{"name": "settings", **VOLUMES["secret"][1]}]), READY)


def test_one_container_waits_while_another_runs(scenario):
    pod = scenario.pod(scenario.container("needy", **ENVIRONMENTS["secretRef"][1]), scenario.container())
    scenario.until_waiting(pod, "CreateContainerConfigError")
    scenario.until(pod, {"status": {"containerStatuses": [{"state": {"running": {}}}]}})


def test_an_init_container_waits_for_its_secret(scenario, kube):
    pod = scenario.pod(initContainers=[scenario.container("migrate", exits=0, **ENVIRONMENTS["secretRef"][1])])
    scenario.until_waiting(pod, "CreateContainerConfigError", "initContainerStatuses")
    kube.create(login("Secret"))
    scenario.until(pod, READY)


def test_a_running_pod_outlives_its_secret(scenario, kube):
    secret = kube.create(login("Secret"))
    pod = scenario.until(scenario.pod(scenario.container(**ENVIRONMENTS["secretRef"][1])), READY)
    kube.delete(secret)
    kube.update(pod, lambda fresh: fresh["spec"]["tolerations"].append({"key": "witness", "operator": "Exists"}))
    scenario.until(pod, {"status": {"observedGeneration": 2}})


def test_a_pod_is_deleted_while_it_waits_for_a_volume(scenario, kube):
    pod = mounting(scenario, VOLUMES["secret"][1])
    scenario.until_event(pod, "FailedMount", "not found")
    kube.delete(pod)
    scenario.until_gone(pod)


def test_a_pod_is_deleted_while_it_waits_for_its_environment(scenario, kube):
    pod = scenario.pod(scenario.container(**ENVIRONMENTS["secretRef"][1]))
    scenario.until_waiting(pod, "CreateContainerConfigError")
    kube.delete(pod)
    scenario.until_gone(pod)
