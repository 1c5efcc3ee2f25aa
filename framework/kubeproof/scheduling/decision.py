"""One scheduling decision, as a table and as the annotations that kube-scheduler-simulator writes on a pod."""

import json
from collections import Counter
from dataclasses import dataclass, field

_ALL_ROWS, _TOP_ROWS, _REASONS = 25, 10, 10
_SIMULATOR = "kube-scheduler-simulator.sigs.k8s.io/"
OMITTED = "kubeproof.dev/nodes-omitted"
PREFIXES = (_SIMULATOR, OMITTED)
ANNOTATIONS_LIMIT = 256 * 1024
"""The API server's, on all of an object's keys and values together."""


@dataclass(frozen=True)
class Row:
    """What became of one node."""

    feasible: bool
    passed: list[str]
    """The filters that are known to have let the node through, in their order."""
    rejected_by: dict[str, str]
    """Each filter that is known to reject it, with the reason. Empty if the attempt never came to a verdict."""
    scores: dict[str, int] = field(default_factory=dict)
    """By plugin, weighted."""
    total: int | None = None
    """None if the node was not scored."""


@dataclass(frozen=True)
class Decision:
    """Where a pod went, and why. It prints as a table."""

    pod: str
    selected: str | None
    message: str | None
    """Why no node was selected, in the scheduler's words."""
    nodes: dict[str, Row]
    """The selected node first, then by total, then the rejected ones."""

    def __str__(self) -> str:
        rows = self.nodes
        best = {node: rows[node] for node in [*rows][:_TOP_ROWS] if rows[node].feasible}
        shown = rows if len(rows) <= _ALL_ROWS else best
        plugins = list(dict.fromkeys(plugin for row in shown.values() for plugin in row.scores))
        cells = [["", "NODE", *plugins, "TOTAL", "FILTERS"]]
        for node, row in shown.items():
            numbers = [*(row.scores.get(plugin) for plugin in plugins), row.total]
            mark = "*" if node == self.selected else ""
            cells.append([mark, node, *("-" if each is None else str(each) for each in numbers), _verdict(row)])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([f"{mark:1} {node:{widths[1]}}", *map(str.rjust, numbers, widths[2:]), verdict])
            for mark, node, *numbers, verdict in cells
        ]
        return "\n".join([_headline(self), *(["", *lines] if shown else []), *_summary(self, len(shown))])


def _verdict(row: Row) -> str:
    if row.feasible:
        return "passed"
    return " ".join("; ".join(f"{name}: {reason}" for name, reason in row.rejected_by.items()).split()) or "no verdict"


def _headline(decision: Decision) -> str:
    if decision.selected is None:
        return f"{decision.pod} gets no node: {decision.message}"
    feasible = [row for row in decision.nodes.values() if row.feasible]
    ties = sum(row.total == feasible[0].total for row in feasible)
    note = ", the only one that passed the filters, so nothing was scored" if len(feasible) == 1 else ""
    return f"{decision.pod} is on {decision.selected}" + (f", drawn by lot among {ties} equals" if ties > 1 else note)


def _summary(decision: Decision, shown: int) -> list[str]:
    rest = [*decision.nodes.values()][shown:]
    verdicts = Counter(_verdict(row) for row in rest).most_common()
    lines = [f"{count:7}  {verdict}" for verdict, count in verdicts[:_REASONS]]
    if others := sum(count for _, count in verdicts[_REASONS:]):
        lines.append(f"{others:7}  rejected for other reasons")
    return ["", f"{len(rest)} {'more ' if shown else ''}nodes:", *lines] if rest else []


def annotations(decision: Decision, room: int = ANNOTATIONS_LIMIT) -> dict[str, str]:
    """As many of the best nodes as fit in `room` bytes."""

    def with_first(count: int) -> dict[str, str]:
        filters, scores = {}, {}
        for node, row in [*decision.nodes.items()][:count]:
            filters[node] = dict.fromkeys(row.passed, "passed") | dict([*row.rejected_by.items()][:1])
            if row.scores:
                scores[node] = {name: str(each) for name, each in row.scores.items()}
        return {
            f"{_SIMULATOR}filter-result": json.dumps(filters, separators=(",", ":")),
            f"{_SIMULATOR}finalscore-result": json.dumps(scores, separators=(",", ":")),
            f"{_SIMULATOR}selected-node": decision.selected or "",
            OMITTED: str(len(decision.nodes) - count),
        }

    count = len(decision.nodes)
    while (size := size_of(written := with_first(count))) > room:
        if count == 0:
            return {}
        count = min(count - 1, count * max(room, 0) // size)
    return written


def size_of(annotations: dict[str, str]) -> int:
    return sum(len((key + value).encode()) for key, value in annotations.items())
