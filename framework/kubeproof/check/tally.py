"""How much of each rule was tried and judged, and why the rest was not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kubeproof.check.judging import Trial
from kubeproof.check.planning import Plan
from kubeproof.check.rules import RULES
from kubeproof.check.triage import Bug
from kubeproof_reports.results import Cases

NO_TIME = "the budget ended first; raise --budget, or use --focus or --shard"


@dataclass(frozen=True)
class Tally:
    cases: Cases
    outcomes: list[tuple[Trial, str]]
    """Of each case that was tried, in words."""
    errors: list[str]
    why_none: str
    """If no case was judged."""


def tally(rule: str, plan: Plan, trials: Sequence[Trial], bugs: Sequence[Bug], why_untried: str = NO_TIME) -> Tally:
    keys, reasons = plan.cases[rule], Counter(plan.untried[rule])
    firsts = [each for each in trials if each.purpose == "first" and each.scenario.key in keys]
    outcomes, judged = [], 0
    for trial in firsts:
        why_not, words = _outcome(rule, trial, bugs)
        outcomes.append((trial, words))
        judged += why_not is None
        reasons.update([why_not] if why_not else [])
    preparing = [each for each in trials if each.scenario.rule == rule and not each.scenario.is_case]
    if len(keys) > len(firsts):
        reasons[why_untried] += len(keys) - len(firsts)
    total = len(keys) + plan.untried[rule].total()
    cases = Cases(
        of=RULES[rule].of, total=total, tried=len(firsts), judged=judged, not_judged=dict(reasons.most_common())
    )
    errors = [each.error for each in trials if each.error and (each.scenario.key in keys or each in preparing)]
    why = [*(text for text, _ in reasons.most_common(2)), *plan.inapplicable[rule]]
    why += [each.why_not_judged for each in preparing if each.why_not_judged and not why]
    if not why and plan.has_preparations(rule) and not preparing:
        why = [why_untried]
    return Tally(cases, outcomes, errors, "; ".join(dict.fromkeys(why)))


def _outcome(rule: str, trial: Trial, bugs: Sequence[Bug]) -> tuple[str | None, str]:
    """Why it was not judged, if it was not, and the whole in words."""
    own = [each for each in bugs if each.rule == rule and trial.scenario.key in each.cases]
    if confirmed := next((each for each in own if each.doubt is None), None):
        return None, f"failed: {confirmed.violation.title}"
    if own:
        return f"not confirmed: {own[0].violation.title}", f"{own[0].violation.title}, but {own[0].doubt}"
    if any(each.rule == rule for each in trial.seen):
        why = "the operator went down while it was tried beside others"
        return why, why
    why_not = trial.error or trial.why_not_judged
    return why_not, why_not or "passed"
