"""The outcome of each phase of a spec, as plain data on its report."""

import re
import time
from functools import partial
from typing import Any

import pytest

from kubeproof.debug.dump import Dump
from kubeproof.errors import BadInput, BadTarget, ClusterError, KubeproofError, RunAborted
from kubeproof.kube.steps import Step
from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import REPORTED, RUN
from kubeproof.plugin.running.evidence import gather_evidence, stored_failure, stored_timeline, write_dump
from kubeproof.plugin.running.failure import failure_of, redacted, replay_command, shortest
from kubeproof.plugin.running.findings import SpecFindings
from kubeproof.plugin.running.operator_traffic import ATTEMPT, CountsDiffer, observe
from kubeproof.plugin.running.redacting import Redaction
from kubeproof.plugin.running.state import STATE
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.targets.target import Target
from kubeproof_reports.screen import message_of, screen_of, summary_of


class Outcomes:
    def __init__(self, config: pytest.Config, target: Target | None) -> None:
        self._run = config.stash[RUN]
        self._target = target
        self._redaction = Redaction(config, target)

    def expect_findings(self, item: pytest.Item) -> None:
        item.stash[STATE].findings = SpecFindings(item, self._redaction.redactor, partial(replay_command, item))

    def record(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        spec, state = item.stash[SPEC], item.stash[STATE]
        if not (state.context or state.aborts_run or state.unsupported or self._run.settings.out or _is_ours(call)):
            return
        data: dict[str, Any] = {"spec": spec.catalogue_entry(), "began": state.began, "outcome": report.outcome}
        setattr(report, REPORTED, data)
        self._redaction.follow(state.context)
        if state.context and (report.when == "call" or (report.when == "setup" and report.failed)):
            data |= observe(state.context, item.stash.get(ATTEMPT, None))
            data["counts_differ"] = call.excinfo is not None and call.excinfo.errisinstance(CountsDiffer)
        if call.excinfo and (state.aborts_run or call.excinfo.errisinstance(BadTarget)):
            report.longrepr = self._redaction.redactor().text(str(call.excinfo.value))
            data |= {"outcome": "error", "abort": report.longrepr, "bad_usage": call.excinfo.errisinstance(BadInput)}
            item.session.shouldstop = "no spec can run"
        elif report.failed:
            data |= self._failed(item, call, report)
        elif report.skipped:
            reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else None
            outcome = "known_failure" if reason is None else "unsupported" if state.unsupported else "skipped"
            reason = self._redaction.redactor().text(reason or getattr(report, "wasxfail", ""))
            data |= {"outcome": outcome, "reason": reason}
        elif report.when == "call" and claims.known_failure(spec, self._target):
            data["reason"] = "it is declared as a known failure, and has passed"
        if state.findings and report.when == "call" and "abort" not in data:
            state.findings.conclude(report, data)
        self._redaction.clean(report)
        if state.context:
            redactor = self._redaction.redactor(thorough=False)
            data["steps"] = [_stored_step(step, redactor) for step in state.context.steps.all]
        if report.when == "teardown":
            state.kube = state.context = state.findings = None  # Or every spec's history would stay in memory.

    def _failed(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> dict[str, Any]:
        spec, state, dump = item.stash[SPEC], item.stash[STATE], Dump()
        error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
        failure = failure_of(item, call, error, state.context)
        is_environment = report.when != "teardown" and gather_evidence(item, error, dump, self._redaction)
        is_error = report.when != "call" or is_environment or isinstance(error, ClusterError | RunAborted)

        redactor = self._redaction.redactor()
        failure.not_dumped = dump.problems
        failure, causes, replay = redacted(failure, redactor), redactor.strings(dump.causes), replay_command(item)
        title, files = spec.requirement and f"{spec.id}: {spec.requirement}", []
        if dump.files:
            dump.attach("summary.txt", screen_of(failure, title, causes, replay, whole=True) + "\n")
            files = write_dump(item, dump, redactor)
            failure.not_dumped = redactor.strings(dump.problems)  # Writing may have added one.
        report.longrepr = screen_of(failure, title, causes, replay, shortest(files[0].parent) if files else None)

        outcome, reason = "error" if is_error else "failed", None
        declared = claims.known_failure(spec, self._target)
        step_and_message = "\n".join([failure.step or "", *(line.text for line in message_of(failure))])
        if declared and not is_error and re.search(declared.match or "", step_and_message):
            outcome, reason = "known_failure", declared.reason
            report.outcome, report.wasxfail = "skipped", reason
        state.failed = state.failed or outcome != "known_failure"
        return {
            "outcome": outcome,
            "reason": reason,
            "namespace": state.context and state.context.namespace,
            "kubeconfig": state.context and str(state.context.reservation.facts.kubeconfig),
            "summary": summary_of(failure),
            "failure": stored_failure(failure),
            "causes": causes,
            "replay": replay,
            "attachments": [str(file.relative_to(self._run.out)) for file in files],
            "timeline": (timeline := stored_timeline(dump, redactor)),
            "timeline_omitted": len(dump.moments) - len(timeline),
        }


def _is_ours(call: pytest.CallInfo[None]) -> bool:
    return call.excinfo is not None and call.excinfo.errisinstance(KubeproofError)


def _stored_step(step: Step, redactor: Redactor) -> dict[str, Any]:
    title, seconds = redactor.text(step.title), round((step.ended or time.time()) - step.started, 3)
    return {"title": title, "depth": step.depth, "started": step.started, "seconds": seconds, "failed": step.failed}
