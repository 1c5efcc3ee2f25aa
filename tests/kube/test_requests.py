import pytest

from kubeproof import ApiError, ExpectationFailed, labels_of, name_of, uid_of
from kubeproof.errors import BadInput
from tests.samples import config_map, placed, pod, workload

READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def budget(**spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}


def two_pods_on_one_node(kube):
    [node], web = kube.nodes.create(), workload("Deployment", 2)
    web["spec"]["template"]["spec"] |= kube.nodes.placement
    kube.create(web)
    return node, kube.eventually(kube.select("Pod").where(READY)).count(2)


def test_what_an_apply_creates_is_the_specs_and_what_it_finds_is_not(kube, client):
    theirs = client.create(placed(config_map("theirs"), kube.namespace))
    for _ in range(2):
        ours, changed = kube.apply(config_map("ours", a="1")), kube.apply(config_map("theirs", a="1"))
        assert (labels_of(ours), labels_of(changed)) == (kube._context.labels, {})
    created = [uid_of(each) for each in kube._context.created]
    assert (created.count(uid_of(ours)), created.count(uid_of(theirs))) == (1, 0)


def test_an_apply_refuses_a_misspelt_field(kube):
    with pytest.raises(ApiError, match="daat"):
        kube.apply(config_map("map") | {"daat": {}})


@pytest.mark.parametrize("how", ["apply", "scale", "request"])
def test_a_state_from_before_the_write_does_not_pass_a_wait(kube, how):
    manifest = workload("ReplicaSet", 0)
    web = kube.apply(manifest)
    manifest["spec"]["replicas"] = 1
    writes = {
        "apply": lambda: kube.apply(manifest),
        "scale": lambda: kube.scale(web, 1),
        "request": lambda: kube.request("patch", web, body={"spec": {"replicas": 1}}),
    }
    assert writes[how]()["spec"]["replicas"] == 1
    with pytest.raises(ExpectationFailed):
        kube.eventually(web, timeout=0.05).has({"spec": {"replicas": 0}})


def test_raw_requests_return_json_or_text_and_what_they_create_is_removed(kube):
    assert kube.request("GET", "/livez") == "ok"
    path = f"/api/v1/namespaces/{kube.namespace}/configmaps"
    made = kube.request("POST", path, body=config_map("made"))
    kube.request("POST", path, body=config_map("tried"), query={"dryRun": "All"})
    token = kube.request("POST", kube.get("ServiceAccount", "default"), "token", body={"spec": {}})
    assert token["status"]["token"]
    assert [name_of(each) for each in kube._context.created] == [kube.namespace, "made"]
    assert (
        kube.request("GET", path, query={"fieldSelector": "metadata.name=made"})["items"][0]["metadata"]
        == made["metadata"]
    )


@pytest.mark.parametrize("arguments", [("FETCH", "/livez"), ("GET", "livez"), ("GET", "/livez?verbose")])
def test_a_malformed_request_is_refused(kube, arguments):
    with pytest.raises(BadInput):
        kube.request(*arguments)


def test_a_drain_keeps_to_a_budget(kube):
    node, old = two_pods_on_one_node(kube)
    kube.nodes.create()
    kube.create(budget(minAvailable=1))
    with kube.always(kube.select("Pod")).at_least(1, READY):
        kube.nodes.drain(node)
    assert {uid_of(each) for each in old}.isdisjoint(map(uid_of, kube.list("Pod")))


def test_a_drain_that_a_budget_blocks_names_the_budget(kube):
    node, _ = two_pods_on_one_node(kube)
    kube.create(budget(maxUnavailable=0))
    with pytest.raises(ExpectationFailed, match="PodDisruptionBudget web needs 2 healthy pods, and has 2"):
        kube.nodes.drain(node, timeout=0.1)


def test_a_drain_leaves_other_specs_pods(kube, client):
    [node] = kube.nodes.create()
    theirs = client.create(placed(pod(kube.name(cluster_wide=True), nodeName=name_of(node)), "default"))
    kube.nodes.drain(node)
    assert "deletionTimestamp" not in client.get(theirs)["metadata"]
    client.delete(theirs, force=True)
