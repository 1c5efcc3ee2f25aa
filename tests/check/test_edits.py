"""Inputs made from a schema."""

import copy
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.check.dialect import Dialect
from kubeproof.check.generation.cases import between
from kubeproof.check.generation.odd import odd_edits, odd_resources
from kubeproof.check.generation.references import keys_to_change, supplies_for
from kubeproof.check.generation.values import values_described_in
from kubeproof.check.patches import includes, merge_patch, patched
from kubeproof.check.rule import Untried
from kubeproof.check.rules import RULES
from tests.check.subjects import MAP, NUMBER, SWITCH, TEXT, block, listing, specs_of, subject_of

NAMES = st.sampled_from(["a", "b", "port", "image", "labels", "level", "size", "enabled", "args"])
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


@given(objects(SCHEMAS), st.integers(0, 9))
def test_each_group_fits_the_schema_and_can_be_made_and_undone_by_a_patch(schema, seed):
    schema = schema | {"required": []}
    subject = subject_of(schema, {}, seed=seed)
    survey, sample = subject.survey, subject.sample.manifest
    groups = [group for options in {each.options for each in survey.planned()} for group in survey.groups(options)]
    for manifest in map(survey.manifest, groups):
        jsonschema.validate(manifest["spec"], schema)
        assert patched(sample, merge_patch(sample, manifest)) == manifest
        assert patched(manifest, merge_patch(manifest, sample)) == sample
    grouped = sorted(each.name for group in groups for each in group)
    assert sorted({*grouped, *survey.refused}) == sorted(each.name for each in survey.planned())
    assert len(grouped) == len({*grouped})
    assert specs_of(subject_of(schema, {}, seed=seed)) == specs_of(subject_of(schema, {}, seed=seed + 1))


@given(objects(SCHEMAS))
def test_shards_have_each_edit_once_and_an_option_with_its_fields(schema):
    shares = [subject_of(schema, {}, shard=(number, 3)).survey.planned() for number in (1, 2, 3)]
    whole = subject_of(schema, {}).survey.planned()
    assert sorted(each.name for share in shares for each in share) == sorted(each.name for each in whole)
    for share in shares:
        needed = {name for each in share for name in each.options} & {each.name for each in whole}
        assert needed <= {each.name for each in share}


def test_an_embedded_type_is_one_field_and_an_open_template_has_fields():
    open_field = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = block(tolerations=listing(block(key=TEXT, operator=TEXT, effect=TEXT)), template=open_field)
    spec = {"template": {"spec": {"containers": [{"name": "web", "image": "web:1"}]}}}
    untouched = copy.deepcopy(spec)
    made = specs_of(subject_of(schema, spec))
    assert spec == untouched
    assert made["spec.tolerations"]["tolerations"][0]["operator"] == "Exists"
    [container] = made["spec.template.spec.containers[0].image"]["template"]["spec"]["containers"]
    assert container["image"].startswith("web:1-edited-")
    assert "spec.template.spec.nodeSelector" in made
    assert not [name for name in made if "tolerations[" in name or name.endswith(".name")]


def test_a_block_of_the_projects_own_that_resembles_a_kubernetes_type_keeps_all_its_fields():
    strategy = block(type=TEXT, rollingUpdate=block(surge=NUMBER), pause=NUMBER)
    made = specs_of(subject_of(block(name=TEXT, image=TEXT, command=listing(TEXT), size=NUMBER, strategy=strategy), {}))
    assert {"spec.size", "spec.strategy.pause", "spec.strategy.rollingUpdate.surge"} <= made.keys()


def test_an_embedded_objects_status_is_no_field_and_any_other_status_is():
    claim = block(metadata={"type": "object"}, spec=block(size=NUMBER), status=block(size=NUMBER))
    made = specs_of(subject_of(block(claim=claim, status=block(size=NUMBER)), {}))
    assert made.keys() == {"spec.claim.spec.size", "spec.status.size"}


def test_the_maintainers_values_replace_the_guesses():
    made = specs_of(subject_of(block(a=NUMBER, secretName=TEXT), {"a": 1}, values={"spec.secretName": ["x", "y"]}))
    assert made == {
        "spec.a": {"a": 2},
        "spec.secretName": {"a": 1, "secretName": "x"},
        "spec.secretName value 2": {"a": 1, "secretName": "y"},
    }


def test_no_two_fields_get_the_same_value():
    made = specs_of(subject_of(block(a=TEXT, b=TEXT, labels=MAP, podLabels=MAP, port=NUMBER, adminPort=NUMBER), {}))
    assert len({str(*spec.values()) for spec in made.values()}) == 6


def test_a_field_is_edited_with_its_switch_on_and_a_switch_brings_the_secret_that_it_refers_to():
    tls = block(enabled=SWITCH, certificateRef=block(name=TEXT), port=NUMBER)
    subject = subject_of(
        block(
            tls=tls,
            enableScaling=SWITCH,
            scalingOptions=block(steps=NUMBER),
            other=TEXT,
            customScaling=block(steps=NUMBER),
        ),
        {},
    )
    made, survey = specs_of(subject), subject.survey
    assert made["spec.tls.port"]["tls"].items() >= made["spec.tls.enabled"]["tls"].items()
    assert made["spec.scalingOptions.steps"]["enableScaling"] is True
    assert (made["spec.other"].keys(), made["spec.customScaling.steps"].keys()) == ({"other"}, {"customScaling"})
    [secret] = supplies_for(subject.sample, survey.patch([survey.edit("spec.tls.enabled")]), "main")
    assert (secret.kind, secret.name) == ("Secret", made["spec.tls.enabled"]["tls"]["certificateRef"]["name"])
    assert {"tls.crt", "tls.key", "password"} <= {*secret.keys}


def test_items_are_added_removed_and_reordered_and_a_map_of_objects_is_entered():
    schema = block(
        groups=listing(block(["name"], name=TEXT, size=NUMBER)),
        pools={"type": "object", "additionalProperties": block(size=NUMBER)},
        command=listing(TEXT),
    )
    one, two = {"name": "one", "size": 1}, {"name": "two"}
    made = specs_of(subject_of(schema, {"groups": [one, two], "pools": {"a": {"size": 1}}, "command": ["run"]}))
    assert made["spec.groups"]["groups"][2]["name"].startswith("example-")
    assert made["spec.groups without its last item"]["groups"] == [one]
    assert made["spec.groups reversed"]["groups"] == [two, one]
    assert made["spec.groups[0].size"]["groups"] == [one | {"size": 2}, two]
    assert made["spec.pools.a.size"]["pools"] == {"a": {"size": 2}}
    assert len(made["spec.command"]["command"]) == 2


def test_one_way_of_a_one_of_takes_the_place_of_another():
    source = block(url=TEXT, path=TEXT) | {"oneOf": [{"required": ["url"]}, {"required": ["path"]}]}
    made = specs_of(subject_of(block(source=source), {"source": {"url": "https://a"}}))
    assert made["spec.source.path"]["source"].keys() == {"path"}


@pytest.mark.parametrize("pattern", [r"^[A-Z]{2}-\d{4}$", r"^(red|green)_[a-f]+$", r"^[0-9]+(ms|s|m)$"])
def test_a_text_matches_its_pattern(pattern):
    made = specs_of(subject_of(block(a=TEXT | {"pattern": pattern}), {}))
    assert re.search(pattern, made["spec.a"]["a"])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Valid values are `fast`, `safe`. Default: none.", ["fast", "safe"]),
        ("One of Always, Never or Sometimes. More info: x", ["Always", "Never", "Sometimes"]),
        ('spec.mode: Unsupported value: "x": supported values: "a", "b"', ["a", "b"]),
        ("It can be used to tune the cache.", []),
    ],
)
def test_values_are_read_from_a_description_or_a_refusal(text, values):
    assert values_described_in(text) == values


def test_an_examples_values_come_first_but_none_that_is_somebody_elses():
    backup = block(["bucket"], bucket=TEXT, namespace=TEXT, secretName=TEXT, replicas=NUMBER, storage=TEXT)
    example = {"engine": "fast", "backup": {"bucket": "b", "namespace": "prod", "secretName": "real", "replicas": 90}}
    example["backup"]["storage"] = "9Ti"
    made = specs_of(subject_of(block(engine=TEXT, backup=backup), {}, examples=[{"engine": "${ENGINE}"}, example]))
    assert made["spec.engine"] == {"engine": "fast"}
    assert made["spec.backup"]["backup"].pop("secretName").startswith("example-secret-")
    assert made["spec.backup"]["backup"] == {"bucket": "b", "replicas": 5, "storage": "2Gi"}


def test_a_priority_that_could_push_others_pods_out_is_not_used_in_their_cluster():
    assert specs_of(subject_of(block(priorityClassName=TEXT), {}, examples=[{"priorityClassName": "high"}])) == {}


def test_a_refusal_teaches_a_value_and_what_goes_with_it_and_costs_the_group_nothing():
    def dry_run(manifest):
        spec = manifest["spec"]
        if spec.get("mode") not in (None, "safe"):
            return 'spec.mode: Unsupported value: supported values: "safe"'
        if "user" in spec and "realm" not in spec:
            return "spec: realm is required with user"
        return "spec.never: it is reserved" if "never" in spec else None

    subject = subject_of(block(mode=TEXT, user=TEXT, realm=TEXT, never=TEXT, other=TEXT), {}, dry_run=dry_run)
    assert specs_of(subject)["spec.mode"] == {"mode": "safe"}
    assert specs_of(subject)["spec.user"].keys() == {"user", "realm"}
    assert subject.survey.refused == {"spec.never": "spec.never: it is reserved"}
    groups = subject.survey.groups()
    assert [dry_run(subject.survey.manifest(each)) for each in groups] == [None] * len(groups)
    assert sum(map(len, groups)) == 4


def test_the_odd_inputs():
    tls = block(enabled=SWITCH, ref=block(name=TEXT, file=TEXT))
    subject = subject_of(block(["size"], size=NUMBER, text=TEXT, tls=tls), {"size": 1, "text": "a"})
    wholes = odd_resources(subject.survey.edits)
    assert len(wholes["a name of 63 characters"]["metadata"]["name"]) == 63
    assert "." in wholes["a name with a dot"]["metadata"]["name"]
    assert (wholes["only the required fields"]["spec"], wholes["no spec"].get("spec")) == ({"size": 1}, None)
    odd = {name: subject.survey.manifest([each])["spec"] for name, each in odd_edits(subject.survey.edits).items()}
    assert odd.pop("spec.tls.ref with only name")["tls"]["ref"].keys() == {"name"}
    assert odd.pop("spec.tls.ref with only file")["tls"]["enabled"] is True
    assert odd == {
        "spec.size zero": {"size": 0, "text": "a"},
        "spec.size minus one": {"size": -1, "text": "a"},
        "spec.text empty": {"size": 1, "text": ""},
        "spec.text left out": {"size": 1},
        "spec.tls empty": {"size": 1, "text": "a", "tls": {}},
        "spec.tls.enabled turned on alone": {"size": 1, "text": "a", "tls": {"enabled": True}},
        "spec.tls.ref empty": {"size": 1, "text": "a", "tls": {"enabled": True, "ref": {}}},
    }


def test_an_open_field_gets_a_wrong_type():
    subject = subject_of(block(pod={"x-kubernetes-preserve-unknown-fields": True}), {"pod": {"ports": [1]}})
    odd = odd_edits(subject.survey.edits)["spec.pod.ports of another type"]
    assert subject.survey.manifest([odd])["spec"] == {"pod": {"ports": "example"}}


def test_of_a_secret_the_credentials_are_changed():
    secret = {"kind": "Secret", "stringData": {"password": "a", "port": "5432", "host": "db", "ca.crt": "a\nb"}}
    assert keys_to_change(secret) == ("password", "ca.crt")


def test_a_filled_block_does_not_include_an_empty_one():
    assert includes({"tls": {"enabled": True, "port": 0}}, {"tls": {"enabled": True}})
    assert not includes({"tls": {"enabled": True}}, {"tls": {}})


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


def test_an_undoing_leaves_the_spec_of_a_sample_that_had_none():
    subject = subject_of(block(size=NUMBER), {})
    del subject.sample.manifest["spec"]
    assert between(subject, {"spec": {"size": 2}}, {}) == {"spec": {"size": None}}


def test_the_fields_of_an_option_that_the_server_refuses_are_not_put_down_to_the_budget():
    def dry_run(manifest):
        return "not in this mode" if "metrics" in manifest["spec"] else None

    subject = subject_of(block(metrics=block(enabled=SWITCH, port=NUMBER)), {}, dry_run=dry_run)
    reasons = {each.name: each.why for each in RULES["OP-34"].cases(subject) if isinstance(each, Untried)}
    assert reasons["spec.metrics.port"].startswith("the server refuses the option that it belongs to")
