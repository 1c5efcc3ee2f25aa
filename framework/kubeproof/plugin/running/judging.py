"""Turning each phase of a spec into an outcome, and a failure into an explanation."""

import dataclasses
import os
import re
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import allure
import pytest

from kubeproof.debug import dump as dumps
from kubeproof.debug.redaction import Redactor
from kubeproof.debug.screen import Screen
from kubeproof.errors import BadInput, ClusterError, KubeproofError, RunAborted
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.context import SpecContext
from kubeproof.kube.guards import vanished_nodes
from kubeproof.kube.kube import Kube
from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC, Spec
from kubeproof.plugin.run import REPETITION, REPORTED, RUN
from kubeproof.plugin.running.operator_traffic import ATTEMPT, CountsDiffer, observe
from kubeproof.plugin.running.redacting import Redaction
from kubeproof.settings import ENVIRONMENT
from kubeproof.targets.target import Target
from kubeproof_reports import output

STATE = pytest.StashKey["SpecState"]()
# What results.json keeps of a timeline. The dump has it whole.
_MOMENTS = 1000
_MOMENT_TEXT = 500


@dataclass
class SpecState:
    kube: Kube | None = None
    context: SpecContext | None = None
    began: float | None = None
    """When it got its lease: the wait for the cluster, or for its turn, is not the spec's own time."""
    failed: bool = False
    unsupported: bool = False
    aborts_run: bool = False


class Judge:
    def __init__(self, config: pytest.Config, target: Target | None) -> None:
        self._config = config
        self._run = config.stash[RUN]
        self._target = target
        self._redaction = Redaction(config, target)

    def judge(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        spec, state = item.stash[SPEC], item.stash[STATE]
        if not (state.context or state.aborts_run or state.unsupported or self._run.settings.out or _is_ours(call)):
            return
        data: dict[str, Any] = {"spec": spec.catalogue_entry(), "began": state.began, "outcome": report.outcome}
        setattr(report, REPORTED, data)
        self._redaction.follow(state.context)
        if state.context and (report.when == "call" or (report.when == "setup" and report.failed)):
            data |= observe(state.context, item.stash.get(ATTEMPT, None))
            data["counts_differ"] = call.excinfo is not None and call.excinfo.errisinstance(CountsDiffer)
        if state.aborts_run and call.excinfo:
            report.longrepr = self._redaction.redactor().text(str(call.excinfo.value))
            data |= {"outcome": "error", "abort": report.longrepr, "bad_usage": call.excinfo.errisinstance(BadInput)}
            item.session.shouldstop = "no spec can run"
        elif report.failed:
            data |= self._explain(item, call, report)
        elif report.skipped:
            reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else None
            outcome = "known_failure" if reason is None else "unsupported" if state.unsupported else "skipped"
            reason = self._redaction.redactor().text(reason or getattr(report, "wasxfail", ""))
            data |= {"outcome": outcome, "reason": reason}
        elif report.when == "call" and claims.known_failure(spec, self._target):
            data["reason"] = "it is declared as a known failure, and has passed"
        self._redaction.clean(report)
        if state.context:
            data["steps"] = _steps(state.context, self._redaction.redactor(thorough=False))
        if report.when == "teardown":
            state.kube = state.context = None  # Or every spec's history would stay in memory.

    def _explain(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> dict[str, Any]:
        spec, state = item.stash[SPEC], item.stash[STATE]
        error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
        at = error.at if isinstance(error, ExpectationFailed) else None
        step = state.context.steps.blame(error, at) if state.context and report.when != "teardown" else None
        dump, is_environment = dumps.Dump(), isinstance(error, ClusterError | RunAborted)
        if state.kube and state.context and report.when != "teardown":
            is_environment |= self._gather(item, state.kube, state.context, dump, error, at or time.time())
        redactor = self._redaction.redactor()

        if call.excinfo is None or isinstance(error, ExpectationFailed | KubeproofError):
            title, message, location = None, str(error), _location(item, call)
        else:
            title = redactor.text(call.excinfo.exconly(tryshort=True)).partition("\n")[0]
            message, location = self._traceback(item, call.excinfo), None
        folder = self._run.out / output.FAILURES / dumps.safe_name(spec.id)
        if REPETITION in item.stash:
            folder /= f"run-{item.stash[REPETITION]}"
        if attempt := item.stash.get(ATTEMPT, None):
            folder /= dumps.safe_name(str(attempt.fault or "clean"))
        screen = Screen(
            title=f"{spec.id}: {spec.requirement}" if spec.requirement else title,
            faults=[firing.fault.sentence for firing in state.context.firings if firing.at] if state.context else [],
            step=redactor.text(step.title) if step else None,
            location=location,
            is_traceback=title is not None,
            message=redactor.text(message),
            causes=[redactor.text(cause) for cause in dump.causes],
            replay=self._replay(item, spec, state.context),
        )
        attachments = self._store(dump, screen, folder, redactor) if dump.files else []
        screen.dump_problems = [redactor.text(problem) for problem in dump.problems]
        report.longrepr = screen.render()

        outcome, reason = "failed" if report.when == "call" and not is_environment else "error", None
        declared = claims.known_failure(spec, self._target)
        if outcome == "failed" and declared and re.search(declared.match or "", f"{screen.step}\n{screen.message}"):
            outcome, reason = "known_failure", declared.reason
            report.outcome, report.wasxfail = "skipped", reason
        state.failed = state.failed or outcome != "known_failure"
        namespace = state.context and state.context.namespace
        evidence = {
            "attachments": attachments,
            "summary": screen.summary,
            "causes": screen.causes,
            "replay": screen.replay,
            "timeline": (timeline := _timeline(dump, redactor)),
            "timeline_omitted": len(dump.moments) - len(timeline),
        }
        return {"outcome": outcome, "reason": reason, "namespace": namespace, **evidence}

    def _gather(
        self,
        item: pytest.Item,
        kube: Kube,
        context: SpecContext,
        dump: dumps.Dump,
        error: BaseException,
        failed_at: float,
    ) -> bool:
        """Fill the dump, and say whether the environment is to blame."""
        fault, vanished = context.reservation.error, []
        if isinstance(fault, RunAborted):
            return True
        if fault and fault is not error:
            dump.suspect(str(fault))
        with dump.gathering("the fake nodes"):
            if vanished := vanished_nodes(context):
                dump.suspect(
                    f"something other than this spec removed the fake node {', '.join(vanished)}, as a cloud's node "
                    "controller does. That is a fault of the environment, not of the operator"
                )
        outage = next((each.watch.outage for each in context.history.streams.values() if each.watch.outage), None)
        if outage and not fault:
            dump.suspect(f"the API server was away during this spec, so it says nothing of the operator: {outage}")
        dumps.gather(dump, context, self._redaction.redactor, kube.operator.log, failed_at)
        if not (outage or dump.problems):
            self._redaction.read_secrets()
        context.history.guards.clear()  # So that a hook may wait.
        with dump.gathering("an after-failure hook"):
            item.ihook.pytest_kubeproof_after_failure(kube=kube, dump=dump)
        return bool(vanished or outage) or isinstance(fault, ClusterError)

    def _store(self, dump: dumps.Dump, screen: Screen, folder: Path, redactor: Redactor) -> list[str]:
        screen.dump_problems = dump.problems
        dump.attach("summary.txt", screen.render(whole=True) + "\n")
        with dump.gathering("writing it"):
            output.mark(self._run.out)
        files = dumps.write(dump, folder, redactor)
        if files:
            screen.dump = _shortest(folder)
        for file in files:
            allure.attach.file(file, file.name, allure.attachment_type.TEXT)  # For pytest's own --alluredir.
        return [str(file.relative_to(self._run.out)) for file in files]

    def _traceback(self, item: pytest.Item, excinfo: pytest.ExceptionInfo[BaseException]) -> str:
        """Short unless another style is asked for: the long one prints every argument, and fills the screen."""
        if self._config.option.tbstyle != "auto":
            return str(item.repr_failure(excinfo))
        own = excinfo.traceback.cut(path=item.path).filter(excinfo)
        plumbing = ("/_pytest/", "/pluggy/", "/kubeproof/plugin/")
        excinfo.traceback = own.filter(lambda entry: not any(part in str(entry.path) for part in plumbing)) or own
        return str(excinfo.getrepr(style="short", tbfilter=False))

    def _replay(self, item: pytest.Item, spec: Spec, context: SpecContext | None) -> str:
        settings = self._run.settings
        if settings.cluster == "auto" and context and context.reservation.facts.cluster != "existing":
            settings = dataclasses.replace(settings, cluster=context.reservation.facts.cluster)
        attempt, groups = item.stash.get(ATTEMPT, None), [*ENVIRONMENT]
        if attempt and attempt.fault:
            settings = dataclasses.replace(settings, faults=False, fault_budget=None, fault=str(attempt.fault))
            groups.append("faults")
        if spec.suite:
            focus = "^" + re.escape(spec.id).replace("\\-", "-") + "$"
            words = ["kubeproof", "run", spec.suite, f"--focus={focus}", f"--seed={self._run.seed}"]
            return shlex.join([*words, *settings.flags(groups)])
        test = _shortest(item.path) + "".join(item.nodeid.partition("::")[1:])
        return shlex.join(["pytest", test, f"--kube-seed={self._run.seed}", *settings.flags(groups, "kube-")])


def _is_ours(call: pytest.CallInfo[None]) -> bool:
    return call.excinfo is not None and call.excinfo.errisinstance(KubeproofError)


def _steps(context: SpecContext, redactor: Redactor) -> list[dict[str, Any]]:
    return [
        {
            "title": redactor.text(step.title),
            "depth": step.depth,
            "started": step.started,
            "seconds": round((step.ended or time.time()) - step.started, 3),
            "failed": step.failed,
        }
        for step in context.steps.all
    ]


def _timeline(dump: dumps.Dump, redactor: Redactor) -> list[dict[str, Any]]:
    latest = dump.moments[-_MOMENTS:]
    marks = [moment for moment in dump.moments[:-_MOMENTS] if moment.object is None]
    return [
        moment.model_dump()
        | {"object": moment.object and redactor.text(moment.object), "text": redactor.text(moment.text)[:_MOMENT_TEXT]}
        for moment in (*marks, *latest)
    ]


def _location(item: pytest.Item, call: pytest.CallInfo[None]) -> str | None:
    """The innermost line of the spec's own file."""
    lines = [entry.lineno + 1 for entry in (call.excinfo.traceback if call.excinfo else ()) if entry.path == item.path]
    return f"{_shortest(item.path)}:{lines[-1]}" if lines else None


def _shortest(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
