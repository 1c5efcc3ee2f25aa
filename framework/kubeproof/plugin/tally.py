"""Folding pytest's reports into one result per spec, and those into a verdict."""

import time
from typing import Any

import pytest

from kubeproof.plugin.run import REPORTED
from kubeproof_reports.results import Moment, Requests, SpecResult, StepResult, Verdict


class Tally:
    def __init__(self) -> None:
        self.results: dict[str, SpecResult] = {}
        """By node id. A spec is an error until its body has passed."""
        self.failed_namespaces: dict[str, str] = {}
        self._unjudged: set[str] = set()
        self.stopped: tuple[Verdict, str] | None = None

    def stop(self, verdict: Verdict, reason: str) -> None:
        if self.stopped is None or verdict == "interrupted":
            self.stopped = (verdict, reason)

    def add(self, report: pytest.TestReport) -> None:
        # xdist reports a crashed worker itself, without our data.
        data: dict[str, Any] = getattr(report, REPORTED, {"outcome": "error" if report.failed else report.outcome})
        if "abort" in data:
            self.stop("bad_usage" if data["bad_usage"] else "error", data["abort"])
            return
        if report.nodeid not in self.results:
            if report.when == "teardown":
                return
            self.results[report.nodeid] = SpecResult(
                **data.get("spec", {"id": report.nodeid, "name": report.nodeid.rpartition("::")[2]}),
                outcome="error",
                message="it did not finish",
                started=data.get("began") or report.start or time.time(),
                seconds=0,
            )
            self._unjudged.add(report.nodeid)
        result = self.results[report.nodeid]
        result.seconds = round(max(0, (report.stop or time.time()) - result.started), 3)
        if "steps" in data and report.when != "teardown":
            result.steps = [StepResult(**step) for step in data["steps"]]
        if "requests" in data:
            result.requests, result.hot_loops = [Requests(**each) for each in data["requests"]], data["hot_loops"]
        if data["outcome"] == "passed" and report.when != "call":
            return
        if report.nodeid in self._unjudged or (report.failed and result.outcome not in ("failed", "error")):
            self._unjudged.discard(report.nodeid)
            result.outcome, result.reason = data["outcome"], data.get("reason")
            result.message = report.longreprtext if isinstance(report.longrepr, str) or report.failed else None
            result.attachments += data.get("attachments", [])
            result.causes = data.get("causes", [])
            result.timeline = [Moment(**moment) for moment in data.get("timeline", [])]
        if report.failed and data.get("namespace") and report.when != "teardown":
            self.failed_namespaces[result.id] = data["namespace"]

    def verdict(self, selected: int, pytest_status: int) -> tuple[Verdict, str | None]:
        outcomes = [result.outcome for result in self.results.values()]
        if self.stopped and self.stopped[0] == "interrupted":
            return self.stopped
        if "failed" in outcomes:
            return "failed", self.stopped and self.stopped[1]
        if self.stopped:
            return self.stopped
        if "error" in outcomes:
            return "error", f"{outcomes.count('error')} of the specs could not be judged"
        if pytest_status == pytest.ExitCode.USAGE_ERROR:
            return "bad_usage", "pytest refused its arguments"
        if pytest_status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or len(outcomes) < selected:
            return "error", f"pytest ended with status {int(pytest_status)} after {len(outcomes)} of {selected} specs"
        if "passed" not in outcomes:
            return "nothing_passed", "no spec ran to a pass" if selected else "the selection matches no spec"
        return "passed", None
