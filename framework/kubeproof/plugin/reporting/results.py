"""Folding pytest's reports into one result per spec, and those into a verdict."""

import time
from collections import defaultdict
from typing import Any

import pytest

from kubeproof.plugin.run import REPORTED
from kubeproof_reports.findings import why_inconclusive
from kubeproof_reports.results import (
    Cases,
    Check,
    Child,
    Failure,
    Finding,
    Moment,
    Requests,
    SpecResult,
    StepResult,
    Verdict,
    folded,
)

UNFINISHED = "it did not finish"


class ResultCollector:
    def __init__(self) -> None:
        self.results: dict[str, SpecResult] = {}
        """By node id. A spec is an error until its body has passed."""
        self.failed_namespaces: dict[str, tuple[str, str]] = {}
        """Each with its kubeconfig."""
        self.stopped: tuple[Verdict, str] | None = None
        self.check: Check | None = None
        self.latest: SpecResult | None = None
        """The one run of a spec that the last report was about."""
        self._entries: dict[str, dict[str, Any]] = {}
        self._runs: defaultdict[str, list[SpecResult]] = defaultdict(list)
        self._under_way: dict[tuple[str, object], SpecResult] = {}

    def stop(self, verdict: Verdict, reason: str) -> None:
        if self.stopped is None or verdict == "interrupted":
            self.stopped = (verdict, reason)

    def add(self, report: pytest.TestReport) -> None:
        self.latest = None
        # xdist reports a crashed worker itself, without our data.
        data: dict[str, Any] = getattr(report, REPORTED, {"outcome": "error" if report.failed else report.outcome})
        if "abort" in data:
            self.stop("bad_usage" if data["bad_usage"] else "error", data["abort"])
            return
        if "stop" in data:
            self.stop(*data["stop"])
        if "check" in data:
            self.check = Check(**data["check"])
        # The runs of a repeated spec share a node id, and may be under way at once on several workers.
        place = (report.nodeid, getattr(report, "node", None))
        if report.when == "setup" or place not in self._under_way:
            if report.when == "teardown":
                return
            self._begin(place, report, data)
        self.latest = self._under_way[place]
        self._update(self.latest, report, data)
        if report.when not in ("setup", "call"):
            del self._under_way[place]
        self.results[report.nodeid] = folded(self._runs[report.nodeid])

    def _begin(self, place: tuple[str, object], report: pytest.TestReport, data: dict[str, Any]) -> None:
        if "spec" in data:
            self._entries[report.nodeid] = data["spec"]
        result = self._under_way[place] = SpecResult(
            **self._entries.get(report.nodeid, {"id": report.nodeid, "name": report.nodeid.rpartition("::")[2]}),
            file=report.nodeid.partition("::")[0] or None,
            outcome="error",
            message=UNFINISHED,
            started=data.get("began") or report.start or time.time(),
            seconds=0,
        )
        self._runs[report.nodeid].append(result)

    def _update(self, result: SpecResult, report: pytest.TestReport, data: dict[str, Any]) -> None:
        if "cases" in data:  # The engine ran them beside those of other rules.
            result.cases, result.seconds = Cases(**data["cases"]), data["seconds"]
        elif result.cases is None:
            result.seconds = round(max(0, (report.stop or time.time()) - result.started), 3)
        if "steps" in data and report.when != "teardown":
            result.steps = [StepResult(**step) for step in data["steps"]]
        if "requests" in data:
            result.requests, result.hot_loops = [Requests(**each) for each in data["requests"]], data["hot_loops"]
        if data["outcome"] == "passed" and report.when != "call":
            return
        if result.message == UNFINISHED or (report.failed and result.outcome not in ("failed", "error")):
            result.outcome, result.reason = data["outcome"], data.get("reason")
            result.message = _message(report) if isinstance(report.longrepr, str) or report.failed else None
            is_conformance_pass = result.suite and result.outcome == "passed"
            result.exercised = data.get("exercised", "nothing") if is_conformance_pass else None
            result.attachments += data.get("attachments", [])
            result.failure = Failure(**data["failure"]) if "failure" in data else None
            result.findings, result.note = [Finding(**each) for each in data.get("findings", [])], data.get("note")
            result.children = [Child(**each) for each in data.get("children", [])]
            result.causes, result.replay = data.get("causes", []), data.get("replay")
            result.timeline = [Moment(**moment) for moment in data.get("timeline", [])]
            result.timeline_omitted = data.get("timeline_omitted", 0)
        self.note_kept(result.id, report)

    def note_kept(self, spec: str, report: pytest.TestReport) -> None:
        data = getattr(report, REPORTED, {})
        if report.failed and data.get("namespace") and report.when != "teardown":
            self.failed_namespaces[spec] = (data["namespace"], data["kubeconfig"])

    def verdict(self, selected: int, pytest_status: int, *, is_shard: bool = False) -> tuple[Verdict, str | None]:
        """`selected` counts a repeated spec once for each of its runs."""
        outcomes = [result.outcome for result in self.results.values()]
        ran = sum(len(result.runs) or 1 for result in self.results.values())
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
        if pytest_status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or ran < selected:
            return "error", f"pytest ended with status {int(pytest_status)} after {ran} of {selected} specs"
        if why := why_inconclusive([*self.results.values()], self.check, is_whole=not is_shard):
            return "inconclusive", why
        if "passed" not in outcomes and "advice" not in outcomes:
            return "nothing_passed", "no spec ran to a pass" if selected else "the selection matches no spec"
        return "passed", None


def _message(report: pytest.TestReport) -> str:
    # Not `longreprtext`, which xdist begins with a line about the worker. A file's name may hold what is not UTF-8.
    return str(report.longrepr).strip().encode(errors="backslashreplace").decode()
