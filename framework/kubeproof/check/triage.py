"""From all trials so far to findings, and to the trials that are still needed. No violation ever becomes a pass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from kubeproof.check.dialect import Dialect
from kubeproof.check.judging import Purpose, Seen, Trial
from kubeproof.check.rule import Violation
from kubeproof.check.scenario import Scenario
from kubeproof.check.shrinking import Smaller, shrink

_MOST_ATTEMPTS = 3  # Cases that are tried again for one bug, before it stays seen once.
_MOST_TRIALS = 4  # Of one scenario, whose every run may show something new.
_ENDINGS = {"restart": " until the operator is restarted", "never": ", even after a restart"}
_NO_TIME = "the budget ended before it could be tried again; replay it, or raise --budget"
_NO_TIME_TO_SHRINK = "the budget ended before its cause was found among the edits; replay it, or raise --budget"
_NO_TIME_FOR_RESYNC = "there was no time to wait for the operator's own resync; replay it, or raise --budget"


@dataclass(frozen=True)
class Retrial:
    scenario: Scenario
    purpose: Purpose
    is_alone: bool
    has_a_healed_fellow: bool = False
    """Another case failed in the same way, and was put right at the operator's own resync."""


@dataclass
class Bug:
    """One finding, or one thing that was seen and could not be made one."""

    rule: str
    violation: Violation
    trial: Trial
    accepted: str | None
    doubt: str | None = None
    """Why it is not confirmed."""
    keeps_from_passing: bool = False
    """It is not confirmed, and too grave for the run to pass."""
    id: str = ""
    instances: list[str] = field(default_factory=list)
    cases: set[str] = field(default_factory=set)
    """The keys of the scenarios that showed it."""


@dataclass
class Triage:
    bugs: list[Bug] = field(default_factory=list)
    retrials: list[Retrial] = field(default_factory=list)
    smaller: list[Smaller] = field(default_factory=list)


@dataclass
class _Sighting:
    """One violation in one scenario, and what became of it."""

    seen: Seen
    first: Trial
    id: str
    confirmation: Trial | None = None
    violation: Violation | None = None
    """As it is reported, once it is confirmed."""
    doubt: str | None = None
    retrial: Retrial | None = None
    is_shrinking: bool = False


def triage(trials: Sequence[Trial], dialect: Dialect, *, has_several_kinds: bool = False) -> Triage:
    shrinking = shrink(trials)
    by_scenario = defaultdict[str, list[Trial]](list)
    for trial in trials:
        by_scenario[trial.scenario.key].append(trial)
    showing = defaultdict[tuple[str, str, str], set[str]](set)
    for trial in trials:
        for seen in trial.seen:
            showing[_identity(seen)].add(trial.scenario.key)
    unhindered = {(each.scenario.rule, each.scenario.sample.file) for each in trials if each.held_without_operand}
    groups = defaultdict[tuple[str | None, str, str, str, bool], list[_Sighting]](list)
    for own in by_scenario.values():
        scenario = own[0].scenario
        firsts: dict[tuple[str, str, str], tuple[Seen, Trial]] = {}
        for trial in own:
            for seen in trial.seen:
                firsts.setdefault(_identity(seen), (seen, trial))
        for seen, trial in (each for each in firsts.values() if not shrinking.explains(scenario, each[0])):
            plain = f"{seen.rule} {seen.violation.instance}"
            id = f"{plain} of {scenario.sample.kind}" if has_several_kinds else plain
            sighting = _Sighting(seen, trial, id)
            _examine(sighting, own, is_unhindered=(seen.rule, scenario.sample.file) in unhindered)
            if (
                scenario.key in shrinking.under_way
                and sighting.retrial
                and (seen.is_own or not seen.violation.is_advice)
            ):
                sighting.doubt, sighting.retrial, sighting.is_shrinking = _NO_TIME_TO_SHRINK, None, True
            if seen.violation.is_advice and not (seen.is_own or seen.unreached) and len(showing[_identity(seen)]) > 1:
                sighting.violation, sighting.retrial = seen.violation, None  # Another case was its second trial.
            accepted = dialect.why_accepted(plain, id, f"{id}: {seen.violation.title}")
            key = accepted, seen.rule, scenario.sample.kind, seen.violation.title, seen.violation.is_advice
            groups[key].append(sighting)
    result = Triage(smaller=shrinking.wanted)
    for (accepted, *_), sightings in groups.items():
        _conclude(sightings, accepted, result)
    _name(result.bugs)
    # A crash is the gravest, and quickly seen.
    result.retrials.sort(key=lambda each: (not each.scenario.may_crash, each.has_a_healed_fellow))
    return result


def _identity(seen: Seen) -> tuple[str, str, str]:
    return seen.rule, seen.violation.title, seen.violation.instance


def _shows(trial: Trial, seen: Seen) -> Seen | None:
    return next((each for each in trial.seen if _identity(each) == _identity(seen)), None)


def _examine(sighting: _Sighting, trials: list[Trial], *, is_unhindered: bool) -> None:
    """A broken MUST is confirmed with no other copy in the cluster, so that no other trial can be to blame."""
    seen, scenario, is_must = sighting.seen, sighting.first.scenario, not sighting.seen.violation.is_advice
    if seen.unreached and (seen.surely_needs_operand or not is_unhindered):
        sighting.doubt = seen.unreached
        return
    later = trials[[id(each) for each in trials].index(id(sighting.first)) + 1 :]
    attempts = [each for each in later if each.purpose == "confirm" and (each.is_alone or not is_must)]
    attempt = next((each for each in attempts if _shows(each, seen)), next(iter(attempts), None))
    was_spoilt = len(attempts) == 1 and not _shows(attempts[0], seen) and attempts[0].why_not_judged
    if attempt is None or (was_spoilt and is_must and len(trials) < _MOST_TRIALS):
        sighting.doubt = _NO_TIME if len(trials) < _MOST_TRIALS else "each run of its case showed something else"
        sighting.retrial = Retrial(scenario, "confirm", is_must) if len(trials) < _MOST_TRIALS else None
    elif again := _shows(attempt, seen):
        _weigh(sighting, attempt, again, [each for each in later if each.purpose == "resync"])
    elif why := attempt.error or attempt.why_not_judged:
        sighting.doubt = f"its second trial could not be judged: {why}"
    else:
        beside = " with no other copy beside it" if attempt.is_alone and not sighting.first.is_alone else ""
        sighting.doubt = f"it did not happen again{beside}"


def _weigh(sighting: _Sighting, attempt: Trial, again: Seen, resyncs: list[Trial]) -> None:
    """What a restart puts right, the operator's own resync may too. That is only advice.

    So is a late retry of a failed request, whose time an operator may store where a restart does not clear it.
    """
    violation, healing = again.violation, attempt.healing if again.is_own else None
    may_heal = healing in ("restart", "untried") or (healing == "never" and attempt.scenario.fails_a_request)
    if may_heal and not violation.is_advice:
        if not resyncs:
            sighting.doubt, sighting.retrial = _NO_TIME_FOR_RESYNC, Retrial(attempt.scenario, "resync", False)
            return
        if not _shows(resyncs[0], again):
            sighting.doubt = "it happened twice, but not in the trial that was to wait for the operator's own resync"
            return
        if resyncs[0].healing == "resync":
            title = f"{violation.title}, only at the operator's own resync"
            seen = f"{violation.seen}\nIt was put right after {resyncs[0].healed_after:.0f} s."
            sighting.confirmation = attempt
            sighting.violation = replace(violation, title=title, seen=seen, is_advice=True)
            return
    sighting.confirmation = attempt
    is_telling = healing == "restart" or not violation.is_advice
    sighting.violation = replace(violation, title=violation.title + _ENDINGS.get(str(healing), "") * is_telling)


def _conclude(sightings: list[_Sighting], accepted: str | None, result: Triage) -> None:
    """Of those that fail in one way. A rule's own cases make the plainest reports."""
    sightings = sorted(sightings, key=_plainness)
    confirmed = [each for each in sightings if each.violation]
    # Advice that was a broken MUST until its resync says nothing of the other cases, which may never heal.
    lenient = [
        each for each in confirmed if each.violation and each.violation.is_advice != each.seen.violation.is_advice
    ]
    whole = next((each for each in confirmed if each not in lenient), None)
    rest = [each for each in sightings if each not in lenient]
    if lenient:
        result.bugs.append(_bug(lenient[0], lenient, accepted))
    if whole:
        # Which copy brought the operator down, among several, is a guess.
        like_it = [each for each in rest if each.violation or each.first.is_alone or not _is_an_exit(each.seen)]
        result.bugs.append(_bug(whole, like_it, accepted))
        if whole is not rest[0] and rest[0].retrial and rest[0].first.scenario.rule == whole.seen.rule:
            result.retrials += [rest[0].retrial] if _plainness(rest[0]) < _plainness(whole) else []
    elif rest:
        pending = [each for each in rest if each.retrial]
        pending.sort(key=lambda each: each.doubt != _NO_TIME_FOR_RESYNC)
        attempts = sum(not (each.retrial or each.seen.unreached or each.is_shrinking) for each in rest)
        is_open = bool(pending) and attempts < _MOST_ATTEMPTS
        shown = next((each for each in (*pending * is_open, *rest) if each.first.trace), rest[0])
        bug = _bug(shown, rest, accepted)
        is_grave = is_open or shown.seen.is_crash or any(each.is_shrinking for each in rest)
        bug.keeps_from_passing = not (accepted or shown.seen.violation.is_advice) and is_grave
        result.bugs.append(bug)
        if is_open and pending[0].retrial:
            result.retrials.append(replace(pending[0].retrial, has_a_healed_fellow=bool(lenient)))


def _plainness(sighting: _Sighting) -> tuple[bool, bool, int]:
    scenario = sighting.first.scenario
    return len(scenario.parts) > 1, scenario.rule != sighting.seen.rule, len(scenario.parts)


def _is_an_exit(seen: Seen) -> bool:
    return seen.is_crash and not seen.violation.title.startswith(("it panics", "its webhook"))


def _bug(shown: _Sighting, like_it: Iterable[_Sighting], accepted: str | None) -> Bug:
    violation, trial = shown.violation or shown.seen.violation, shown.confirmation or shown.first
    bug = Bug(shown.seen.rule, violation, trial, accepted, None if shown.violation else shown.doubt, id=shown.id)
    every = [shown, *like_it]
    bug.instances, bug.cases = [*dict.fromkeys(each.id for each in every)], {each.first.scenario.key for each in every}
    return bug


def _name(bugs: list[Bug]) -> None:
    """One child may have two bugs. The second's id has its title too, as `accept` takes it."""
    taken = set[str]()
    for bug in sorted(bugs, key=lambda each: (each.doubt is not None, each.violation.is_advice)):
        if bug.id in taken:
            title = bug.violation.title
            for ending in (*_ENDINGS.values(), ", only at the operator's own resync"):
                title = title.removesuffix(ending)
            bug.id = bug.instances[0] = f"{bug.id}: {title}"
        taken.add(bug.id)
