from kubeproof import name_of
from tests.fidelity.scenario import READY

BOUND = {"status": {"phase": "Bound"}}
WANTED = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
MOUNT = [{"name": "data", "mountPath": "/data"}]
UNSCHEDULABLE = {"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}}


def claim(scenario, **spec):
    manifest = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": WANTED | spec,
    }
    return scenario.follow(scenario.kube.create(manifest))


def consumer(scenario, source=None, **spec):
    volume = {"name": "data", **(source or {"persistentVolumeClaim": {"claimName": "data"}})}
    return scenario.pod(scenario.container(volumeMounts=MOUNT), volumes=[volume], **spec)


def storage_class(kube, **fields):
    """Of the default class's provisioner, as the default class itself differs between node images."""
    default = kube.get("storage.k8s.io/v1/StorageClass", "standard")
    manifest = {key: default[key] for key in ("apiVersion", "kind", "provisioner")}
    manifest |= {"metadata": {"name": kube.name(cluster_wide=True)}, "volumeBindingMode": "WaitForFirstConsumer"}
    return name_of(kube.create(manifest | fields))


def released(scenario, kube, policy):
    kube.select("v1/PersistentVolume")
    data, pod = claim(scenario, storageClassName=storage_class(kube, reclaimPolicy=policy)), consumer(scenario)
    scenario.until(pod, READY)
    volume = scenario.follow(kube.get("v1/PersistentVolume", kube.get(data)["spec"]["volumeName"]), "volume")
    kube.delete(pod)
    scenario.until_gone(pod)
    kube.delete(data)
    return volume


def test_a_claim_gets_the_default_class_and_a_volume(scenario, kube):
    data, pod = claim(scenario), consumer(scenario)
    scenario.until(pod, READY)
    bound = scenario.until(data, BOUND)
    scenario.note("claim", (bound["spec"]["storageClassName"], bound["status"]))
    assert bound["spec"]["volumeName"] == f"pvc-{bound['metadata']['uid']}"


def test_a_claim_waits_for_its_first_consumer(scenario, kube):
    data = claim(scenario, storageClassName=storage_class(kube))
    scenario.note("event", scenario.until_event(data, "WaitForFirstConsumer"))
    scenario.note("before", kube.get(data)["status"])
    scenario.until(consumer(scenario), READY)


def test_a_claim_of_an_unknown_class_stays_pending(scenario):
    scenario.note("event", scenario.until_event(claim(scenario, storageClassName="gp3"), "ProvisioningFailed"))
    scenario.until(consumer(scenario), UNSCHEDULABLE)


def test_a_pod_waits_for_a_claim_to_exist(scenario):
    pod = scenario.until(consumer(scenario), UNSCHEDULABLE)
    claim(scenario)
    scenario.until(pod, READY)


def test_a_pod_that_bypasses_the_scheduler_waits_for_its_claim(scenario, kube):
    node = scenario.node_of(scenario.pod(name="witness"))
    claim(scenario, storageClassName=storage_class(kube))
    pod = consumer(scenario, nodeName=name_of(node))
    scenario.note("event", scenario.until_event(pod, "FailedMount", "not bound").partition(":")[0])
    scenario.until_waiting(pod, "ContainerCreating")


def test_a_released_volume_is_deleted(scenario, kube):
    scenario.until_gone(released(scenario, kube, "Delete"))


def test_a_released_volume_is_retained(scenario, kube):
    volume = scenario.until(released(scenario, kube, "Retain"), {"status": {"phase": "Released"}})
    scenario.note("stays", "deletionTimestamp" not in kube.get(volume)["metadata"])
    scenario.end()
    kube.delete(volume)


def test_an_ephemeral_volume_goes_with_its_pod(scenario, kube):
    claims = kube.select("v1/PersistentVolumeClaim")
    pod = scenario.until(consumer(scenario, {"ephemeral": {"volumeClaimTemplate": {"spec": WANTED}}}), READY)
    data = scenario.follow(*kube.list(claims))
    kube.delete(pod)
    scenario.until_gone(data)


def test_a_stateful_set_starts_with_its_claims(scenario, kube):
    claims, labels = kube.select("v1/PersistentVolumeClaim"), {"app": "db"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [scenario.container(volumeMounts=MOUNT)]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": WANTED}]
    db = kube.create({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec})
    scenario.until(db, {"status": {"readyReplicas": 2}})
    for obj in (*kube.list(claims), *kube.list("v1/Pod")):
        scenario.follow(obj)
