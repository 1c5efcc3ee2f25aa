"""A whole run of `check`: environments, samples, baselines, scenarios, and what came of them."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import psutil

from kubeproof.api import Object
from kubeproof.check import samples
from kubeproof.check.against.base import Base, Learnt, as_the_base_takes, between_installs
from kubeproof.check.coordinator import Coordinator
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Environment, Shared
from kubeproof.check.execution.environments import Environments, Opening
from kubeproof.check.execution.interpreter import Execution
from kubeproof.check.execution.learning import SampleFails
from kubeproof.check.execution.room import has_room_for_an_environment
from kubeproof.check.execution.workload import Workload
from kubeproof.check.generation.examples import read_examples
from kubeproof.check.judging import Trial, judge
from kubeproof.check.partner import Partner
from kubeproof.check.planning import Job, Plan
from kubeproof.check.rule import OPERANDS, Need, NotJudged, Subject, need_members
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Sample
from kubeproof.check.stored import Stored
from kubeproof.check.subjects import Learner, Voice, shard_of
from kubeproof.check.tally import EVERY_FIELD, NO_TIME, Tally, reach, tally
from kubeproof.check.triage import Bug, Triage
from kubeproof.errors import BadTarget, KubeproofError
from kubeproof.settings import Settings
from kubeproof.supervisor.client import Reservation
from kubeproof.targets.inference import Controller
from kubeproof_reports.results import Against, Reach

_ENDING_SECONDS = 2.5  # For the reports and the clusters' end, with a hundredth of the budget more for their logs.
_LEAST_SECONDS = 35  # For the operator, however long its cluster took to start.
_LEAST_SHARE = 0.75  # Of the time that two builds took to start and to show their samples, for their trials.
_PROGRESS_SECONDS = 15
_MANY_RULES = 8
_MANY_JOBS = 60
_PAYS_OFF = 4  # A further environment must have this many times as long to work as it takes to start.
_LOAD_SECONDS = 5
_FULL_LOAD = 70  # Per cent.


class Host(Protocol):
    """Whoever runs the engine."""

    def reserve(self, number: int, release: Path | None) -> Reservation | None:
        """The first is waited for. A further one is None if the pool has no room. `release` is another build."""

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
    against: Against | None = None
    compared: list[Object] = field(default_factory=list)
    """The children of both builds, which may hold secrets that `against` quotes."""
    error: Exception | None = None
    is_interrupted: bool = False


class Engine:
    def __init__(self, host: Host, run: str, seed: int, settings: Settings, dialect: Dialect) -> None:
        self._host = host
        self._seed = seed
        self._settings = settings
        self._dialect = dialect
        self._outcome = Outcome()
        self._stopping = threading.Event()
        self._shared = Shared(
            run,
            settings.timeouts,
            dialect.against or dialect.upgrade_from,
            settings.assets,
            secrets.token_bytes(16),
            self._stopping,
            self._note_supplied,
            lambda text: self._note(f"left in the cluster: {text}"),
        )
        self._environments = Environments(host.reserve, self._shared)
        self._rules: list[str] = []
        self._began, self._earliest_end = time.time(), 0.0
        self._learner = Learner(seed, settings, dialect, Voice(host.say, self._announce), lambda: self._deadline)
        self._controller: Controller | None = None
        self._of_the_base: Opening | None = None
        self._for_the_upgrade: Opening | None = None
        self._backlog: Callable[[], int] = lambda: 0
        self._announced: set[str] = set()
        self._shown = time.time()

    def check(self, rules: list[str], files: dict[Path, list[Object]], stored: list[Stored], began: float) -> Outcome:
        """The budget counts from `began`."""
        dialect, outcome, self._rules = self._dialect, self._outcome, rules
        opened = time.time()
        with ThreadPoolExecutor(1) as aside, self._running(dialect.against) as first:
            self._began, self._earliest_end = began, time.time() + _LEAST_SECONDS
            start_seconds = time.time() - opened
            given = _samples_in(first, files)
            examples = read_examples(dialect.examples, {each.kind for each in given})
            self._host.on_ready(first, given)
            learning = aside.submit(self._learn_base, first, given, examples) if dialect.against else None
            ready: list[Callable[[Environment], None]] = []
            is_large = len(rules) >= _MANY_RULES and not dialect.only
            is_planned = threading.Event()
            if is_large and not learning:
                self._add_environments(first, is_planned, ready, start_seconds)
            try:
                outcome.subjects, base = self._learn(first, given, examples), None
            except SampleFails as failure:
                if learning is None or learning.exception():
                    raise
                return self._conclude_from(failure, first, learning.result())
            if learning:
                base = Base(*learning.result(), first, outcome.subjects)
                outcome.subjects = base.subjects
                self._note_what_is_not_compared(base.subjects)
                base.start(rules, self._budget)
            plan = Plan(rules, outcome.subjects, shard_of(self._settings))
            jobs = plan.first_jobs(stored)
            if base:  # A machine that was slow to get this far is slow at trials too.
                self._earliest_end = max(self._earliest_end, time.time() + _LEAST_SHARE * (time.time() - opened))
            deadline = self._deadline
            if first.is_disturbed:  # By a dry run, whose input a scenario will try again.
                first.recover()
            kinds = len({each.kind for each in given})
            partner = base.comparison if base else Partner()
            coordinator = Coordinator(rules, plan, dialect, self._budget, deadline, kinds, partner)
            self._backlog = lambda: coordinator.waiting_to_be_alone
            ready.append(lambda environment: self._employ(environment, coordinator, outcome.subjects))
            self._employ(first, coordinator, outcome.subjects)
            self._begin_the_upgrade(coordinator, jobs)
            is_planned.set()
            if not (is_large or base) and (
                len(jobs) >= _MANY_JOBS or (self._learner.runs_operands and any(x.is_alone for x in jobs[1:]))
            ):
                self._add_environments(first, is_planned, ready, start_seconds)
            try:
                coordinator.run(jobs, lambda found: self._on_tick(found, coordinator, plan, deadline, base))
            except KeyboardInterrupt:
                outcome.is_interrupted = True
            self._stopping.set()
            coordinator.await_trials(first.seconds("cleanup") * 2 if first.facts.is_shared else 0.5)
            outcome.bugs, outcome.error, trials = coordinator.triage().bugs, coordinator.error, coordinator.trials[:]
            if base:
                base.comparison.is_over = True
                outcome.bugs = base.comparison.bugs(coordinator.triage(), trials, has_several_kinds=kinds > 1)
                outcome.against = base.outcome(str(dialect.against), outcome.bugs)
                outcome.compared = base.comparison.compared()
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
        return self._dialect.seconds(runs_operands=self._learner.runs_operands)

    @property
    def _deadline(self) -> float:
        share = 0.97 if self._learner.runs_operands else 0.99  # Real pods take a while to stop, and leave volumes.
        return max(self._began + share * self._budget - _ENDING_SECONDS, self._earliest_end)

    @contextlib.contextmanager
    def _running(self, against: Path | None = None) -> Iterator[Environment]:
        try:
            opening = self._environments.open()
            if against:
                self._of_the_base = self._environments.open(against)
                if any(Need.PREVIOUS in RULES[each].needs for each in self._rules) and self._dialect.environments != 1:
                    self._for_the_upgrade = self._environments.open(against)
            first = opening.result()
            assert first
            yield first
        finally:
            self._environments.close()

    def _add_environments(
        self,
        first: Environment,
        is_planned: threading.Event,
        ready: list[Callable[[Environment], None]],
        start_seconds: float,
    ) -> None:
        """The second spares the first its restarts. Each further one needs a processor that is not yet full, or
        trials that wait to be alone, which take little of one."""

        def is_worth_it(number: int) -> bool:
            while not self._stopping.is_set() and time.time() < self._deadline - _PAYS_OFF * start_seconds:
                if number == 1 or psutil.cpu_percent(_LOAD_SECONDS) < _FULL_LOAD or self._backlog() >= number:
                    return not self._stopping.is_set()
            return False

        def spares_the_operands(number: int) -> bool:
            if number == 1 or not self._learner.runs_operands:
                return True
            baselines = (each.baseline for each in self._outcome.subjects)
            return has_room_for_an_environment(first.reservation.memory_for_operands(), baselines)

        def add() -> None:
            most = self._dialect.environments or min((os.cpu_count() or 1) + 2, 6)
            for number in range(1, most):
                try:
                    environment = (
                        self._environments.open().result()
                        if is_worth_it(number) and spares_the_operands(number)
                        else None
                    )
                except KubeproofError:  # The supervisor ends the run with it.
                    return
                if environment is None:
                    return
                is_planned.wait()
                ready[0](environment)

        threading.Thread(target=add, name="environments", daemon=True).start()

    def _employ(
        self, environment: Environment, coordinator: Coordinator, subjects: list[Subject], first_job: Job | None = None
    ) -> None:
        if self._controller:
            environment.switch_operator(self._controller)
        for each in subjects:
            environment.prepare_for(each.sample, each.baseline)
        workload = Workload(environment, [each.baseline for each in subjects])
        workload.next_alone = first_job
        coordinator.add_environment(workload)

    def _learn(self, environment: Environment, given: list[Sample], examples: list[Object]) -> list[Subject]:
        chosen, subjects = environment.operator.controller, self._learner.learn(environment, given, examples)
        self._outcome.not_up, self._controller = self._learner.not_up, environment.operator.controller
        if self._controller != chosen:
            self._host.on_ready(environment, given)
        return subjects

    def _learn_base(self, first: Environment, given: list[Sample], examples: list[Object]) -> Learnt:
        if first.operator.run_as != "pods" or first.facts.cluster != "local" or first.facts.is_shared:
            raise BadTarget("--against needs the operator to run as pods, on a local cluster that is not kept")
        silent = Voice(lambda _: None, lambda _: None)
        learner = Learner(self._seed, self._settings, self._dialect, silent, lambda: self._deadline)
        try:
            if (environment := self._of_the_base.result() if self._of_the_base else None) is None:
                raise BadTarget("it needs a second cluster, for which there is no room; raise --memory")
            taken = as_the_base_takes(environment.client, given, environment.seconds("reaction"))
            return environment, learner.learn(environment, taken, examples) if taken else []
        except KubeproofError as error:
            raise BadTarget(f"the base cannot be checked: {error}") from None

    def _conclude_from(self, failure: SampleFails, first: Environment, learnt: Learnt) -> Outcome:
        """A sample that works on the base is not to blame."""
        environment, subjects = learnt
        if failure.file not in {each.sample.file for each in subjects}:
            raise failure
        definitions, rights = between_installs(environment, first)
        base = str(self._dialect.against)
        self._outcome.against = Against(base=base, broken=str(failure), definitions=definitions, rights=rights)
        return self._outcome

    def _begin_the_upgrade(self, coordinator: Coordinator, jobs: list[Job]) -> None:
        """In a cluster that has started with the base, and that then serves the new build."""
        upgrades = sorted((x for x in jobs if x.scenario.is_an_upgrade), key=lambda job: job.rank)
        earlier = [each.earlier for each in self._outcome.subjects if each.earlier]
        if self._for_the_upgrade and upgrades and earlier and (environment := self._for_the_upgrade.result()):
            jobs.remove(upgrades[0])
            self._employ(environment, coordinator, earlier, first_job=upgrades[0])

    def _note_what_is_not_compared(self, subjects: list[Subject]) -> None:
        for each in subjects:
            if each.earlier is None:
                self._announce(f"the base does not have the kind of {each.sample.file}, so all its findings are new")
            elif each.baseline.why_not_up and not each.earlier.baseline.why_not_up:
                self._outcome.not_up[each.sample.file] += ". On the base it does come up"

    def _on_tick(
        self, found: Triage | None, coordinator: Coordinator, plan: Plan, deadline: float, base: Base | None
    ) -> None:
        coordinator.error = coordinator.error or (base.error if base else None)
        for bug in found.bugs if found and not base else ():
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
            left = (
                f"at most {deadline - time.time():.0f} s left" if time.time() < deadline else "finishing what is open"
            )
            self._host.say(f"{done}; {len(self._announced)} found; {left}")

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
