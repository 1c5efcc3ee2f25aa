"""What counts as the same state."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.check.following import was_applied_to_claims
from kubeproof.check.state import NAMESPACE, Masks, differences, state_of

MASKS = Masks()


def child(kind, name, metadata=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def state(*children, namespace="ns-1", masks=MASKS, asked_for=()):
    return state_of([*children], {namespace: NAMESPACE}, masks, asked_for)


def fields_that_differ(one, other, masks=MASKS):
    return [each.field for each in differences(one, other, masks)]


def login(password, host="db.ns-1"):
    return child("ConfigMap", "login", data={"password": password, "host": host})


def test_namespaces_uids_times_statuses_and_addresses_do_not_count():
    def service(namespace, digit):
        uid = "-".join(digit * length for length in (8, 4, 4, 4, 12))
        metadata = {
            "ownerReferences": [{"name": "a", "uid": uid}],
            "annotations": {"at": f"202{digit}-01-01T00:00:00Z"},
        }
        spec = {
            "externalName": f"db.{namespace}.svc",
            "clusterIP": f"10.0.0.{digit}",
            "ports": [{"nodePort": int(digit)}],
        }
        return state(child("Service", f"db-{namespace}", metadata, spec=spec, status={"n": digit}), namespace=namespace)

    assert fields_that_differ(service("ns-1", "1"), service("ns-2", "2")) == []


@pytest.mark.parametrize(
    ("one", "other", "asked_for"), [("None", "10.0.0.1", ()), ("10.0.0.9", "10.0.0.1", ["10.0.0.9"])]
)
def test_an_address_that_was_chosen_counts(one, other, asked_for):
    states = (state(child("Service", "db", spec={"clusterIP": each}), asked_for=asked_for) for each in (one, other))
    assert fields_that_differ(*states) == ["Service/db spec.clusterIP"]


def test_what_differs_between_fresh_copies_is_masked_and_nothing_else():
    masks = MASKS.with_fields_of(state(login("one")), state(login("two", "db.ns-2"), namespace="ns-2"))
    assert fields_that_differ(state(login("one")), state(login("three")), masks) == []
    assert fields_that_differ(state(login("one")), state(login("one", "other")), masks) == ["ConfigMap/login data.host"]


@pytest.mark.parametrize(
    ("sizes", "changed", "is_applied"),
    [
        ({"data-db-0": "17Gi", "data-db-1": "17Gi", "logs-db-0": "1Gi"}, ["data-db-0", "data-db-1"], True),
        ({"data-db-0": "17Gi", "data-db-1": "1Gi"}, ["data-db-0", "data-db-1"], False),
        ({"data-db-0": "17Gi"}, [], False),
        ({"logs-db-0": "17Gi", "data-db-two-0": "17Gi"}, ["logs-db-0", "data-db-two-0"], False),
        ({}, [], False),
    ],
)
def test_a_claim_template_may_lag_only_if_each_of_its_claims_was_edited(sizes, changed, is_applied):
    def claim(name, size, **metadata):
        return child("PersistentVolumeClaim", name, metadata, spec={"resources": {"requests": {"storage": size}}})

    def stateful_set(size):
        templates = [claim("logs", "1Gi"), claim("data", size)]
        return state(child("StatefulSet", "db", spec={"volumeClaimTemplates": templates}))

    [difference] = differences(stateful_set("17Gi"), stateful_set("1Gi"), MASKS)
    claims = state(*(claim(name, size, uid=name) for name, size in sizes.items()))
    assert was_applied_to_claims(difference, claims, changed) == is_applied


def test_one_generated_line_does_not_hide_the_rest_of_its_file():
    def config(token, level):
        return state(child("ConfigMap", "a", data={"app.conf": f"token = {token}\nlevel = {level}\n"}))

    masks = MASKS.with_fields_of(config("ab12", "info"), config("cd34", "info"))
    assert fields_that_differ(config("ab12", "info"), config("ef56", "info"), masks) == []
    assert fields_that_differ(config("ab12", "info"), config("ef56", "debug"), masks) == ["ConfigMap/a data.app.conf"]


@pytest.mark.parametrize(("label", "counts"), [("redis-shard", True), ("config-sha", False), ("spec-sha256", False)])
def test_only_a_label_that_is_a_checksum_is_left_out(label, counts):
    one, other = (state(child("Service", "a", {"labels": {label: each}})) for each in "12")
    assert bool(fields_that_differ(one, other)) == counts


@pytest.mark.parametrize(
    ("one", "other", "is_equal"),
    [
        ({"args": ["--from", "a", "--to", "b"]}, {"args": ["--from", "b", "--to", "a"]}, False),
        ({"initContainers": [{"name": "a"}, {"name": "b"}]}, {"initContainers": [{"name": "b"}, {"name": "a"}]}, False),
        ({"accessModes": ["a", "b"]}, {"accessModes": ["b", "a"]}, True),
        ({"limits": {"cpu": "1000m"}}, {"limits": {"cpu": 1}}, True),
        ({"limits": {"cpu": "100m"}}, {"limits": {"cpu": 1}}, False),
    ],
)
def test_equal_values(one, other, is_equal):
    assert (not fields_that_differ(*(state(child("Pod", "a", spec=each)) for each in (one, other)))) == is_equal


def test_generated_names_are_paired_and_counted():
    masks = MASKS.with_names_of([("Pod", "web-ab12")], [("Pod", "web-cd34")])

    def pods(*suffixes):
        return state(*(child("Pod", f"web-{each}", spec={"hostname": f"web-{each}"}) for each in suffixes), masks=masks)

    assert fields_that_differ(pods("ab12"), pods("ef56"), masks) == []
    assert fields_that_differ(pods("ab12"), pods("ef56", "gh78"), masks) == ["Pod/web-*"]


def test_a_hash_counts_only_on_a_template_that_has_it_both_times():
    def deployment(own, of_template):
        template = {"metadata": {"annotations": {"checksum": of_template}}}
        return state(child("Deployment", "a", {"annotations": {"spec-hash": own}}, spec={"template": template}))

    assert fields_that_differ(deployment("1", None), deployment("2", "3")) == []
    assert fields_that_differ(deployment("1", "2"), deployment("1", "3")) != []


VALUES = st.one_of(st.integers(0, 9), st.sampled_from(["", "a", "b"]), st.booleans())
ITEMS = st.dictionaries(st.sampled_from("abcd"), VALUES, min_size=1)


@given(ITEMS, st.booleans(), st.integers())
def test_the_order_of_a_list_does_not_count_and_each_value_does(values, has_names, seed):
    def of(pairs):
        items = [{"name" if has_names else "other": key, "value": value} for key, value in pairs]
        return state(child("Pod", "a", spec={"env": items}))

    shuffled = random.Random(seed).sample([*values.items()], len(values))
    assert fields_that_differ(of(values.items()), of(shuffled)) == []
    assert fields_that_differ(of(values.items()), of([(shuffled[0][0], "changed"), *shuffled[1:]])) != []
    assert fields_that_differ(of(values.items()), of(shuffled[1:])) != []


def test_which_member_leads_is_no_difference_and_what_all_members_have_is():
    def state(leader, team):
        labels = {name: {"role": "primary" if name == leader else "replica", "team": team} for name in ("db-0", "db-1")}
        pods = [{"kind": "Pod", "metadata": {"name": name, "labels": each}} for name, each in labels.items()]
        service = {"kind": "Service", "metadata": {"name": "db"}, "spec": {"selector": {"pod": leader}}}
        return state_of([*pods, service], {}, Masks())

    masks = Masks().with_roles_of(state("db-0", "a"), ["db-0", "db-1"])
    assert len(differences(state("db-0", "a"), state("db-1", "a"), Masks())) == 3
    assert differences(state("db-0", "a"), state("db-1", "a"), masks) == []
    assert len(differences(state("db-0", "a"), state("db-1", "b"), masks)) == 2
