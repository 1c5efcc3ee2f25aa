"""The pure parts of a comparison between two builds."""

import copy
from dataclasses import replace

import pytest

from kubeproof.check.against import definitions, rights
from kubeproof.check.against.children import beyond, entries_between
from kubeproof.check.against.pairs import Pair, Run
from kubeproof.check.against.rights import Right
from kubeproof.check.judging import Seen
from kubeproof.check.rule import Violation
from kubeproof.check.scenario import Part, Sample, Scenario
from kubeproof.check.state import Masks, dotted
from kubeproof.check.trace import Snapshot
from tests.check.subjects import NUMBER, TEXT, block
from tests.samples import config_map, controller, definition


def told(base, new):
    """Each side is the children of one or two copies."""
    sides = ([Snapshot(children=each) for each in side] for side in (base, new))
    return entries_between(*sides, Masks())


def lines(base, new):
    return [(each.child, dotted(each.field), each.removed, each.added) for each in told(base, new)]


def test_of_a_file_or_a_list_only_the_lines_that_differ_are_shown():
    before, after = ([config_map("a", file=f"x\n{n}\ny"), controller("b", args=["-v", n])] for n in "12")
    assert lines([before], [after]) == [
        ("ConfigMap/a", "data.file", ('"1"',), ('"2"',)),
        ("Deployment/b", "spec.template.spec.containers[main].args", ('"1"',), ('"2"',)),
    ]


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [
        ([], [{}], (), ('"<empty>"',)),
        ([{"ports": [1]}], [{"ports": [1], "from": [{"podSelector": {}}]}], (), ('[0].podSelector: "<empty>"',)),
        (
            [{"from": [{"podSelector": {}}]}],
            [{"from": [{"podSelector": {"matchLabels": {"a": "b"}}}]}],
            ('"<empty>"',),
            ('matchLabels.a: "b"',),
        ),
    ],
)
def test_an_empty_rule_or_selector_is_not_an_absent_one(before, after, removed, added):
    policies = ({"kind": "NetworkPolicy", "metadata": {"name": "a"}, "spec": {"ingress": x}} for x in (before, after))
    assert [each[2:] for each in lines(*([[policy]] for policy in policies))] == [(removed, added)]


def test_a_new_container_is_one_entry_and_the_hash_that_follows_it_is_none():
    before, after = controller("a"), controller("a")
    after["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "i"})
    for obj, hash in ((before, "aaaa1111"), (after, "bbbb2222")):
        obj["spec"]["template"]["metadata"]["annotations"] = {"example.com/hash": hash}
    assert lines([[before]], [[after]]) == [
        ("Deployment/a", "spec.template.spec.containers[side]", (), ('name: "side"', 'image: "i"'))
    ]


def test_what_is_generated_or_is_the_clusters_own_is_no_difference():
    def made(word, address, port="1"):
        return [config_map("a", file=f"word = {word}\nport = {port}", host=f"198.18.0.{address}")]

    base = [made("a", 1), made("b", 1)]
    assert lines(base, [made("c", 2), made("d", 2)]) == []
    assert '"port = 2"' in lines(base, [made("c", 2, "2"), made("d", 2, "2")])[0][3]


def test_a_label_on_every_child_has_one_cause_and_is_not_told_again_for_an_option():
    def labelled(*names):
        return [
            config_map(x) | {"metadata": {"name": x, "labels": {"app.kubernetes.io/managed-by": "it"}}} for x in names
        ]

    usual = told([[config_map("a"), config_map("b")]], [labelled("a", "b")])
    assert (len(usual), len({each.cause for each in usual})) == (2, 1)
    assert beyond(told([[config_map("c")]], [labelled("c")]), usual) == []


def test_a_crd_differs_by_its_fields_and_limits_and_not_by_its_words():
    def with_spec(**fields):
        made = definition("Shop", "example.com")
        made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": block(spec=block(**fields))}
        return made

    base = with_spec(size=NUMBER, old=TEXT, description=TEXT)
    new = with_spec(size=NUMBER | {"minimum": 1}, tls=block(key=TEXT), description=TEXT | {"description": "a"})
    changes = [(x.subject.split()[-1], x.removed[:1], x.added[:1]) for x in definitions.changes_of([base], [new])]
    assert changes == [
        ("spec.old", ["it exists"], []),
        ("spec.size", [], ["minimum: 1"]),
        ("spec.tls", [], ["it exists"]),
    ]
    schemas = [each["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for each in (base, new)]
    assert definitions.changed_fields(*schemas) == ["spec.old", "spec.size", "spec.tls"]
    assert definitions.known_to(schemas[0], {"spec": {"size": 1, "tls": {}}}) == {"spec": {"size": 1}}
    assert not [*definitions.changes_of([base], [copy.deepcopy(base)])]


def test_a_right_that_a_wider_one_covers_is_neither_added_nor_removed():
    wide = Right("it", "", "apps", "*", "", "*")
    narrow = wide._replace(namespace="a", resource="deployments", verb="get")
    [change] = rights.changes_of({wide}, {narrow})
    assert (change.removed, change.added) == (["* *.apps"], [])
    assert not [*rights.changes_of({wide}, {wide, narrow})]


def seen(title="it is wrong", text="a is 1", **more):
    return Seen("OP-16", Violation(title, "spec.a", "", text), **more)


def run(*violations, is_telling=True):
    return Run(violations, is_telling, True, False, None)


ONE = Scenario("OP-16", "spec.a", Sample("a.yaml", config_map("a")), ())
GROUP = replace(ONE, parts=(Part("spec.a"), Part("spec.b")))


@pytest.mark.parametrize(
    ("scenario", "ours", "base", "whose"),
    [
        (ONE, seen(), [], "open"),
        (ONE, seen(), [run(is_telling=False)], "open"),
        (ONE, seen(), [run()], "new"),
        (ONE, seen(), [run(), run(seen(text="a is 2"))], "both"),
        (ONE, seen(), [run(seen("another thing is wrong"))], "new"),
        (ONE, seen("it panics at a.go:12", is_crash=True), [run(seen("it panics at a.go:9", is_crash=True))], "both"),
        (GROUP, seen(), [run(seen())], "both"),
        (GROUP, seen(text="a is 1\nb is absent"), [run(seen())], "new"),
    ],
)
def test_whose_a_violation_is(scenario, ours, base, whose):
    pair = Pair(scenario, [run(ours)], base)
    assert pair.whose(ours, {pair.identity(each) for one in base for each in one.seen}) == whose


@pytest.mark.parametrize(
    ("new", "base", "is_certain"),
    [
        ([run(seen()), run(seen())], [run(), run()], True),
        ([run(seen())], [run(), run()], False),
        ([run(seen()), run()], [run(), run()], False),
        ([run(seen()), run(seen())], [run()], False),
        ([run(seen()), run(seen())], [run(), run(is_telling=False)], False),
    ],
)
def test_what_comes_only_in_some_runs_is_not_laid_to_the_new_build(new, base, is_certain):
    pair = Pair(ONE, new, base)
    assert pair.always_shows(pair.identity(seen())) == is_certain
