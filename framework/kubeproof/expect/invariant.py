"""Blocks during which a check must always, or never, hold."""

import secrets
import time
from collections.abc import Callable
from types import TracebackType

from kubeproof.api import ApiError, Object, is_terminating
from kubeproof.expect.checks import Check
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.expect.history import History, gap_in, mark_of
from kubeproof.expect.subjects import Replay, Selection
from kubeproof.labels import BARRIER


class Invariant:
    """A context manager that checks every state recorded while it is open."""

    def __init__(
        self,
        history: History,
        selection: Selection,
        check: Check,
        *,
        expected: bool,
        from_start: bool,
        from_creation: bool,
        may_annotate: Callable[[Object], bool],
        on_enter: Callable[[], None],
    ) -> None:
        self._history = history
        self._selection = selection
        self._check = check
        self._expected = expected
        self._from_start = from_start
        self._is_unborn = from_creation
        self._may_annotate = may_annotate
        self._on_enter = on_enter
        self._stream = history.stream(selection.resource, selection.namespace)
        self._violation: ExpectationFailed | None = None

    def __enter__(self) -> None:
        __tracebackhide__ = True
        self._on_enter()
        self._opened = time.time()
        self._start = self._stream.origin if self._from_start else self._history.see_present(self._stream)
        self._replay = Replay(self._stream, self._selection, self._start)
        with self._history.changed:
            self._examine()
        self._history.guards.append(self._examine)

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        __tracebackhide__ = True
        try:
            if kind is None:
                self._catch_up()
                with self._history.changed:
                    self._examine()
        finally:
            self._history.guards.remove(self._examine)

    def _examine(self) -> None:
        __tracebackhide__ = True
        for members in self._replay.new_states():
            self._is_unborn = self._is_unborn and not members
            if self._is_unborn:
                continue
            if self._violation is None and self._check.holds(members) != self._expected:
                when = "always" if self._expected else "never"
                after = (self._replay.at or self._opened) - self._opened
                self._violation = ExpectationFailed(
                    f"Expected {self._selection.description} {when} to {self._check.claim}:",
                    self._check.explain(members),
                    f"Violated {after:.3f} s into the block." if after > 0 else "Violated as the block opened.",
                    self._replay.at,
                )
        if self._violation:  # Remembered, so that catching it inside the block does not undo it.
            raise self._violation
        if any(gap >= self._start for gap in self._stream.gaps):
            raise gap_in(self._stream)

    def _catch_up(self) -> None:
        """A quiet watch does not say how far it has got, so give it something to deliver."""
        history, stream = self._history, self._stream
        with history.changed:
            ours = [obj for obj in stream.current.values() if self._may_annotate(obj) and not is_terminating(obj)]
        for obj in ours[:2]:
            try:
                touched = history.client.patch(obj, {"metadata": {"annotations": {BARRIER: secrets.token_hex(4)}}})
            except ApiError:  # Just deleted, or guarded by a webhook.
                continue
            history.reach(stream, [mark_of(touched)])
            return
        history.see_present(stream)
        history.reach(stream, [mark_of(event.object, event.deleted) for event in stream.watch.undelivered()])
