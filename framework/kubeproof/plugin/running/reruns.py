"""Running a spec once more, out of sight of pytest's own reporting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pytest
from _pytest.runner import runtestprotocol  # No public call runs an item without reporting it.

from kubeproof.errors import RunAborted
from kubeproof.faults.trial import Attempt, Rerun
from kubeproof.plugin.reporting.results import ResultCollector
from kubeproof.plugin.run import REPORTED
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.plugin.running.state import STATE, SpecState
from kubeproof_reports.results import SpecResult


@dataclass(frozen=True)
class Evidence:
    result: SpecResult
    reports: list[pytest.TestReport]


class Reruns:
    """A plugin, so that the hooks around each test, such as the one that explains asserts, apply as ever."""

    def __init__(self) -> None:
        self._reports: list[pytest.TestReport] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if ATTEMPT not in item.stash:
            return None
        self._reports = runtestprotocol(item, log=False)
        return True

    def of(self, item: pytest.Item) -> Callable[[Attempt], Rerun[Evidence]]:
        return lambda attempt: self._rerun(item, attempt)

    def _rerun(self, item: pytest.Item, attempt: Attempt) -> Rerun[Evidence]:
        item.stash[STATE], item.stash[ATTEMPT] = SpecState(), attempt
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        finally:
            del item.stash[ATTEMPT]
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
        elif result.outcome in ("failed", "known_failure"):
            ending = "counts_differ" if data.get("counts_differ") else "failed"
        summary = data.get("summary") or result.reason or ""
        counts = data.get("traffic", {}).get("counts", {})
        return Rerun(ending, summary, counts, data.get("delay"), Evidence(result, self._reports))
