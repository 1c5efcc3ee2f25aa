"""A decision as the annotations that kube-scheduler-simulator writes on a pod."""

import json

from kubeproof.scheduling.decision import Decision

_SIMULATOR = "kube-scheduler-simulator.sigs.k8s.io/"
OMITTED = "kubeproof.dev/nodes-omitted"
PREFIXES = (_SIMULATOR, OMITTED)
ANNOTATIONS_LIMIT = 256 * 1024
"""The API server's, on all of an object's keys and values together."""


def annotations(decision: Decision, room: int = ANNOTATIONS_LIMIT) -> dict[str, str]:
    """As many of the best nodes as fit in `room` bytes."""

    def with_first(count: int) -> dict[str, str]:
        rows = dict([*decision.nodes.items()][:count])
        filters = {
            node: dict.fromkeys(row.passed, "passed") | dict([*row.rejected_by.items()][:1])
            for node, row in rows.items()
        }
        scores = {
            node: {name: str(each) for name, each in row.scores.items()} for node, row in rows.items() if row.scores
        }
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
