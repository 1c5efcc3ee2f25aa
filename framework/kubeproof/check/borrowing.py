"""Real operands and upgrades are slow, so a scenario that repeats another's first steps is judged on its trace."""

from collections.abc import Collection
from dataclasses import replace

from kubeproof.check.judging import Trial, judge
from kubeproof.check.scenario import Await, Expect, Scenario, Step
from kubeproof.check.trace import Baseline, Record, Trace


def is_slow(scenario: Scenario, baseline: Baseline) -> bool:
    return baseline.has_real_pods or scenario.is_an_upgrade


def can_borrow(scenario: Scenario, other: Scenario) -> bool:
    own = scenario.steps[:-1]
    is_plain = scenario.is_case and not scenario.parts and scenario.steps[-1:] == (Expect(),)
    return is_plain and scenario.sample is other.sample and own == _without_expectations(other.steps)[: len(own)]


def borrowed(scenario: Scenario, trace: Trace, rules: Collection[str]) -> Trial | None:
    """None if the trace did not get that far. What the rules that only look see in it has been counted already."""
    if scenario.is_an_upgrade and can_borrow(scenario, trace.scenario):  # Its steps are all the same.
        return _judged(replace(trace, scenario=scenario), rules)
    length = len(scenario.steps) - 1
    records = [each for each in trace.records if not isinstance(each.step, Expect)][:length]
    if not can_borrow(scenario, trace.scenario) or len(records) < length or trace.exits or _is_a_dead_end(records[-1]):
        return None
    records.append(replace(records[-1], step=Expect(), began=records[-1].ended, is_met=True, contents=None))
    return _judged(replace(trace, scenario=scenario, records=records, cut_short=None), rules)


def _judged(trace: Trace, rules: Collection[str]) -> Trial:
    trial, began = judge(trace, rules), trace.records[0].began
    own = tuple(each for each in trial.seen if each.is_own)
    return replace(trial, seen=own, began=began, seconds=trace.last.ended - began)


def _is_a_dead_end(record: Record) -> bool:
    return bool(record.refusal) or (isinstance(record.step, Await) and record.step.is_required and not record.is_met)


def _without_expectations(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple(each for each in steps if not isinstance(each, Expect))
