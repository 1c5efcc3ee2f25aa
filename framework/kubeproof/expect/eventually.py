"""Waiting for a state."""

import contextlib
import copy
import time

from kubeproof.api import Object, describe, dig
from kubeproof.errors import KubeproofError, OperatorExited
from kubeproof.expect.checks import Check
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.expect.history import History, gap_in
from kubeproof.expect.matching import Match, wants_only_absence
from kubeproof.expect.subjects import Filter, Replay, Selection, match_filter, name_of_filter
from kubeproof.expect.subsets import why_unmatchable

__tracebackhide__ = True  # A failure shows the spec's line.


class Wait:
    """One `eventually`. With `fixed`, the selection is one uid, which never comes back."""

    def __init__(
        self, history: History, selection: Selection, check: Check, unless: Filter | None, fixed: bool
    ) -> None:
        self._history = history
        self._selection = selection
        self._check = check
        self._unless = unless
        self._fixed = fixed
        self._began = time.monotonic()
        self._stream = history.stream(selection.resource, selection.namespace)
        with contextlib.suppress(OperatorExited):  # The wait meets it too, and says what it was waiting for.
            history.see_own_writes(self._stream)
        self._start, self._before_write = self._stream.cursor, self._stream.before_write
        self._replay = Replay(self._stream, selection, self._start)
        self._examined = 0
        self._outdated_until = 0
        """The check holds before this position only because it did before the spec's last write."""

    def first_state(self, timeout: float | str) -> list[Object]:
        seconds = self._history.timeouts.seconds(timeout)
        try:
            while True:
                if not self._advance(self._began + seconds - time.monotonic()):
                    name = f" ({timeout})" if isinstance(timeout, str) else ""
                    raise self._failure(f"the timeout is {seconds:g} s{name}")
                if not self._is_outdated():
                    break
        except OperatorExited:
            raise self._failure("stopped early, because the operator exited") from None
        self._selection.refuse_mistakes()
        self._history.passed(self._stream, self._replay.position)
        return copy.deepcopy(self._replay.members())

    def _advance(self, seconds: float) -> bool:
        """Go on to the next state that passes."""
        if self._history.wait(self._is_reached, seconds):
            return True
        self._history.see_present(self._stream)  # Blame the operator only if the record is whole and up to date.
        if self._history.wait(self._is_reached, 0):
            return True
        if any(gap >= self._start for gap in self._stream.gaps):
            raise gap_in(self._stream)
        return False

    def _is_reached(self) -> bool:
        for _ in self._replay.new_states():
            if self._replay.position < self._outdated_until:
                continue
            verdict = self._check.judge(self._replay)
            if verdict.as_stored and verdict.is_sure and verdict.is_current:
                return True
            if why := self._why_unreachable():
                raise self._failure(f"stopped early, because {why}")
        return False

    def _is_outdated(self) -> bool:
        """What was already so before the spec's last write says nothing of that write, unless it is still so."""
        found = self._replay.position
        if self._outdated_until or found < self._before_write or self._end_of(self._before_write, found) is not None:
            return False
        end = self._end_of(found, self._history.see_present(self._stream))
        self._outdated_until = end or 0
        return end is not None

    def _end_of(self, start: int, until: int) -> int | None:
        """The first position between these two at which the check does not hold."""
        # "It has no finalizer" was as true before the object was made.
        holds_of_nothing = wants_only_absence(self._check.wanted or {})
        replay = None
        try:
            replay = Replay(self._stream, self._selection, start)
            for _ in replay.new_states(until):
                if not (self._check.judge(replay).as_stored or (holds_of_nothing and not replay.members())):
                    return replay.position
        except KubeproofError:
            raise
        except Exception:  # A function need not cope with states on either side of the one that it waits for.
            return replay.position if replay else start
        return None

    def _why_unreachable(self) -> str | None:
        wanted_phase = dig(dict(self._check.wanted or {}), "status", "phase")
        examined, self._examined = self._examined, len(self._replay.touched)
        for obj in self._replay.members_touched_since(examined):
            if self._unless is not None and match_filter(self._unless, obj, self._selection.schema) >= Match.STALE:
                return f"{describe(obj)} can no longer pass ({name_of_filter(self._unless)})"
            phase = dig(obj, "status", "phase")
            has_ended = obj["kind"] == "Pod" and phase in ("Succeeded", "Failed")
            if has_ended and isinstance(wanted_phase, str) and wanted_phase != phase:
                return f"{describe(obj)} has {phase.lower()} for good"
        if self._fixed and not self._replay.members():
            earlier = self._stream.changes[: self._replay.position]
            if any(change.deleted and self._selection.includes(change.object) for change in earlier):
                return "it was deleted"
        return None

    def _failure(self, ending: str) -> ExpectationFailed:
        selection, check = self._selection, self._check
        ending = f"Waited {time.monotonic() - self._began:.1f} s; {ending}."
        details = check.explain(self._replay)
        if self._outdated_until:
            details.append("it was so before the spec's last write, and that does not count once it has ended")
        with contextlib.suppress(KubeproofError):  # Hints must not hide the failure.
            hints = [mistake() for mistake in selection.mistakes]
            if check.wanted and selection.schema:
                hints.append(why_unmatchable(check.wanted, selection.schema))
            details += filter(None, hints)
        return ExpectationFailed(f"Expected {selection.description} to {check.claim}:", details, ending)
