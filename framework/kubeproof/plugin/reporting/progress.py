"""One line for each spec as it ends, in place of pytest's dots."""

import contextlib
import os
from collections.abc import Generator
from typing import Any

import pytest
import urllib3

from kubeproof.plugin.reporting.results import UNFINISHED, ResultCollector
from kubeproof_reports.words import line_of

SONOBUOY_PORT = "KUBEPROOF_SONOBUOY_PORT"
"""The variable by which `kubeproof sonobuoy` has its run post each line to Sonobuoy's sidecar too."""
_COLOURS = {"passed": "green", "failed": "red", "error": "red"}


class Progress:
    def __init__(self, config: pytest.Config, collector: ResultCollector) -> None:
        self._collector = collector
        self._terminal = config.pluginmanager.get_plugin("terminalreporter") if config.get_verbosity() == 0 else None
        self._is_running = True
        self._sonobuoy_port = os.environ.pop(SONOBUOY_PORT, None)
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
            line = line_of(result)
            self._terminal.write_line(line, **{_COLOURS.get(result.outcome, "yellow"): True})
            if self._sonobuoy_port:
                self._post(line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._is_running = False

    def _post(self, line: str) -> None:
        ended = [result for result in self._collector.results.values() if result.message != UNFINISHED]
        failures = [result.id for result in ended if result.outcome in ("failed", "error")]
        passed = sum(result.outcome == "passed" for result in ended)  # Sonobuoy shows `completed` as "Passed".
        update = {"msg": line, "completed": passed, "failures": failures}
        with contextlib.suppress(urllib3.exceptions.HTTPError):  # The results do not depend on it.
            url = f"http://127.0.0.1:{self._sonobuoy_port}/progress"
            urllib3.request("POST", url, json=update, retries=False, timeout=2)
