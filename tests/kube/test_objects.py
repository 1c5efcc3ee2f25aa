import pytest

from kubeproof.api import NotFound, name_of
from kubeproof.api.documents import to_yaml
from kubeproof.errors import BadInput
from tests.samples import config_map, pod


def test_create_takes_a_dict_text_or_a_path(kube, tmp_path):
    manifest = config_map("dict")
    (tmp_path / "two.yaml").write_text(to_yaml(config_map("first"), config_map("second")))
    assert kube.create(manifest)["metadata"]["namespace"] == kube.namespace
    assert manifest == config_map("dict")
    assert name_of(kube.create(to_yaml(config_map("text")))) == "text"
    assert [name_of(obj) for obj in kube.create(tmp_path / "two.yaml")] == ["first", "second"]
    with pytest.raises(BadInput, match=r"no such manifest: .*missing\.yaml"):
        kube.create("missing.yaml")


def test_a_dry_run_stores_nothing(kube):
    kube.create(config_map("map"), dry_run=True)
    with pytest.raises(NotFound):
        kube.get("ConfigMap", "map")


def test_changing_listing_and_deleting(kube):
    made = kube.create(config_map("map", a="1", b="2"))
    kube.patch(made, {"metadata": {"labels": {"tier": "a"}}, "data": {"a": None}})
    kube.patch(made, [{"op": "add", "path": "/data/c", "value": "3"}])
    kube.update(made, lambda fresh: fresh["data"].update(d="4"))
    assert [obj["data"] for obj in kube.list("ConfigMap", labels={"tier": "a"})] == [{"b": "2", "c": "3", "d": "4"}]
    assert kube.list("ConfigMap", labels={"tier": "a,tier!=b"}) == []
    kube.delete(made)
    kube.delete(made)
    assert kube.list("ConfigMap", labels={"tier": "a"}) == []


def test_a_second_namespace_is_apart_from_the_first(kube):
    other = kube.create_namespace()
    kube.create(config_map("map") | {"metadata": {"name": "map", "namespace": other}})
    assert name_of(kube.get("ConfigMap", "map", namespace=other)) == "map"
    assert kube.list(kube.select("ConfigMap", name="map")) == []


def test_an_update_may_return_the_new_object_but_not_a_part_of_it(kube):
    made = kube.create(config_map("map", a="1"))
    assert kube.update(made, lambda fresh: fresh | {"data": {"a": "2"}})["data"] == {"a": "2"}
    assert kube.update(made, lambda fresh: fresh.setdefault("data", {}))["data"] == {"a": "2"}
    assert "data" not in kube.update(made, lambda fresh: fresh.pop("data"))
    with pytest.raises(BadInput, match="only a part"):
        kube.update(made, lambda fresh: {"data": {"a": "3"}})


def test_a_change_that_the_server_would_ignore_is_refused(kube):
    made = kube.create(pod(schedulerName="none"))
    for write in (
        lambda: kube.patch(made, {"status": {"phase": "Failed"}}),
        lambda: kube.patch(made, [{"op": "replace", "path": "/status/phase", "value": "Failed"}]),
        lambda: kube.update(made, lambda fresh: fresh["status"].update(phase="Failed")),
        lambda: kube.update_status(made, lambda fresh: fresh["spec"].update(activeDeadlineSeconds=1)),
    ):
        with pytest.raises(BadInput, match="status of Pod pod"):
            write()
