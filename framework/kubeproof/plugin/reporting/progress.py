"""One line for each spec as it ends, in place of pytest's dots."""

from collections.abc import Generator
from typing import Any

import pytest

from kubeproof.plugin.reporting.results import ResultCollector
from kubeproof_reports.words import name_of

_COLOURS = {"passed": "green", "failed": "red", "error": "red"}


class Progress:
    def __init__(self, config: pytest.Config, collector: ResultCollector) -> None:
        self._collector = collector
        self._terminal = config.pluginmanager.get_plugin("terminalreporter") if config.get_verbosity() == 0 else None
        self._is_running = True
        if self._terminal:
            self._terminal.showfspath = False

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        status = yield
        return (status[0], "", "") if self._terminal and self._is_running else status

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = self._collector.latest
        if self._terminal and result and report.when not in ("setup", "call"):
            words = [result.id, name_of(result), f"({result.seconds:.1f} s)", result.reason and f"- {result.reason}"]
            line = f"{result.outcome.upper().replace('_', ' '):7} {' '.join(word for word in words if word)}"
            self._terminal.write_line(line, **{_COLOURS.get(result.outcome, "yellow"): True})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._is_running = False
