"""The engine of `check` as pytest sees it: one spec for each rule, and regression tests that replay a finding."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import psutil
import pytest

from kubeproof.api import name_of
from kubeproof.check import samples, stored
from kubeproof.check.dialect import Dialect
from kubeproof.check.engine import Engine, Outcome
from kubeproof.check.execution.environment import Environment
from kubeproof.check.others import refuse_if_in_use
from kubeproof.check.rendering.reports import children_of, report_of, stored_of, without_local_paths
from kubeproof.check.rule import NotJudged
from kubeproof.check.scenario import Sample
from kubeproof.check.tally import NO_TIME
from kubeproof.check.triage import Bug
from kubeproof.debug.redaction import redactor_for, runnable_file
from kubeproof.errors import BadInput, BadTarget, ClusterError, KubeproofError
from kubeproof.kube.findings import Finding
from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import REPETITION, RUN, is_rule
from kubeproof.plugin.running.failure import replay_command
from kubeproof.plugin.running.findings import SpecFindings
from kubeproof.plugin.running.reservations import Reservations
from kubeproof.plugin.running.state import STATE
from kubeproof.supervisor.client import Reservation
from kubeproof.system.console import say
from kubeproof.system.redaction.finding import secrets_in
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets
from kubeproof.targets.inference import Controller, operator_container
from kubeproof.targets.target import Target, load_release
from kubeproof_reports import findings, output
from kubeproof_reports.findings import headline
from kubeproof_reports.results import Against, Check, NotUp
from kubeproof_reports.words import printable

_SUITE = "operator"
_LEAST_AGAINST = {"cases": 10}  # A gate that had time for fewer would pass almost any change.


class Checking:
    """The engine's host, for one of its runs."""

    def __init__(self, items: list[pytest.Item], target: Target | None, reservations: Reservations) -> None:
        if target is None:
            raise BadInput("there is no operator to check; name one with --target")
        self._items = {item.stash[SPEC].id: item for item in items}
        self._config = items[0].config
        self._run = self._config.stash[RUN]
        self._settings = self._run.settings_for(target.path)
        self._target = target
        self._reservations = reservations
        self._redactor = redactor_for(target)
        self._secrets: SharedSecrets | None = None
        self._controller: Controller | None = None
        self._operator = target.name
        self._outcome: Outcome | None = None
        self._sinks = {id: self._sink(item) for id, item in self._items.items()}
        self._problems: list[str] = []

    def reserve(self, number: int, release: Path | None) -> Reservation | None:
        return self._reservations.for_engine(number, release)

    def say(self, text: str) -> None:
        say(printable(self._shown(text)))

    def on_ready(self, environment: Environment, given: list[Sample]) -> None:
        operator = environment.operator
        self._secrets, self._controller = self._secrets or SharedSecrets(environment.run_folder), operator.controller
        self._redactor.keep_readable([[each.manifest, *each.beside] for each in given])
        self._redactor.names |= {name_of(obj) for each in given for obj in (each.manifest, *each.beside)}
        self._operator = f"{operator.name} {operator.version or ''}".strip()
        if operator.controller and not operator.version:
            image = operator_container(environment.client.get(operator.controller.reference), None).get("image")
            self._operator += f", whose install names the image {image}"

    def on_finding(self, bug: Bug) -> None:
        self._report(bug)
        self.say(f"found {headline(bug.id, bug.violation.title)}")

    def judge(self, item: pytest.Item) -> None:
        """The first rule's spec runs the engine for them all."""
        __tracebackhide__ = True
        if self._outcome is None:
            try:
                with self._uncaptured():
                    self._outcome = self._check(item)
            except KubeproofError as error:
                item.stash[STATE].aborts_run = True
                raise type(error)(self._shown(str(error))) if isinstance(error, BadInput) else error from None
        self._conclude(item, self._outcome)

    def replay(self, data: object) -> None:
        __tracebackhide__ = True
        finding = stored.parse(data, "the finding of this test")
        sample = finding.scenario.sample
        dialect = self._dialect(samples=[sample.file])
        refuse_if_in_use(self._settings, self._target, self._run.id, [sample.manifest, *sample.beside])
        try:
            with self._uncaptured():
                trial = Engine(self, self._run.id, self._run.seed, self._settings, dialect).replay(finding)
        except NotJudged as reason:
            pytest.skip(str(reason))
        except BadTarget as error:
            raise ClusterError(f"the finding no longer fits this operator: {self._shown(str(error))}") from None
        found = [each for each in trial.seen if each.is_crash or each.violation.instance == finding.instance]
        if found:
            self._learn_from(trial.trace)
            violation = found[0].violation
            lines = findings.comparison_of(violation.wanted, violation.seen)
            text = "\n".join([f"{finding.rule} {violation.instance}: {violation.title}", *lines])
            pytest.fail(self._shown(text), pytrace=False)
        if trial.trace and (refusal := trial.trace.last.refusal) and refusal.code == 400:
            raise ClusterError(f"the finding no longer fits the schema: {self._shown(refusal.message)}")
        if trial.why_not_judged and finding.scenario.rule == finding.rule:
            pytest.skip(self._shown(trial.why_not_judged))
        if trial.seen and trial.trace and len(trial.trace.records) < len(finding.scenario.steps):
            pytest.skip(self._shown(f"another violation came first: {trial.seen[0].violation.title}"))

    def _dialect(self, **defaults: object) -> Dialect:
        dialect: Dialect = claims.dialect_of(_SUITE, self._target, defaults)
        return dialect

    def _check(self, item: pytest.Item) -> Outcome:
        dialect = self._dialect()
        self._redactor.keep_readable(dialect.model_dump(mode="json", exclude={"data"}))
        files = samples.read_files(dialect.samples)
        refuse_if_in_use(self._settings, self._target, self._run.id, [obj for each in files.values() for obj in each])
        if dialect.findings and not dialect.findings.is_dir():
            raise BadTarget(f"suites.operator.dialect.findings: {dialect.findings} is not a folder")
        folders = filter(None, (dialect.findings, self._store))
        earlier = [each for folder in folders for each in stored.read_all(folder, self._problems.append)]
        is_first = all(map(is_rule, item.session.items)) and item.stash.get(REPETITION, 1) == 1
        began = psutil.Process(self._run.owner_pid).create_time() if is_first else time.time()
        if dialect.against and (self._settings.shard or self._settings.coverage or self._target.file.coverage):
            raise BadTarget("--against cannot go with --shard or --coverage")
        engine = Engine(self, self._run.id, self._run.seed, self._settings, dialect)
        outcome = engine.check(sorted(self._items), files, earlier, began)
        for copy in (each.baseline.second for each in outcome.subjects):
            self._redactor.names |= {name_of(obj) for obj in (*copy.children, *copy.pods, *copy.claims)}
        for sink in self._sinks.values():
            sink.clear()
        for bug in sorted(outcome.bugs, key=lambda each: (each.doubt is not None, each.violation.is_advice)):
            self._report(bug)
        not_up = [
            NotUp(sample=name, why=self._shown(why), accepted=dialect.why_accepted(f"not-up {name}"))
            for name, why in outcome.not_up.items()
        ]
        notes = [self._shown(each) for each in (*self._problems, *outcome.notes)]
        is_cut_short = any(NO_TIME in each.cases.not_judged for each in outcome.tallies.values())
        minimum = dialect.minimum or (_LEAST_AGAINST if dialect.against and is_cut_short else {})
        reach = outcome.reach
        if reach:
            reach.children = {name: [*map(self._shown, titles)] for name, titles in reach.children.items()}
        self._summary = Check(not_up=not_up, supplied=outcome.supplied, notes=notes, minimum=minimum, reach=reach)
        if outcome.against:
            self._redactor.names |= {*map(name_of, outcome.compared)}
            self._redactor.learn(x for obj in outcome.compared if obj["kind"] != "Secret" for x in secrets_in(obj))
            shown = outcome.against.model_dump() | {"base": self._name_of(Path(outcome.against.base))}
            self._summary.against = Against.model_validate(self._known().strings(shown))
        return outcome

    def _name_of(self, build: Path) -> str:
        other = load_release(build, self._target)
        if other.path == self._target.path:
            return without_local_paths(str(build))
        return other.name if other.name != self._target.name else without_local_paths(str(other.path))

    @property
    def _store(self) -> Path:
        """Runs without --out have a folder each, beside one another."""
        out = self._run.out
        return (out.parent if output.is_default(out) else out) / output.STORED / self._target.name

    def _report(self, bug: Bug) -> None:
        self._learn_from(bug.trial.trace)
        fields = report_of(bug, self._controller)
        self._sinks[bug.rule].report(Finding(**fields, operator=self._operator), is_shown=False)
        if bug.doubt is None and not bug.violation.is_advice:
            text = runnable_file(stored.FILE, fields["files"][stored.FILE], self._known())
            stored.keep(self._store, stored_of(bug), text)

    def _conclude(self, item: pytest.Item, outcome: Outcome) -> None:
        __tracebackhide__ = True
        rule = item.stash[SPEC].id
        sink = item.stash[STATE].findings = self._sinks[rule]
        if self._summary.against and (broken := self._summary.against.broken):
            sink.more = {"check": self._summary.model_dump(), "exercised": "operator"}
            if rule == min(self._items):
                pytest.fail(f"the base acts on this sample, but now {broken}", pytrace=False)
            pytest.skip("a sample no longer works")
        tally = outcome.tallies[rule]
        for subject in outcome.subjects if rule == "OP-01" else ():
            sink.note_children(children_of(subject))
        steps = [
            {"title": f"{self._shown(trial.scenario.title)}: {self._shown(words)}", "depth": 0, "started": trial.began}
            | {"seconds": round(trial.seconds, 3), "failed": words.startswith("failed")}
            for trial, words in tally.outcomes
        ]
        not_judged = {self._shown(why): count for why, count in tally.cases.not_judged.items()}
        sink.more = {
            "cases": tally.cases.model_copy(update={"not_judged": not_judged}).model_dump(),
            "check": self._summary.model_dump(),
            "steps": steps,
            "seconds": round(sum(trial.seconds for trial, _ in tally.outcomes), 3),
            "exercised": "operator",
        }
        if outcome.is_interrupted:
            sink.more["stop"] = ("interrupted", "the run was interrupted")
        elif outcome.error:
            sink.more["stop"] = (
                "bad_usage" if isinstance(outcome.error, BadInput) else "error",
                self._shown(str(outcome.error)),
            )
        has_finding = any(
            each.rule == rule and not (each.doubt or each.accepted or each.violation.is_advice) for each in outcome.bugs
        )
        if tally.errors and not has_finding:
            raise ClusterError(
                self._shown(f"{len(tally.errors)} of its trials failed, the first with: {tally.errors[0]}")
            )
        if not tally.cases.judged:
            only = self._dialect().only
            none = (
                f"it has no case named {only}"
                if only
                else "it has no case" + " in this shard" * bool(self._settings.shard)
            )
            pytest.skip(self._shown(tally.why_none or none))

    def _sink(self, item: pytest.Item) -> SpecFindings:
        return SpecFindings(item, self._known, lambda more: replay_command(item, more, is_portable=True))

    def _known(self) -> Redactor:
        if self._secrets:
            self._redactor.learn(self._secrets.news())
        return self._redactor

    def _learn_from(self, trace: Any) -> None:
        """A child may hold a secret that no Secret does, as in a container's variable."""
        changes = (each for history in (trace.histories.values() if trace else ()) for each in history.changes[-300:])
        for obj in (each.object for each in changes):
            self._redactor.names.add(name_of(obj))
            self._redactor.learn(secrets_in(obj) if obj["kind"] != "Secret" else ())

    def _shown(self, text: str) -> str:
        return self._known().text(text)

    def _uncaptured(self) -> Any:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()
