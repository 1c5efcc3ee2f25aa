"""The end of a run: its reports, its exit status, and what becomes of its cluster."""

import os
import shlex
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pytest

from kubeproof.debug.dump import safe_name
from kubeproof.debug.redaction import redactor_for
from kubeproof.plugin.reporting.results import UNFINISHED, ResultCollector
from kubeproof.plugin.run import Run
from kubeproof.supervisor import client, kept
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.protocol import RunSummary
from kubeproof.targets.inputs import inputs_of
from kubeproof.targets.target import load_target
from kubeproof_reports import findings, github, output, words
from kubeproof_reports.results import EXIT_STATUS, Coverage, Environment, Results, Shard, SpecResult


def prepare_out(run: Run, paths: list[str]) -> None:
    try:
        output.prepare(run.out, lambda: inputs_of(run.settings, paths))
    except OSError as error:
        raise pytest.UsageError(f"cannot write reports to {run.out}: {error.strerror}") from None


class SessionEnd:
    def __init__(self, run: Run, collector: ResultCollector, started: float, selected: int, *, reporting: bool) -> None:
        self.lines: list[tuple[str, dict[str, bool]]] = []
        """The last that the terminal shows, each with its markup."""
        self._run = run
        self._collector = collector
        self._started = started
        self._selected = selected
        self._reporting = reporting
        self._folder = RunFolder(run.id)
        self._summary = RunSummary()

    def release_workers(self) -> None:
        """Ends any wait that is still going on, so that the workers can clean up and exit."""
        is_red = any(result.outcome in ("failed", "error") for result in self._collector.results.values())
        # What `check` has passed is worth as much as the work that the operator's log shows.
        check, stopped = self._collector.check, self._collector.stopped
        wants_logs = self._reporting and (check or ((is_red or stopped) and not self._is_interrupted))
        has_error = stopped or any(result.outcome == "error" for result in self._collector.results.values())
        out = self._run.out if wants_logs else None
        self._summary = client.finish(
            self._run.id,
            out,
            only_operators=bool(check and not has_error),
            write_coverage_to=self._run.out if self._reporting else None,
        )
        if self._summary.error:  # Even one that no spec noticed.
            operator = self._summary.facts and self._summary.facts.operator
            redactor = redactor_for(load_target(operator.target) if operator else None)
            self._collector.stop("error", redactor.text(self._summary.error))

    def write_reports(self, pytest_status: int) -> int:
        """Returns the exit status. Without --kube-out it is pytest's own, unless the run as a whole went wrong."""
        verdict, reason = self._collector.verdict(self._selected, pytest_status, is_shard=bool(self._run.shard))
        specs = sorted(self._collector.results.values(), key=lambda spec: (spec.suite or "", spec.id))
        for spec in specs:
            if spec.message == UNFINISHED:
                spec.findings = findings.stored_in(self._run.out / output.FAILURES / safe_name(spec.id))
                spec.attachments += findings.attachments_of(spec.findings, self._run.out)
            if spec.outcome == "passed" and spec.reason:
                self._say(f"{spec.id}: {spec.reason}; remove it from the target file", "yellow")
            if spec.is_flaky:
                self._say(f"{spec.id} is flaky: {words.runs_of(spec)}", "yellow")
        if not self._reporting:
            if self._collector.stopped is None or self._is_interrupted:
                return pytest_status
            self._say(self._collector.stopped[1], "red")
            return EXIT_STATUS[verdict]
        from kubeproof_reports.writing import write_reports  # A plain pytest run does without its templates.

        self._summarise_findings(specs)
        coverage = self._summarise_coverage()
        settings, facts = self._run.settings, self._summary.facts
        shard = Shard(**self._run.shard) if self._run.shard else None
        if verdict == "nothing_passed" and shard and shard.selection and not shard.share:
            reason = f"the selection has fewer specs than there are shards, and shard {settings.shard} got none"
        results = Results(
            kubeproof=version("kubeproof"),
            run=self._run.id,
            seed=self._run.seed,
            started=datetime.fromtimestamp(self._started, UTC),
            seconds=round(time.time() - self._started, 3),
            verdict=verdict,
            reason=reason,
            environment=Environment.model_validate(facts, from_attributes=True) if facts else None,
            options=[flag for flag in settings.flags() if flag.startswith(("--repeat", "--fault"))],
            shard=shard,
            selected=self._selected // settings.repeat,
            check=self._collector.check,
            coverage=coverage,
            specs=specs,
        )
        try:
            write_reports(results, self._run.out)
        except OSError as error:
            self._say(f"cannot write reports to {self._run.out}: {error.strerror}", "red")
            return EXIT_STATUS["error" if verdict == "passed" else verdict]
        if os.environ.get("GITHUB_ACTIONS") == "true":
            self._tell_github(results)
        colour = "green" if verdict == "passed" else "red" if results.exit_status else "yellow"
        if reason:
            self._say(reason, colour)
        self._say(f"{words.headline(results)}; reports in {self._run.out}", colour)
        return results.exit_status

    def tear_down(self) -> None:
        facts = self._summary.facts
        if facts and self._summary.kept_specs:
            self._say("kept the objects of the failed specs. To look:", "yellow")
            for spec, (namespace, kubeconfig) in self._collector.failed_namespaces.items():
                look = ["kubectl", f"--kubeconfig={kubeconfig}", f"--namespace={namespace}", "get", "all"]
                self.lines.append((f"  {shlex.join(look)}  # {spec}", {}))
            self._say("to remove them: kubeproof clean", "yellow")
            if not self._folder.read("attached"):
                kept.keep(self._folder, kept.FOR_FAILED_SPECS, facts.cluster)
                return
        if problem := self._folder.remove():
            self._say(f"not all was removed: {problem}\nTry `kubeproof clean`.", "red")

    def _tell_github(self, results: Results) -> None:
        self.lines += [(line, {}) for line in github.annotations(results)]
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with Path(summary).open("a", encoding="utf-8") as file:
                    file.write(github.job_summary(results))
            except OSError as error:
                self._say(f"cannot write the job's summary to {summary}: {error.strerror}", "yellow")

    def _summarise_findings(self, specs: list[SpecResult]) -> None:
        for heading, lines in findings.summary_of(specs, self._collector.check):
            if lines:
                self.lines += [(f"{heading}:", {"bold": True}), *((f"  {words.printable(each)}", {}) for each in lines)]

    def _summarise_coverage(self) -> Coverage | None:
        coverage = self._summary.coverage
        if isinstance(coverage, str):
            self._say(f"there is no coverage: {words.printable(coverage)}", "yellow")
            return None
        if coverage:
            lines = words.coverage_of(coverage)
            self.lines += [("Coverage:", {"bold": True}), *((f"  {words.printable(each)}", {}) for each in lines)]
        return coverage

    @property
    def _is_interrupted(self) -> bool:
        return self._collector.stopped is not None and self._collector.stopped[0] == "interrupted"

    def _say(self, text: str, colour: str) -> None:
        self.lines.append((f"kubeproof: {text}", {colour: True}))
