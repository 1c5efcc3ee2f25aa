"""Which scenarios a run has, and in what order: every rule once, and then all of them in turns."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest

from kubeproof.check.generation.cases import edits_of
from kubeproof.check.judging import Purpose
from kubeproof.check.rule import Cases, NotJudged, Rule, Subject, Untried
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Await, Expect, Observe, Scenario, Settle, Step
from kubeproof.check.stored import Stored
from kubeproof.check.trace import Baseline, Trace
from kubeproof.errors import BadTarget

STORED, FIRST_OF_ITS_RULE, TO_CONFIRM = -1.0, 0.0, 0.5
_NEVER_SETTLES = "the sample never settles; see OP-01"


@dataclass(frozen=True, eq=False)
class Job:
    scenario: Scenario
    baseline: Baseline
    rank: float
    """The lowest goes first."""
    purpose: Purpose = "first"
    wants_to_be_alone: bool = False
    attempts: int = 0
    """How often another trial has spoilt it."""

    @property
    def is_alone(self) -> bool:
        return self.wants_to_be_alone or self.scenario.needs_operator_alone or not self.baseline.allows_neighbours

    @property
    def needs_restart(self) -> bool:
        """A trial that confirms also tries whether a restart helps."""
        may_escalate = any(isinstance(each, Expect) and each.eventually for each in self.scenario.steps)
        return self.scenario.disturbs_operator or (self.purpose == "confirm" and may_escalate)

    @cached_property
    def seconds(self) -> float:
        """A guess at how long it takes if every expectation is met late."""
        return sum(_seconds_for(step, self.baseline) for step in self.scenario.steps)


def _seconds_for(step: Step, baseline: Baseline) -> float:
    match step:
        case Await(until="usual"):
            return baseline.seconds + baseline.quiet
        case Await():
            return baseline.quiet / 2
        case Settle():
            return step.times * baseline.quiet
        case Observe():
            return 2 * baseline.patience
        case Expect(eventually=True):
            return baseline.patience / 2
    return 0


class Plan:
    def __init__(self, rules: Sequence[str], subjects: list[Subject], shard: tuple[int, int] = (1, 1)) -> None:
        self.cases: dict[str, dict[str, Scenario]] = defaultdict(dict)
        """By rule, and by key."""
        self.untried: dict[str, Counter[str]] = defaultdict(Counter)
        """By rule, how many cases have no scenario for each reason."""
        self.inapplicable: dict[str, list[str]] = defaultdict(list)
        """By rule, why it has no case for some sample."""
        self.notes: list[str] = []
        self._rules = rules
        self._subjects = subjects
        self._shard = shard
        self._only = subjects[0].dialect.only
        self._stored: set[str] = set()
        self._prepared: set[str] = set()
        for name in subjects[0].dialect.values:
            if not any(edits_of(each).has_field(name) for each in subjects):
                raise BadTarget(f"suites.operator.dialect.values: no sample's schema has a field {name}")

    def first_jobs(self, stored: Iterable[Stored]) -> list[Job]:
        jobs = [job for each in stored for job in self._replays(each)] if self._only is None else []
        for rule in (RULES[each] for each in self._rules):
            # A rule that only looks is replayed on the other rule's case in which it saw something.
            other, _, name = (self._only or "").partition(" ")
            source, only = (RULES[other], name) if other in RULES else (rule, self._only)
            groups = [self._scenarios(rule, source, each, partial(source.cases, each), only) for each in self._subjects]
            jobs += self._in_turns(rule, groups)
        return jobs

    def further_jobs(self, trace: Trace) -> list[Job]:
        subject = self._subject_of(trace.scenario)
        source = RULES[trace.scenario.rule]
        rule = source if source.id in self._rules else RULES[self._rules[0]]
        only = self._only and self._only.removeprefix(f"{source.id} ")
        subject = replace(subject, dialect=subject.dialect.model_copy(update={"only": only}))
        return self._in_turns(
            rule, [self._scenarios(rule, source, subject, lambda: source.explore(subject, trace), only)]
        )

    def baseline_of(self, scenario: Scenario) -> Baseline:
        return self._subject_of(scenario).baseline

    def has_preparations(self, rule: str) -> bool:
        """Whether some scenario must first show which cases the rule has."""
        return rule in self._prepared

    def is_stored(self, scenario: Scenario) -> bool:
        return scenario.key in self._stored

    def _subject_of(self, scenario: Scenario) -> Subject:
        return next(each for each in self._subjects if each.sample.file == scenario.sample.file)

    def _replays(self, stored: Stored) -> Iterator[Job]:
        """On today's sample of that name or kind, as the steps are relative to it."""
        old, rule = stored.scenario.sample, RULES[stored.scenario.rule]
        alike = [each for each in self._subjects if each.sample.kind == old.kind]
        subject = next((each for each in alike if each.sample.file == old.file), alike[0] if alike else None)
        if stored.rule not in self._rules:
            return
        if subject is None:
            self.notes.append(f"the stored finding {stored.id} is not replayed, as no sample is a {old.kind}")
            return
        scenario = replace(stored.scenario, sample=subject.sample)
        is_possible = {*rule.needs} <= subject.can and self._why_impossible(scenario, subject) is None
        if is_possible and scenario.key not in self._stored and self._is_in_shard(scenario.key):
            self._stored.add(scenario.key)
            self.cases[rule.id if rule.id in self._rules else stored.rule][scenario.key] = scenario
            yield Job(scenario, subject.baseline, STORED)

    def _scenarios(
        self, rule: Rule, source: Rule, subject: Subject, cases: Callable[[], Cases], only: str | None
    ) -> list[Scenario]:
        try:
            if lacking := [each for each in (*rule.needs, *source.needs) if each not in subject.can]:
                raise NotJudged(lacking[0].value)
            every = [*cases()]
        except NotJudged as reason:
            self.inapplicable[rule.id].append(str(reason))
            return []
        scenarios = []
        for number, case in enumerate(every):
            if isinstance(case, Untried):
                if only is None and self._is_in_shard(str(number)):
                    self.untried[rule.id][case.why] += 1
            elif scenario := self._chosen(rule, source.scenario(subject.sample, case), subject, only):
                scenarios.append(scenario)
        return scenarios

    def _chosen(self, rule: Rule, scenario: Scenario, subject: Subject, only: str | None) -> Scenario | None:
        is_wanted = only in (None, scenario.name) and self._is_in_shard(scenario.key)
        if scenario.key in self._stored or (scenario.is_case and not is_wanted):
            return None
        if why := self._why_impossible(scenario, subject):
            self.untried[rule.id][why] += 1
            return None
        if scenario.is_case:
            self.cases[rule.id][scenario.key] = scenario
        else:
            self._prepared.add(rule.id)
        return scenario

    def _why_impossible(self, scenario: Scenario, subject: Subject) -> str | None:
        needs_baseline = any(
            (isinstance(step, Await) and step.until == "usual") or (isinstance(step, Expect) and step.eventually)
            for step in scenario.steps
        )
        return _NEVER_SETTLES if needs_baseline and not subject.baseline.settles else None

    def _is_in_shard(self, key: str) -> bool:
        index, count = self._shard
        return zlib.crc32(key.encode()) % count == index - 1

    def _in_turns(self, rule: Rule, groups: list[list[Scenario]]) -> list[Job]:
        """The samples take turns."""
        ordered = [each for turn in zip_longest(*groups) for each in turn if each]
        ranks = (FIRST_OF_ITS_RULE if not each.is_case else number for number, each in enumerate(ordered))
        return [Job(each, self.baseline_of(each), rank) for each, rank in zip(ordered, ranks, strict=True)]
