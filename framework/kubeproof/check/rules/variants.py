"""The sample with other values, and with its options on. Each such variant is a sample too."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubeproof.check import logs
from kubeproof.check.generation.cases import before_edits, edits_named, every_field, fresh, of_edits
from kubeproof.check.generation.edits import Change, Edit
from kubeproof.check.patches import merge_patch
from kubeproof.check.rule import Breakdown, Case, Cases, Need, NotJudged, Rule, Subject, Untried, Violation, Violations
from kubeproof.check.rules.inputs import look_for_crashes
from kubeproof.check.scenario import MAIN, OTHER, REFERENCE, Expect, Part, Remove, Step
from kubeproof.check.signs import Signs
from kubeproof.check.state import Difference, differences
from kubeproof.check.status import complaints
from kubeproof.check.trace import Snapshot, Trace
from kubeproof.check.waits import NO_EFFECT
from kubeproof.check.workability import (
    NEVER_SETTLES,
    OTHER_VALUE,
    as_of,
    blamed_parts,
    lacking_kinds,
    new_errors,
    why_unworkable,
)

_MOST_FILLED = 8
_REFUSED = f"the server refuses each value that was tried; {OTHER_VALUE}"
_NO_OPTION = f"the option that it belongs to does not work by itself; {OTHER_VALUE}"
_OPTION_REFUSED = f"the server refuses the option that it belongs to; {OTHER_VALUE}"
_CAUSE = re.compile(r"([\w.\[\]/-]+): (?:Invalid|Duplicate|Unsupported|Required) value|([\w.\[\]/-]+): Forbidden")
_MADE_UP = re.compile(r"(edited|example)-?\d{3}")
_NEEDS_MORE = re.compile(
    r"not found|no matches for kind|could not find|require|missing|must|needs|empty|no kind"
    r"|not (set|specified|provided)",
    re.IGNORECASE,
)


def _variant_steps(subject: Subject, edits: Sequence[Edit]) -> Iterator[Step]:
    if before := before_edits(subject, edits):
        yield from fresh(subject, before, REFERENCE)
        yield Remove(copy=REFERENCE)
    yield from fresh(subject, subject.survey.patch(edits))
    if len(edits) == 1 and edits[0].part.must_show and (switches := subject.survey.switches_near(edits[0])):
        yield from (Expect(is_last_if_met=True), Remove())
        yield from fresh(subject, subject.survey.patch([*switches, *edits]), OTHER)
        yield Expect(copy=OTHER)
    else:
        yield Expect()


_variant = of_edits(_variant_steps)


def _for_groups(subject: Subject, groups: list[list[Edit]]) -> Cases:
    yield from filter(None, (_variant(subject, [each.name for each in group]) for group in groups))
    refused = subject.survey.refused.copy()
    yield from (Untried(_REFUSED, name) for name in refused)
    yield from (
        Untried(_OPTION_REFUSED, each.name) for each in subject.survey.planned() if refused.keys() & each.options
    )


def _variant_cases(subject: Subject) -> Cases:
    yield from every_field(subject)
    yield from _for_groups(subject, subject.survey.groups())


def _behind_an_option(subject: Subject, trace: Trace) -> Cases:
    """Its fields are tried unless each would only crash the operator again, or keep it busy."""
    for option in (each for each in edits_named(subject, trace.scenario.part_names) if each.is_option):
        is_judged = isinstance(trace.last.step, Expect) and not trace.cut_short
        if any(look_for_crashes(trace)) or (is_judged and why_unworkable(trace, MAIN) == NEVER_SETTLES):
            why = f"{option.name} crashes the operator or never settles; mend that first"
            yield from (Untried(why, each.name) for each in subject.survey.planned() if option.name in each.options)
        else:
            yield from _for_groups(subject, subject.survey.groups_behind(option.name))


def _without_the_edits(trace: Trace) -> Snapshot:
    has_reference = REFERENCE in trace.last.copies and not why_unworkable(trace, REFERENCE)
    return trace.last.copies[REFERENCE] if has_reference else trace.baseline.second


def _effects(trace: Trace) -> list[Difference]:
    return trace.differences_from(trace.state(_without_the_edits(trace)))


def effects_of(trace: Trace) -> list[Difference]:
    """Of a variant that works."""
    is_whole = isinstance(trace.last.step, Expect) and trace.last.step.copy == MAIN and not trace.cut_short
    return _effects(trace) if is_whole and not why_unworkable(trace, MAIN) else []


def shown_parts(trace: Trace) -> list[Part]:
    """Those of a variant's that were seen to reach a child."""
    if not (effects := effects_of(trace)):
        return []
    return Signs(trace.scenario).in_differences(effects) if trace.scenario.parts[1:] else [*trace.scenario.parts]


def children_reached(trace: Trace) -> dict[str, list[str]]:
    """By the name of each of a variant's parts, the children that it was seen to change."""
    by_child = defaultdict[str, list[Difference]](list)
    for each in effects_of(trace):
        by_child[each.child.title].append(each)
    reached, signs, parts = defaultdict[str, list[str]](list), Signs(trace.scenario), trace.scenario.parts
    for title, effects in by_child.items():
        for part in signs.in_differences(effects) if parts[1:] else parts:
            reached[part.name].append(title)
    return dict(reached)


def working_edits(subject: Subject, trace: Trace) -> list[Edit]:
    """The same, unless the options that they need do not work without them, so that no copy can start from there."""
    has_start = REFERENCE not in trace.last.copies or not why_unworkable(trace, REFERENCE)
    return edits_named(subject, [each.name for each in shown_parts(trace)]) if has_start else []


def _in_status(trace: Trace) -> list[Part]:
    signs = Signs(trace.scenario)
    before, after = (signs.in_text(json.dumps(each.status)) for each in (_without_the_edits(trace), trace.now))
    return [each for each in after if each not in before]


def _judge_effect(trace: Trace) -> Violations:
    if trace.last.step.copy == OTHER:
        if Signs(trace.scenario).in_differences(trace.differences_from(trace.baseline.state)):
            raise NotJudged("the field has an effect only with an option on that it does not belong to")
        trace = as_of(trace, MAIN)
    has_options = REFERENCE in trace.last.copies
    if why := why_unworkable(trace, MAIN):
        raise NotJudged(_NO_OPTION if has_options and why_unworkable(trace, REFERENCE) else why)
    if _effects(trace) or _in_status(trace):
        return
    masks = trace.baseline.masks
    # An option may be for a later time, such as a backup, and its fields with it.
    is_at_work = not has_options or differences(trace.baseline.state, trace.state(_without_the_edits(trace)), masks)
    if complaints(trace, trace.baseline.second.status):
        raise NotJudged(f"the operator says that the edited spec is wrong; {OTHER_VALUE}")
    if not (is_at_work and trace.baseline.state and any(each.must_show for each in trace.scenario.parts)):
        raise NotJudged(NO_EFFECT)
    if Signs(trace.scenario).has_values_in(trace.state()):
        raise NotJudged(f"the children have that value without the field too; {OTHER_VALUE}")
    if trace.baseline.why_not_up:
        raise NotJudged("the field changed no child, but the sample is not up; see the first lines")
    wanted, seen = "its value in a child, or in the status", "the same children as without it"
    yield Violation("a field has no effect", trace.scenario.title, wanted, seen)


def _break_down_effect(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    parts = trace.scenario.parts
    if violations:
        later = {each.name: NO_EFFECT for each in parts if not each.must_show}
        return Breakdown(not_judged=later, suspects=[(each.name,) for each in parts if each.must_show])
    if why_not and (why_not in (NO_EFFECT, _NO_OPTION) or "is not up" in why_not):
        return Breakdown(not_judged={each.name: why_not for each in parts})
    if why_not:
        return Breakdown(suspects=blamed_parts(trace))
    held = frozenset(each.name for each in (*shown_parts(trace), *_in_status(trace)))
    return Breakdown(held, suspects=[(each.name,) for each in parts if each.must_show and each.name not in held])


OP_34 = Rule(
    "OP-34",
    "a_field_has_an_effect",
    "edits",
    "A field SHOULD have an effect: its value reaches a child, the status or the operand.",
    "The user sets it, the server takes it, and nothing says that it is ignored.",
    _variant_cases,
    _judge_effect,
    explore=_behind_an_option,
    builds_on="OP-34",
    combine=_variant,
    break_down=_break_down_effect,
    share=12,
    of="edits",
)


def _option_cases(subject: Subject) -> Cases:
    survey = subject.survey
    switches = [each for each in survey.edits.valid.values() if each.is_option and each.field.is_off]
    if not (switches := [each for each in switches if survey.is_wanted(each.field) and not each.options]):
        raise NotJudged("the schema has no switch that is off and is called `enabled` or the like")
    for switch in switches:
        alone = survey.edits.applied([Change(switch.field, switch.field.turns_on_with)]) or survey.edits.manifest
        inner = [each for each in survey.edits.valid.values() if each.options == (switch.name,) and not each.is_option]
        needed = [each.name for each in inner if each.name == each.field.name and each.field.usual is None]
        filled = survey.patch([*filter(None, map(survey.edit, (switch.name, *needed[:_MOST_FILLED])))])
        first = (*fresh(subject, merge_patch(subject.sample.manifest, alone)), Expect(is_last_if_met=True), Remove())
        # If the same goes wrong with the option's other fields set, it did not merely need one of those.
        yield Case(switch.name, (*first, *fresh(subject, filled, OTHER), Expect(copy=OTHER)))


def _faults_of(trace: Trace) -> dict[tuple[str, str], str]:
    """What is wrong and where, each in the server's or the operator's words."""
    faults: dict[tuple[str, str], str] = {}
    for each in (each for each in trace.refused_writes() if not _MADE_UP.search(each.message)):
        places = ["".join(place) for place in _CAUSE.findall(each.message)] or [logs.gist_of(each.message)]
        title = f"an option gets its writes of {each.resource} refused"
        faults |= {(title, place): str(each) for place in places}
    errors = map(logs.words_of, new_errors(trace)) if lacking_kinds(trace) and not trace.refused_writes() else ()
    for words in (each for each in errors if not _NEEDS_MORE.search(each) and not logs.panic_in(each)):
        lost = ", ".join(lacking_kinds(trace))
        faults["an option costs it other children", logs.gist_of(words)] = f"fewer of the kinds {lost}: {words}"
    return faults


def _judge_option(trace: Trace) -> Violations:
    alone = _faults_of(as_of(trace, MAIN))
    filled = _faults_of(trace) if trace.last.step.copy == OTHER else alone
    for title, place in [each for each in alone if each in filled][:1]:
        yield Violation(title, trace.scenario.name, "all of its children", alone[title, place])
        return
    if why := why_unworkable(trace, MAIN):
        raise NotJudged(why if "see OP" in why else "the option needs something else, such as another of its fields")


OP_33 = Rule(
    "OP-33",
    "an_option_works",
    "edits",
    "An option that needs nothing else MUST work: no child is refused as malformed, and the others are still made.",
    "The stock sample has most options off, so they are the code that has been run least.",
    _option_cases,
    _judge_option,
    needs=(Need.REQUESTS,),
    share=2,
    of="options",
)
