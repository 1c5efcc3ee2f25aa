import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.expect.matching import Match, compare, exactly, match

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.booleans() | st.integers(0, 2) | st.sampled_from(["", "x", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
FLAT = st.lists(st.dictionaries(KEYS, st.integers(0, 1), min_size=1), min_size=1, max_size=4)


def matches(wanted, seen):
    return match(wanted, seen) is Match.YES


def thinned(value, random):
    if isinstance(value, dict):
        return {key: thinned(each, random) for key, each in value.items() if random.random() < 0.7}
    if isinstance(value, list) and value:
        return [thinned(each, random) for each in random.sample(value, random.randint(1, len(value)))]
    return value


@given(VALUES, st.randoms())
def test_a_value_holds_any_part_of_itself_in_any_order(value, random):
    assert matches(thinned(value, random), value)


@given(VALUES, VALUES)
def test_the_explanation_agrees_with_the_verdict(wanted, seen):
    assert min(field.match for field in compare(wanted, seen)) == match(wanted, seen)


@given(VALUES, VALUES)
def test_exactly_means_the_same_json(one, other):
    assert matches(exactly(one), one)
    texts = [json.dumps(each, sort_keys=True) for each in (one, other)]
    if "[]" not in texts[0]:  # An empty list may be left out.
        assert matches(exactly(one), other) == (texts[0] == texts[1])


@given(FLAT, FLAT)
def test_lists_match_exactly_when_some_pairing_does(wanted, seen):
    pairings = itertools.permutations(seen, len(wanted))
    expected = any(all(a.items() <= b.items() for a, b in zip(wanted, each, strict=True)) for each in pairings)
    assert matches(wanted, seen) == expected


@pytest.mark.parametrize(
    ("wanted", "seen", "expected"),
    [
        ({"a": None}, {}, True),
        ({"a": None}, {"a": 0}, False),
        ({"a": {"b": None}}, {}, True),
        ({"a": {}}, {}, False),
        ({"a": []}, {}, True),
        ({"a": []}, {"a": [1]}, False),
        ({"a": 0}, {}, False),
        ({"a": 1}, {"a": True}, False),
        ({"a": 1}, {"a": "1"}, False),
        ([1, 1], [1], False),
        ({"a": {}}, {"a": {"b": 1}}, True),
        ({"a": exactly({})}, {"a": {"b": 1}}, False),
        ({"a": exactly({})}, {}, False),
        ({"a": exactly([1, 2])}, {"a": [2, 1], "b": 3}, False),
        ({"a": exactly([1, 2])}, {"a": [1, 2], "b": 3}, True),
        ({"a": exactly([{"b": 1}])}, {"a": [{"b": 1, "c": 2}]}, False),
        ({"a": "1"}, {"a": "1.0"}, False),
    ],
)
def test_the_edges(wanted, seen, expected):
    assert matches(wanted, seen) == expected


def test_a_difference_in_a_list_is_shown_on_the_item_that_was_meant():
    seen = {"conditions": [{"type": "Other", "status": "True"}, {"type": "Ready", "status": "False"}]}
    fields = compare({"conditions": [{"type": "Ready", "status": "True"}], "a.b/c": 1}, seen)
    assert [str(field) for field in fields] == [
        'conditions[1].type: "Ready", as wanted',
        'conditions[1].status: wanted "True", seen "False"',
        "[a.b/c]: wanted 1, seen nothing",
    ]
