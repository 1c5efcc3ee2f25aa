import pytest

from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from tests.samples import config_map, definition, pod, workload


def test_a_state_that_has_already_passed_still_counts(kube, client):
    counter = kube.create(config_map("map", n="0"))
    for number in "123":
        client.patch(counter, {"data": {"n": number}})
    assert kube.eventually(counter).has({"data": {"n": "2"}})["data"] == {"n": "2"}


def test_states_must_come_in_the_order_they_are_asked_for(kube, client):
    counter = kube.create(config_map("map", n="0"))
    for number in "12":
        client.patch(counter, {"data": {"n": number}})
    kube.eventually(counter).has({"data": {"n": "2"}})
    with pytest.raises(ExpectationFailed, match='wanted "1", seen "2"'):
        kube.eventually(counter, timeout=0.05).has({"data": {"n": "1"}})


def test_a_state_from_before_the_specs_own_write_does_not_count(kube):
    counter = kube.create(config_map("map", n="0"))
    kube.patch(counter, {"data": {"n": "1"}})
    with pytest.raises(ExpectationFailed, match=r"Waited \d+\.\d s; the timeout is 0.05 s"):
        kube.eventually(counter, timeout=0.05).has({"data": {"n": "0"}})


def test_a_failure_shows_every_field(kube):
    made = kube.create(config_map("map", a="1", b="2"))
    with pytest.raises(ExpectationFailed) as failure:
        kube.eventually(made, timeout=0.05).has({"data": {"a": "1", "b": "3", "c": "4"}})
    assert str(failure.value).splitlines()[:4] == [
        "Expected ConfigMap map to have these fields:",
        '  data.b: wanted "3", seen "2"',
        '  data.c: wanted "4", seen nothing',
        '  data.a: "1", as wanted',
    ]


def test_plain_asserts_are_explained(kube):
    made = kube.create(config_map("map", a="1"))

    def a_is_two(obj):
        assert obj["data"]["a"] == "2"

    with pytest.raises(ExpectationFailed, match=r"(?s)satisfy \"a is two\".*'1' == '2'"):
        kube.eventually(made, timeout=0.05).satisfies(a_is_two)
    with pytest.raises(ExpectationFailed, match="it returned None"):
        kube.eventually(made, timeout=0.05).satisfies(lambda obj: obj.get("status"))
    kube.patch(made, {"data": {"a": "2"}})
    kube.eventually(made).satisfies(a_is_two)


def test_it_stops_early_when_the_object_is_deleted(kube, client):
    made = kube.create(config_map("map"))
    client.delete(made)
    with pytest.raises(ExpectationFailed, match="stopped early, because it was deleted"):
        kube.eventually(made).has({"data": {"a": "1"}})


def test_it_stops_early_when_told_what_is_hopeless(kube):
    made = kube.create(config_map("map", state="broken"))
    with pytest.raises(ExpectationFailed, match="can no longer pass"):
        kube.eventually(made, unless={"data": {"state": "broken"}}).has({"data": {"state": "done"}})


def test_it_stops_early_when_a_pod_has_ended_otherwise(kube):
    made = kube.create(pod(command=["sh", "-c", "exit 3"]))
    with pytest.raises(ExpectationFailed, match="has failed for good"):
        kube.eventually(made).has({"status": {"phase": "Succeeded"}})


def test_a_status_from_an_older_generation_does_not_count(kube):
    group = f"{kube.namespace}.example.com"
    kube.create(definition("Widget", group))
    widget = kube.create({"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"n": 1}})
    kube.patch_status(widget, {"ready": True, "observedGeneration": 1})
    kube.patch(widget, {"spec": {"n": 2}})
    with pytest.raises(ExpectationFailed, match="older generation"):
        kube.eventually(widget, timeout=0.05).has({"status": {"ready": True}})
    kube.patch_status(widget, {"observedGeneration": 2})
    kube.eventually(widget).has({"status": {"ready": True}})


def test_selections_are_counted_and_matched(kube):
    for name, size in (("a", "big"), ("b", "big"), ("c", "small")):
        kube.create(config_map(name, size=size))
    maps = kube.select("ConfigMap").where(lambda obj: "size" in obj["data"])
    assert len(kube.eventually(maps).count(2, {"data": {"size": "big"}})) == 3
    with pytest.raises(ExpectationFailed, match=r'ConfigMap c: data\.size: wanted "big", seen "small"'):
        kube.eventually(maps, timeout=0.05).each({"data": {"size": "big"}})
    with pytest.raises(ExpectationFailed, match="there are none"):
        kube.eventually(kube.select("Secret"), timeout=0.05).each({"type": "Opaque"})


def test_checks_that_could_not_fail_are_refused(kube):
    made = kube.create(config_map("map"))
    checks = kube.eventually(made)
    with pytest.raises(BadInput, match="at least one field"):
        checks.has({})
    checks.exists()
    with pytest.raises(BadInput, match="unknown timeout 'soon'"):
        kube.eventually(made, timeout="soon").exists()


def test_none_is_not_met_by_the_time_before_there_were_any(kube):
    replica_set = kube.create(workload("ReplicaSet", 2))
    pods = kube.select("Pod", owner=replica_set)
    kube.eventually(replica_set).has({"status": {"readyReplicas": 2}})
    for check in (
        lambda checks: checks.count(0),
        lambda checks: checks.at_most(1),
        lambda checks: checks.count(0, {"status": {"phase": "Running"}}),
        lambda checks: checks.satisfies(lambda found: all("deletionTimestamp" in each["metadata"] for each in found)),
    ):
        with pytest.raises(ExpectationFailed, match="before the spec's last write"):
            check(kube.eventually(pods, timeout=0))
    kube.eventually(pods).at_least(1, {"status": {"phase": "Pending"}})


def test_what_a_write_has_ended_does_not_count_although_it_outlasted_the_write(kube):
    deployment = kube.create(workload("Deployment", 1))
    kube.eventually(deployment).has({"status": {"readyReplicas": 1}})
    kube.patch(deployment, {"spec": {"replicas": 0}})
    kube.eventually(kube.select("Pod", ancestor=deployment)).count(0)
    kube.eventually(deployment).has({"status": {"readyReplicas": 0}})
    with pytest.raises(ExpectationFailed):
        kube.eventually(deployment, timeout=0).has({"status": {"readyReplicas": 1}})


def test_a_function_need_not_cope_with_states_that_the_wait_does_not_cover(kube):
    def the_only_one_is_opaque(secrets):
        [secret] = secrets
        assert secret["type"] == "Opaque"

    kube.create(config_map("secret") | {"kind": "Secret"})
    kube.eventually(kube.select("Secret")).satisfies(the_only_one_is_opaque)
