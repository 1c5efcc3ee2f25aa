"""From trials to findings: nothing that was seen is dropped, and nothing is confirmed by another's case."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.check.dialect import Dialect
from kubeproof.check.judging import Seen, Trial
from kubeproof.check.rule import Violation
from kubeproof.check.scenario import Create, Inject, Sample, Scenario
from kubeproof.check.triage import triage

SAMPLE = Sample("site.yaml", {"kind": "Site"})


def trial(case, title=None, purpose="first", *, advice=False, crash=False, unreached=None, **fields):
    seen = [Seen("OP-04", Violation(title, case, "wanted", "seen", advice), crash, unreached)] if title else []
    return Trial(
        Scenario("OP-04", case, SAMPLE, ()), purpose, tuple(seen), **{"is_alone": purpose == "confirm"} | fields
    )


def twice(case, title, **fields):
    return [trial(case, title), trial(case, title, "confirm", **fields)]


def triaged(*trials, accept=None, **options):
    return triage(trials, Dialect(samples=["a"], accept=accept or {}), **options)


def test_a_broken_must_is_tried_again_alone_and_until_then_keeps_the_run_from_passing():
    found = triaged(trial("a", "gone"))
    assert [(each.purpose, each.is_alone) for each in found.retrials] == [("confirm", True)]
    assert [(bool(each.doubt), each.keeps_from_passing) for each in found.bugs] == [(True, True)]


def test_cases_that_fail_alike_are_one_finding():
    found = triaged(*twice("a", "gone", healing="never"), trial("b", "gone"), trial("c"))
    [bug] = found.bugs
    assert (bug.violation.title, bug.instances, bug.doubt) == (
        "gone, even after a restart",
        ["OP-04 a", "OP-04 b"],
        None,
    )
    assert found.retrials == []


def test_an_exit_that_does_not_recur_is_shown_and_the_run_cannot_pass():
    [bug] = triaged(trial("a", "the operator exits", crash=True), trial("a", purpose="confirm")).bugs
    assert (bug.doubt, bug.keeps_from_passing) == ("it did not happen again with no other copy beside it", True)


def test_a_violation_that_shows_only_beside_other_copies_is_shown():
    [bug] = triaged(trial("a", "gone"), trial("a", purpose="confirm")).bugs
    assert bug.doubt == "it did not happen again with no other copy beside it"


def test_a_second_trial_that_could_not_be_judged_is_repeated_once():
    spoilt = trial("a", purpose="confirm", why_not_judged="it did not come up")
    assert [each.purpose for each in triaged(trial("a", "gone"), spoilt).retrials] == ["confirm"]
    assert triaged(trial("a", "gone"), spoilt, trial("a", "gone", "confirm")).bugs[0].doubt is None
    found = triaged(trial("a", "gone"), spoilt, spoilt)
    assert (found.retrials, found.bugs[0].doubt) == ([], "its second trial could not be judged: it did not come up")


@pytest.mark.parametrize(("healing", "is_advice"), [("resync", True), (None, False)])
def test_a_failed_request_may_be_retried_late_although_a_restart_did_not_help(healing, is_advice):
    steps = (Inject(fault="lost-reply at create services 1", during=Create()),)
    trials = [*twice("a", "gone", healing="never"), trial("a", "gone", "resync", healing=healing)]
    trials = [replace(each, scenario=replace(each.scenario, steps=steps)) for each in trials]
    assert [each.purpose for each in triaged(*trials[:2]).retrials] == ["resync"]
    assert [(each.doubt, each.violation.is_advice) for each in triaged(*trials).bugs] == [(None, is_advice)]


def test_an_accepted_finding_hides_no_new_one():
    bugs = triaged(*twice("a", "gone"), trial("b", "gone"), accept={"OP-04 a": "known"}).bugs
    assert [(each.id, each.accepted, each.keeps_from_passing) for each in bugs] == [
        ("OP-04 a", "known", False),
        ("OP-04 b", None, True),
    ]


def test_what_the_operators_resync_puts_right_is_advice_and_says_nothing_of_another_case():
    healed = [*twice("a", "gone", healing="restart"), trial("a", "gone", "resync", healing="resync", healed_after=9)]
    for trials in ([*healed, trial("b", "gone")], [trial("b", "gone"), *healed]):
        found = triaged(*trials)
        assert [(each.id, each.violation.is_advice, each.keeps_from_passing) for each in found.bugs] == [
            ("OP-04 a", True, False),
            ("OP-04 b", False, True),
        ]
        assert [each.scenario.name for each in found.retrials] == ["b"]


def test_a_missing_watch_is_a_finding_only_after_the_wait_for_a_resync():
    restarted = twice("a", "gone", healing="restart")
    assert [each.purpose for each in triaged(*restarted).retrials] == ["resync"]
    [bug] = triaged(*restarted, trial("a", "gone", "resync")).bugs
    assert (bug.violation.title, bug.doubt) == ("gone until the operator is restarted", None)


def test_a_failed_connection_makes_a_suspicion_unless_such_work_was_done_all_the_same():
    stuck = trial("a", "gone", unreached="dial tcp")
    [bug] = triaged(stuck).bugs
    assert bug.doubt == "dial tcp"
    assert triaged(stuck, trial("b", held_without_operand=True)).retrials


def test_a_fault_of_the_harness_confirms_nothing():
    [bug] = triaged(trial("a", "gone"), trial("a", purpose="confirm", error="the watch broke")).bugs
    assert bug.doubt == "its second trial could not be judged: the watch broke"


@pytest.mark.parametrize("entry", ["OP-04 a of Site", "OP-04 a"])
def test_with_samples_of_two_kinds_accept_matches_the_id_that_is_printed(entry):
    [bug] = triaged(*twice("a", "gone"), accept={entry: "known"}, has_several_kinds=True).bugs
    assert (bug.id, bug.accepted) == ("OP-04 a of Site", "known")


STORIES = st.tuples(
    st.sampled_from(["gone", "stale"]), st.booleans(), st.sampled_from([None, "no", "never", "restart"])
)


@given(st.lists(STORIES, max_size=6), st.randoms(use_true_random=False))
def test_no_sighting_is_dropped_and_the_order_of_the_cases_decides_no_verdict(stories, chance):
    def trials_of(case, title, advice, then):
        first = trial(case, title, advice=advice)
        again = replace(first, purpose="confirm", is_alone=True, healing=then, seen=() if then == "no" else first.seen)
        return [first, again] if then else [first]

    def outcome(groups):
        bugs = triaged(*(each for group in groups for each in group)).bugs
        assert {key for bug in bugs for key in bug.cases} == {group[0].scenario.key for group in groups}
        fails = any(not (bug.doubt or bug.violation.is_advice) for bug in bugs)
        return fails, fails or any(bug.keeps_from_passing for bug in bugs)

    groups = [trials_of(str(number), *story) for number, story in enumerate(stories)]
    assert outcome(groups) == outcome(chance.sample(groups, len(groups)))
