"""Running a fault trial's reruns of a spec, out of sight of pytest's own reporting."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pytest

from kubeproof.errors import BadInput, RunAborted
from kubeproof.faults.comparison import Baseline, waits_between
from kubeproof.faults.fault import Fault
from kubeproof.faults.traffic import Write
from kubeproof.faults.trial import Attempt, OutOfTime, Rerun, SpecTrials, TrialResult
from kubeproof.plugin.collection.repeating import copy_of
from kubeproof.plugin.reporting.results import ResultCollector
from kubeproof.plugin.run import REPORTED
from kubeproof.plugin.running.operator_traffic import ATTEMPT, DEADLINE
from kubeproof_reports.results import SpecResult


@dataclass(frozen=True)
class Evidence:
    result: SpecResult
    failed_reports: list[dict[str, Any]]
    """As pytest serializes them."""


@dataclass
class FaultTrial:
    """It goes to the process that runs it, and comes back filled in."""

    nodeid: str
    fault: Fault
    baseline: Baseline
    deadline: float | None
    seconds: float = 0
    result: TrialResult[Evidence] | None = None
    """Stays None if the budget ended before there was anything to say."""
    unfaulted: dict[str, Any] | None = None
    """The operator's traffic in a rerun that passed, and in which the fault did not fire."""
    abort: str | None = None
    """Why no further spec can run."""


class Reruns:
    """A plugin, so that the hooks around each test, such as the one that explains asserts, apply as ever."""

    def __init__(self) -> None:
        self._reports: list[pytest.TestReport] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if ATTEMPT not in item.stash:
            return None
        self._reports = run_unreported(item)
        return True

    def run_trial(self, session: pytest.Session, trial: FaultTrial) -> FaultTrial:
        item, began = next(item for item in session.items if item.nodeid == trial.nodeid), time.monotonic()
        trials = SpecTrials(trial.baseline, partial(self._rerun, item, trial))
        try:
            trial.result = trials.run(trial.fault)
        except BadInput as error:
            trial.result = TrialResult("inconclusive", str(error))
        except RunAborted as error:
            trial.abort = str(error)
        trial.baseline, trial.seconds = trials.baseline, round(time.monotonic() - began, 3)
        return trial

    def _rerun(self, original: pytest.Item, trial: FaultTrial, attempt: Attempt) -> Rerun[Evidence]:
        deadline = trial.deadline
        if deadline and time.time() > deadline:
            raise OutOfTime
        item = copy_of(original)
        item.stash[ATTEMPT], item.stash[DEADLINE] = attempt, deadline
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        collector, data = ResultCollector(), dict[str, Any]()
        for report in self._reports:
            collector.add(report)
            data |= getattr(report, REPORTED, {})
        if collector.stopped:
            raise RunAborted(collector.stopped[1])
        [result] = collector.results.values()
        ending: Literal["passed", "counts_differ", "failed", "unjudged"] = "unjudged"
        if result.outcome == "passed":
            ending = "passed"
            trial.unfaulted = trial.unfaulted if "delay" in data else data["traffic"]
        elif result.outcome in ("failed", "known_failure"):
            ending = "counts_differ" if data.get("counts_differ") else "failed"
        elif deadline and time.time() > deadline:
            raise OutOfTime
        summary = data.get("summary") or result.reason or ""
        traffic = data.get("traffic", {})
        waits = waits_between(Write(*write) for write in traffic.get("writes", []))
        serialize = partial(item.config.hook.pytest_report_to_serializable, config=item.config)
        failed = [serialize(report=report) for report in self._reports if report.failed]
        return Rerun(ending, summary, traffic.get("counts", {}), data.get("delay"), Evidence(result, failed), waits)


def run_unreported(item: pytest.Item) -> list[pytest.TestReport]:
    """Setup, call and the teardown of every scope, as pytest runs them, except that no report is logged."""

    def phase(when: Literal["setup", "call", "teardown"], **arguments: None) -> pytest.TestReport:
        hook = partial(getattr(item.ihook, f"pytest_runtest_{when}"), item=item, **arguments)
        call = pytest.CallInfo.from_call(hook, when, reraise=(pytest.exit.Exception, KeyboardInterrupt))
        report: pytest.TestReport = item.ihook.pytest_runtest_makereport(item=item, call=call)
        return report

    setup = phase("setup")
    return [setup, *([phase("call")] if setup.passed else []), phase("teardown", nextitem=None)]
