"""A wanted value against what the server really stores."""

import re

import pytest

from kubeproof import exactly
from kubeproof.api import reference
from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from tests.samples import config_map, definition, pod, workload


def holds_now(kube, obj, subset):
    """By `eventually`, `always` and `never`, which must agree."""
    verdicts = set()
    for verb, says in ((kube.always, True), (kube.never, False)):
        try:
            with verb(obj).has(subset):
                verdicts.add(says)
        except ExpectationFailed:
            verdicts.add(not says)
    try:
        verdicts.add(bool(kube.eventually(obj, timeout=0).has(subset)))
    except ExpectationFailed:
        verdicts.add(False)
    [verdict] = verdicts
    return verdict


def container(**fields):
    return {"spec": {"containers": [fields]}}


def test_a_zero_matches_where_the_server_leaves_it_out_and_only_there(kube):
    manifest = pod(schedulerName="none", hostNetwork=False, hostname="", securityContext={"runAsGroup": 5})
    made = kube.create(manifest)
    assert holds_now(kube, made, {"spec": {"hostNetwork": False, "hostname": ""}})
    assert not holds_now(kube, made, {"spec": {"securityContext": {"runAsUser": 0}}})
    assert not holds_now(kube, made, {"spec": {"automountServiceAccountToken": False}})
    assert not holds_now(kube, made, container(livenessProbe={"initialDelaySeconds": 0}))
    assert not holds_now(kube, made, {"metadata": {"labels": {"absent": ""}}})


def test_a_status_that_is_not_written_yet_has_no_zeros(kube):
    made = kube.create(workload("Deployment", 1, command=["sh", "-c", "exit 1"]))
    seen = kube.eventually(made).has({"status": {"availableReplicas": 0}})
    assert seen["status"]["observedGeneration"] == 1


def test_a_quantity_matches_in_any_spelling_and_a_string_does_not(kube):
    manifest = pod(schedulerName="none")
    manifest["spec"]["containers"][0] |= {
        "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi", "ephemeral-storage": 1000}},
        "env": [{"name": "RATE", "value": "0.5"}],
    }
    made = kube.create(manifest)
    assert holds_now(kube, made, {"spec": manifest["spec"]})
    assert holds_now(kube, made, container(resources={"requests": {"cpu": 0.5}}))
    assert not holds_now(kube, made, container(resources={"requests": {"memory": "1G"}}))
    assert not holds_now(kube, made, container(env=[{"value": "500m"}]))


def test_a_time_matches_in_any_zone(kube):
    spec = {"spec": {"renewTime": "2030-01-01T01:00:00.000000+01:00"}}
    made = kube.create(reference("coordination.k8s.io/v1", "Lease", "lease") | spec)
    assert made["spec"] != spec["spec"]
    assert holds_now(kube, made, spec)


def test_exactly_wants_nothing_more(kube):
    full, empty = kube.create(config_map("full", a="1", b="2")), kube.create(config_map("empty"))
    assert holds_now(kube, full, {"data": {}})
    assert holds_now(kube, full, {"data": exactly({"b": "2", "a": "1"})})
    assert not holds_now(kube, full, {"data": exactly({"a": "1"})})
    assert not holds_now(kube, full, {"data": exactly({})})
    assert holds_now(kube, empty, {"data": exactly({})})


def test_a_zero_that_an_operator_may_have_left_out_passes_nothing(kube):
    group = f"{kube.namespace}.example.com"
    kube.create(definition("Widget", group))
    widget = kube.create(reference(f"{group}/v1", "Widget", "widget") | {"spec": {"size": 1}})
    idle, widgets = {"status": {"active": 0}}, kube.select(f"{group}/v1/Widget")
    assert not holds_now(kube, widget, idle)
    kube.patch_status(widget, {"phase": "Done"})
    advice = re.escape("write None or exactly(0)")
    for block in (
        kube.never(widget).has(idle),
        kube.always(widget).has(idle),
        kube.always(widgets).count(0, idle),
        kube.always(widgets.where(idle)).count(0),
    ):
        with pytest.raises(ExpectationFailed, match=advice), block:
            pass
    with pytest.raises(ExpectationFailed, match=advice):
        kube.eventually(widget, timeout=0).has(idle)
    assert holds_now(kube, widget, {"status": {"active": None}})
    assert not holds_now(kube, widget, {"status": {"active": exactly(0)}})
    assert not holds_now(kube, widget, {"spec": {"port": 0}})


@pytest.mark.parametrize(
    ("subset", "cause"),
    [
        ({"staus": {"phase": "Running"}}, "no field staus; did you mean status"),
        (container(imagee="x"), r"no field spec\.containers\[\]\.imagee"),
        ({"status": {"conditions": [{"type": "Ready", "status": True}]}}, "of type string, and the boolean"),
        ({"status": {"conditions": {"type": "Ready"}}}, "of type array, and the object"),
        ({"metadata": {"labels": {"index": 1}}}, "of type string, and the integer"),
        ({"status": {"phase": "running"}}, "is one of .*Running"),
        ({"status": {"phase": {"Failed", "Succeeded"}}}, "no field equals a set"),
        ({"status": {"phase": lambda phase: True}}, "no field equals a function"),
        ({"metadata": {"managedFields": [{"manager": "x"}]}}, "does not record it"),
    ],
)
def test_a_subset_that_nothing_could_match_is_refused(kube, subset, cause):
    pods, named = kube.select("v1/Pod"), reference("v1", "Pod", "pod")
    for check in (
        lambda: kube.never(named).has(subset),
        lambda: kube.always(pods).at_most(1, subset),
        lambda: kube.eventually(pods).count(0, subset),
        lambda: kube.list(pods.where(subset)),
    ):
        with pytest.raises(BadInput, match=cause):
            check()
    with pytest.raises((BadInput, ExpectationFailed), match=cause):
        kube.eventually(named, timeout=0).has(subset)


def test_a_crd_is_read_again_before_a_field_is_refused(kube):
    group = f"{kube.namespace}.example.com"
    manifest = definition("Widget", group)
    schema = manifest["spec"]["versions"][0]["schema"]
    schema["openAPIV3Schema"] = {"type": "object", "properties": {"size": {"type": "integer"}}}
    crd = kube.create(manifest)
    red = kube.select(f"{group}/v1/Widget").where({"colour": "red", "metadata": {"labels": {"a": "b"}}})
    with pytest.raises(BadInput, match="no field colour"):
        kube.list(red)
    schema["openAPIV3Schema"]["properties"]["colour"] = {"type": "string"}
    kube.patch(crd, {"spec": manifest["spec"]})
    assert kube.list(red) == []
