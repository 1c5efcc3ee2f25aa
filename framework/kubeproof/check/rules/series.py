"""Edits, deletions and faults follow one another, and overlap."""

import random
from collections.abc import Sequence
from dataclasses import replace

from kubeproof.check import scenario
from kubeproof.check.following import compared_with_fresh, unless_it_follows
from kubeproof.check.generation import core_types
from kubeproof.check.generation.cases import edits_named
from kubeproof.check.generation.series import THEN, WAIT, field_of, random_moves, series_of
from kubeproof.check.generation.survey import packed
from kubeproof.check.rule import Breakdown, Case, Cases, NotJudged, Rule, Subject, Violation, Violations, case_of_parts
from kubeproof.check.rules.edits import not_edited, undone_parts
from kubeproof.check.scenario import MAIN, REFERENCE, Delete, Expect, Inject, Settle
from kubeproof.check.signs import Signs
from kubeproof.check.trace import Trace
from kubeproof.check.workability import require_success

_OF_A_GROUP, _OF_ONE_EDIT = 3, 1


def _series(subject: Subject, moves: Sequence[str]) -> Case | None:
    if (series := series_of(subject, moves)) is None:
        return None
    # It may be as wanted only because the operator has yet to act on the last steps.
    case = case_of_parts(series.parts, compared_with_fresh(subject, (*series.steps, Settle()), series.last))
    return replace(case, case=case.name)


def _on_off_and_on(name: str, before_the_last: str) -> list[str]:
    return [f"set {name}", WAIT, f"undo {name}", before_the_last, f"set {name}"]


def _first_series(subject: Subject) -> Cases:
    """The commonest edit, up and down, before anything is known of the others."""
    usual = [each.name for each in subject.survey.usual() if not core_types.is_storage(each.field)]
    for name in usual[:1] if subject.survey.is_first_shard else ():
        yield from filter(None, [_series(subject, _on_off_and_on(name, THEN))])


def _further_series(subject: Subject, trace: Trace) -> Cases:
    """Of edits that work by themselves, so that a failure is news, and with one of the usual ones."""
    if not (edits := edits_named(subject, [each.name for each in undone_parts(trace)])):
        return
    usual = [each for each in subject.survey.usual()[:3] if not core_types.is_storage(each.field)]
    if edits[0].is_option:
        yield from filter(None, [_series(subject, _on_off_and_on(edits[0].name, WAIT))])
    chance = random.Random(f"{subject.seed} {trace.scenario.name}")
    for _ in range(_OF_A_GROUP if edits[1:] else _OF_ONE_EDIT):
        [together, *_] = packed([*edits, *chance.sample(usual, min(len(usual), 1))], len(edits) + 1)
        moves = random_moves(subject, together, chance, with_faults=chance.random() < 1 / 3)
        yield from filter(None, [_series(subject, moves)])


def _judge_series(trace: Trace) -> Violations:
    if trace.last.step.copy != MAIN:
        require_success(trace, trace.baseline.second.status)
        return
    steps, reference, found = trace.scenario.steps, trace.last.copies[REFERENCE], not_edited(trace)
    deleted = {each.child for each in steps if isinstance(each, Delete)}
    if any(each.child.title in deleted and not (each.path or each.seen) for each in found):
        raise NotJudged("a child that was deleted on the way does not come back; see OP-04")
    rule, verb, instance = _simplest_reading(trace)
    violations = [*unless_it_follows(trace, reference, found, verb, instance)]
    yield from (replace(each, rule=rule) for each in violations)
    if not found and not violations and trace.now.ready_pods < reference.ready_pods:
        wanted, seen = f"{reference.ready_pods} ready pods", f"{trace.now.ready_pods}"
        yield Violation("it has too few ready pods after a series of edits", instance, wanted, seen, False, True)


def _simplest_reading(trace: Trace) -> tuple[str | None, str, str]:
    """The rule, the words and the instance. A series may have shrunk to one edit, or to one and its undoing."""
    moves = trace.scenario.part_names
    fields, verbs = {*filter(None, map(field_of, moves))}, [each.partition(" ")[0] for each in moves]
    if len(fields) == 1 and verbs in (["set"], ["change"]):
        return "OP-16", "an edit", fields.pop()
    if len(fields) == 1 and verbs in (["set", WAIT, "undo"], ["change", WAIT, "undo"]):
        return "OP-17", "the undoing of an edit", fields.pop()
    requests = sum(isinstance(each, scenario.Edit | Inject) for each in trace.scenario.steps)
    is_one_edit = requests == 1 and all(map(field_of, moves))
    return None, "an edit of several fields at once" if is_one_edit else "a series of edits", trace.scenario.title


def _break_down_series(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    """What is suspect is the series without the fields that are as they should be."""
    if not violations or not isinstance(trace.last.step, Expect):
        return Breakdown()
    wrong = {each.path for each in Signs(trace.scenario).in_differences(not_edited(trace))}
    kept = tuple(each.name for each in trace.scenario.parts if not each.path or each.path in wrong)
    return Breakdown(suspects=[kept] if wrong else [])


OP_32 = Rule(
    "OP-32",
    "any_series_of_edits_ends_alike",
    "edits",
    "Any series of valid edits MUST end as a fresh resource with the last spec does.",
    "Users edit several fields at once, change their minds, and do not wait. Each step may work, and the whole not.",
    _first_series,
    _judge_series,
    explore=_further_series,
    builds_on="OP-17",
    combine=_series,
    break_down=_break_down_series,
    of="series",
)
