"""Judging what follows an edit of a sample."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from kubeproof import Object, dig
from kubeproof_e2e.operator import logs
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import HOLD_DATA, is_workload
from kubeproof_e2e.operator.samples import texts_in
from kubeproof_e2e.operator.state import Difference, Masks, State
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
