"""The part of the plugin that sees every report and ends the run: in the xdist controller, or the one process."""

import signal
import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from kubeproof.plugin.run import REPORTED, Run
from kubeproof.supervisor.location import folder_of

if TYPE_CHECKING:
    from kubeproof.plugin.reporting.results import ResultCollector


class Controller:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self._config = config
        self._run = run
        self._started = time.time()
        self._selected = 0
        self._collector: ResultCollector | None = None
        self._closing: list[tuple[str, dict[str, bool]]] = []
        self._reporting = bool(run.settings.out) and not config.option.collectonly

    @property
    def collector(self) -> "ResultCollector":
        from kubeproof.plugin.reporting.results import ResultCollector

        self._collector = self._collector or ResultCollector()
        return self._collector

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._reporting:
            from kubeproof.plugin.reporting.progress import Progress
            from kubeproof.plugin.reporting.session_end import prepare_out

            prepare_out(self._run, self._config.args)
            self._config.pluginmanager.register(Progress(self._config, self.collector))
            self._handle_signals(signal.default_int_handler)
        settings = self._run.settings
        if settings.fault_budget and not settings.faults:
            raise pytest.UsageError("--fault-budget needs --faults")
        if settings.injects_faults and not self._config.option.collectonly:
            from kubeproof.plugin.distribution.campaign import Campaign

            self._config.pluginmanager.register(Campaign(self._config, self._run, self.collector), "kubeproof-campaign")

    def pytest_report_header(self) -> str | None:
        return f"kubeproof: run {self._run.id}, seed {self._run.seed}" if self._reporting else None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._selected = len(ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self._reporting:
            self.collector.stop("error", f"{report.nodeid} could not be collected")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._reporting or hasattr(report, REPORTED):
            self.collector.add(report)

    @pytest.hookimpl(trylast=True, specname="pytest_runtest_logreport")
    def pytest_runtest_logreport_steps(self, report: pytest.TestReport) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and report.when == "call" and self._config.get_verbosity() > 0:
            for step in getattr(report, REPORTED, {}).get("steps", []):
                mark = "FAILED" if step["failed"] else f"{step['seconds']:.2f} s"
                terminal.write_line(f"    {'  ' * step['depth']}STEP {step['title']} ({mark})")

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        # Each worker runs into the same problem. It is shown once, at the end.
        return ("", "", "") if "abort" in getattr(report, REPORTED, {}) else None

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for result in self._collector.results.values() if self._collector else ():
            for loop in result.hot_loops:
                terminalreporter.line(f"kubeproof: hot loop in {result.id}: {loop}", yellow=True)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist stop a session early by raising subclasses of it.
        if excinfo.type is KeyboardInterrupt and (self._reporting or self._collector):
            self.collector.stop("interrupted", "the run was interrupted")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        if not (self._reporting or self._collector or folder_of(self._run.id).exists()):
            return (yield)
        from kubeproof.plugin.reporting.session_end import SessionEnd

        ending = SessionEnd(self._run, self.collector, self._started, self._selected, reporting=self._reporting)
        if self._reporting:
            self._handle_signals(lambda *_: None)  # One more must not cost the reports.
        try:
            ending.release_workers()
            return (yield)
        finally:
            session.exitstatus = ending.write_reports(exitstatus)
            self._handle_signals(None)
            ending.tear_down()
            self._closing = ending.lines

    def pytest_unconfigure(self) -> None:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            for line, markup in self._closing:
                terminal.write_line(line, **markup)

    def _handle_signals(self, handler: Any) -> None:
        """Make SIGINT and SIGTERM alike; None gives them their usual meanings back."""
        if self._reporting and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler or signal.default_int_handler)
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)
