"""Which scenarios a run has, and in what order: every rule once, and then all of them in turns."""

import threading
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest

from kubeproof.check.generation.cases import WITH
from kubeproof.check.judging import Purpose, Trial
from kubeproof.check.rule import OPERANDS, Case, Cases, Need, NotJudged, Rule, Subject, Untried
from kubeproof.check.rules import RULES
from kubeproof.check.rules.isolation import OP_14, after_another
from kubeproof.check.rules.variants import OP_34
from kubeproof.check.scenario import (
    BETWEEN_PARTS,
    AddReplica,
    Await,
    CutOff,
    Drain,
    Expect,
    KillLeader,
    Observe,
    Part,
    Scenario,
    Settle,
    Step,
)
from kubeproof.check.shrinking import Smaller
from kubeproof.check.stored import Stored
from kubeproof.check.trace import Baseline, Trace
from kubeproof.check.unsteadiness import Unsteadiness
from kubeproof.errors import BadTarget

STORED, FIRST_OF_ITS_RULE, NEXT_OF_ITS_RULE, TO_CONFIRM, TO_SHRINK = -1.0, 0.0, 0.25, 0.5, 0.75
_ALONE_WITH_OPERANDS, _FIRST_WITH_OPERANDS = -0.75, -0.5  # An environment is empty only at its start.
_LATER_WITH_OPERANDS = 0.6
_EARLY_CASES = 4
_FIRST_TO_COMPARE, _COMPARED_PER_RANK, _UPGRADE_AGAIN = -0.5, 32, 50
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
    was_held_up: bool = False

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
        case Await(until="usual" | "up") | Drain():
            return baseline.seconds + baseline.quiet
        case Await():
            return baseline.quiet / 2
        case Settle():
            return step.times * baseline.quiet
        case AddReplica() | KillLeader():
            return baseline.patience
        case CutOff():
            return baseline.recovery / 3
        case Observe():
            return 2 * baseline.patience
        case Expect(eventually=True):
            return baseline.patience / 2
    return 0


class Plan:
    def __init__(self, rules: Sequence[str], subjects: list[Subject], shard: tuple[int, int] = (1, 1)) -> None:
        self.cases: dict[str, dict[tuple[str, str], str | None]] = defaultdict(dict)
        """By rule, and by sample and name. Each with the reason why it gets no scenario, which is empty if it has one,
        and None while it waits for the rule that it builds on."""
        self.scenarios: dict[str, set[str]] = defaultdict(set)
        """By rule, the keys of those that try its cases."""
        self.untried: dict[str, Counter[str]] = defaultdict(Counter)
        """By rule, how many cases without a name have no scenario for each reason."""
        self.inapplicable: dict[str, list[str]] = defaultdict(list)
        """By rule, why it has no case for some sample."""
        self.notes: list[str] = []
        self._rules = rules
        self._subjects = subjects
        self._shard = shard
        self._only = subjects[0].dialect.only
        self._is_against = subjects[0].dialect.against is not None
        self._stored: set[str] = set()
        self._planned: set[str] = set()
        self._prepared: set[str] = set()
        self._unsteadiness = {each.sample.file: Unsteadiness() for each in subjects}
        self._numbers: Counter[object] = Counter()
        self._lock = threading.Lock()
        for name in subjects[0].dialect.values:
            if not any(field.name == name for each in subjects for field in each.survey.edits.fields):
                raise BadTarget(f"suites.operator.dialect.values: no sample's schema has a field {name}")

    @cached_property
    def active(self) -> list[str]:
        """The run's rules, and those that they build on. The latter's scenarios are then no cases."""
        active = [*self._rules]
        if self._is_against and self._only is None and OP_34.id not in active:  # Its variants are what is compared.
            active.append(OP_34.id)
        for rule in active if self._only is None else ():
            if (source := RULES[rule].builds_on) and source not in active:
                active.append(source)
        return active

    def first_jobs(self, stored: Iterable[Stored]) -> list[Job]:
        jobs = [job for each in stored for job in self._replays(each)] if self._only is None else []
        for rule in (RULES[each] for each in self.active):
            # A rule that only looks is replayed on the other rule's case in which it saw something.
            other, _, name = (self._only or "").partition(" ")
            source, only = (RULES[other], name) if other in RULES else (rule, self._only)
            cases = [partial(_first_cases, source, each, only) for each in self._subjects]
            groups = [self._scenarios(rule, source, *each, only) for each in zip(self._subjects, cases, strict=True)]
            jobs += self._in_turns(rule, groups)
        return jobs

    def further_jobs(self, trace: Trace) -> list[Job]:
        subject, source = self._subject_of(trace.scenario), RULES[trace.scenario.rule]
        explorers = [RULES[each] for each in self.active if RULES[each].builds_on == source.id and self._only is None]
        if source is OP_34:
            self._unsteadiness[subject.sample.file].note_variant(trace)
        jobs = []
        for rule in explorers:
            jobs += self._in_turns(rule, [self._scenarios(rule, rule, subject, partial(rule.explore, subject, trace))])
        if source.builds_on is None and not trace.scenario.is_case:
            rule = source if source.id in self._rules else RULES[self._rules[0]]
            only = self._only and self._only.removeprefix(f"{source.id} ")
            subject = replace(subject, dialect=subject.dialect.model_copy(update={"only": only}))
            cases = partial(source.explore, subject, trace)
            jobs += self._in_turns(rule, [self._scenarios(rule, source, subject, cases, only)], trace.scenario.key)
        return jobs

    def smaller_job(self, smaller: Smaller) -> Job | Trial | None:
        """A trial that is not judged, if no scenario has just these parts. None if it is planned already."""
        whole, subject, rule = smaller.whole, self._subject_of(smaller.whole), RULES[smaller.whole.rule]
        parts, name = tuple(map(Part, smaller.parts)), BETWEEN_PARTS.join(smaller.parts)
        empty = replace(whole, name=name, steps=(), parts=parts)
        if not self._is_new(empty):
            return None
        if (case := rule.combine(subject, smaller.parts) if rule.combine else None) is None:
            return Trial(empty, why_not_judged="no scenario has just these parts")
        scenario = replace(rule.scenario(subject.sample, case), is_case=whole.is_case, case=whole.case)
        for keys in (each for each in self.scenarios.copy().values() if whole.key in each):
            keys.add(scenario.key)
        if smaller.is_urgent:
            return Job(scenario, subject.baseline, TO_SHRINK)
        # Pieces queue by themselves, so that they do not hold up what has not been tried at all.
        is_promising = parts[1:] or any(each.must_show for each in scenario.parts)
        queue, share = ("promising", max(rule.share / 2, 1)) if is_promising else ("others", min(rule.share, 2))
        return Job(scenario, subject.baseline, self._rank(rule, queue, share) + 1)

    def note_unsteady(self, trace: Trace) -> None:
        """Given a fresh copy that did not come to the usual state. What differs so twice is left aside from then on."""
        found, file = trace.differences_from(trace.baseline.state), trace.scenario.sample.file
        if not (found and all(each.path for each in found) and self._unsteadiness[file].is_confirmed_by(found)):
            return
        with self._lock:
            subject = self._subject_of(trace.scenario)
            baseline = replace(subject.baseline, unsteady=(*subject.baseline.unsteady, trace.now))
            self._subjects = [replace(x, baseline=baseline) if x is subject else x for x in self._subjects]
        self.notes.append(f"fresh copies of {file} came to differ in {found[0].field}, so that was no longer compared")

    def jobs_for_strays(self) -> list[Job]:
        """They find out whether another resource is why fresh copies came to differ."""
        jobs = []
        for subject in self._subjects if OP_14.id in self._rules else ():
            suspects = [each.part_names for each in self._unsteadiness[subject.sample.file].suspects()]
            cases = partial(after_another, subject, suspects)
            scenarios = self._scenarios(OP_14, OP_14, subject, cases) if suspects else []
            jobs += [Job(each, subject.baseline, TO_SHRINK) for each in scenarios]
        return jobs

    def misjudged_jobs(self) -> list[Job]:
        """For the scenarios whose trials have been found to say nothing."""
        scenarios = (scenario for each in self._unsteadiness.values() for scenario in each.misjudged())
        return [Job(each, self.baseline_of(each), TO_SHRINK) for each in scenarios]

    def give_up(self, scenario: Scenario, why: str) -> None:
        self.cases[scenario.rule].update({(scenario.sample.file, each): why for each in scenario.cases})

    def baseline_of(self, scenario: Scenario) -> Baseline:
        return self._subject_of(scenario).baseline

    def has_preparations(self, rule: str) -> bool:
        """Whether some scenario must first show which cases the rule has."""
        return rule in self._prepared

    def prepares_for(self, rule: str, scenario: Scenario) -> bool:
        return not scenario.is_case and scenario.rule in (rule, RULES[rule].builds_on)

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
        scenario = replace(stored.scenario, sample=subject.sample, is_case=True)
        scenario = replace(scenario, case=scenario.name) if scenario.case and scenario.parts else scenario
        is_possible = {*rule.needs} <= subject.can and self._why_impossible(scenario, subject) is None
        if is_possible and self._is_in_shard(scenario.key) and self._is_new(scenario):
            self._stored.add(scenario.key)
            self._count(rule.id if rule.id in self._rules else stored.rule, scenario)
            yield Job(scenario, subject.baseline, STORED)

    def _scenarios(
        self, rule: Rule, source: Rule, subject: Subject, cases: Callable[[], Cases], only: str | None = None
    ) -> list[Scenario]:
        every: list[Case | Untried] = []
        try:
            if lacking := [each for each in (*rule.needs, *source.needs) if each not in subject.can]:
                raise NotJudged(lacking[0].value)
            every.extend(cases())  # What comes before the exception stays.
        except NotJudged as reason:
            self.inapplicable[rule.id].append(str(reason))
        scenarios = []
        for number, case in enumerate(every):
            if isinstance(case, Case):
                scenarios.append(self._chosen(rule, source.scenario(subject.sample, case), subject, only))
            elif only is None and case.name:
                known, key = self.cases[rule.id], (subject.sample.file, case.name)
                known[key] = case.why or known.get(key)
            elif only is None and case.why and self._is_in_shard(str(number)):
                self.untried[rule.id][case.why] += 1
        return [*filter(None, scenarios)]

    def _chosen(self, rule: Rule, scenario: Scenario, subject: Subject, only: str | None) -> Scenario | None:
        """The survey has already dealt out what comes of edits."""
        is_of_edits = scenario.parts or WITH in scenario.name
        is_wanted = only in (None, scenario.name) and (is_of_edits or self._is_in_shard(scenario.key))
        is_covered = scenario.case and (scenario.sample.file, scenario.case) in self.cases[rule.id]
        if (scenario.is_case and not is_wanted) or is_covered or not self._is_new(scenario):
            return None
        if why := self._why_impossible(scenario, subject):
            self.cases[rule.id].update({(scenario.sample.file, each): why for each in scenario.cases})
            return None
        if scenario.is_case and rule.id in self._rules:
            self._count(rule.id, scenario)
            return scenario
        self._prepared.add(rule.id)
        return replace(scenario, is_case=False)

    def _count(self, rule: str, scenario: Scenario) -> None:
        self.scenarios[rule].add(scenario.key)
        self.cases[rule].update({(scenario.sample.file, each): "" for each in scenario.cases})

    def _is_new(self, scenario: Scenario) -> bool:
        with self._lock:
            is_new = scenario.key not in self._planned
            self._planned.add(scenario.key)
        return is_new

    def _why_impossible(self, scenario: Scenario, subject: Subject) -> str | None:
        needs_baseline = any(
            (isinstance(step, Await) and step.until == "usual") or (isinstance(step, Expect) and step.eventually)
            for step in scenario.steps
        )
        is_compared = needs_baseline or scenario.rule == OP_34.id
        return _NEVER_SETTLES if is_compared and not subject.baseline.settles else None

    def _is_in_shard(self, key: str) -> bool:
        index, count = self._shard
        return zlib.crc32(key.encode()) % count == index - 1

    def _in_turns(self, rule: Rule, groups: list[list[Scenario]], queue: str = "") -> list[Job]:
        """The samples take turns, and so do a rule's queues."""
        ordered = [each for turn in zip_longest(*groups) for each in turn if each]
        is_first = [not each.is_case and rule.builds_on is None for each in ordered]
        ranks = (FIRST_OF_ITS_RULE if each else self._rank(rule, queue, rule.share) for each in is_first)
        jobs = [Job(each, self.baseline_of(each), rank) for each, rank in zip(ordered, ranks, strict=True)]
        return [replace(job, rank=_with_real_pods(rule, job)) if job.baseline.has_real_pods else job for job in jobs]

    def _rank(self, rule: Rule, queue: str, share: float) -> float:
        number = self._numbers[rule.id, queue]
        self._numbers[rule.id, queue] += 1
        if self._is_against and rule is OP_34 and not queue:
            return _FIRST_TO_COMPARE + number / _COMPARED_PER_RANK
        if self._is_against and Need.PREVIOUS in rule.needs:
            return _FIRST_TO_COMPARE if number == 0 else _UPGRADE_AGAIN
        return 1 + (number - 1) / share if number else FIRST_OF_ITS_RULE


def _with_real_pods(rule: Rule, job: Job) -> float:
    """Each trial is then so slow that a run has only a few dozen. The first go to what only an operand can show.

    Those of the other rules wait for any confirmation, as a suspicion that is left over is of little use.
    """
    if not _is_shown_by_operands(rule):
        return job.rank + _LATER_WITH_OPERANDS
    if job.rank == FIRST_OF_ITS_RULE:
        return _ALONE_WITH_OPERANDS if job.is_alone else _FIRST_WITH_OPERANDS
    is_early = rule.feature == OPERANDS and job.rank < _EARLY_CASES and not (job.is_alone and job.rank > 1)
    if is_early:
        return _FIRST_WITH_OPERANDS * (1 - job.rank / _EARLY_CASES)
    return _LATER_WITH_OPERANDS + ((job.rank - 1) * rule.share - 2) / 50  # Two more come before the other rules.


def rank_of_the_next(job: Job) -> float:
    """For a further case of a rule that has yet to be judged at all."""
    if not job.baseline.has_real_pods:
        return NEXT_OF_ITS_RULE
    return _FIRST_WITH_OPERANDS if _is_shown_by_operands(RULES[job.scenario.rule]) else TO_SHRINK


def _is_shown_by_operands(rule: Rule) -> bool:
    return rule.feature == OPERANDS or rule.id in ("OP-16", "OP-25", "OP-34")


def _first_cases(rule: Rule, subject: Subject, only: str | None) -> Cases:
    """The name of a case with parts says all that it does, so a replay needs no search."""
    named = rule.combine(subject, only.split(BETWEEN_PARTS)) if only and rule.combine else None
    return [named] if named else rule.cases(subject)
