"""A spec's steps and every recorded change, in one list by time of arrival."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from kubeproof import labels
from kubeproof.api import Event, Object, describe, labels_of, uid_of
from kubeproof.debug.redaction import without_secrets
from kubeproof.kube.context import SpecContext
from kubeproof_reports.results import Moment

_NOISE = {labels.BARRIER, "resourceVersion", "generation", "observedGeneration", "containerID", "imageID", "podIPs"}
_NOISE |= {"lastTransitionTime", "lastProbeTime", "lastHeartbeatTime", "lastUpdateTime", "startedAt", "finishedAt"}
_NOISE |= {"hostIPs", "allocatedResources"}
_CHANGES_SHOWN = 8
TIMELINE_CHANGES = 20_000
"""Of each kind, the latest."""


def moments_of(context: SpecContext, failed_at: float) -> list[Moment]:
    moments = [Moment(at=failed_at, kind="failure", text="FAILURE")]
    for firing in context.firings:
        if firing.at:
            moments.append(Moment(at=firing.at, kind="fault", text=f"FAULT {firing.fault.sentence}"))
    streams = {key: stream for each in context.with_module for key, stream in each.history.streams.items()}
    for stream in streams.values():
        changes = stream.changes[:]
        start = max(stream.origin, len(changes) - TIMELINE_CHANGES)
        if start > stream.origin:
            text = f"GAP: {start - stream.origin:,} earlier changes of {stream.resource.plural} are not shown"
            moments.append(Moment(at=changes[start - 1].at, kind="gap", text=text))
        latest = {change.uid: change for change in changes[:start]}
        for change in changes[start:]:
            obj, previous, latest[change.uid] = change.object, latest.get(change.uid), change
            event = Event(obj, previous.object if previous else None, change.deleted)
            if concerns(context, obj) and (moment := _moment(change.at, event, context.hidden_fields)):
                moments.append(moment)
        for gap in filter(None, stream.gaps):
            moments.append(Moment(at=stream.changes[gap - 1].at, kind="gap", text=f"GAP in {stream.resource.plural}"))
    return sorted(moments, key=lambda moment: moment.at)


def timeline(context: SpecContext, moments: list[Moment]) -> str:
    entries = [(step.started, f"{'  ' * step.depth}STEP {step.title}") for step in context.steps.all]
    for moment in moments:
        gap = "  " if moment.kind == "changed" else " "
        entries.append((moment.at, f"    {moment.object}{gap}{moment.text}" if moment.object else moment.text))
    entries.sort(key=lambda entry: entry[0])
    began = entries[0][0]
    lines = [f"{datetime.fromtimestamp(at):%H:%M:%S.%f}"[:-3] + f" {at - began:7.3f}  {text}" for at, text in entries]
    return "\n".join(["Order is exact within one kind. Across kinds it is the order of arrival.", *lines, ""])


def concerns(context: SpecContext, obj: Object) -> bool:
    """Cluster-scoped kinds are recorded whole, other specs' objects included."""
    return labels.SPEC not in labels_of(obj) or context.owns(obj)


def _moment(at: float, event: Event, hidden: tuple[str, ...]) -> Moment | None:
    name = describe(event.object)
    if event.deleted:
        return Moment(at=at, kind="deleted", object=name, text="deleted")
    if event.previous is None:
        return Moment(at=at, kind="created", object=name, text=f"created (uid {uid_of(event.object)[:8]})")
    before, after = (dict(_leaves(obj)) for obj in (event.previous, event.object))
    paths = [path for path in after | before if before.get(path) != after.get(path) and not path.startswith(hidden)]
    if any(path.endswith(".value") for path in paths) or event.object["kind"] in ("Secret", "ConfigMap"):
        before, after = (dict(_leaves(without_secrets(obj))) for obj in (event.previous, event.object))
        paths = [path for path in paths if path in before or path in after]
    paths.sort(key=lambda path: path.count("."))  # A phase says more than the details under it.
    changes = [
        f"{path}: {before[path]} -> {after.get(path, 'nothing')}" if path in before else f"{path}: {after[path]}"
        for path in paths[:_CHANGES_SHOWN]
    ]
    more = f", and {len(paths) - _CHANGES_SHOWN} more" if len(paths) > _CHANGES_SHOWN else ""
    return Moment(at=at, kind="changed", object=name, text=", ".join(changes) + more) if changes else None


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            if key not in _NOISE:
                yield from _leaves(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        for index, each in enumerate(value):
            key = next((key for key in ("type", "name", "key") if key in each), None)
            rest = {field: item for field, item in each.items() if field != key}
            yield from _leaves(rest, f"{path}[{each[key] if key else index}]")
    else:
        yield path, json.dumps(value, ensure_ascii=False)
