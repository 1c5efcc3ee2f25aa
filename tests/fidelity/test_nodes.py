import pytest

from kubeproof import ApiError, dig, name_of, uid_of
from tests.fidelity.scenario import READY

UNREADY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
LABELS = {"app": "web"}


def address_of(node):
    return next(each["address"] for each in node["status"]["addresses"] if each["type"] == "InternalIP")


def deployment(scenario, replicas):
    template = {"metadata": {"labels": LABELS}, "spec": {"containers": [scenario.container()]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": LABELS}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


def budget():
    spec = {"minAvailable": 1, "selector": {"matchLabels": LABELS}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}


def test_a_node_describes_itself(scenario, kube):
    node = scenario.node_of(scenario.pod())
    status, labels = node["status"], node["metadata"]["labels"]
    scenario.note("addresses", [each["type"] for each in status["addresses"]])
    scenario.note("conditions", [(each["type"], each["status"], each["reason"]) for each in status["conditions"]])
    scenario.note("port", status["daemonEndpoints"])
    assert labels["kubernetes.io/hostname"] == name_of(node)
    assert kube.request("GET", "/version")["gitVersion"].startswith(status["nodeInfo"]["kubeletVersion"])


def test_pods_have_their_own_addresses_and_their_nodes(scenario, kube):
    kube.create(deployment(scenario, 4))
    pods = kube.eventually(kube.select("Pod").where(READY), timeout="pod_start").count(4)
    nodes = {name_of(node): address_of(node) for node in kube.list("v1/Node")}
    scenario.note("own addresses", len({pod["status"]["podIP"] for pod in pods} - {*nodes.values()}))
    scenario.note("as the node's", {pod["status"]["hostIP"] == nodes[pod["spec"]["nodeName"]] for pod in pods})
    scenario.note("fields", sorted(pods[0]["status"]))


def test_a_pod_on_the_host_network_has_its_nodes_address(scenario):
    pod = scenario.until(scenario.pod(hostNetwork=True), READY)
    assert pod["status"]["podIP"] == address_of(scenario.node_of(pod))


@pytest.mark.serial
def test_pods_recover_with_their_node(scenario, kube):
    staying = scenario.pod(name="staying")
    node = scenario.node_of(staying)
    leaving = scenario.until(scenario.pod(name="leaving", nodeName=name_of(node)), READY)
    kube.select("v1/Node")
    with scenario.unreachable(scenario.follow(node, "node")):
        both = [{"effect": "NoSchedule"}, {"effect": "NoExecute"}]
        scenario.note(
            "taints",
            sorted({each["key"] for each in scenario.until(node, {"spec": {"taints": both}})["spec"]["taints"]}),
        )
        scenario.until(staying, UNREADY)
        kube.delete(scenario.until(leaving, UNREADY))
        scenario.note("while away", dig(kube.get(leaving), "status", "phase"))
    scenario.until(staying, READY)
    scenario.until_gone(leaving)


def test_a_pod_is_evicted(scenario, kube):
    kube.pods.evict(pod := scenario.until(scenario.pod(), READY))
    scenario.until_gone(pod)


def test_a_budget_refuses_an_eviction(scenario, kube):
    pod = scenario.until(scenario.pod(labels=LABELS), READY)
    kube.create(budget())
    with pytest.raises(ApiError) as refusal:
        kube.pods.evict(pod)
    scenario.note("refusal", (refusal.value.code, refusal.value.message))


@pytest.mark.serial
def test_a_node_is_drained(scenario, kube):
    kube.create(deployment(scenario, 1))
    [pod] = kube.eventually(kube.select("Pod").where(READY), timeout="pod_start").count(1)
    node = kube.nodes.drain(scenario.node_of(pod))
    [replacement] = kube.eventually(kube.select("Pod")).count(1)
    scenario.note("drained", (node["spec"]["unschedulable"], uid_of(replacement) == uid_of(pod)))
    scenario.note("back on it", replacement["spec"].get("nodeName") == name_of(node))


def test_a_deployment_is_scaled(scenario, kube):
    web = kube.scale(kube.create(deployment(scenario, 1)), 2)
    scenario.until(web, {"status": {"readyReplicas": 2}})
    scenario.note("scale", {key: kube.request("GET", web, "scale")[key] for key in ("spec", "status")})
