"""A whole run of `check`: environments, samples, baselines, scenarios, and what came of them."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Protocol

import psutil

from kubeproof.api import Object
from kubeproof.check import samples
from kubeproof.check.coordinator import Coordinator
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Environment, Shared
from kubeproof.check.execution.interpreter import Execution
from kubeproof.check.execution.learning import NeedsToBeAlone
from kubeproof.check.execution.operand_choice import OperandChoice
from kubeproof.check.execution.operator_choice import acting_operator, why_of_another
from kubeproof.check.execution.room import has_room_for_an_environment
from kubeproof.check.execution.workload import Workload
from kubeproof.check.generation.edits import Edits
from kubeproof.check.generation.examples import read_examples
from kubeproof.check.generation.survey import Survey
from kubeproof.check.generation.values import Values
from kubeproof.check.judging import Trial, judge
from kubeproof.check.members import members_of
from kubeproof.check.planning import Plan
from kubeproof.check.rule import OPERANDS, NotJudged, Subject, need_members
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Sample
from kubeproof.check.stored import Stored
from kubeproof.check.tally import EVERY_FIELD, NO_TIME, Tally, reach, tally
from kubeproof.check.trace import Baseline
from kubeproof.check.triage import Bug, Triage
from kubeproof.errors import BadTarget, KubeproofError
from kubeproof.settings import Settings
from kubeproof.supervisor.client import Reservation
from kubeproof.targets.inference import Controller
from kubeproof_reports.results import Reach

_ENDING_SECONDS = 2.5  # For the reports and the clusters' end, with a hundredth of the budget more for their logs.
_LEAST_SECONDS = 35  # For the operator, however long its cluster took to start.
_PROGRESS_SECONDS = 15
_MANY_RULES = 8
_MANY_JOBS = 60
_LEARNT_AT_ONCE = 8
_DRY_RUN_SHARE = 0.15  # Of the budget.
_PAYS_OFF = 4  # A further environment must have this many times as long to work as it takes to start.
_LOAD_SECONDS = 5
_FULL_LOAD = 70  # Per cent.


class Host(Protocol):
    """Whoever runs the engine."""

    def reserve(self, number: int) -> Reservation | None:
        """The first is waited for. A further one is None if the pool has no room."""

    def say(self, text: str) -> None: ...

    def on_ready(self, environment: Environment, given: list[Sample]) -> None: ...

    def on_finding(self, bug: Bug) -> None:
        """As soon as it is confirmed, so that it outlasts a run that is killed."""


@dataclass
class Outcome:
    bugs: list[Bug] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    subjects: list[Subject] = field(default_factory=list)
    not_up: dict[str, str] = field(default_factory=dict)
    """By sample, why."""
    supplied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reach: Reach | None = None
    error: Exception | None = None
    is_interrupted: bool = False


class Engine:
    def __init__(self, host: Host, run: str, seed: int, settings: Settings, dialect: Dialect) -> None:
        self._host = host
        self._seed = seed
        self._settings = settings
        self._dialect = dialect
        self._outcome = Outcome()
        self._environments: list[Environment] = []
        self._adding = threading.Lock()
        self._stopping = threading.Event()
        self._shared = Shared(
            run,
            settings.timeouts,
            dialect.upgrade_from,
            settings.assets,
            secrets.token_bytes(16),
            self._stopping,
            self._note_supplied,
            lambda text: self._note(f"left in the cluster: {text}"),
        )
        self._rules: list[str] = []
        self._began, self._earliest_end = time.time(), 0.0
        self._runs_operands = False
        self._controller: Controller | None = None
        self._dry_run_seconds = 0.0
        self._backlog: Callable[[], int] = lambda: 0
        self._announced: set[str] = set()
        self._shown = time.time()

    def check(self, rules: list[str], files: dict[Path, list[Object]], stored: list[Stored], began: float) -> Outcome:
        """The budget counts from `began`."""
        dialect, outcome, self._rules = self._dialect, self._outcome, rules
        opened = time.time()
        with self._running() as first:
            self._began, self._earliest_end = began, time.time() + _LEAST_SECONDS
            start_seconds = time.time() - opened
            given = _samples_in(first, files)
            examples = read_examples(dialect.examples, {each.kind for each in given})
            self._host.on_ready(first, given)
            ready: list[Callable[[Environment], None]] = []
            is_large = len(rules) >= _MANY_RULES and not dialect.only
            is_planned = threading.Event()
            if is_large:
                self._add_environments(is_planned, ready, start_seconds)
            outcome.subjects = self._learn(first, given, examples)
            deadline = self._deadline
            plan = Plan(rules, outcome.subjects, _shard_of(self._settings))
            jobs = plan.first_jobs(stored)
            if first.is_disturbed:  # By a dry run, whose input a scenario will try again.
                first.recover()
            kinds = len({each.kind for each in given})
            coordinator = Coordinator(rules, plan, dialect, self._budget, deadline, kinds)
            self._backlog = lambda: coordinator.waiting_to_be_alone
            ready.append(lambda environment: self._employ(environment, coordinator))
            self._employ(first, coordinator)
            is_planned.set()
            if not is_large and (
                len(jobs) >= _MANY_JOBS or (self._runs_operands and any(x.is_alone for x in jobs[1:]))
            ):
                self._add_environments(is_planned, ready, start_seconds)
            try:
                coordinator.run(jobs, lambda found: self._on_tick(found, coordinator, plan, deadline))
            except KeyboardInterrupt:
                outcome.is_interrupted = True
            self._stopping.set()
            coordinator.await_trials(first.seconds("cleanup") * 2 if first.facts.is_shared else 0.5)
            outcome.bugs, outcome.error, trials = coordinator.triage().bugs, coordinator.error, coordinator.trials[:]
            why = "the run ended early" if outcome.is_interrupted or outcome.error else NO_TIME
            for bug in outcome.bugs if why != NO_TIME else ():
                bug.doubt = bug.doubt and bug.doubt.replace("the budget ended", why)
            outcome.tallies = {rule: tally(rule, plan, trials, outcome.bugs, why) for rule in rules}
            outcome.reach = reach(outcome.subjects, trials) if EVERY_FIELD in plan.active and not dialect.only else None
            for note in plan.notes:
                self._note(note)
        return outcome

    def replay(self, stored: Stored) -> Trial:
        """Alone, and on the sample that it was stored with. Raises NotJudged."""
        scenario = stored.scenario
        with self._running() as environment:
            objects = [scenario.sample.manifest, *scenario.sample.beside]
            _samples_in(environment, {Path(scenario.sample.file): objects})
            self._host.on_ready(environment, [scenario.sample])
            if lacking := [each for each in RULES[scenario.rule].needs if each not in environment.can]:
                raise NotJudged(lacking[0].value)
            if RULES[scenario.rule].feature == OPERANDS:
                self._dialect = self._dialect.model_copy(update={"operands": "real"})
            [subject] = self._learn(environment, [scenario.sample], [])
            if RULES[scenario.rule].feature == OPERANDS:
                need_members(subject)
            environment.prepare_for(scenario.sample, subject.baseline)
            environment.restarts.enter()
            execution = Execution(environment, scenario, subject.baseline, RULES[scenario.rule], is_alone=True)
            return judge(execution.run(), [stored.rule])

    @property
    def _budget(self) -> float:
        return self._dialect.seconds(runs_operands=self._runs_operands)

    @property
    def _deadline(self) -> float:
        return max(self._began + 0.99 * self._budget - _ENDING_SECONDS, self._earliest_end)

    @contextlib.contextmanager
    def _running(self) -> Iterator[Environment]:
        try:
            first = self._open(0)
            assert first
            yield first
        finally:
            self._stopping.set()
            with self._adding:
                environments, self._environments = self._environments, []
            for each in environments:
                each.close()

    def _open(self, number: int) -> Environment | None:
        if (reservation := self._host.reserve(number)) is None:
            return None
        try:
            environment = Environment(reservation, self._shared)
        except Exception:
            reservation.release()
            raise
        with self._adding:
            if not self._stopping.is_set():
                self._environments.append(environment)
                return environment
        environment.close()
        return None

    def _add_environments(
        self, is_planned: threading.Event, ready: list[Callable[[Environment], None]], start_seconds: float
    ) -> None:
        """The second spares the first its restarts. Each further one needs a processor that is not yet full, or
        trials that wait to be alone, which take little of one."""
        first = self._environments[0]

        def is_worth_it(number: int) -> bool:
            while not self._stopping.is_set() and time.time() < self._deadline - _PAYS_OFF * start_seconds:
                if number == 1 or psutil.cpu_percent(_LOAD_SECONDS) < _FULL_LOAD or self._backlog() >= number:
                    return not self._stopping.is_set()
            return False

        def spares_the_operands(number: int) -> bool:
            if number == 1 or not self._runs_operands:
                return True
            baselines = (each.baseline for each in self._outcome.subjects)
            return has_room_for_an_environment(first.reservation.memory_for_operands(), baselines)

        def add() -> None:
            most = self._dialect.environments or min((os.cpu_count() or 1) + 2, 6)
            for number in range(1, most):
                try:
                    environment = self._open(number) if is_worth_it(number) and spares_the_operands(number) else None
                except KubeproofError:  # The supervisor ends the run with it.
                    return
                if environment is None:
                    return
                is_planned.wait()
                ready[0](environment)

        threading.Thread(target=add, name="environments", daemon=True).start()

    def _employ(self, environment: Environment, coordinator: Coordinator) -> None:
        subjects = self._outcome.subjects
        if self._controller:
            environment.switch_operator(self._controller)
        for each in subjects:
            environment.prepare_for(each.sample, each.baseline)
        coordinator.add_environment(Workload(environment, [each.baseline for each in subjects]))

    def _learn(self, environment: Environment, given: list[Sample], examples: list[Object]) -> list[Subject]:
        """All at once, and then one by one those that cannot be told apart in that way."""
        began, choice = time.time(), OperandChoice(environment, self._dialect, self._announce)

        def attempt(sample: Sample, is_alone: bool) -> Baseline | None:
            if time.time() > (began + self._deadline) / 2 and sample is not given[0]:  # The rest is for the rules.
                return None
            try:
                baseline = choice.baseline_of(sample, is_alone=is_alone)
            except NeedsToBeAlone:
                return None
            if baseline.has_real_pods and not baseline.why_not_up and (count := len(members_of(baseline.second))):
                self._host.say(f"{sample.file} is up, with {count} of its pods ready")
            self._runs_operands |= baseline.has_real_pods and environment.operands.are_local
            return baseline

        for sample in given:
            environment.prepare_for(sample, None)
        with ThreadPoolExecutor(_LEARNT_AT_ONCE) as threads:
            try:
                learnt = [*threads.map(lambda each: attempt(each, False) if given[1:] else None, given)]
            except BaseException:
                self._stopping.set()
                raise
        subjects: list[Subject] = []
        for sample, known in zip(given, learnt, strict=True):
            if environment.is_disturbed:
                environment.recover()
            baseline = known or attempt(sample, True)
            if why := baseline.why_not_up if baseline else f"it was not tried, as {NO_TIME}":
                self._outcome.not_up[sample.file] = why
                self._host.say(f"{sample.file} is not up: {why}")
            if baseline:
                survey = self._survey(environment, sample, baseline, [*(each.manifest for each in given), *examples])
                facts = (self._dialect, str(self._seed), environment.can, not subjects)
                subjects.append(Subject(sample, baseline, survey, *facts))
        if environment.is_disturbed:  # At a deletion, which its own rules will judge.
            environment.recover()
        return self._of_the_operator(environment, subjects)

    def _of_the_operator(self, environment: Environment, subjects: list[Subject]) -> list[Subject]:
        """Settles which workload that is, and leaves out the samples of any other."""
        self._controller = controller = acting_operator(environment.operator, [each.baseline for each in subjects])
        others = {x.sample.file: why for x in subjects if (why := why_of_another(controller, x.baseline))}
        if others and len(others) == len(subjects):
            raise BadTarget("; ".join(f"{file} cannot be judged, as {why}" for file, why in others.items()))
        if environment.operator.alternatives and not any(each.baseline.writers for each in subjects):
            raise BadTarget("no workload wrote anything for a sample, so name the operator's with --operator")
        for file, why in others.items():
            self._outcome.not_up[file] = f"it was not tried, as {why}"
            self._host.say(f"{file} is not tried, as {why}")
        kept = [each for each in subjects if each.sample.file not in others]
        if controller and controller != environment.operator.controller:
            environment.prepare_for(kept[0].sample, kept[0].baseline)
            environment.switch_operator(controller)
            self._host.on_ready(environment, [each.sample for each in kept])
        if why := environment.operator.why_chosen:
            self._announce(f"the operator is {controller}, as {why}")
        elif controller:
            self._host.say(f"the operator is {controller}")
        return [replace(each, is_first=each is kept[0]) for each in kept] if others else kept

    def _survey(self, environment: Environment, sample: Sample, baseline: Baseline, examples: list[Object]) -> Survey:
        identity, facts = itemgetter("apiVersion", "kind"), environment.facts
        alike = [obj for obj in examples if "apiVersion" in obj and identity(obj) == identity(sample.manifest)]
        values = Values(self._settings.workload_image, alike, facts.cluster == "local" and not facts.is_shared)
        schema = samples.schema_of(environment.client, sample.manifest)
        edits = Edits(sample.manifest, schema, values, self._dialect.values)

        def dry_run(manifest: Object) -> str | None:
            """A slow webhook must not use the budget up. What is not asked here, a scenario finds out."""
            if self._dry_run_seconds > _DRY_RUN_SHARE * self._budget and not self._dialect.only:
                return None
            began, refusal = time.time(), environment.dry_run(sample, baseline, manifest)
            self._dry_run_seconds += time.time() - began
            return refusal

        return Survey(edits, self._dialect, dry_run, str(self._seed), _shard_of(self._settings))

    def _on_tick(self, found: Triage | None, coordinator: Coordinator, plan: Plan, deadline: float) -> None:
        for bug in found.bugs if found else ():
            if not (bug.doubt or bug.accepted or bug.violation.is_advice or bug.id in self._announced):
                self._announced.add(bug.id)
                self._host.on_finding(bug)
        if time.time() > self._shown + _PROGRESS_SECONDS:
            self._shown = time.time()
            scenarios = (each.scenario for each in coordinator.trials if each.scenario.is_case)
            tried = {(each.rule, each.sample.file, case) for each in scenarios for case in each.cases}
            known = [each for rule, each in plan.cases.copy().items() if rule in self._rules]
            cases, rules = sum(map(len, known)), sum(map(bool, known))
            done = f"tried {len(tried)} of {cases} cases, of {len({rule for rule, *_ in tried})} of {rules} rules"
            self._host.say(f"{done}; {len(self._announced)} found; at most {deadline - time.time():.0f} s left")

    def _note_supplied(self, text: str) -> None:
        if text not in self._outcome.supplied:
            self._outcome.supplied.append(text)
            self._host.say(f"supplied {text}")

    def _announce(self, text: str) -> None:
        if text not in self._outcome.notes:
            self._outcome.notes.append(text)
            self._host.say(text)

    def _note(self, text: str) -> None:
        if text not in self._outcome.notes:
            self._outcome.notes.append(text)


def _samples_in(environment: Environment, files: dict[Path, list[Object]]) -> list[Sample]:
    objects = [obj for each in files.values() for obj in each]
    samples.await_kinds(environment.client, objects, environment.seconds("reaction"))
    return samples.samples_in(environment.client, files)


def _shard_of(settings: Settings) -> tuple[int, int]:
    index, _, count = (settings.shard or "1/1").partition("/")
    return int(index), int(count)
