"""Inputs made from a schema."""

import copy

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.check.dialect import Dialect
from kubeproof.check.generation.edits import Edits
from kubeproof.check.patches import merge_patch, patched

NAMES = st.sampled_from(["a", "b", "port", "image", "labels", "level", "size", "secretName"])
LEAVES = st.sampled_from(
    [
        {"type": "boolean"},
        {"type": "integer", "minimum": 3, "maximum": 5},
        {"type": "integer", "default": 1},
        {"type": "string"},
        {"type": "string", "enum": ["x", "y"], "default": "y"},
        {"type": "string", "pattern": "^[0-9]+s$"},
        {"type": "string", "maxLength": 3},
        {"type": "object", "additionalProperties": {"type": "string"}},
    ]
)


@st.composite
def objects(draw, inner):
    fields = draw(st.dictionaries(NAMES, inner, min_size=1, max_size=4))
    required = [name for name, each in fields.items() if "default" not in each and draw(st.booleans())]
    return {"type": "object", "properties": fields, "required": required}


SCHEMAS = st.recursive(
    LEAVES, lambda inner: objects(inner) | inner.map(lambda x: {"type": "array", "items": x}), max_leaves=8
)


def edits(spec_schema, spec, seed=0, values=None):
    sample, schema = {"metadata": {"name": "a"}, "spec": spec}, {"properties": {"spec": spec_schema}}
    return Edits(sample, schema, "busybox", seed, values or {})


@given(objects(SCHEMAS), st.integers(0, 9))
def test_each_edit_fits_the_schema_and_can_be_made_and_undone_by_a_patch(schema, seed):
    schema = schema | {"required": []}
    made = edits(schema, {}, seed)
    sample = {"metadata": {"name": "a"}, "spec": {}}
    for edit in made.valid():
        jsonschema.validate(edit.manifest["spec"], schema)
        assert edit.manifest != sample
        assert patched(sample, merge_patch(sample, edit.manifest)) == edit.manifest
        assert patched(edit.manifest, merge_patch(edit.manifest, sample)) == sample
    assert {each.name for each in made.valid()} == {each.name for each in edits(schema, {}, seed + 1).valid()}


def test_an_embedded_type_is_one_field_and_an_open_template_has_fields():
    toleration = {"type": "object", "properties": {name: {"type": "string"} for name in ("key", "operator", "effect")}}
    fields = {"tolerations": {"type": "array", "items": toleration}, "secretName": {"type": "string"}}
    fields["template"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {"template": {"spec": {"containers": [{"name": "web", "image": "web:1"}]}}}
    untouched = copy.deepcopy(spec)
    made = {each.name: each.manifest["spec"] for each in edits({"type": "object", "properties": fields}, spec).valid()}
    assert spec == untouched
    assert made["spec.tolerations"]["tolerations"][0]["operator"] == "Exists"
    assert (
        made["spec.template.spec.containers[0].image"]["template"]["spec"]["containers"][0]["image"] == "web:1-edited"
    )
    assert "spec.template.spec.nodeSelector" in made
    assert not [name for name in made if "tolerations[" in name or "secretName" in name or name.endswith(".name")]


def test_an_embedded_objects_status_is_no_field_and_any_other_status_is():
    size = {"type": "object", "properties": {"size": {"type": "integer"}}}
    claim = {"type": "object", "properties": {"metadata": {"type": "object"}, "spec": size, "status": size}}
    made = edits({"type": "object", "properties": {"claim": claim, "status": size}}, {})
    assert {each.name for each in made.valid()} == {"spec.claim.spec.size", "spec.status.size"}


def test_the_maintainers_values_come_first_and_replace_the_guesses():
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "secretName": {"type": "string"}}}
    made = edits(schema, {"a": 1}, values={"spec.secretName": ["x", "y"]}).valid()
    assert [(each.name, each.manifest["spec"]) for each in made] == [
        ("spec.secretName", {"a": 1, "secretName": "x"}),
        ("spec.secretName value 2", {"a": 1, "secretName": "y"}),
        ("spec.a", {"a": 2}),
    ]


def test_the_odd_inputs():
    fields = {"size": {"type": "integer"}, "text": {"type": "string"}}
    fields["tls"] = {"type": "object", "properties": {"on": {"type": "boolean"}}}
    schema = {"type": "object", "properties": fields, "required": ["size"]}
    odd = {each.name: each.manifest for each in edits(schema, {"size": 1, "text": "a"}).odd()}
    assert len(odd.pop("a name of 63 characters")["metadata"]["name"]) == 63
    assert "." in odd.pop("a name with a dot")["metadata"]["name"]
    assert {name: each.get("spec") for name, each in odd.items()} == {
        "only the required fields": {"size": 1},
        "no spec": None,
        "spec.size zero": {"size": 0, "text": "a"},
        "spec.size minus one": {"size": -1, "text": "a"},
        "spec.text empty": {"size": 1, "text": ""},
        "spec.text left out": {"size": 1},
        "spec.tls empty": {"size": 1, "text": "a", "tls": {}},
    }


@pytest.mark.parametrize(
    ("field", "is_excluded"), [("spec.a", True), ("spec.a.b", True), ("spec.a[0].b", True), ("spec.ab", False)]
)
def test_an_excluded_field_stands_for_all_below_it(field, is_excluded):
    assert Dialect(samples=["a"], exclude={"spec.a": "why"}).excludes(field) == is_excluded


def test_a_field_that_is_identity_is_never_edited():
    assert Dialect(samples=["a"], identity=["spec.clusterName"]).excludes("spec.clusterName")


def test_only_a_star_is_special_in_an_accepted_id():
    dialect = Dialect(samples=["a"], accept={"OP-16 spec.a[0].*": "why"})
    assert [dialect.why_accepted(each) for each in ("OP-16 spec.a[0].b", "OP-16 spec.a0.b")] == ["why", None]
