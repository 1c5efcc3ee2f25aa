"""Running the new build's scenarios on the base too, until it is known what differs."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kubeproof.api import Object
from kubeproof.check.against import children
from kubeproof.check.against.children import Entry
from kubeproof.check.against.pairs import MOST_RUNS, Identity, Pair, Run, Whose, with_only
from kubeproof.check.judging import Seen, Trial
from kubeproof.check.partner import Partner
from kubeproof.check.planning import STORED, TO_CONFIRM, TO_SHRINK, Job
from kubeproof.check.rule import Subject
from kubeproof.check.rules.variants import OP_34
from kubeproof.check.scenario import Scenario
from kubeproof.check.state import dotted
from kubeproof.check.triage import Bug, Triage, triage
from kubeproof_reports.results import Change

_URGENT, _VARIANT, _THE_REST = -2.0, 0.0, 1.0
_OVERTIME = 90  # Seconds, besides the wait for a resync.
SHARED = "the base has it too"
_NOT_ON_BASE = "there was no time to try it on the base; raise --budget"
_NOT_ALWAYS = "it was not seen to come each time, so the base may lack it only by chance"


class Comparison(Partner):
    """It is the new build's partner, and `base` the base's. Each coordinator calls its own from a thread of its own."""

    def __init__(self, subjects: list[Subject]) -> None:
        self.base = _Base(self)
        self.is_over = False
        self._subjects = {each.sample.file: each for each in subjects}
        self._dialect = subjects[0].dialect
        self._lock = threading.RLock()
        self._pairs: dict[str, Pair] = {}
        self._ranks: dict[str, float] = {}
        self._of_base: set[Identity] = set()
        self._of_new: set[Identity] = set()
        self._first_to_show: dict[Identity, Pair] = {}
        self._entries: dict[str, list[Entry]] = {}
        """By a variant's scenario, what differs beyond the sample's own."""
        self._has_news = False
        self._usual = {file: self._of_the_sample(each) for file, each in self._subjects.items()}

    @property
    def is_waited_for(self) -> bool:
        return any(job.rank < _THE_REST for job in self.jobs_on_base())

    def note_start(self, job: Job) -> None:
        with self._lock:
            pair = self._pairs.setdefault(job.scenario.key, Pair(job.scenario))
            pair.is_being_confirmed |= job.purpose == "confirm"
            # One that holds the other trials up is run on the base only if there is a reason.
            if job.rank == STORED or not (job.is_alone or job.needs_restart) or job.scenario.rule == OP_34.id:
                rank = STORED if job.rank == STORED else _VARIANT if job.scenario.rule == OP_34.id else _THE_REST
                self._ranks.setdefault(job.scenario.key, rank)

    def note_trial(self, trial: Trial) -> None:
        self._note(trial, is_on_base=False)

    def note_on_base(self, trial: Trial) -> None:
        self._note(trial, is_on_base=True)

    def take_news(self) -> bool:
        with self._lock:
            has_news, self._has_news = self._has_news, False
        return has_news

    def jobs(self) -> list[Job]:
        with self._lock:
            wanted = [pair for pair in self._pairs.values() if len(pair.new) == 1 and self._differs(pair)]
            return [self._job(each.scenario, self._subject_of(each), self._rank_of_a_repeat(each)) for each in wanted]

    def jobs_on_base(self) -> list[Job]:
        with self._lock:
            ranks = ((pair, self._rank_on_base(pair)) for pair in self._pairs.values())
            wanted = [(pair, rank, self._subject_of(pair).earlier) for pair, rank in ranks if rank is not None]
            return [
                replace(self._job(pair.scenario, base, rank), wants_to_be_alone=self._must_be_alone(pair))
                for pair, rank, base in wanted
                if base
            ]

    def to_triage(self, trials: list[Trial]) -> list[Trial]:
        return self._of_kind("new", trials)

    def end(self, deadline: float, found: Triage) -> float:
        """The first upgrade is finished whatever the budget, and so is the look into a violation that may be new."""
        with self._lock:
            is_open = any(each.keeps_from_passing or self._lacks_a_run(each) for each in found.bugs) or any(
                self._whose(pair, seen) == "open" and not (seen.violation.is_advice or seen.unreached)
                for pair in self._pairs.values()
                for run in pair.new
                for seen in run.seen
            )
            upgrades = [each for each in self._pairs.values() if each.scenario.is_an_upgrade]
            is_open = is_open or (bool(upgrades) and not any(each.new for each in upgrades))
        return deadline + (_OVERTIME + self._dialect.resync) * is_open

    def bugs(self, found: Triage, trials: list[Trial], *, has_several_kinds: bool) -> list[Bug]:
        """The new ones, and then those that could not be told or that the base has too."""
        with self._lock:
            for bug in found.bugs:
                if self._identity_of(bug) in self._of_base:
                    _share(bug)
                elif self._lacks_a_run(bug):
                    bug.doubt, bug.keeps_from_passing = _NOT_ON_BASE, True
                elif self._may_be_chance(bug):
                    bug.doubt = _NOT_ALWAYS
        bugs = [*found.bugs]
        kinds: tuple[Whose, ...] = ("open", "both")
        for kind in kinds:
            for bug in triage(self._of_kind(kind, trials), self._dialect, has_several_kinds=has_several_kinds).bugs:
                bug.id = f"{bug.id}: {bug.violation.title}" if any(each.id == bug.id for each in bugs) else bug.id
                bug.doubt = _NOT_ON_BASE
                bugs.append(_share(bug) if kind == "both" else bug)
        return bugs

    def gone(self) -> list[str]:
        with self._lock:
            certain = (pair for pair in self._pairs.values() if pair.base[1:] and pair.new[1:])
            every = sorted(
                (len(x.scenario.parts), y.rule, y.violation.instance, y.violation.title)
                for x in certain
                for y in x.gone(self._of_new)
            )
        plainest = {(rule, title): f"{rule} {instance}: {title}" for _, rule, instance, title in reversed(every)}
        return sorted(plainest.values())

    def changes(self) -> Iterator[Change]:
        """Each cause once, with the plainest spec that shows it."""
        with self._lock:
            variants = [pair for pair in self._pairs.values() if self._is_confirmed(pair)]
            shown = [(file, entries) for file, entries in self._usual.items()]
            for pair in sorted(variants, key=lambda each: (len(each.scenario.parts), each.scenario.name)):
                shown.append(
                    (f"{pair.scenario.sample.file}, with {pair.scenario.title}", self._entries[pair.scenario.key])
                )
        told = set[object]()
        for spec, entries in shown:
            causes = defaultdict[object, list[Entry]](list)
            for entry in (each for each in entries if each.cause not in told):
                causes[entry.cause].append(entry)
            told |= causes.keys()
            for first, *others in causes.values():
                places = dict.fromkeys(f"{each.child} {dotted(each.field)}".strip() for each in (first, *others))
                yield Change(spec=spec, subject=", ".join(places), removed=[*first.removed], added=[*first.added])

    def compared(self) -> list[Object]:
        """Of the copies that were compared."""
        baselines = [x.baseline for each in self._subjects.values() for x in (each, each.earlier) if x]
        with self._lock:
            pairs = [self._pairs[key] for key, entries in self._entries.items() if entries]
            copies = [run.copy for pair in pairs for run in (*pair.new, *pair.base) if run.copy]
        return [obj for copy in (*copies, *(each.second for each in baselines)) for obj in copy.children]

    def counts(self) -> tuple[int, int]:
        """Of the specs whose children were compared, and of those that differed once and were not tried again."""
        with self._lock:
            doubtful = sum(bool(x) and not self._is_confirmed(self._pairs[key]) for key, x in self._entries.items())
            return len(self._entries) - doubtful + sum(bool(x.earlier) for x in self._subjects.values()), doubtful

    def _note(self, trial: Trial, *, is_on_base: bool) -> None:
        with self._lock:
            pair = self._pairs.setdefault(trial.scenario.key, Pair(trial.scenario))
            (pair.base if is_on_base else pair.new).append(Run.of(trial))
            (self._of_base if is_on_base else self._of_new).update(map(pair.identity, trial.seen))
            if not is_on_base:
                for seen in trial.seen:
                    self._first_to_show.setdefault(pair.identity(seen), pair)
            self._has_news |= is_on_base and bool(trial.seen or any(each.seen for each in pair.new))
            self._compare(pair)

    def _compare(self, pair: Pair) -> None:
        """A spec that the base refuses is held against its plain sample, which shows what a new field does."""
        subject = self._subject_of(pair)
        new, base = ([run.copy for run in runs if run.copy] for runs in (pair.new, pair.base))
        if subject.earlier is None or not new:
            return
        is_of_new_fields = all(
            subject.survey.is_first(x)
            for x in filter(None, map(subject.survey.edits.valid.get, pair.scenario.part_names))
        )
        if is_of_new_fields and pair.base and all(each.is_refused for each in pair.base):
            base = [subject.earlier.baseline.first, subject.earlier.baseline.second]
        if base:
            masks = children.joined(subject.earlier.baseline.masks, subject.baseline.masks)
            entries = children.entries_between(base, new, masks)
            self._entries[pair.scenario.key] = children.beyond(entries, self._usual[subject.sample.file])

    @staticmethod
    def _of_the_sample(subject: Subject) -> list[Entry]:
        if subject.earlier is None:
            return []
        base, new = subject.earlier.baseline, subject.baseline
        masks = children.joined(base.masks, new.masks)
        return children.entries_between([base.first, base.second], [new.first, new.second], masks)

    def _is_confirmed(self, pair: Pair) -> bool:
        is_twice = (sum(bool(each.copy or each.is_refused) for each in runs) > 1 for runs in (pair.new, pair.base))
        return bool(self._entries.get(pair.scenario.key)) and all(is_twice)

    def _differs(self, pair: Pair) -> bool:
        """In a way that a second run on each build must show too."""
        return bool(self._entries.get(pair.scenario.key) or pair.gone(self._of_new) or self._has_new_advice(pair))

    def _has_new_advice(self, pair: Pair) -> bool:
        """Advice may be in every scenario, so only the first to show it is repeated."""
        advice = (seen for run in pair.new for seen in run.seen if seen.violation.is_advice and not seen.unreached)
        return self._runs_on_both(pair) and any(
            self._first_to_show[pair.identity(seen)] is pair and self._whose(pair, seen) == "new" for seen in advice
        )

    def _may_be_chance(self, bug: Bug) -> bool:
        """Two different cases confirm advice, which says little of one that the base has in a few of its runs too."""
        identity = self._identity_of(bug)
        if bug.doubt or not (identity and bug.violation.is_advice):
            return False
        is_compared = self._runs_on_both(self._pairs[bug.trial.scenario.key])
        return is_compared and not any(pair.always_shows(identity) for pair in self._pairs.values())

    def _runs_on_both(self, pair: Pair) -> bool:
        return bool(self._subject_of(pair).earlier and pair.scenario.steps) and not pair.scenario.is_an_upgrade

    def _rank_of_a_repeat(self, pair: Pair) -> float:
        return STORED if self._entries.get(pair.scenario.key) else TO_CONFIRM

    def _rank_on_base(self, pair: Pair) -> float | None:
        """None if the base has run it often enough."""
        if pair.scenario.is_an_upgrade or not pair.scenario.steps or len(pair.base) >= MOST_RUNS:
            return None
        suspects = [seen for run in pair.new for seen in run.seen if self._whose(pair, seen) != "both"]
        if suspects and pair.runs_on_base < 1 + pair.is_being_confirmed:
            return TO_SHRINK if all(each.violation.is_advice for each in suspects) else _URGENT
        if len(pair.base) == 1 and self._differs(pair):
            return self._rank_of_a_repeat(pair)
        return None if pair.base else self._ranks.get(pair.scenario.key)

    def _must_be_alone(self, pair: Pair) -> bool:
        """As it is when it is confirmed."""
        is_grave = any(not seen.violation.is_advice for run in pair.new for seen in run.seen)
        return pair.is_being_confirmed and is_grave and bool(pair.base)

    def _lacks_a_run(self, bug: Bug) -> bool:
        pair = self._pairs[bug.trial.scenario.key]
        is_finding = not (bug.doubt or bug.accepted or bug.violation.is_advice or pair.scenario.is_an_upgrade)
        is_untold = self._subject_of(pair).earlier and self._identity_of(bug) not in self._of_base
        return bool(is_finding and is_untold and pair.runs_on_base < 2)

    def _identity_of(self, bug: Bug) -> Identity | None:
        pair = self._pairs[bug.trial.scenario.key]
        own = (x for x in bug.trial.seen if (x.rule, x.violation.instance) == (bug.rule, bug.violation.instance))
        return next((pair.identity(each) for each in own if bug.violation.title.startswith(each.violation.title)), None)

    def _whose(self, pair: Pair, seen: Seen) -> Whose | None:
        return pair.whose(seen, self._of_base) if self._subject_of(pair).earlier else "new"

    def _of_kind(self, kind: Whose, trials: list[Trial]) -> list[Trial]:
        with self._lock:
            pairs = (self._pairs[each.scenario.key] for each in trials)
            return [
                with_only(trial, [each for each in trial.seen if self._whose(pair, each) == kind])
                for trial, pair in zip(trials, pairs, strict=True)
            ]

    def _subject_of(self, pair: Pair) -> Subject:
        return self._subjects[pair.scenario.sample.file]

    @staticmethod
    def _job(scenario: Scenario, subject: Subject, rank: float) -> Job:
        return Job(replace(scenario, sample=subject.sample), subject.baseline, rank, "compare", was_held_up=True)


class _Base(Partner):
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @property
    def is_waited_for(self) -> bool:
        return True

    def note_trial(self, trial: Trial) -> None:
        self._comparison.note_on_base(trial)

    def jobs(self) -> list[Job]:
        return self._comparison.jobs_on_base()

    def to_triage(self, trials: list[Trial]) -> list[Trial]:
        return []

    def end(self, deadline: float, found: Triage) -> float:
        return 0 if self._comparison.is_over else math.inf


def _share(bug: Bug) -> Bug:
    bug.accepted, bug.doubt, bug.keeps_from_passing = bug.accepted or SHARED, SHARED, False
    return bug
