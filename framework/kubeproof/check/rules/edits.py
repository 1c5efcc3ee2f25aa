"""The sample is edited, many fields at a time, and the edit is undone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from kubeproof.check import scenario
from kubeproof.check.following import compared_with_fresh, masks_of, not_followed, unedited, unless_it_follows
from kubeproof.check.generation.cases import before_edits, between, every_field, of_edits, ready_for
from kubeproof.check.generation.edits import Edit
from kubeproof.check.generation.planned import restarting_edits
from kubeproof.check.kinds import texts_in
from kubeproof.check.patches import patched
from kubeproof.check.rule import Breakdown, Case, Cases, NotJudged, Rule, Subject, Violation, Violations
from kubeproof.check.rules.variants import working_edits
from kubeproof.check.scenario import MAIN, REFERENCE, Await, Expect, Part, Settle, Step
from kubeproof.check.signs import Signs
from kubeproof.check.state import Difference, differences, dotted
from kubeproof.check.status import complaints
from kubeproof.check.trace import Trace
from kubeproof.check.waits import NO_EFFECT
from kubeproof.check.workability import as_of, blamed_parts, require_success

_NOT_APPLIED = "the edit itself is not applied; see OP-16"


def _of_working_edits(combine: Callable[[Subject, Sequence[str]], Case | None]) -> Callable[[Subject, Trace], Cases]:
    return lambda subject, trace: filter(None, [combine(subject, [x.name for x in working_edits(subject, trace)])])


def _edit_steps(subject: Subject, edits: Sequence[Edit]) -> tuple[Step, ...]:
    after = subject.survey.patch(edits)
    edit = scenario.Edit(patch=between(subject, before_edits(subject, edits), after), may_be_refused=True)
    return compared_with_fresh(subject, (*ready_for(subject, edits), edit), after)


def not_edited(trace: Trace) -> list[Difference]:
    """Between the main copy and the reference."""
    stale = {(child.title, path) for child in trace.state(unedited(trace)).values() for path in child.fields}
    signs = Signs(trace.scenario)

    def is_stale(difference: Difference) -> bool:
        return (difference.child.title, difference.path) in stale or bool(signs.in_differences([difference]))

    return not_followed(trace, trace.last.copies[REFERENCE], is_stale)


def _judge_edit(trace: Trace) -> Violations:
    reference, masks, is_of_several = trace.last.copies[REFERENCE], masks_of(trace), bool(trace.scenario.parts[1:])
    if trace.last.step.copy != MAIN:
        require_success(trace, trace.baseline.second.status)
        if not differences(unedited(trace).state(masks), reference.state(masks), masks):
            raise NotJudged(NO_EFFECT)
        return
    verb = "an edit of several fields at once" if is_of_several else "an edit"
    for each in unless_it_follows(trace, reference, not_edited(trace), verb, trace.scenario.title):
        yield replace(each, rule="OP-32") if is_of_several else each


def _sorted_by(trace: Trace, found: list[Difference], among: Sequence[Part], *, is_violated: bool) -> Breakdown:
    """The others have held only if each difference can be put down to a suspect."""
    signs = Signs(trace.scenario)
    suspects = signs.in_differences(found)
    children = {each.child.title for each in found if signs.in_differences([each])}
    # A workload's checksum of its configuration differs with it.
    is_explained = all(each.child.title in children or "annotations" in (each.path or ()) for each in found)
    is_excused = bool(found) and not is_violated and bool(complaints(as_of(trace, MAIN), unedited(trace).status))
    has_rest_held = is_explained and (bool(suspects) or not (found or is_violated)) and not is_excused
    held = frozenset(each.name for each in among if has_rest_held and each not in suspects)
    return Breakdown(held, suspects=[(each.name,) for each in suspects])


def _break_down_edit(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    if why_not or not isinstance(trace.last.step, Expect):
        return Breakdown(suspects=blamed_parts(trace))
    return _sorted_by(trace, not_edited(trace), trace.scenario.parts, is_violated=bool(violations))


_edit = of_edits(_edit_steps)


def _edit_cases(subject: Subject) -> Cases:
    """With real pods there may be no time to find the field in a group that fails, so one goes ahead by itself."""
    yield from every_field(subject)
    ahead = restarting_edits(subject)[:1] if subject.baseline.has_real_pods else []
    yield from filter(None, (_edit(subject, [each.name]) for each in ahead))


OP_16 = Rule(
    "OP-16",
    "an_edit_is_applied",
    "edits",
    "An edit MUST reach the same state as a fresh resource with the edited spec, or be refused or reported.",
    "Otherwise the resource says one thing and the cluster does another, and the user is not told.",
    _edit_cases,
    _judge_edit,
    explore=_of_working_edits(_edit),
    builds_on="OP-34",
    combine=_edit,
    break_down=_break_down_edit,
    share=3,
    of="edits",
)


def _undoing_steps(subject: Subject, edits: Sequence[Edit]) -> tuple[Step, ...]:
    before, after = before_edits(subject, edits), subject.survey.patch(edits)
    applied = (scenario.Edit(patch=between(subject, before, after)), Await(until="changed"), Settle())
    undone = scenario.Edit(patch=between(subject, after, before), may_be_refused=True)
    return *ready_for(subject, edits), *applied, Expect(label="applied"), undone, Expect(eventually=True)


def _not_undone(trace: Trace) -> list[Difference]:
    edit = next(each.step for each in trace.records if isinstance(each.step, scenario.Edit))
    asked_for = {*_keys_in(edit.patch), *texts_in(edit.patch)}

    def is_stale(difference: Difference) -> bool:
        return not asked_for.isdisjoint({str((difference.path or ("",))[-1]), str(difference.seen)})

    return not_followed(trace, unedited(trace), is_stale)


def _defaults_that_stay(trace: Trace) -> str | None:
    """Of those that a webhook has put in outside the edited fields."""
    edit = next(each for each in trace.records if isinstance(each.step, scenario.Edit))
    asked = patched(unedited(trace).sample or {}, cast(scenario.Edit, edit.step).patch)
    before, stored, after = ({*_paths_in(x.get("spec"))} for x in (asked, edit.copies[MAIN].written, trace.now.written))
    return next((dotted(("spec", *each)) for each in sorted((stored - before) & after)), None)


def _paths_in(value: object) -> Iterator[tuple[str, ...]]:
    for key, each in value.items() if isinstance(value, dict) else ():
        yield from ((key, *rest) for rest in ((), *_paths_in(each)))


def _judge_undoing(trace: Trace) -> Violations:
    if trace.label == "applied":
        require_success(trace, unedited(trace).status)
        if not trace.differences_from(trace.state(unedited(trace))):
            raise NotJudged(NO_EFFECT)
        return
    if _not_undone(trace) and (kept := _defaults_that_stay(trace)):
        raise NotJudged(f"the server has added {kept} to the edit, and the undoing has left that in the spec")
    is_of_several = bool(trace.scenario.parts[1:])
    verb = f"the undoing of an edit{' of several fields at once' if is_of_several else ''}"
    for each in unless_it_follows(trace, unedited(trace), _not_undone(trace), verb, trace.scenario.title):
        yield replace(each, rule="OP-32") if is_of_several else each


def _applied_parts(trace: Trace) -> list[Part]:
    applied = next(each for each in trace.records if getattr(each.step, "label", "") == "applied").copies[MAIN]
    effects = differences(trace.state(unedited(trace)), trace.state(applied), trace.baseline.masks)
    return Signs(trace.scenario).in_differences(effects) if trace.scenario.parts[1:] else [*trace.scenario.parts]


def _has_ended(trace: Trace) -> bool:
    return isinstance(trace.last.step, Expect) and not trace.label and not trace.cut_short


def undone_parts(trace: Trace) -> list[Part]:
    """Those that were seen to be applied, and then to be undone."""
    if not _has_ended(trace):
        return []
    applied, found = _applied_parts(trace), _not_undone(trace)
    held = _sorted_by(trace, found, applied, is_violated=bool(found)).held
    return [each for each in applied if each.name in held]


def _break_down_undoing(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    if isinstance(trace.last.step, Await) and trace.last.step.until == "changed":
        return Breakdown(not_judged=dict.fromkeys(trace.scenario.part_names, _NOT_APPLIED))
    if why_not or not _has_ended(trace):
        return Breakdown(suspects=blamed_parts(trace))
    applied = _applied_parts(trace)
    others = {each.name: _NOT_APPLIED for each in trace.scenario.parts if each not in applied}
    sorted_out = _sorted_by(trace, _not_undone(trace), applied, is_violated=bool(violations))
    return replace(sorted_out, not_judged=others if sorted_out.held else {})


def _keys_in(patch: object) -> Iterator[str]:
    for key, value in patch.items() if isinstance(patch, dict) else ():
        yield key
        yield from _keys_in(value)


_undoing = of_edits(_undoing_steps)
OP_17 = Rule(
    "OP-17",
    "an_edit_can_be_undone",
    "edits",
    "Undoing an edit, also by removing the field, MUST reach the same state as a fresh sample.",
    "A rollback in Git is the usual answer to a bad change. It fails in silence if the operator only ever adds.",
    every_field,
    _judge_undoing,
    explore=_of_working_edits(_undoing),
    builds_on="OP-34",
    combine=_undoing,
    break_down=_break_down_undoing,
    share=3,
    of="edits",
)
