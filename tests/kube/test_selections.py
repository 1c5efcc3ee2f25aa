import pytest

from kubeproof.api import name_of, reference
from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from tests.samples import config_map, definition, placed, pod, workload


def test_a_deployments_pods_are_found_by_ancestor_and_not_by_owner(kube):
    web, other = kube.create(workload("Deployment", 2)), kube.create(workload("Deployment", 1, "other"))
    kube.create(pod("stray"))
    pods, owned = kube.select("Pod", ancestor=web), kube.select("Pod", owner=web)
    kube.eventually(kube.select("Pod", ancestor=other)).count(1)
    assert [name_of(each)[:4] for each in kube.eventually(pods).count(2)] == ["web-"] * 2
    assert len(kube.list(pods)) == len(kube.list(kube.select("ReplicaSet", ancestor=web))) + 1 == 2
    with pytest.raises(BadInput, match="through a ReplicaSet; select by ancestor="), kube.always(owned).at_most(1):
        pass
    with pytest.raises(BadInput, match="ancestor="):
        kube.eventually(owned).count(0)
    with pytest.raises(BadInput, match="ancestor="):
        kube.list(owned)
    with pytest.raises(ExpectationFailed, match="ancestor="):
        kube.eventually(owned, timeout=0).count(2)
    kube.delete(web)
    kube.eventually(pods, timeout="garbage_collection").count(0)
    assert len(kube.list("Pod")) == 2


def test_an_object_whose_owner_was_never_seen_may_be_a_descendant(kube):
    top = kube.create(config_map("top"))
    lost = {"apiVersion": "v1", "kind": "ConfigMap", "name": "lost", "uid": "lost"}
    orphan = reference("v1", "Secret", "orphan")
    orphan["metadata"]["ownerReferences"] = [lost]
    with (
        pytest.raises(ExpectationFailed, match="Secret orphan may count too"),
        kube.always(kube.select("Secret", ancestor=top)).count(0),
    ):
        kube.create(orphan)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": {"index": 0}}, "labels are strings"),
        ({"labels": {"matchLabels": {"app": "web"}}}, "labels are strings"),
        ({"labels": "app=web"}, "labels are a mapping"),
        ({"labels": {"app": "!web"}}, "no object can have the label"),
        ({"name": "web-*"}, "compared whole"),
        ({"name": config_map("web")}, "compared whole"),
        ({"namespace": "*"}, "no namespace"),
        ({"owner": config_map("unsent")}, "with a uid"),
        ({"ancestor": "web"}, "with a uid"),
    ],
)
def test_a_selection_that_could_never_match_is_refused(kube, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        kube.select("Pod", **arguments)


def test_a_selection_is_no_truth_value(kube):
    with pytest.raises(BadInput, match=r"kube\.list"):
        assert kube.select("Pod")


@pytest.mark.filterwarnings("ignore:more than one group")
def test_a_kind_that_a_crd_shares_will_do_only_while_the_crd_has_no_objects(kube):
    group = f"{kube.namespace}.example.com"
    assert kube.list("LimitRange") == []
    kube.create(definition("LimitRange", group))
    with pytest.warns(UserWarning, match=group):
        ranges = kube.select("LimitRange")
    assert kube.list(ranges) == []
    with pytest.raises(BadInput, match=f"say v1/LimitRange or {group}/v1/LimitRange"), kube.always(ranges).count(0):
        kube.create(reference(f"{group}/v1", "LimitRange", "theirs"))
    with pytest.raises(BadInput, match=group):
        kube.get("LimitRange", "theirs")


def test_no_argument_is_dropped(kube):
    other = kube.create_namespace()
    here, there = kube.create(config_map("map", at="here")), kube.create(placed(config_map("map", at="there"), other))
    assert kube.get(config_map("map"), namespace=other) == there
    for call in (
        lambda: kube.get(here, namespace=other),
        lambda: kube.get(here, "another"),
        lambda: kube.list(kube.select("ConfigMap"), namespace=other),
        lambda: kube.list("ConfigMap", labels={"index": 0}),
        lambda: kube.eventually(kube.select("ConfigMap")).count(0, "Running"),
        lambda: kube.never(kube.select("ConfigMap")).count("1"),
        lambda: kube.never(here).satisfies({"data": {"at": "here"}}),
        lambda: kube.nodes.create(start="Manual"),
    ):
        with pytest.raises(BadInput):
            call()
