"""From a trace to a trial: what its own rule says of it, and what the rules that only look have seen."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from kubeproof.check import logs
from kubeproof.check.readiness import failed_connection
from kubeproof.check.rule import Breakdown, NotJudged, Violation
from kubeproof.check.rules import RULES
from kubeproof.check.rules.inputs import look_for_crashes
from kubeproof.check.rules.variants import OP_34, children_reached
from kubeproof.check.scenario import MAIN, Await, Create, Edit, Expect, Inject, Install, Scenario
from kubeproof.check.trace import Healing, History, Refusal, Snapshot, Trace
from kubeproof.check.waits import WAITS

Purpose: TypeAlias = Literal["first", "confirm", "resync", "compare"]
_COUNTS = re.compile(r"(replicas|size|count|shards|workers|instances|members)($|,)", re.IGNORECASE)


class Seen(NamedTuple):
    rule: str
    violation: Violation
    is_crash: bool = False
    unreached: str | None = None
    """Why it is in doubt, if the operator was failing to reach the copy's operand, which may have held it up."""
    surely_needs_operand: bool = False
    """Even if other cases did not. Data must be moved off a member before it goes, which only a real operand can do."""
    is_own: bool = True
    """It was the scenario's own rule that saw it, and not one that only looks."""


@dataclass(frozen=True)
class Trial:
    """One run of a scenario, judged."""

    scenario: Scenario
    purpose: Purpose = "first"
    seen: tuple[Seen, ...] = ()
    why_not_judged: str | None = None
    """By its own rule."""
    is_alone: bool = False
    healing: Healing | None = None
    healed_after: float = 0
    held_without_operand: bool = False
    error: str | None = None
    """A fault of the harness or the cluster, which says nothing of the operator."""
    began: float = 0
    seconds: float = 0
    trace: Trace | None = None
    """Kept only while a finding may be made of it."""
    breakdown: Breakdown = field(default_factory=Breakdown)
    """Of a scenario with several parts."""
    is_violated: bool = False
    """Its own rule is broken, whether or not the run has that."""
    was_created: bool = False
    """The server took its main copy."""
    reached: Mapping[str, list[str]] = field(default_factory=dict)
    """Of a variant: by a part's name, the children that it changed."""


def judge(trace: Trace, rules: Collection[str], purpose: Purpose = "first") -> Trial:
    """`rules` are those that the run has. A crash is never dropped: without OP-18 it goes to the scenario's own."""
    if trace.scenario.is_an_upgrade and not _is_upgraded(trace) and (trace.exits or trace.has_stalled):
        return Trial(
            trace.scenario, purpose, why_not_judged="the previous release went down", is_alone=True, trace=trace
        )
    own, violations, why_not = trace.scenario.rule, list[Violation](), None
    try:
        violations = _judge_own(trace)
    except NotJudged as reason:
        why_not = str(reason)
    broken = ((each.rule if each.rule and each.rule in rules else own, each) for each in violations)
    seen = [_seen(rule, each, trace) for rule, each in broken if rule in rules]
    break_down = RULES[own].break_down if trace.scenario.parts[1:] else None
    blamed = "OP-18" if "OP-18" in rules else own if own in rules else min(rules)
    looked_at = _since_the_upgrade(trace) if trace.scenario.is_an_upgrade else trace
    if looked_at.records:
        seen += [Seen(blamed, each, is_crash=True, is_own=False) for each in look_for_crashes(looked_at)]
        for rule in (RULES[each] for each in rules if each != "OP-18"):
            seen += [_seen(rule.id, each, trace)._replace(is_own=False) for each in rule.look(looked_at)]
    has_held = why_not is None and not violations
    return Trial(
        trace.scenario,
        purpose,
        tuple({(each.rule, each.violation.title, each.violation.instance): each for each in seen}.values()),
        why_not,
        trace.is_alone,
        trace.healing,
        trace.healed_after,
        held_without_operand=has_held and failed_connection(trace, since=0) is not None,
        trace=trace,
        breakdown=break_down(trace, violations, why_not) if break_down else Breakdown(),
        is_violated=bool(violations),
        was_created=bool(trace.last.copies.get(MAIN, Snapshot()).written),
        reached=children_reached(trace) if own == OP_34.id else {},
    )


def _is_upgraded(trace: Trace) -> bool:
    return any(each.step == Install(release="current") for each in trace.records)


def _since_the_upgrade(trace: Trace) -> Trace:
    """What the previous release did is no fault of this one."""
    since = trace.latest(Install).ended if _is_upgraded(trace) else math.inf

    def since_then(history: History) -> History:
        parts = {name: getattr(history, name) for name in ("changes", "events", "requests", "log")}
        return replace(history, **{name: [x for x in part if x.at >= since] for name, part in parts.items()})

    histories = {label: since_then(each) for label, each in trace.histories.items()}
    return replace(trace, histories=histories, records=[each for each in trace.records if each.ended >= since])


def _seen(rule: str, violation: Violation, trace: Trace) -> Seen:
    violation = replace(violation, is_advice=violation.is_advice or RULES[rule].is_advice)
    if not violation.may_need_operand:
        return Seen(rule, violation)
    unreached, is_waiting = failed_connection(trace), trace.baseline.waits_for_operand
    unreached = unreached or ("its pods are ready, and its status waits for more" if is_waiting else None)
    if unreached:
        unreached = f"the operator could not reach its operand ({unreached}). {trace.baseline.why_simulated}"
    is_sure = is_waiting or bool(_COUNTS.search(violation.instance))
    return Seen(rule, violation, unreached=unreached, surely_needs_operand=is_sure)


def _judge_own(trace: Trace) -> list[Violation]:
    step, refusal = trace.last.step, trace.last.refusal
    if trace.cut_short:
        raise NotJudged(trace.cut_short)
    if isinstance(step, Expect):
        return [*RULES[trace.scenario.rule].judge(trace)]
    if refusal and not _is_deliberate(refusal):
        raise NotJudged(f"the server failed at the step `{step.do}`: {_gist(refusal, trace)}")
    if refusal and isinstance(step, Edit) and step.may_be_refused:
        return []
    if refusal and isinstance(step, Create | Edit) and step.patch:
        raise NotJudged("the server refuses the value; to try another, give one under `values`")
    if refusal:
        raise NotJudged(f"the server refuses the step `{step.do}`: {_gist(refusal, trace)}")
    if isinstance(step, Inject):
        raise NotJudged("the fault did not strike, as the operator made fewer such writes this time")
    assert isinstance(step, Await)
    raise NotJudged(WAITS[step.until].why_not(trace))


def _is_deliberate(refusal: Refusal) -> bool:
    """A webhook's denial may carry any code, also 500."""
    is_denial = "denied the request" in refusal.message or refusal.code in (400, 422)
    return (is_denial or refusal.code == 403) and not logs.panic_in(refusal.message)


def _gist(refusal: Refusal, trace: Trace) -> str:
    return refusal.message.replace(trace.now.namespace, "<namespace>") if trace.now.namespace else refusal.message
