"""Working out a decision from the scheduler's attempt, checked against the scheduler's own sums."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from kubeproof.errors import ClusterError
from kubeproof.scheduling.decision import Decision, Row
from kubeproof.scheduling.trace import Attempt

BUILT_IN = "built-in filters"
OTHER_EXTENDERS = "the configuration's extenders"


@dataclass(frozen=True)
class Scorer:
    """An extender that gives scores."""

    name: str
    factor: int


def decide(
    pod: str,
    selected: str | None,
    attempt: Attempt,
    *,
    hidden: Set[str],
    scorers: Mapping[str, Scorer],
    probes: Mapping[str, Set[str]],
) -> Decision:
    """`scorers` is by URL, and `probes` gives each built-in filter's survivors. Rejected `hidden` ones are left out."""
    rows = {}
    for node in (attempt.nodes - hidden) | {*attempt.survivors}:
        passed, rejected_by = _filtering(node, attempt, probes)
        scores = dict(attempt.scores.get(node, {}))
        for url, score in attempt.extender_scores.get(node, {}).items():
            if scorer := scorers.get(url):  # One that only filters is logged too, with 0.
                scores[f"{scorer.name} (Python)" if scorer.name in scores else scorer.name] = score * scorer.factor
        rows[node] = Row(node in attempt.feasible, passed, rejected_by, scores, attempt.totals.get(node))
    order = sorted(rows, key=lambda node: (node != selected, not rows[node].feasible, -(rows[node].total or 0), node))
    decision = Decision(pod, selected, None if selected else attempt.failure, {node: rows[node] for node in order})
    if flaw := _flaw(decision):
        raise ClusterError(f"the scheduler's log does not explain its decision on {pod}: {flaw}")
    return decision


def _filtering(node: str, attempt: Attempt, probes: Mapping[str, Set[str]]) -> tuple[list[str], dict[str, str]]:
    if node not in attempt.survivors:
        if attempt.feasible == [attempt.nominated] or (attempt.is_error and not attempt.survivors):
            return [], {}
        rejecting = [name for name, survivors in probes.items() if node not in survivors]
        before = [*probes][: [*probes].index(rejecting[0])] if rejecting else []
        return before, dict.fromkeys(rejecting, "rejected in a probe") or {BUILT_IN: "rejected"}
    passed = [*probes] or [BUILT_IN]
    for plugin, verdicts in attempt.verdicts.items():
        if reason := verdicts.get(node):
            return passed, {plugin: reason}
        passed.append(plugin)
    return passed, {} if node in attempt.feasible or attempt.is_error else {OTHER_EXTENDERS: "rejected"}


def _flaw(decision: Decision) -> str | None:
    feasible = {node: row for node, row in decision.nodes.items() if row.feasible}
    if decision.selected is None:
        return None
    if decision.selected not in feasible:
        return f"{decision.selected} was not seen to pass the filters"
    if len(feasible) == 1:
        return None
    for node, row in feasible.items():
        if sum(row.scores.values()) != row.total:
            return f"the scores of {node} add up to {sum(row.scores.values())}, and its total is {row.total}"
    best = max(row.total or 0 for row in feasible.values())
    return None if feasible[decision.selected].total == best else f"{decision.selected} has not the highest total"
