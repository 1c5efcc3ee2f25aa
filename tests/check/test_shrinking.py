"""Groups and series are shrunk to what fails, against operators that are only functions of the parts."""

import random

from hypothesis import given
from hypothesis import strategies as st

from kubeproof.check.dialect import Dialect
from kubeproof.check.generation.series import random_moves, series_of
from kubeproof.check.judging import Seen, Trial
from kubeproof.check.patches import patched
from kubeproof.check.rule import Breakdown, Violation
from kubeproof.check.scenario import Edit, Part, Sample, Scenario
from kubeproof.check.triage import triage
from tests.check.subjects import MAP, NUMBER, SWITCH, TEXT, block, subject_of

SAMPLE, DIALECT = Sample("site.yaml", {"kind": "Site"}), Dialect(samples=["a"])


def searched(names, causes, *, tells=False, is_series=False, crashes=False):
    """All trials, and the bugs. Each cause is some parts that fail together. With `tells`, its first shows."""

    def trial(parts, purpose="first"):
        scenario = Scenario("OP-16", ", ".join(parts), SAMPLE, (), parts=(*map(Part, parts),), case="s" * is_series)
        met = [each for each in causes if {*each} <= {*parts}]
        suspects = [(each[0],) for each in met if tells]
        held = frozenset(parts) - {name for each in suspects for name in each} if tells or not met else frozenset()
        seen = [Seen("OP-16", Violation("wrong", scenario.name, "", ""), crashes, is_own=not crashes)] if met else []
        more = {"breakdown": Breakdown(held, suspects=suspects), "is_violated": bool(met) and not crashes}
        return Trial(scenario, purpose, (*seen,), is_alone=True, **more)

    trials = [trial(names)]
    while (found := triage(trials, DIALECT)).smaller or found.retrials:
        trials += [trial(parts) for parts in dict.fromkeys(each.parts for each in found.smaller)]
        trials += [trial(each.scenario.part_names, each.purpose) for each in found.retrials]
    return trials, found.bugs


NAMES = st.integers(2, 24).map(lambda count: [f"f{number}" for number in range(count)])


@given(NAMES, st.randoms(use_true_random=False), st.integers(1, 2), st.booleans(), st.booleans())
def test_the_finding_has_just_the_parts_that_fail_together(names, chance, size, tells, is_series):
    cause = chance.sample(names, size)
    _, [bug] = searched(names, [cause], tells=tells, is_series=is_series)
    assert (bug.doubt, {*bug.trial.scenario.part_names}) == (None, {*cause})


@given(NAMES, st.randoms(use_true_random=False), st.booleans(), st.booleans())
def test_no_field_that_fails_hides_another(names, chance, tells, crashes):
    causes = [[each] for each in chance.sample(names, min(len(names), 3))]
    _, [bug] = searched(names, causes, tells=tells, crashes=crashes)
    assert {f"OP-16 {each}" for [each] in causes} == {*bug.instances}


def test_a_group_that_holds_costs_one_trial_and_a_suspect_two_more():
    names = [f"f{number}" for number in range(20)]
    assert [len(searched(names, causes, tells=True)[0]) for causes in ([], [["f3"]])] == [1, 3]


def test_a_failure_that_there_was_no_time_to_shrink_keeps_the_run_from_passing():
    whole = searched(["a", "b"], [["a"]])[0][0]
    [bug] = triage([whole], DIALECT).bugs
    assert (bug.keeps_from_passing, "before its cause was found" in bug.doubt) == (True, True)


@given(st.integers(0, 999), st.data())
def test_any_part_of_a_series_ends_with_the_spec_that_its_reference_gets(seed, data):
    schema = block(replicas=NUMBER, image=TEXT, labels=MAP, tls=block(enabled=SWITCH, secretName=TEXT))
    subject = subject_of(schema, {"replicas": 1})
    edits = [subject.survey.edit(f"spec.{name}") for name in ("replicas", "image", "labels", "tls.enabled")]
    moves = random_moves(subject, edits, random.Random(seed), with_faults=True)
    assert moves == random_moves(subject, edits, random.Random(seed), with_faults=True)
    if series := series_of(subject, [each for each in moves if data.draw(st.booleans())]):
        manifest = subject.sample.manifest
        for step in (getattr(each, "during", each) for each in series.steps):
            manifest = patched(manifest, step.patch) if isinstance(step, Edit) else manifest
        assert manifest == patched(subject.sample.manifest, series.last)
