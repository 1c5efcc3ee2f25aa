"""Waiting for a state."""

import contextlib
import copy
import time

from kubeproof.api import Object, describe, dig
from kubeproof.errors import OperatorExited
from kubeproof.expect.checks import Check
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.expect.history import History, gap_in
from kubeproof.expect.subjects import Filter, Replay, Selection, name_of_filter, passes


def eventually(
    history: History, selection: Selection, check: Check, *, timeout: float | str, unless: Filter | None, fixed: bool
) -> list[Object]:
    """The first state that passes the check. With `fixed`, the selection is one uid, which never comes back."""
    __tracebackhide__ = True
    began, seconds = time.monotonic(), history.timeouts.seconds(timeout)
    stream = history.stream(selection.resource, selection.namespace)
    with contextlib.suppress(OperatorExited):  # The wait below meets it too, and says what it was waiting for.
        history.see_own_writes(stream)
    start = stream.cursor
    replay = Replay(stream, selection, start)
    existed = False

    def failure(ending: str) -> ExpectationFailed:
        headline = f"Expected {selection.description} to {check.claim}:"
        details = check.explain(replay.members) + [
            f"the status of {describe(obj)} is from an older generation" for obj in replay.members if _stale(obj, check)
        ]
        return ExpectationFailed(headline, details, f"Waited {time.monotonic() - began:.1f} s; {ending}.")

    def is_reached() -> bool:
        __tracebackhide__ = True
        nonlocal existed
        for members in replay.new_states():
            if check.holds(members) and not any(_stale(obj, check) for obj in members):
                return True
            existed = existed or bool(members)
            if dead_end := _dead_end(members, check, unless):
                raise failure(f"stopped early, because {dead_end}")
            if fixed and not members and (existed or _was_deleted(history, selection)):
                raise failure("stopped early, because it was deleted")
        return False

    try:
        if not history.wait(is_reached, seconds):
            # Blame the operator only if the record is whole and up to date.
            history.see_present(stream)
            if not history.wait(is_reached, 0):
                if any(gap >= start for gap in stream.gaps):
                    raise gap_in(stream)
                raise failure(f"the timeout is {seconds:g} s" + (f" ({timeout})" if isinstance(timeout, str) else ""))
    except OperatorExited:
        raise failure("stopped early, because the operator exited") from None
    stream.cursor = replay.position
    return copy.deepcopy(replay.members)


def _was_deleted(history: History, selection: Selection) -> bool:
    changes = history.stream(selection.resource, selection.namespace).changes
    return any(change.deleted and selection.includes(change.object) for change in changes)


def _stale(obj: Object, check: Check) -> bool:
    """Whether the status asked about was written before the object's latest change of spec."""
    observed = dig(obj, "status", "observedGeneration")
    # No kubelet is bound to keep a pod's up to date.
    asked = check.wanted is not None and "status" in check.wanted and obj["kind"] != "Pod"
    return asked and isinstance(observed, int) and observed < obj["metadata"].get("generation", 0)


def _dead_end(members: list[Object], check: Check, unless: Filter | None) -> str | None:
    wanted_phase = dig(dict(check.wanted or {}), "status", "phase")
    for obj in members:
        if unless is not None and passes(unless, obj):
            return f"{describe(obj)} is past hope ({name_of_filter(unless)})"
        phase = dig(obj, "status", "phase")
        if obj["kind"] == "Pod" and phase in ("Succeeded", "Failed") and wanted_phase not in (None, phase):
            return f"{describe(obj)} has {phase.lower()} for good"
    return None
