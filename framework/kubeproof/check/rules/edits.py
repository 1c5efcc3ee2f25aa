"""The sample is edited, one field of its schema at a time."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from kubeproof.api import Object, uid_of
from kubeproof.check import logs
from kubeproof.check.generation.cases import fields_without_values, valid_edits
from kubeproof.check.kinds import HOLD_DATA, is_workload, texts_in
from kubeproof.check.patches import merge_patch, patched
from kubeproof.check.readiness import obstacles
from kubeproof.check.rule import Case, Cases, NotJudged, Rule, Subject, Untried, Violations, differing
from kubeproof.check.scenario import (
    MAIN,
    REFERENCE,
    SECOND_REFERENCE,
    Await,
    Edit,
    Expect,
    Remove,
    Settle,
    Step,
    fresh,
    usual,
)
from kubeproof.check.state import Difference, Masks, State, differences, state_of
from kubeproof.check.status import complaints
from kubeproof.check.trace import Trace, masks_between
from kubeproof.check.waits import NO_EFFECT

_OTHER_VALUE = "give the field a value that works under `values`"
_NO_VALUE = Untried("no other value is known for the field; give one under `values`")


def _for_edits(subject: Subject, steps: Callable[[Object], tuple[Step, ...]]) -> Cases:
    for name, patch in valid_edits(subject):
        yield Case(name, steps(patch))
    yield from [_NO_VALUE] * fields_without_values(subject)


def _edit_cases(subject: Subject) -> Cases:
    def steps(patch: Object) -> tuple[Step, ...]:
        first, second = ((*fresh(patch, each), Expect(copy=each)) for each in (REFERENCE, SECOND_REFERENCE))
        edit = (*usual(), Edit(patch=patch, may_be_refused=True))
        if not subject.baseline.allows_neighbours:
            room = (Remove(copy=REFERENCE), *second, Remove(copy=SECOND_REFERENCE))
            return *first, *room, *edit, Expect(eventually=True)
        # The edit may bring generated values of its own, which only a second fresh copy tells from a violation.
        return *first, *edit, Expect(eventually=True, is_last_if_met=True), *second, Expect(eventually=True)

    return _for_edits(subject, steps)


def _judge_edit(trace: Trace) -> Violations:
    copies, masks = trace.last.copies, trace.baseline.masks
    if SECOND_REFERENCE in copies:
        masks = masks_between(copies[REFERENCE], copies[SECOND_REFERENCE], masks)
    wanted = copies[REFERENCE].state(masks)
    if trace.last.step.copy != MAIN:
        _require_success(trace, trace.baseline.second.status)
        if not differences(trace.baseline.second.state(masks), wanted, masks):
            raise NotJudged(NO_EFFECT)
        return
    stale = {(child.title, path) for child in trace.baseline.state.values() for path in child.fields}
    yield from _unless_it_follows(trace, wanted, masks, "an edit", lambda each: (each.child.title, each.path) in stale)


def _require_success(trace: Trace, usual_status: Object) -> None:
    """A copy that is stuck shows nothing of what its spec should come to."""
    known, now = trace.baseline.second, trace.now
    if any(each.code == 403 and each.is_write for each in trace.requests()):
        raise NotJudged("the operator's roles do not allow what the edited spec needs; see OP-22")
    if trace.refused_writes():
        raise NotJudged(f"the server refuses the children of the edited spec; {_OTHER_VALUE}")
    if not trace.latest(Settle, trace.last.step.copy).is_met:
        raise NotJudged("the edited spec never settles; see OP-02")
    if not trace.baseline.why_not_up and any(each.is_lasting for each in obstacles(trace)):
        raise NotJudged(f"a resource with the edited spec does not come up; {_OTHER_VALUE}")
    lacking = Counter(obj["kind"] for obj in known.children) - Counter(obj["kind"] for obj in now.children)
    errors = (each.text for each in trace.log() if logs.is_error(each.text))
    errors = (each for each in errors if not logs.FAILED_CONNECTION.search(each))
    is_in_error = any(logs.gist_of(each) not in trace.baseline.usual_errors for each in errors)
    has_lost_workloads = any(map(is_workload, known.children)) and not any(map(is_workload, now.children))
    if has_lost_workloads or (known.children and not now.children) or (lacking and is_in_error):
        raise NotJudged(f"a resource with the edited spec gets only some of its children; {_OTHER_VALUE}")
    if (lacking or trace.last.step.copy == MAIN) and complaints(trace, usual_status):
        raise NotJudged(f"the operator says that the edited spec is wrong; {_OTHER_VALUE}")


def _unless_it_follows(
    trace: Trace, wanted: State, masks: Masks, verb: str, is_stale: Callable[[Difference], bool]
) -> Violations:
    """An operator that says why it does not follow an edit has kept the rule too."""
    now, field = trace.now, trace.scenario.name
    found = [each for each in differences(wanted, now.state(masks), masks) if not each.may_be_a_note or is_stale(each)]
    if any(map(_is_in_claim_template, found)):
        claims, changed = state_of(now.claims, now.own_texts, masks), {uid_of(each.object) for each in trace.changes()}
        found = [each for each in found if not was_applied_to_claims(each, claims, changed)]
    # Data is better left than deleted.
    found = [each for each in found if each.path or each.wanted or each.child.object["kind"] not in HOLD_DATA]
    if not found or complaints(trace, trace.before(Edit).status):
        return
    # As with a ReplicaSet, what already runs may be left to run.
    lasting = [each for each in found if not (each.path and each.child.object["kind"] in ("Pod", "Job"))]
    if not lasting:
        yield differing(f"running pods do not follow {verb}", field, found, is_advice=True)
    elif refused := trace.refused_writes():
        title = f"{verb} gets its writes of {refused[0].resource} refused, and it does not say so"
        shown = differing(title, field, lasting)
        yield replace(shown, seen=f"{shown.seen}\n{refused[0]}", may_need_operand=False)
    else:
        how = "is left behind by" if lasting[0].path is None and lasting[0].seen else "does not follow"
        yield differing(f"{lasting[0].child.title} {how} {verb}", field, lasting)


def was_applied_to_claims(difference: Difference, claims: State, changed: Collection[str]) -> bool:
    """A StatefulSet's claim template cannot be edited, so an operator may edit each claim that was made from it.

    `changed` has the uids of what has changed since the edit.
    """
    child, path = difference.child, difference.path or ()
    if not _is_in_claim_template(difference) or difference.wanted is None:
        return False
    template = child.fields.get((*path[:3], "metadata", "name"))
    prefix = f"PersistentVolumeClaim/{template}-{child.title.partition('/')[2]}"
    own = [each for each in claims.values() if re.fullmatch(rf"{re.escape(prefix)}-\d+", each.title)]
    return bool(own) and all(
        each.fields.get(path[3:]) == difference.wanted and uid_of(each.object) in changed for each in own
    )


def _is_in_claim_template(difference: Difference) -> bool:
    return (difference.path or ())[:2] == ("spec", "volumeClaimTemplates")


OP_16 = Rule(
    "OP-16",
    "an_edit_is_applied",
    "edits",
    "An edit MUST reach the same state as a fresh resource with the edited spec, or be refused or reported.",
    "Otherwise the resource says one thing and the cluster does another, and the user is not told.",
    _edit_cases,
    _judge_edit,
    of="fields",
)


def _undoing_cases(subject: Subject) -> Cases:
    def steps(patch: Object) -> tuple[Step, ...]:
        back = merge_patch(patched(subject.sample.manifest, patch), subject.sample.manifest)
        applied = (Edit(patch=patch), Await(until="changed"), Settle(), Expect(label="applied"))
        return *usual(), *applied, Edit(patch=back, may_be_refused=True), Expect(eventually=True)

    return _for_edits(subject, steps)


def _judge_undoing(trace: Trace) -> Violations:
    if trace.label == "applied":
        _require_success(trace, trace.before(Edit).status)
        if not trace.differences_from(trace.baseline.state):
            raise NotJudged(NO_EFFECT)
        return
    edit = next(each.step for each in trace.records if isinstance(each.step, Edit))
    asked_for = {*_keys_in(edit.patch), *texts_in(edit.patch)}

    def is_stale(difference: Difference) -> bool:
        return not asked_for.isdisjoint({str((difference.path or ("",))[-1]), str(difference.seen)})

    yield from _unless_it_follows(trace, trace.baseline.state, trace.baseline.masks, "the undoing of an edit", is_stale)


def _keys_in(patch: object) -> Iterator[str]:
    for key, value in patch.items() if isinstance(patch, dict) else ():
        yield key
        yield from _keys_in(value)


OP_17 = Rule(
    "OP-17",
    "an_edit_can_be_undone",
    "edits",
    "Undoing an edit, also by removing the field, MUST reach the same state as a fresh sample.",
    "A rollback in Git is the usual answer to a bad change. It fails in silence if the operator only ever adds.",
    _undoing_cases,
    _judge_undoing,
    of="fields",
)
