"""What the trace of a group of edits says of each. No field is credited with what another did."""

import pytest

from kubeproof.check.following import unedited
from kubeproof.check.judging import judge
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Edit
from tests.check.recorded import child, refused, traces_of, up_to, with_child, with_log, with_warning

FIELDS = {"spec.message", "spec.podLabels", "spec.expose.port", "spec.nodeSelector"}


def group_of(rule):
    return next(each for each in traces_of(rule).values() if {*each.scenario.part_names} == FIELDS)


def breakdown_of(trace):
    return judge(trace, [*RULES]).breakdown


def with_the_old(trace, kind):
    """That child is as it was before the first edit, or as the sample has it."""
    old, new = next(each for each in unedited(trace).children if each["kind"] == kind), child(trace, kind)
    return with_child(trace, new | {key: old[key] for key in ("spec", "data") if key in old})


@pytest.mark.parametrize("rule", ["OP-02", "OP-16", "OP-17"])
def test_each_field_of_a_sound_group_has_held(rule):
    assert breakdown_of(group_of(rule)).held == FIELDS


def test_a_field_whose_value_is_in_no_child_has_not_been_seen_to_have_an_effect():
    known = breakdown_of(with_the_old(group_of("OP-34"), "Service"))
    assert (known.held, known.not_judged) == (FIELDS - {"spec.expose.port"}, {})


def test_the_field_whose_value_is_missing_is_the_suspect():
    known = breakdown_of(with_the_old(group_of("OP-16"), "Service"))
    assert (known.suspects, known.held) == ([("spec.expose.port",)], FIELDS - {"spec.expose.port"})


def test_a_difference_that_is_no_fields_clears_none():
    trace = group_of("OP-16")
    service = child(trace, "Service")
    service["spec"]["type"] = "NodePort"
    assert breakdown_of(with_child(trace, service)).held == set()


def test_the_operators_word_against_one_field_does_not_excuse_the_others():
    trace = with_warning(with_the_old(group_of("OP-16"), "Service"), "the port cannot be changed")
    assert breakdown_of(trace).held == set()


def test_the_servers_refusal_of_one_field_is_no_pass_of_the_others():
    known = breakdown_of(refused(up_to(group_of("OP-16"), Edit), 422, "spec.podLabels: it is immutable"))
    assert (known.held, known.suspects) == (set(), [("spec.podLabels",)])


def test_an_odd_input_at_which_the_operator_stops_hides_the_others():
    trace = next(x for x in traces_of("OP-18").values() if "spec.content empty" in x.scenario.part_names[1:])
    assert len(breakdown_of(trace).held) < len(trace.scenario.parts)
    panicked = with_log(trace, "panic: runtime error: index out of range\n\t/w/app/site.go:42")
    assert breakdown_of(panicked).suspects == [(name,) for name in trace.scenario.part_names]
