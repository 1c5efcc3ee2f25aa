"""--faults and --fault: after the specs' clean run, rerunning them one at a time with faults."""

import random
import time
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import zip_longest

import pytest

from kubeproof.errors import BadInput, RunAborted
from kubeproof.faults.fault import Fault
from kubeproof.faults.plan import faults_for, timer_kills
from kubeproof.faults.traffic import Traffic, Write
from kubeproof.faults.trial import SpecTrials, TrialResult
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.reporting.results import ResultCollector
from kubeproof.plugin.run import REPORTED, Run
from kubeproof.plugin.running.reruns import Evidence, Reruns
from kubeproof.settings import SUITE_FAULT_SECONDS
from kubeproof_reports.results import Trial

_BATCH = 12  # So many trials are sorted by operator configuration, as each change of it is a restart.
_TIMER_KILLS = 2
_COLOURS = {"survived": "green", "finding": "red"}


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
        self._began = time.monotonic()
        self._clean: dict[str, Traffic] = {}
        self._outcomes: Counter[str] = Counter()
        self._reruns = Reruns()
        config.pluginmanager.register(self._reruns)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "traffic" in (data := getattr(report, REPORTED, {})):
            writes = [Write(*write) for write in data["traffic"]["writes"]]
            self._clean[report.nodeid] = Traffic(**data["traffic"] | {"writes": writes})

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        done = yield
        if self._collector.stopped or not self._collector.results:
            return done
        passed = {nodeid for nodeid in self._clean if self._collector.results[nodeid].outcome == "passed"}
        items = session.items or session.perform_collect()  # Under xdist this process has collected nothing yet.
        try:
            self._try_faults(session, [item for item in items if item.nodeid in passed])
        except RunAborted as error:
            self._collector.stop("error", str(error))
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

    def _try_faults(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        settings = self._run.settings
        suites = {item.stash[SPEC].suite for item in items if self._clean[item.nodeid].writes}
        deadline = self._began + (settings.fault_budget or SUITE_FAULT_SECONDS * len(suites))
        courts = {item: SpecTrials(self._clean[item.nodeid].counts, self._reruns.of(item)) for item in items}
        for item, fault in self._schedule(items):
            result = self._collector.results[item.nodeid]
            if settings.faults and time.monotonic() + result.seconds > deadline:
                if time.monotonic() > deadline:
                    return
            elif result.outcome == "passed":  # One finding for a spec is enough.
                began = time.monotonic()
                self._record(session, item, fault, courts[item].rule(fault), began)

    def _schedule(self, items: list[pytest.Item]) -> Iterator[tuple[pytest.Item, Fault]]:
        """One fault for each spec, then a second for each, and so on; among the first, kills while a timer runs."""
        settings, seed = self._run.settings, self._run.seed
        if self._named:
            yield from ((item, self._named) for item in items)
            return
        seeds = {item: f"{seed}/faults/{item.stash[SPEC].id}" for item in items}
        items = sorted(items, key=lambda item: random.Random(seeds[item]).random())
        hold = settings.timeouts.seconds("quiet")
        kills = _in_turns({item: timer_kills(self._clean[item.nodeid])[:_TIMER_KILLS] for item in items})
        others = _in_turns({item: faults_for(self._clean[item.nodeid], seeds[item], hold) for item in items})
        # In turn, or an operator that batches its writes on a timer would get nothing but kills.
        trials = [trial for pair in zip_longest(kills, others) for trial in pair if trial]
        for start in range(0, len(trials), _BATCH):
            yield from sorted(trials[start : start + _BATCH], key=lambda trial: trial[0].stash[SPEC].configuration)

    def _record(
        self, session: pytest.Session, item: pytest.Item, fault: Fault, ruling: TrialResult[Evidence], began: float
    ) -> None:
        result, seconds = self._collector.results[item.nodeid], round(time.monotonic() - began, 3)
        trial = Trial(
            fault=str(fault), sentence=fault.sentence, outcome=ruling.outcome, seconds=seconds, detail=ruling.detail
        )
        result.trials.append(trial)
        self._outcomes[ruling.outcome] += 1
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._config.get_verbosity() >= 0:
            line = f"{_word(ruling.outcome):9} {result.id}, {fault} ({seconds:.1f} s)"
            terminal.write_line(line, **{_COLOURS.get(ruling.outcome, "yellow"): True})
        if ruling.evidence is None:
            return
        self._collector.results[item.nodeid] = ruling.evidence.result.model_copy(update={"trials": result.trials})
        for report in ruling.evidence.reports:
            if report.failed:
                session.testsfailed += 1
                if namespace := getattr(report, REPORTED).get("namespace"):
                    self._collector.failed_namespaces[result.id] = namespace
                if terminal:
                    passed = terminal.stats.get("passed", [])
                    passed[:] = [each for each in passed if each.nodeid != item.nodeid]
                    terminal.stats.setdefault("failed", []).append(report)


def _in_turns(plans: dict[pytest.Item, list[Fault]]) -> list[tuple[pytest.Item, Fault]]:
    turns = zip_longest(*plans.values())
    return [(item, fault) for turn in turns for item, fault in zip(plans, turn, strict=True) if fault]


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
