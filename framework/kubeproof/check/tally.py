"""How much of each rule, and of each schema, was tried and judged, and why the rest was not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kubeproof.check.judging import Trial
from kubeproof.check.planning import Plan
from kubeproof.check.rule import Subject
from kubeproof.check.rules import RULES
from kubeproof.check.triage import Bug
from kubeproof_reports.results import Cases, Reach

NO_TIME = "the budget ended first; raise --budget, or use --focus or --shard"
_ONLY_WITH_OTHERS = "it was tried only together with others, whose trial says nothing of it"
_NOT_IN_A_CHILD = "it changed no child of a resource that works without it; see OP-34"
EVERY_FIELD = "OP-34"
"""The rule whose scenarios give each field another value."""


@dataclass(frozen=True)
class Tally:
    cases: Cases
    outcomes: list[tuple[Trial, str]]
    """Of each scenario that was tried, in words."""
    errors: list[str]
    why_none: str
    """If no case was judged."""


class _Verdict(NamedTuple):
    """Of one case in one trial. Of several, the highest counts."""

    weight: float
    why_not: str | None


def tally(rule: str, plan: Plan, trials: Sequence[Trial], bugs: Sequence[Bug], why_untried: str = NO_TIME) -> Tally:
    known, keys = plan.cases[rule], plan.scenarios[rule]
    firsts = [each for each in trials if each.purpose == "first" and each.scenario.key in keys and each.scenario.steps]
    outcomes, verdicts = [], dict[tuple[str, str], _Verdict]()
    for trial in firsts:
        own = [each for each in bugs if trial.scenario.key in each.cases and (each.rule == rule or each.violation.rule)]
        outcomes.append((trial, _in_words(rule, trial, own)))
        for case, verdict in _verdicts(rule, trial, own):
            key = trial.scenario.sample.file, case
            verdicts[key] = max(verdicts.get(key, verdict), verdict, key=lambda each: each.weight)
    reasons = Counter(plan.untried[rule])
    reasons.update(each.why_not for each in verdicts.values() if each.why_not)
    waiting = _why_not_passed_on(plan, trials, why_untried) if rule != EVERY_FIELD else {}
    for key, why_not in (each for each in known.items() if each[0] not in verdicts):
        reasons[why_not or (waiting.get(key) if why_not is None else None) or why_untried] += 1
    total, judged = len(known) + plan.untried[rule].total(), sum(not each.why_not for each in verdicts.values())
    cases = Cases(
        of=RULES[rule].of, total=total, tried=len(verdicts), judged=judged, not_judged=dict(reasons.most_common())
    )
    preparing = [each for each in trials if plan.prepares_for(rule, each.scenario)]
    errors = [each.error for each in trials if each.error and (each.scenario.key in keys or each in preparing)]
    why = [*(text for text, _ in reasons.most_common(2)), *plan.inapplicable[rule]]
    why += [each.why_not_judged for each in preparing if each.why_not_judged and not why]
    if not why and plan.has_preparations(rule) and not preparing:
        why = [why_untried]
    return Tally(cases, outcomes, errors, "; ".join(dict.fromkeys(why)))


def reach(subjects: Sequence[Subject], trials: Sequence[Trial]) -> Reach:
    """A kind's field counts as tried if it was in any sample of that kind."""
    has_several_kinds = len({each.sample.kind for each in subjects}) > 1
    fields, switches, tried = set[str](), set[str](), defaultdict[str, set[str]](set)
    for subject in subjects:
        survey, prefix = subject.survey, f"{subject.sample.kind} " * has_several_kinds
        leaves = [each for each in survey.edits.fields if each.is_leaf and survey.is_wanted(each)]
        fields |= {prefix + each.counts_as for each in leaves}
        switches |= {prefix + each.name for each in leaves if each.is_switch}
        own = (x for x in trials if x.scenario.rule == EVERY_FIELD and x.scenario.sample.file == subject.sample.file)
        for trial in (each for each in own if each.was_created):
            for edit in filter(None, map(survey.edit, trial.scenario.part_names)):
                for change in edit.changes:
                    tried.setdefault(prefix + change.field.counts_as, set())
                tried[prefix + edit.field.counts_as].update(trial.reached.get(edit.name, ()))
    return Reach(
        fields=len(fields),
        switches=len(switches),
        untried_fields=sorted(fields - tried.keys()),
        untried_switches=sorted(switches - tried.keys()),
        children={name: sorted(titles) for name, titles in sorted(tried.items()) if titles or name in fields},
    )


def _why_not_passed_on(plan: Plan, trials: Sequence[Trial], why_untried: str) -> dict[tuple[str, str], str | None]:
    """For each edit, why its first trial gave the rules that build on that no scenario."""
    known = dict(plan.cases[EVERY_FIELD])
    for trial in (each for each in trials if each.scenario.rule == EVERY_FIELD and each.purpose == "first"):
        for case, verdict in _verdicts(EVERY_FIELD, replace(trial, is_violated=False, seen=()), []):
            known[trial.scenario.sample.file, case] = (
                (verdict.why_not or _NOT_IN_A_CHILD) if verdict.weight else why_untried
            )
    return known


def _verdicts(rule: str, trial: Trial, bugs: list[Bug]) -> Iterator[tuple[str, _Verdict]]:
    scenario, known = trial.scenario, trial.breakdown
    if bugs:
        why_not = None if any(each.doubt is None for each in bugs) else f"not confirmed: {bugs[0].violation.title}"
        # A doubt about a whole group says less of a case than that case's own trial does.
        weight = 3 if why_not is None else 0.5 if scenario.cases[1:] else 2
        yield from ((case, _Verdict(weight, why_not)) for case in scenario.cases)
    elif scenario.case and scenario.parts and scenario.case != scenario.name:
        return  # It was only a step in shrinking that case.
    elif len(scenario.cases) == 1 or trial.error:
        yield from ((case, _Verdict(1, _why_not(rule, trial))) for case in scenario.cases)
    else:
        for case in scenario.cases:
            is_known = case in known.held or case in known.not_judged
            yield case, _Verdict(1, known.not_judged.get(case)) if is_known else _Verdict(0, _ONLY_WITH_OTHERS)


def _why_not(rule: str, trial: Trial) -> str | None:
    if trial.is_violated:
        return "a part of it fails in the same way, and is shown in its place"
    if any(each.rule == rule for each in trial.seen):
        return "the operator went down while it was tried beside others"
    return trial.error or trial.why_not_judged


def _in_words(rule: str, trial: Trial, bugs: list[Bug]) -> str:
    if confirmed := next((each for each in bugs if each.doubt is None), None):
        return f"failed: {confirmed.violation.title}"
    if bugs:
        return f"{bugs[0].violation.title}, but {bugs[0].doubt}"
    held, cases = len(trial.breakdown.held), len(trial.scenario.cases)
    return _why_not(rule, trial) or (f"passed for {held} of them" if cases > 1 and held < cases else "passed")
