"""Judging what follows an edit of a sample."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from kubeproof import Object, dig, uid_of
from kubeproof_e2e.operator import logs
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import HOLD_DATA, is_workload
from kubeproof_e2e.operator.samples import texts_in
from kubeproof_e2e.operator.state import Difference, Masks, State, state_of
from kubeproof_e2e.operator.trial import Trial, differing
from kubeproof_e2e.operator.verdicts import OPERAND_IS_SIMULATED, NotJudged, Violation

_CONFLICT = "has been modified"
_COUNTS = re.compile(r"(replicas|size|count|shards|workers)$", re.IGNORECASE)


def complaints(copy: Copy, since: float, usual: Object | None = None) -> list[str]:
    """What its status or events say is wrong, beyond what the `usual` status says, the operand and lost races."""
    known = {*texts_in(usual)}
    said = [text for text in texts_in(dig(copy.now(), "status")) if text not in known and logs.COMPLAINT.search(text)]
    said += [each.get("message", "") for each in copy.events(since) if each.get("type") == "Warning"]
    return [text for text in said if not (logs.FAILED_CONNECTION.search(text) or _CONFLICT in text)]


def unless_it_follows(
    trial: Trial,
    copy: Copy,
    earlier: State,
    wanted: State | Copy,
    masks: Masks,
    verb: str,
    field: str,
    usual: Object | None,
) -> Iterator[Violation]:
    """An operator that says why it does not follow an edit has kept the rule too.

    `earlier` is what a fresh copy of the spec before the edit has.
    """
    since = copy.touched

    def differences() -> list[Difference]:
        found = copy.differences_from(wanted.state(masks) if isinstance(wanted, Copy) else wanted, masks)
        stale = {(child.title, path) for child in earlier.values() for path in child.fields}
        found = [each for each in found if not each.may_be_a_note or (each.child.title, each.path) in stale]
        if any(map(_is_in_claim_template, found)):
            claims = [obj for obj in copy.objects() if obj["kind"] == "PersistentVolumeClaim"]
            state, changed = (
                state_of(claims, copy.own_texts(), masks),
                {uid_of(each.object) for each in copy.changes(since)},
            )
            found = [each for each in found if not was_applied_to_claims(each, state, changed)]
        # Data is better left than deleted.
        return [each for each in found if each.path or each.wanted or each.child.object["kind"] not in HOLD_DATA]

    def violation() -> Violation:
        found = differences()
        # As with a ReplicaSet, what already runs may be left to run.
        lasting = [each for each in found if not (each.path and each.child.object["kind"] in ("Pod", "Job"))]
        if not lasting:
            return differing(f"running pods do not follow {verb}", field, found, is_advice=True)
        first, refused = lasting[0], copy.refused_writes(since)
        if refused:
            shown = differing(
                f"{verb} gets its writes of {refused[0].resource} refused, and it does not say so", field, lasting
            )
            return replace(shown, seen=f"{shown.seen}\n{refused[0]}")
        how = "is left behind by" if first.path is None and first.seen else "does not follow"
        return differing(f"{first.child.title} {how} {verb}", field, lasting)

    def holds() -> bool:
        return not differences() or bool(complaints(copy, since, usual))

    for found in trial.unless_it_comes(copy, holds, violation):
        # Data must be moved off a member before it goes, which only a real operand can do.
        if _COUNTS.search(field) and found.may_be_for_operand:
            raise NotJudged(OPERAND_IS_SIMULATED)
        yield found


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


def has_failed(fresh: Copy, usual: Object | None) -> bool:
    """Whether the operator could not carry out a fresh copy's spec, or was told not to."""
    known = fresh.baseline.state
    usual_kinds, kinds = (Counter(child.object["kind"] for child in each.values()) for each in (known, fresh.state()))
    had_workload = any(is_workload(child.object) for child in known.values())
    errors = (each for each in fresh.log(fresh.began) if logs.ERROR.search(each) and not _is_routine(each))
    errors = (each for each in errors if logs.gist_of(each) not in fresh.baseline.usual_errors)
    return bool(
        fresh.refused_writes(fresh.began)
        or (had_workload and not any(map(is_workload, fresh.children())))
        or (known and not fresh.state())
        or (usual_kinds - kinds and (any(errors) or complaints(fresh, fresh.began, usual)))
        or any(each.code == 403 and each.is_write for each in fresh.requests(fresh.began))
    )


def _is_routine(entry: str) -> bool:
    return bool(logs.FAILED_CONNECTION.search(entry)) or _CONFLICT in entry or "already exists" in entry
