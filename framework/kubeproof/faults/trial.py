"""Deciding what a fault did to a spec, by running the spec as often as that takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from kubeproof.faults.comparison import Baseline
from kubeproof.faults.fault import Fault

E = TypeVar("E")
Outcome: TypeAlias = Literal["survived", "finding", "not_fired", "not_reproduced", "inconclusive"]

_CLEAN_RUNS = 3
_REPRODUCTIONS = 2


@dataclass(frozen=True)
class Attempt:
    """How a spec is to be run once more, with the operator to itself."""

    fault: Fault | None
    baseline: Baseline | None = None
    is_fresh: bool = False
    """It gets a new operator process, as the command that replays it would."""
    stands_by: bool = False
    """The spec's writes wait until the operator is quiet, and has had time to retry."""


@dataclass(frozen=True)
class Rerun(Generic[E]):
    result: Literal["passed", "counts_differ", "failed", "unjudged"]
    summary: str
    counts: dict[str, int]
    delay: float | None
    """For how long the fault held the operator up; None if it did not fire."""
    evidence: E
    waits: tuple[float, ...] = ()


@dataclass(frozen=True)
class TrialResult(Generic[E]):
    outcome: Outcome
    detail: str | None = None
    evidence: E | None = None


class OutOfTime(Exception):
    """A rerun raises it when the run's budget is spent."""


class SpecTrials(Generic[E]):
    """Tries the faults of one spec."""

    def __init__(self, baseline: Baseline, rerun: Callable[[Attempt], Rerun[E]]) -> None:
        self.baseline = baseline
        self._rerun = rerun

    def run(self, fault: Fault) -> TrialResult[E] | None:
        """None if the time was up before the spec had run once."""
        first = None
        try:
            first = self._rerun(Attempt(fault, self.baseline))
            return self._judge(fault, first)
        except OutOfTime:
            advice = f"the budget ended before this was confirmed; try --fault '{fault}'"
            return TrialResult("inconclusive", f"{advice}: {first.summary}") if first else None

    def _judge(self, fault: Fault, first: Rerun[E]) -> TrialResult[E]:
        if first.result == "unjudged":
            return TrialResult("inconclusive", f"the spec could not be judged: {first.summary}")
        if first.delay is None:
            return TrialResult(
                "not_fired", f"the spec failed without it: {first.summary}" if first.result == "failed" else None
            )
        if first.result == "counts_differ":
            if broken := self._complete_baseline():
                return TrialResult("inconclusive", f"the spec does not pass without a fault either: {broken.summary}")
            if not self.baseline.differences(first.counts) or self._was_overtaken(fault, first):
                return TrialResult("survived")
        if first.result == "passed":
            return TrialResult("survived")
        for _ in range(_REPRODUCTIONS):
            again = self._rerun(Attempt(fault, self.baseline, is_fresh=True))
            if again.delay is not None and self._is_harmed(again):
                return self._rule_out_delay(fault, max(first.delay, again.delay), again)
        return TrialResult("not_reproduced", first.summary)

    def _complete_baseline(self) -> Rerun[E] | None:
        """More clean runs are needed only to learn whether a difference is noise. Returns one that did not pass."""
        while len(self.baseline.runs) < _CLEAN_RUNS:
            clean = self._rerun(Attempt(None))
            if clean.result != "passed":
                return clean
            self.baseline = Baseline((*self.baseline.runs, clean.counts), (*self.baseline.waits, *clean.waits))
        return None

    def _was_overtaken(self, fault: Fault, first: Rerun[E]) -> bool:
        """An operator rightly drops a write that the spec has meanwhile made needless, as by ending a job."""
        if self.baseline.is_exceeded_by(first.counts):
            return False
        waited = self._rerun(Attempt(fault, self.baseline, stands_by=True))
        return waited.result == "passed" and waited.delay is not None

    def _is_harmed(self, rerun: Rerun[E]) -> bool:
        if rerun.result == "counts_differ":
            return not self._complete_baseline() and bool(self.baseline.differences(rerun.counts))
        return rerun.result == "failed"

    def _rule_out_delay(self, fault: Fault, delay: float, harmed: Rerun[E]) -> TrialResult[E]:
        """Every fault also costs time, and a spec that races a timer may fail of that alone."""
        did_less = harmed.result == "counts_differ" and not self.baseline.is_exceeded_by(harmed.counts)
        if did_less and self.baseline.may_time_out_in(delay):
            # A pause cannot show this: it lets the operator finish what it had decided before the timer was due.
            return TrialResult("inconclusive", f"a timer may have run out in the {delay:.1f} s lost: {harmed.summary}")
        pause = Fault("pause", fault.verb, fault.resource, fault.nth, seconds=math.ceil(delay * 12.5 + 2) / 10)
        for _ in range(_REPRODUCTIONS):
            control = self._rerun(Attempt(pause, self.baseline))
            if control.result == "unjudged" or self._is_harmed(control):
                return TrialResult(
                    "inconclusive", f"a mere pause of {pause.seconds:g} s fails it too: {control.summary}"
                )
            if control.delay is not None:
                return TrialResult("finding", harmed.summary, harmed.evidence)
        return TrialResult("inconclusive", f"the same point was not reached with a mere pause: {harmed.summary}")
