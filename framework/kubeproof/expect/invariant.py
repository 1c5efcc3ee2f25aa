"""Blocks during which a check must always, or never, hold."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from kubeproof.errors import BadInput, ClusterError, OperatorExited, RunAborted
from kubeproof.expect.checks import Check
from kubeproof.expect.failure import ExpectationFailed, Violation
from kubeproof.expect.history import History, gap_in
from kubeproof.expect.subjects import Replay, Selection

__tracebackhide__ = True  # A failure shows the spec's line.

_ENDS_THE_SPEC = (ClusterError, OperatorExited, RunAborted, KeyboardInterrupt, SystemExit, GeneratorExit)


@dataclass(eq=False, repr=False)
class Invariant:
    """A context manager that checks every state recorded while it is open."""

    history: History
    selection: Selection
    check: Check
    expected: bool
    from_start: bool
    uid: str | None
    open_blocks: list["Invariant"]
    on_enter: Callable[[], object]

    def __post_init__(self) -> None:
        self._stream = self.history.stream(self.selection.resource, self.selection.namespace)
        self._problem: Exception | None = None

    def __enter__(self) -> None:
        self.on_enter()
        history, stream = self.history, self._stream
        self._opened = time.time()
        present = history.see_present(stream) if self.uid or not self.from_start else 0
        self._start = stream.origin if self.from_start else present
        # One object's history starts when it was made, if the record goes back further.
        self._awaits_creation = self.from_start and any(change.uid == self.uid for change in stream.changes)
        self._missing: LookupError | None = None
        self._has_answered = False
        self._replay = Replay(stream, self.selection, self._start)
        self._examine()
        history.guards.append(self._examine)
        self.open_blocks.append(self)

    def __exit__(self, _: object, leaving: BaseException | None, __: object) -> None:
        self.open_blocks.remove(self)
        if self._examine not in self.history.guards:
            return  # A fixture held it, and the spec has already failed.
        try:
            if not isinstance(leaving, _ENDS_THE_SPEC):
                self.verify()
        except Exception as problem:
            if leaving is None or (isinstance(problem, Violation) and not isinstance(leaving, AssertionError)):
                raise
            if problem is not leaving:
                # The first failure is the one to show. Should the spec catch it, this one still stands.
                leaving.add_note(f"Meanwhile: {problem}")
                if not isinstance(leaving, Violation):
                    self.history.deferred.append(problem)
        finally:
            self.history.guards.remove(self._examine)

    def verify(self) -> None:
        """Raise unless the check has held up to this moment."""
        self._examine()
        # A list proves that nothing more is to come of an object that it shows, or that is known to be gone.
        (self.history.see_present if self.uid else self.history.see_every_change)(self._stream)
        self._examine()
        self.selection.refuse_mistakes()
        if self._missing and not self._has_answered:
            self._problem = BadInput(
                f"the block in which {self.selection.description} should never {self.check.claim} proved nothing: "
                f"the function raised {self._missing!r} on every state. If that field may be absent, use .get()"
            )
            raise self._problem

    def _examine(self) -> None:
        with self.history.changed:
            if self._problem is None:  # Remembered, so that catching it inside the block does not undo it.
                try:
                    self._problem = self._first_violation()
                except Exception as error:
                    self._problem = error
            if self._problem:
                raise self._problem
            if any(gap >= self._start for gap in self._stream.gaps):
                raise gap_in(self._stream)

    def _first_violation(self) -> ExpectationFailed | None:
        for _ in self._replay.new_states():
            is_empty = self._replay.is_empty
            self._awaits_creation = self._awaits_creation and is_empty
            if self._awaits_creation:
                continue
            verdict = self.check.judge(self._replay)
            self._missing = verdict.missing or self._missing
            self._has_answered |= verdict.missing is None and not is_empty
            if verdict.as_stored != self.expected or not verdict.is_sure:
                after = (self._replay.at or self._opened) - self._opened
                how = "Violated" if verdict.as_stored != self.expected else "It may have been violated"
                return Violation(
                    f"Expected {self.selection.description} {'always' if self.expected else 'never'} "
                    f"to {self.check.claim}:",
                    self.check.explain(self._replay),
                    f"{how} {after:.3f} s into the block." if after > 0 else f"{how} as the block opened.",
                    self._replay.at,
                )
        return None
