"""The one oracle for edits: however a resource came to its spec, it ends as a fresh one with that spec does."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from kubeproof.api import Object, dig, quantity, uid_of
from kubeproof.check.generation.cases import fresh
from kubeproof.check.kinds import HOLD_DATA
from kubeproof.check.rule import NotJudged, Subject, Violation, Violations, differing
from kubeproof.check.scenario import MAIN, REFERENCE, SECOND_REFERENCE, Edit, Expect, Remove, Step
from kubeproof.check.state import Difference, Masks, State, differences, state_of
from kubeproof.check.status import complaints, warnings_of
from kubeproof.check.trace import Snapshot, Trace, masks_between

_HASH = re.compile(r"-(?:[0-9a-f]{7,}|(?=[a-z]*\d)[0-9b-df-hj-np-tv-z]{8,10})$")
_SEVERAL_WORDS = re.compile(r"[a-z]+(?:[A-Z][a-z]+)+")
_NUMBER = re.compile(r"(index|ordinal|serial|id)$")


def compared_with_fresh(subject: Subject, steps: tuple[Step, ...], patch: Object) -> tuple[Step, ...]:
    """`steps` take the main copy to the spec of this patch. Each reference is looked at before it is relied on."""
    first, second = ((*fresh(subject, patch, each), Expect(copy=each)) for each in (REFERENCE, SECOND_REFERENCE))
    if not subject.baseline.allows_neighbours:
        return *first, Remove(copy=REFERENCE), *second, Remove(copy=SECOND_REFERENCE), *steps, Expect(eventually=True)
    # The spec may bring generated values of its own, which only a second fresh copy tells from a violation.
    return *steps, *first, Expect(eventually=True, is_last_if_met=True), *second, Expect(eventually=True)


def masks_of(trace: Trace) -> Masks:
    copies, masks = trace.last.copies, trace.baseline.masks
    return masks_between(copies[REFERENCE], copies[SECOND_REFERENCE], masks) if SECOND_REFERENCE in copies else masks


def unedited(trace: Trace) -> Snapshot:
    """The main copy before its first edit."""
    steps = (getattr(each.step, "during", each.step) for each in trace.records)
    first = next((number for number, each in enumerate(steps) if isinstance(each, Edit) and each.copy == MAIN), None)
    return trace.baseline.second if first is None else trace.records[first - 1].copies[MAIN]


def not_followed(trace: Trace, wanted: Snapshot, is_stale: Callable[[Difference], bool]) -> list[Difference]:
    """A note that a child has gained counts only if `is_stale` says that it came of an earlier spec."""
    now, masks = trace.last.copies[MAIN], masks_of(trace)
    found = differences(wanted.state(masks), now.state(masks), masks)
    found = [each for each in found if (not each.may_be_a_note or is_stale(each)) and not _is_a_pods_number(each)]
    if any(map(_is_in_claim_template, found)):
        changed = {uid_of(each.object) for each in trace.histories[MAIN].changes if each.at >= _first_edit(trace)}
        claims = state_of(now.claims, now.own_texts, masks)
        found = [each for each in found if not was_applied_to_claims(each, claims, changed)]
    found = [each for each in found if not _is_an_earlier_version(each, wanted.state(masks))]
    # Data is better left than deleted.
    return [each for each in found if each.path or each.wanted or each.child.object["kind"] not in HOLD_DATA]


def unless_it_follows(trace: Trace, wanted: Snapshot, found: list[Difference], verb: str, instance: str) -> Violations:
    """An operator that says why it does not follow an edit has kept the rule too."""
    small = [*claims_that_stay_smaller(trace, wanted)]
    if not (found or small) or complaints(trace, unedited(trace).status, _first_edit(trace)):
        return
    # As with a ReplicaSet, what already runs may be left to run.
    lasting = [each for each in found if not (each.path and each.child.object["kind"] in ("Pod", "Job"))]
    if not found:
        yield replace(small[0], title=f"existing claims do not follow {verb}", instance=instance, is_advice=True)
    elif not lasting:
        yield differing(f"running pods do not follow {verb}", instance, found, is_advice=True)
    elif all(warned := [_field_warned_of(trace, each) for each in lasting]):
        raise NotJudged(f"the operator warns of {warned[0]}, but does so without an edit too")
    elif refused := trace.refused_writes():
        title = f"{verb} gets its writes of {refused[0].resource} refused, and it does not say so"
        shown = differing(title, instance, lasting)
        yield replace(shown, seen=f"{shown.seen}\n{refused[0]}", may_need_operand=False)
    else:
        how = "is left behind by" if lasting[0].path is None and lasting[0].seen else "does not follow"
        who = "a pod" if lasting[0].child.object["kind"] == "Pod" else lasting[0].child.title  # Named after any field.
        yield differing(f"{who} {how} {verb}", instance, lasting)


def _field_warned_of(trace: Trace, difference: Difference) -> str | None:
    """A name of one word, such as `image`, may be in a warning by chance."""
    words = {word for _, text in warnings_of(trace) for word in re.findall(r"\w+", text.lower())}
    names = (each for each in difference.path or () if isinstance(each, str) and _SEVERAL_WORDS.fullmatch(each))
    return next((each for each in names if each.lower() in words), None)


def claims_that_stay_smaller(trace: Trace, wanted: Snapshot) -> Iterator[Violation]:
    """Than their namesakes in the wanted copy."""
    now = trace.last.copies[MAIN]
    sizes = {trace.title_of(obj, now): _size_of(obj) for obj in now.claims}
    for title, size in ((trace.title_of(obj, wanted), _size_of(obj)) for obj in wanted.claims):
        if title in sizes and quantity(sizes[title]) < quantity(size):
            yield Violation("a claim stays smaller", title, f"{title} asks for {size}", f"for {sizes[title]}")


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


def _first_edit(trace: Trace) -> float:
    """Or for an undoing, the time of that: the operator had followed the edit before it."""
    applied = [each.ended for each in trace.records if getattr(each.step, "label", "") == "applied"]
    edits = (each for each in trace.records if isinstance(getattr(each.step, "during", each.step), Edit))
    return max([next(edits).began, *applied])


def _is_a_pods_number(difference: Difference) -> bool:
    """Which pods stay when there are to be fewer is the operator's choice."""
    is_label = difference.child.object["kind"] == "Pod" and (difference.path or ())[:2] == ("metadata", "labels")
    return is_label and f"{difference.wanted}{difference.seen}".isdecimal() and bool(_NUMBER.search(difference.field))


def _is_an_earlier_version(difference: Difference, wanted: State) -> bool:
    """A ConfigMap that is named after its content is kept on purpose, for old pods and for rollbacks."""
    stem, is_hashed = _HASH.subn("", difference.child.title)
    is_left_behind = difference.path is None and difference.seen and difference.child.object["kind"] == "ConfigMap"
    return bool(is_left_behind and is_hashed) and any(_HASH.subn("", title) == (stem, 1) for title, _ in wanted)


def _size_of(claim: Object) -> str:
    return str(dig(claim, "spec", "resources", "requests", "storage", default="0"))


def _is_in_claim_template(difference: Difference) -> bool:
    return (difference.path or ())[:2] == ("spec", "volumeClaimTemplates")
