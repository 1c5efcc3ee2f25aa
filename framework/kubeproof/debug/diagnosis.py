"""Likely causes of a failure, read from the state that it left."""

import re
from collections.abc import Iterator

from kubeproof.api import Object, condition, describe, dig, is_terminating, uid_of
from kubeproof.faults.traffic import Traffic
from kubeproof.kube.context import SpecContext
from kubeproof.nodes.pod_status import container_statuses

_HARMLESS_WAITS = (None, "ContainerCreating", "PodInitializing")
_ERROR_LINE = re.compile(r"^E\d{4} |\b(error|panic|fatal)\b", re.IGNORECASE)


def likely_causes(context: SpecContext, objects: list[Object], events: list[Object], log: str) -> Iterator[str]:
    """The most telling first."""
    yield from _never_reconciled(context, objects)
    yield from (f"the operator is in a hot loop: {loop}" for loop in (context.traffic or Traffic()).hot_loops)
    yield from _stuck_pods(objects)
    for obj in objects:
        if is_terminating(obj) and (finalizers := obj["metadata"].get("finalizers")):
            yield f"{describe(obj)} is deleted, but held by the finalizer {', '.join(finalizers)}"
    for event in [event for event in events if event.get("reason") == "FailedCreate"][-1:]:
        yield f"{event['involvedObject'].get('kind')} {event['involvedObject'].get('name')}: {event.get('message')}"
    errors = [line for line in log.splitlines() if context.namespace in line and _ERROR_LINE.search(line)]
    if errors:
        yield f"the operator logged: {errors[-1]}"


def _never_reconciled(context: SpecContext, objects: list[Object]) -> Iterator[str]:
    made = {uid_of(obj) for obj in context.created}
    for obj in objects:
        group = obj["apiVersion"].rpartition("/")[0]
        is_custom = "." in group and not group.endswith(".k8s.io")
        is_untouched = is_custom and uid_of(obj) in made and not obj.get("status")
        if is_untouched and context.client.discovery.has_status(context.client.resource(obj)):
            operator = context.reservation.facts.operator
            hint = f"is {operator.name} watching this kind?" if operator else "this run has no operator; name a target"
            yield f"no status was ever written on {describe(obj)}: {hint}"
            return


def _stuck_pods(objects: list[Object]) -> Iterator[str]:
    reasons: dict[str, list[Object]] = {}
    for pod in (obj for obj in objects if obj["kind"] == "Pod"):
        scheduled = condition(pod, "PodScheduled")
        if dig(scheduled, "status") == "False":
            why = re.split(r" no new claims| preemption:", dig(scheduled, "message", default=""))[0]
            reasons.setdefault(f"cannot be scheduled: {why}", []).append(pod)
        for status in container_statuses(pod):
            waiting = dig(status, "state", "waiting", default={})
            if waiting.get("reason") not in _HARMLESS_WAITS:
                why = f"is in {waiting['reason']}: {waiting.get('message', status['name'])}"
                reasons.setdefault(why, []).append(pod)
    for reason, pods in reasons.items():
        yield f"{describe(pods[0])}{f' (like {len(pods) - 1} more)' if len(pods) > 1 else ''} {reason}"
