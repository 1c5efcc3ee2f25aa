"""Judging a rule: its cases side by side, each violation again alone, and one finding for each bug."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import pytest

from kubeproof import ApiError, Finding, KubeproofError, OperatorExited
from kubeproof_e2e.operator.batch import Batch
from kubeproof_e2e.operator.budget import Budget
from kubeproof_e2e.operator.logs import ERROR, gist_of, panic_in
from kubeproof_e2e.operator.pictures import Moment, timeline_of
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import OPERAND_IS_SIMULATED, Delay, NeedsToBeAlone, NotJudged, Violation
from kubeproof_e2e.operator.workbench import Workbench

_SIDE_BY_SIDE = 8
_PROGRESS_SECONDS = 30
_EVIDENCE = 12


@dataclass
class _Result:
    case: Case
    trial: Trial
    violations: list[Violation] = field(default_factory=list)
    why_not_judged: str | None = None
    needs_to_be_alone: bool = False
    passed_without_operand: bool = False
    timeline: list[Moment] = field(default_factory=list)


@dataclass(eq=False)
class _Bug:
    result: _Result
    violation: Violation
    instances: list[str]


class RuleTester:
    def __init__(self, bench: Workbench, rule: str, requirement: str, why: str, budget: Budget | None) -> None:
        self.bench = bench
        self.samples = [*bench.baselines]
        self.seed = bench.kube.faker.random.random()
        self._rule, self._requirement, self._why, self._budget = rule, requirement, why, budget
        self._bugs: dict[tuple[object, ...], _Bug] = {}
        self._reported: dict[str, list[_Bug]] = {}
        """By id. One child may have two bugs, and a finding would replace another with its id."""
        self._outcomes: Counter[str] = Counter()
        self._not_judged: Counter[str] = Counter()
        self._works_without_operand: set[Sample] = set()
        self._shown = time.time()
        self._batch_seconds = 0.0
        # An operator that cannot reach its operands spends most of its time on trying again.
        self._width = _SIDE_BY_SIDE // (2 if any(each.dials_operand for each in bench.baselines.values()) else 1)

    def judge(self, run: Callable[[Trial], Iterable[Violation]], *, alone: bool = False) -> None:
        """One case for each sample."""
        self.judge_cases([Case(each, each.file.name, run) for each in self.samples], alone=alone)

    def judge_cases(
        self, cases: Iterable[Case], *, alone: bool = False, of: str = "", total: int = 0, if_none: str = ""
    ) -> None:
        """Skips the spec if none could be judged. `of` names the cases, in the note of how many were tried."""
        only = self.bench.dialect.only
        waiting = deque(each for each in cases if only in (None, each.name))
        total = max(total * (only is None), len(waiting))
        while waiting and self._has_time():
            batch = [waiting.popleft()]
            while waiting and len(batch) < self._width and not alone and self._can_join(batch, waiting[0]):
                batch.append(waiting.popleft())
            began = time.time()
            results = self._run(batch)
            self._batch_seconds = time.time() - began
            self._take_in(results)
            self._note(total, of)
        if not self._bugs and not self._outcomes["passed"]:
            none = f"it has no case named {only}" if only else if_none
            pytest.skip("; ".join(reason for reason, _ in self._not_judged.most_common(2)) or none)

    def attempt(self, sample: Sample, run: Callable[[Trial], Iterable[Violation]]) -> None:
        """A trial that only prepares a rule's cases, and counts for nothing."""
        [result] = self._run([Case(sample, "", run)])
        if result.why_not_judged:
            self._not_judged[result.why_not_judged] += 1

    def _has_time(self) -> bool:
        is_judged = self._bugs or self._outcomes["passed"] or self._outcomes.total() >= 3 * _SIDE_BY_SIDE
        return self._budget is None or not is_judged or self._budget.seconds_left() > self._batch_seconds / 2

    def _can_join(self, batch: list[Case], case: Case) -> bool:
        return all(self.bench.baselines[each.sample].allows_neighbours for each in (batch[0], case))

    def _run(self, cases: list[Case], *, awaits_resync: bool = False) -> list[_Result]:
        bench, batch = self.bench, Batch(len(cases))
        results = [_Result(each, Trial(bench, batch, each.sample, awaits_resync=awaits_resync)) for each in cases]
        with ThreadPoolExecutor(len(cases)) as threads:
            try:
                for running in [threads.submit(self._try, result, batch) for result in results]:
                    running.result()
            except BaseException:
                bench.recorder.stop()
                raise
        for each in results:
            if bench.exits and not each.trial.steps.copies:  # The copy that was only for comparison is to blame.
                each.trial.steps.begin_with(each.trial.copies[-1:])
            each.timeline = timeline_of(each.trial) if each.violations or bench.exits else []
        copies = [copy for each in results for copy in each.trial.copies]
        if not bench.exits:
            for copy in copies:
                copy.begin_removal()
            bench.remove(copies, min(each.trial.baseline.quiet for each in results))
        if bench.exits:
            report = bench.exits[0]
            for each in results:
                each.needs_to_be_alone, each.why_not_judged = len(cases) > 1, None
                each.violations = [self._crash(each, report)] if len(cases) == 1 else []
        if bench.exits or bench.is_stuck:
            bench.recover(copies)
        return results

    def _try(self, result: _Result, batch: Batch) -> None:
        trial = result.trial
        try:
            result.violations += result.case.run(trial)
            reached = (copy.cannot_reach_operand(copy.touched) for copy in trial.copies[-1:])
            result.passed_without_operand = not result.violations and any(reached)
        except (NotJudged, pytest.skip.Exception) as reason:
            result.why_not_judged = None if result.violations else str(reason)
        except NeedsToBeAlone:
            result.needs_to_be_alone = True
        except OperatorExited as error:
            self.bench.exits.append(str(error))
        except KubeproofError as error:
            # A webhook is gone some moments before its pod says so.
            is_of_webhook = isinstance(error, ApiError) and "failed calling webhook" in error.message
            if not (is_of_webhook and trial.copies[-1].wait(lambda: self.bench.exits, trial.patience)):
                raise
        finally:
            for copy in trial.copies[-1:] if not self.bench.recorder.is_stopped else ():
                blamed = next((each.copy for each in result.violations if each.copy), copy)
                trial.steps.freeze(blamed.requests(blamed.touched), blamed.log(blamed.touched))
            batch.leave()

    def _crash(self, result: _Result, report: str) -> Violation:
        entries = self.bench.recorder.log(result.trial.began)
        panics = sorted(filter(panic_in, entries), key=lambda each: " at " not in str(panic_in(each)))
        cause = panic_in(panics[0]) if panics else None
        result.trial.steps.log = panics[:1] or entries[-5:]
        title = f"the operator exits: {cause}" if cause else "the operator exits"
        return Violation(title, result.case.name, "the operator keeps running", report, "kube.quiet(10)")

    def _take_in(self, results: list[_Result]) -> None:
        self._works_without_operand |= {each.case.sample for each in results if each.passed_without_operand}
        for result in results:
            if result.needs_to_be_alone and not self._has_time():
                self._count(result.case, "the budget was spent before it could be tried alone")
            elif result.needs_to_be_alone:
                self._take_in(self._run([result.case]))
            else:
                self._conclude(result)

    def _conclude(self, first: _Result) -> None:
        suspected = [each for each in first.violations if not self._is_for_operand(first, each)]
        if not suspected:
            self._count(first.case, OPERAND_IS_SIMULATED if first.violations else first.why_not_judged)
            return
        if new := [each for each in suspected if self._signature(first, each) not in self._bugs]:
            if self._budget and self._bugs and self._budget.seconds_left() < 0:
                self._count(first.case, "the budget was spent before a suspicion could be confirmed")
                return
            awaits_resync = any(each.delay == Delay.RESTART and not self._is_advice(each) for each in new)
            if awaits_resync and self._budget and self._bugs and self._budget.seconds_left() < self.bench.resync:
                self._count(first.case, "the budget was spent before a suspicion could be confirmed")
                return
            [second] = self._run([first.case], awaits_resync=awaits_resync)
            for suspicion in new:
                again = [each for each in second.violations if each.instance == suspicion.instance]
                if confirmed := min(again, key=lambda each: each.title != suspicion.title, default=None):
                    bug = self._bugs.setdefault(self._signature(second, confirmed), _Bug(second, confirmed, []))
                    self._bugs[self._signature(first, suspicion)] = bug
            if second.why_not_judged:
                self._count(first.case, second.why_not_judged)
                return
            if not (second.violations or first.trial.is_alone):
                self._width = max(self._width * 3 // 4, 2)  # Its neighbours had held it up.
                self._count(first.case, None)
                return
        confirmed_ones = [each for each in suspected if self._signature(first, each) in self._bugs]
        for violation in confirmed_ones:
            bug = self._bugs[self._signature(first, violation)]
            bug.instances.append(self._id(violation))
            self._report(bug)
        self._outcomes[outcome := "failed" if confirmed_ones else "did not reproduce"] += 1
        self.bench.kube.step(f"{first.case.name}: {outcome}: {suspected[0].title}")
        if not confirmed_ones:
            self._not_judged[f"what one trial showed did not reproduce: {suspected[0].title}"] += 1

    def _is_for_operand(self, result: _Result, violation: Violation) -> bool:
        """Unless the operator has been seen to get such work done although it could not reach it."""
        is_stuck = violation.may_be_for_operand and violation.delay != Delay.RESTART
        return is_stuck and result.case.sample not in self._works_without_operand

    def _count(self, case: Case, why_not_judged: str | None) -> None:
        self.bench.kube.step(f"{case.name}: {why_not_judged or 'passed'}")
        self._outcomes["not judged" if why_not_judged else "passed"] += 1
        if why_not_judged:
            self._not_judged[why_not_judged] += 1

    def _signature(self, result: _Result, violation: Violation) -> tuple[object, ...]:
        accepted = self.bench.dialect.why_accepted(self._id(violation))
        return result.case.sample.kind, violation.title, violation.delay, violation.is_advice, accepted

    def _is_advice(self, violation: Violation) -> bool:
        return violation.is_advice or "MUST" not in self._requirement

    def _id(self, violation: Violation) -> str:
        return f"{self._rule} {violation.instance}"

    def _report(self, bug: _Bug) -> None:
        violation, steps = bug.violation, bug.result.trial.steps
        if violation.delay:
            violation = replace(violation, title=f"{violation.title}, {violation.delay}".replace(", until", " until"))
        id, kinds = self._id(violation), {each.kind for each in self.samples}
        id += f" of {bug.result.case.sample.kind.name}" if len(kinds) > 1 else ""
        namesakes = self._reported.setdefault(id, [])
        namesakes += [bug] * (bug not in namesakes)
        id += f" ({number + 1})" if (number := namesakes.index(bug)) else ""
        finding = Finding(
            id=id,
            title=violation.title,
            wanted=violation.wanted,
            seen=violation.seen,
            why=self._why,
            is_advice=self._is_advice(violation),
            accepted=self.bench.dialect.why_accepted(self._id(violation)),
            instances=[*dict.fromkeys(bug.instances)],
            steps=steps.commands,
            requests=_distinct(
                str(each) for each in steps.requests if each.is_write or each.code >= 400 or each.warnings
            ),
            log=_distinct([each for each in steps.log if ERROR.search(each)] or steps.log),
            timeline=bug.result.timeline,
            files=steps.files(self._rule, violation, bug.result.case.name),
            dialect={"only": bug.result.case.name},
        )
        self.bench.kube.report(finding)

    def _note(self, total: int, of: str) -> None:
        """Of a rule that samples, or that passes with only some of its cases judged."""
        if not (of or 0 < self._outcomes["not judged"] < self._outcomes.total()):
            return
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in self._outcomes.most_common())
        text = f"tried {self._outcomes.total()} of {total} {of or 'cases'}: {outcomes}"
        if time.time() - self._shown > _PROGRESS_SECONDS:
            self._shown = time.time()
            self.bench.kube.note(text, show=True)
        reasons = "; ".join(f"{count}: {reason}" for reason, count in self._not_judged.most_common(3))
        self.bench.kube.note(f"{text} ({reasons})" if reasons else text)


def _distinct(lines: Iterable[str]) -> list[str]:
    """The first few, without those that repeat one but for its numbers."""
    first: dict[str, str] = {}
    for line in lines:
        first.setdefault(gist_of(line), line)
    return [*first.values()][:_EVIDENCE]
