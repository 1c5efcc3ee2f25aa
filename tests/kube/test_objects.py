import pytest

from kubeproof.api import NotFound, name_of
from kubeproof.api.documents import to_yaml
from kubeproof.errors import BadInput
from tests.samples import config_map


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
