"""One scenario's runs on both builds, and whose its violations are. It is pure."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, TypeAlias

from kubeproof.check import logs
from kubeproof.check.judging import Seen, Trial
from kubeproof.check.rule import Breakdown
from kubeproof.check.rules.variants import OP_34
from kubeproof.check.scenario import MAIN, Await, Create, Scenario, Settle
from kubeproof.check.trace import Snapshot

Whose: TypeAlias = Literal["new", "both", "open"]
Identity: TypeAlias = tuple[str, str, str, str]
MOST_RUNS = 3  # On a build that does not get as far as the scenario's point.


class Run(NamedTuple):
    seen: tuple[Seen, ...]
    is_telling: bool
    """Nothing but the build itself kept it from showing a violation."""
    is_judged: bool
    is_refused: bool
    """The server does not take the spec, as of a field that this build lacks."""
    copy: Snapshot | None
    """Of a variant that has settled."""

    @classmethod
    def of(cls, trial: Trial) -> Self:
        if (trace := trial.trace) is None:
            return cls(trial.seen, False, False, False, None)
        step = trace.last.step
        is_held_up = isinstance(step, Await) and step.until in ("usual", "acted on")
        is_telling = bool(trial.seen) or not (is_held_up or "went down" in (trace.cut_short or ""))
        settled = (x.copies[MAIN] for x in trace.records if x.step == Settle() and x.is_met and not trace.exits)
        copy = next(settled, None) if trial.scenario.rule == OP_34.id else None
        is_refused = isinstance(step, Create) and trace.last.refusal is not None and trace.last.refusal.code < 500
        return cls(trial.seen, is_telling, not trial.why_not_judged, is_refused, copy)


@dataclass
class Pair:
    scenario: Scenario
    new: list[Run] = field(default_factory=list)
    base: list[Run] = field(default_factory=list)
    is_being_confirmed: bool = False

    def identity(self, seen: Seen) -> Identity:
        """A panic's line moves from build to build, and any input that leads there is the same bug."""
        title = re.sub(r":\d+", "", seen.violation.title)
        instance = "" if seen.is_crash and " at " in title else seen.violation.instance
        return self.scenario.sample.kind, seen.rule, title, instance

    @property
    def runs_on_base(self) -> int:
        return sum(each.is_telling for each in self.base) if len(self.base) < MOST_RUNS else MOST_RUNS

    def whose(self, seen: Seen, of_base: set[Identity]) -> Whose | None:
        """`of_base` is all that the base has shown, in any scenario."""
        if self.scenario.is_an_upgrade and seen.is_own:
            return "new"
        if self.identity(seen) in of_base and not self._may_hide_another(seen):
            return "both"
        if self.scenario.is_an_upgrade:  # The base cannot run it. Any other rule's own scenarios will tell.
            return "new" if seen.is_crash or seen.rule == "OP-22" else None
        return "new" if self.runs_on_base else "open"

    def always_shows(self, identity: Identity) -> bool:
        """On the new build, with two runs on each."""
        is_in_all = all(identity in map(self.identity, run.seen) for run in self.new)
        return is_in_all and len(self.new) > 1 and self.runs_on_base > 1

    def gone(self, of_new: set[Identity]) -> list[Seen]:
        """What each run on the base has shown, and none on the new build."""
        if not (self.base and self.new and all(each.is_judged for each in self.new)):
            return []
        always = set.intersection(*({*map(self.identity, run.seen)} for run in self.base)) - of_new
        return [each for each in self.base[0].seen if self.identity(each) in always and not each.unreached]

    def _may_hide_another(self, seen: Seen) -> bool:
        """A group of edits fails under one name, whichever of them is to blame."""
        if len(self.scenario.parts) < 2 or self.scenario.case or not seen.is_own:
            return False
        return _details(seen) not in {_details(each) for run in self.base for each in run.seen}


def with_only(trial: Trial, seen: list[Seen]) -> Trial:
    """Without its other violations, which are then not looked into."""
    if len(seen) == len(trial.seen):
        return trial
    if any(each.is_own or each.is_crash for each in seen):
        return replace(trial, seen=(*seen,))
    is_a_series = bool(trial.scenario.case and trial.scenario.parts[1:])
    held = Breakdown(held=frozenset(trial.scenario.part_names))
    return replace(trial, seen=(*seen,), breakdown=held, is_violated=trial.is_violated and not is_a_series)


def _details(seen: Seen) -> tuple[str, ...]:
    lines = f"{seen.violation.wanted}\n{seen.violation.seen}".splitlines()
    return tuple(each if each.endswith("more differences") else logs.gist_of(each) for each in lines)
