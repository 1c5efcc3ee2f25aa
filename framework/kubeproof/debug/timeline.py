"""A spec's steps and every recorded change, in one list by time of arrival."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from kubeproof import labels
from kubeproof.api import Event, Object, describe, labels_of, uid_of
from kubeproof.debug.redaction import without_secrets
from kubeproof.expect.invariant import BARRIER
from kubeproof.kube.context import SpecContext

_NOISE = {BARRIER, "resourceVersion", "generation", "observedGeneration", "containerID", "imageID", "podIPs"}
_NOISE |= {"lastTransitionTime", "lastProbeTime", "lastHeartbeatTime", "lastUpdateTime", "startedAt", "finishedAt"}
_SCHEDULING_RESULTS = ("kube-scheduler-simulator.", "kubeproof.dev/nodes-omitted")  # The dump has them as tables.
_CHANGES_SHOWN = 8


def timeline(context: SpecContext, failed_at: float) -> str:
    entries = [(step.started, f"{'  ' * step.depth}STEP {step.title}") for step in context.steps.all]
    entries.append((failed_at, "FAILURE"))
    for stream in context.history.streams.values():
        for change in stream.changes[stream.origin :]:
            if concerns(context, change.event.object) and (line := _line(change.event)):
                entries.append((change.at, f"    {line}"))
        entries += [(stream.changes[gap - 1].at, f"GAP in {stream.resource.plural}") for gap in stream.gaps if gap]
    entries.sort(key=lambda entry: entry[0])
    lines = [
        f"{datetime.fromtimestamp(at):%H:%M:%S.%f}"[:-3] + f" {at - entries[0][0]:7.3f}  {text}" for at, text in entries
    ]
    return "\n".join(["Order is exact within one kind. Across kinds it is the order of arrival.", *lines, ""])


def concerns(context: SpecContext, obj: Object) -> bool:
    """Cluster-scoped kinds are recorded whole, other specs' objects included."""
    return labels_of(obj).get(labels.SPEC, context.token) == context.token


def _line(event: Event) -> str | None:
    name = describe(event.object)
    if event.deleted:
        return f"{name} deleted"
    if event.previous is None:
        return f"{name} created (uid {uid_of(event.object)[:8]})"
    before, after = (dict(_leaves(without_secrets(obj))) for obj in (event.previous, event.object))
    paths = [path for path in after | before if before.get(path) != after.get(path)]
    paths.sort(key=lambda path: path.count("."))  # A phase says more than the details under it.
    changes = [
        f"{path}: {before[path]} -> {after.get(path, 'nothing')}" if path in before else f"{path}: {after[path]}"
        for path in paths[:_CHANGES_SHOWN]
    ]
    more = f", and {len(paths) - _CHANGES_SHOWN} more" if len(paths) > _CHANGES_SHOWN else ""
    return f"{name}  {', '.join(changes)}{more}" if changes else None


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            if key not in _NOISE and not key.startswith(_SCHEDULING_RESULTS):
                yield from _leaves(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        for index, each in enumerate(value):
            key = next((key for key in ("type", "name", "key") if key in each), None)
            rest = {field: item for field, item in each.items() if field != key}
            yield from _leaves(rest, f"{path}[{each[key] if key else index}]")
    else:
        yield path, json.dumps(value, ensure_ascii=False)
