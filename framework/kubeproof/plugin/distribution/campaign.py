"""--faults and --fault: after the specs' clean run, choosing the fault trials and recording their results."""

import random
import time
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any

import pytest

from kubeproof.errors import BadInput
from kubeproof.faults.comparison import Baseline, waits_between
from kubeproof.faults.fault import SILENCE, Fault
from kubeproof.faults.plan import faults_for, last_write_errors, timer_kills
from kubeproof.faults.traffic import Traffic, Write
from kubeproof.plugin.reporting.results import ResultCollector
from kubeproof.plugin.run import REPORTED, Run
from kubeproof.plugin.running.reruns import Evidence, FaultTrial, Reruns
from kubeproof.settings import SUITE_FAULT_SECONDS
from kubeproof.supervisor.pool import Need
from kubeproof_reports.results import Trial

_WINDOW = 12  # A trial may overtake so many others, if that saves a restart in another configuration.
_LIKELIEST = 2  # So many of each spec's kills during a timer, and of its errors at a last write, are tried early.
_CLOSING_SECONDS = 10  # Of the budget, for starting pytest, and for the last trials' clean-up and the reports.
_TRIAL_SECONDS = 5
_COLOURS = {"survived": "green", "finding": "red"}


@dataclass
class _CleanRun:
    traffic: Traffic
    need: Need
    baseline: Baseline
    was_alone: bool = False


class Campaign:
    def __init__(self, config: pytest.Config, run: Run, collector: ResultCollector) -> None:
        if run.settings.faults and run.settings.fault:
            raise pytest.UsageError("--faults chooses the faults and --fault names one; give only one of the two")
        if run.settings.repeat > 1:
            raise pytest.UsageError("--repeat cannot be combined with faults, which rerun the specs themselves")
        self._named = _named_fault(run.settings.fault) if run.settings.fault is not None else None
        self._config = config
        self._run = run
        self._collector = collector
        self._began = time.time()
        self._clean: dict[str, _CleanRun] = {}
        self._offered: list[tuple[str, Fault]] = []
        self._taken: set[tuple[str, Fault]] = set()
        self._outcomes: Counter[str] = Counter()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "traffic" in (data := getattr(report, REPORTED, {})):
            traffic, need = _traffic(data["traffic"]), Need(data["configuration"], alone=True)
            self._clean[report.nodeid] = _CleanRun(
                traffic, need, Baseline((traffic.counts,), waits_between(traffic.writes))
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session = session
        done = yield
        if self._collector.stopped or not self._collector.results:
            return done
        if self.next_needs():  # No workers have taken them.
            self._config.pluginmanager.register(reruns := Reruns())
            if not session.items:  # Under xdist this process has collected nothing yet.
                session.perform_collect()
            need = None
            while needs := self.next_needs():
                need = need if need and need in needs else needs[0]
                self.record(reruns.run_trial(session, self.take(need)))
        if not (self._outcomes["survived"] or self._outcomes["finding"] or session.testsfailed):
            self._collector.stop("nothing_passed", "no fault both fired and could be judged, so nothing was shown")
        return done

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._outcomes:
            return
        terminalreporter.section("faults")
        for result in self._collector.results.values():
            for trial in result.trials:
                if trial.detail:
                    terminalreporter.line(f"{_word(trial.outcome)} {result.id}, '{trial.fault}': {trial.detail}")
        specs = sum(bool(result.trials) for result in self._collector.results.values())
        counts = ", ".join(f"{count} {_word(outcome).lower()}" for outcome, count in self._outcomes.most_common())
        terminalreporter.line(
            f"{self._outcomes.total()} tried, on {specs} of {len(self._collector.results)} specs: {counts}"
        )

    def next_needs(self) -> list[Need]:
        """What the next few trials need; nothing once the campaign is over."""
        return list(dict.fromkeys(self._clean[nodeid].need for nodeid, _ in self._next_trials()))

    def take(self, need: Need) -> FaultTrial:
        nodeid, fault = next(trial for trial in self._offered if self._clean[trial[0]].need == need)
        self._taken.add((nodeid, fault))
        return FaultTrial(nodeid, fault, self._clean[nodeid].baseline, self._deadline)

    @property
    def backlog(self) -> float:
        return max(0, len(self._planned) - len(self._taken)) * _TRIAL_SECONDS

    def abort(self, reason: str) -> None:
        self._collector.stop("error", reason)

    def record(self, trial: FaultTrial) -> None:
        if trial.abort:
            self.abort(trial.abort)
        if trial.result is None:
            return
        clean, result, outcome = self._clean[trial.nodeid], self._collector.results[trial.nodeid], trial.result.outcome
        clean.baseline = max(clean.baseline, trial.baseline, key=lambda baseline: len(baseline.runs))
        fault, seconds, detail = trial.fault, trial.seconds, trial.result.detail
        tried = Trial(fault=str(fault), sentence=fault.sentence, outcome=outcome, seconds=seconds, detail=detail)
        result.trials.append(tried)
        self._outcomes[outcome] += 1
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._config.get_verbosity() >= 0:
            line = f"{_word(outcome):9} {result.id}, {fault} ({seconds:.1f} s)"
            terminal.write_line(line, **{_COLOURS.get(outcome, "yellow"): True})
        if trial.unfaulted and not (self._named or clean.was_alone):
            self._plan_again(trial.nodeid, _traffic(trial.unfaulted))
        if trial.result.evidence and result.outcome == "passed":
            self._fail(trial.nodeid, trial.result.evidence)

    def _plan_again(self, nodeid: str, alone: Traffic) -> None:
        """Other specs' events add writes and fill silences, so a run alone shows better where faults can fire."""
        self._clean[nodeid].was_alone = True
        likeliest = [(nodeid, fault) for fault in (*timer_kills(alone)[:1], *last_write_errors(alone)[:1])]
        made = Counter((write.verb, write.resource) for write in alone.writes)
        can_fire = [
            (other, fault)
            for other, fault in self._planned
            if other != nodeid or fault.verb == SILENCE or fault.nth <= made[fault.verb or "", fault.resource or ""]
        ]
        self._planned[:] = dict.fromkeys([*likeliest, *can_fire])

    def _fail(self, nodeid: str, evidence: Evidence) -> None:
        results, config = self._collector.results, self._config
        results[nodeid] = evidence.result.model_copy(update={"trials": results[nodeid].trials})
        for data in evidence.failed_reports:
            report = config.hook.pytest_report_from_serializable(config=config, data=data)
            self._session.testsfailed += 1
            self._collector.note_kept(evidence.result.id, report)
            if terminal := config.pluginmanager.get_plugin("terminalreporter"):
                passed = terminal.stats.get("passed", [])
                passed[:] = [each for each in passed if each.nodeid != nodeid]
                terminal.stats.setdefault("failed", []).append(report)

    def _next_trials(self) -> list[tuple[str, Fault]]:
        def is_due(trial: tuple[str, Fault]) -> bool:
            result = self._collector.results[trial[0]]  # One finding for a spec is enough.
            has_time = time.time() + result.seconds < (self._deadline or float("inf"))
            return trial not in self._taken and result.outcome == "passed" and has_time

        self._offered = [] if self._collector.stopped else list(islice(filter(is_due, self._planned), _WINDOW))
        return self._offered

    @cached_property
    def _passed(self) -> dict[str, Traffic]:
        results = self._collector.results
        return {nodeid: clean.traffic for nodeid, clean in self._clean.items() if results[nodeid].outcome == "passed"}

    @cached_property
    def _deadline(self) -> float | None:
        suites = {self._collector.results[nodeid].suite for nodeid, traffic in self._passed.items() if traffic.writes}
        budget = self._run.settings.fault_budget or SUITE_FAULT_SECONDS * len(suites)
        return None if self._named else self._began + budget - min(_CLOSING_SECONDS, budget / 10)

    @cached_property
    def _planned(self) -> list[tuple[str, Fault]]:
        """One fault for each spec, then a second for each, and so on."""
        seeds = {nodeid: f"{self._run.seed}/faults/{self._collector.results[nodeid].id}" for nodeid in self._passed}
        specs = sorted(seeds, key=lambda nodeid: random.Random(seeds[nodeid]).random())
        if self._named:
            return [(nodeid, self._named) for nodeid in specs]
        hold = self._run.settings.timeouts.seconds("quiet")
        kills = _in_turns({nodeid: timer_kills(self._passed[nodeid])[:_LIKELIEST] for nodeid in specs})
        errors = _in_turns({nodeid: last_write_errors(self._passed[nodeid])[:_LIKELIEST] for nodeid in specs})
        others = _in_turns({nodeid: faults_for(self._passed[nodeid], seeds[nodeid], hold) for nodeid in specs})
        # In turn, or an operator that batches its writes on a timer would get nothing but kills.
        return list(dict.fromkeys(trial for turn in zip_longest(kills, errors, others) for trial in turn if trial))


def _traffic(data: dict[str, Any]) -> Traffic:
    return replace(Traffic(**data), writes=[Write(*write) for write in data["writes"]])


def _in_turns(plans: dict[str, list[Fault]]) -> list[tuple[str, Fault]]:
    turns = zip_longest(*plans.values())
    return [(nodeid, fault) for turn in turns for nodeid, fault in zip(plans, turn, strict=True) if fault]


def _named_fault(text: str) -> Fault:
    try:
        fault = Fault.parse(text)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    if fault.is_open_ended:
        raise pytest.UsageError(f"the fault {text!r} would never end; give it a time, as in '{fault} for 1'")
    return fault


def _word(outcome: str) -> str:
    return outcome.upper().replace("_", " ")
