"""An operator that keeps a value of one resource for the next, and one that only seems to."""

from dataclasses import replace

import pytest

from kubeproof.check.scenario import MAIN, OTHER, REFERENCE, SECOND_REFERENCE, Create, Expect
from kubeproof.check.unsteadiness import Unsteadiness
from tests.check.recorded import broken, child, clean, verdict, with_child


def with_port(trace, port):
    service = child(trace, "Service")
    service["spec"]["ports"][0]["port"] = port
    return with_child(trace, service)


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ((80, 81, 81, 81), "failed: it gives a resource what an earlier one asked for"),
        ((80, 81, 80, 80), "passed"),
        ((80, 81, 80, 81), "passed"),
        ((80, 81, 82, 83), "passed"),
        ((81, 81, 81, 81), "not judged: fresh copies of the sample differ even just after a restart"),
    ],
)
def test_only_a_value_that_both_later_copies_share_with_the_other_is_kept(ports, expected):
    trace = clean("OP-14")
    labels = (REFERENCE, OTHER, SECOND_REFERENCE, MAIN)
    copies = {label: with_port(trace, port).now for label, port in zip(labels, ports, strict=True)}
    last = replace(trace.last, step=Expect(label="after another"), copies=copies)
    trace = replace(trace, records=[*trace.records[:-1], last], histories=dict.fromkeys(labels, trace.history))
    assert verdict(trace) == expected


def test_a_field_that_passed_only_by_another_resources_value_is_tried_again():
    variant, known = with_port(broken("OP-34"), 81), Unsteadiness()
    assert verdict(variant) == "passed"
    found = variant.differences_from(variant.baseline.state)
    known.note_variant(variant)
    assert (known.is_confirmed_by(found), known.misjudged()) == (False, [])
    assert (known.is_confirmed_by(found), known.misjudged()) == (True, [variant.scenario])
    assert (known.suspects(), known.suspects(), known.misjudged()) == ([variant.scenario], [], [])


def test_a_variant_is_suspected_also_once_that_field_is_no_longer_compared():
    variant, known = with_port(broken("OP-34"), 81), Unsteadiness()
    found = variant.differences_from(variant.baseline.state)
    assert [known.is_confirmed_by(found) for _ in range(2)] == [False, True]
    known.note_variant(replace(variant, baseline=replace(variant.baseline, unsteady=(variant.now,))))
    assert (known.suspects(), known.misjudged()) == ([variant.scenario], [])


def test_the_likely_cause_is_suspected_however_many_variants_come_before_it():
    variant, known = with_port(broken("OP-34"), 8123), Unsteadiness()
    found = variant.differences_from(variant.baseline.state)
    assert [known.is_confirmed_by(found) for _ in range(2)] == [False, True]
    cause = (Create(patch={"spec": {"expose": {"port": 8123}}}), *variant.scenario.steps[1:])
    for name in "abcde":
        steps = cause if name == "e" else variant.scenario.steps
        known.note_variant(replace(variant, scenario=replace(variant.scenario, name=name, steps=steps)))
    assert [each.name for each in known.suspects()] == ["a", "b", "e"]
