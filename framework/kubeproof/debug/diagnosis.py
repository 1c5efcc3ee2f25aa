"""Likely causes of a failure, read from the state that it left."""

import re
from collections.abc import Iterable, Iterator

from kubeproof.api import Object, condition, describe, dig, is_terminating, uid_of
from kubeproof.faults.traffic import Traffic
from kubeproof.kube.context import SpecContext
from kubeproof.nodes.container_status import exit_code, state_of, waiting_reason
from kubeproof.nodes.pod_status import containers, has_sandbox

_HARMLESS_WAITS = (None, "ContainerCreating", "PodInitializing")
_ERROR_LINE = re.compile(r"^E\d{4} |\b(error|panic|fatal)\b", re.IGNORECASE)


def likely_causes(context: SpecContext, objects: list[Object], events: list[Object], log: str) -> Iterator[str]:
    """The most telling first."""
    yield from _never_reconciled(context, objects)
    yield from (f"the operator is in a hot loop: {loop}" for loop in (context.traffic or Traffic()).hot_loops)
    yield from _pending_claims(objects, events)
    yield from _stuck_pods(objects, events)
    yield from _services_without_address(objects)
    for obj in objects:
        if is_terminating(obj) and (finalizers := obj["metadata"].get("finalizers")):
            yield f"{describe(obj)} is deleted, but held by the finalizer {', '.join(finalizers)}"
    for event in [event for event in events if event.get("reason") == "FailedCreate"][-1:]:
        yield f"{event['involvedObject'].get('kind')} {event['involvedObject'].get('name')}: {event.get('message')}"
    own = [line for line in log.splitlines() if any(each.namespace in line for each in context.with_module)]
    errors = [line for line in own if _ERROR_LINE.search(line)]
    if errors:
        yield f"the operator logged: {errors[-1]}"


def _never_reconciled(context: SpecContext, objects: list[Object]) -> Iterator[str]:
    made = {uid_of(obj) for each in context.with_module for obj in each.created}
    for obj in objects:
        group = obj["apiVersion"].rpartition("/")[0]
        is_custom = "." in group and not group.endswith(".k8s.io")
        is_untouched = is_custom and uid_of(obj) in made and not obj.get("status")
        if is_untouched and context.client.discovery.has_status(context.client.resource(obj)):
            operator = context.reservation.facts.operator
            hint = f"is {operator.name} watching this kind?" if operator else "this run has no operator; name a target"
            yield f"no status was ever written on {describe(obj)}: {hint}"
            return


def _pending_claims(objects: list[Object], events: list[Object]) -> Iterator[str]:
    claims = [obj for obj in objects if obj["kind"] == "PersistentVolumeClaim"]
    pending = [claim for claim in claims if dig(claim, "status", "phase") == "Pending"]
    yield from _grouped((claim, f"is Pending{_last_event(claim, events)}") for claim in pending)


def _services_without_address(objects: list[Object]) -> Iterator[str]:
    for service in (obj for obj in objects if obj["kind"] == "Service" and dig(obj, "spec", "type") == "LoadBalancer"):
        if not dig(service, "status", "loadBalancer", "ingress"):
            wanted = service["spec"].get("loadBalancerClass")
            of_class = f" of the class {wanted}" if wanted else ""
            yield f"{describe(service)} has no address from a load balancer{of_class}"


def _stuck_pods(objects: list[Object], events: list[Object]) -> Iterator[str]:
    pods = (obj for obj in objects if obj["kind"] == "Pod")
    yield from _grouped((pod, why) for pod in pods for why in dict.fromkeys(_why_stuck(pod, events)))


def _why_stuck(pod: Object, events: list[Object]) -> Iterator[str]:
    scheduled = condition(pod, "PodScheduled")
    if dig(scheduled, "status") == "False":
        why = re.split(r" no new claims| preemption:", dig(scheduled, "message", default=""))[0]
        yield f"cannot be scheduled: {why}"
    for role, spec, status in containers(pod):
        reason, is_pending = waiting_reason(status), dig(pod, "status", "phase") == "Pending"
        if reason not in _HARMLESS_WAITS:
            yield f"is in {reason}: {status['state']['waiting'].get('message', spec['name'])}"
        elif (
            reason and is_pending and not has_sandbox(pod) and (warning := _last_event(pod, events, only_warnings=True))
        ):
            yield f"is in {reason}{warning}"
        elif role == "init" and state_of(status) == "running":
            yield f"is waiting for its init container {spec['name']} to end"
        elif role == "init" and exit_code(status):
            yield f"cannot start: its init container {spec['name']} exited with {exit_code(status)}"
    if dig(ready := condition(pod, "Ready"), "reason") == "ReadinessGatesNotReady":
        yield f"is not Ready: {dig(ready, 'message', default='a readiness gate is not True')}"


def _last_event(obj: Object, events: list[Object], *, only_warnings: bool = False) -> str:
    own = [each for each in events if each["involvedObject"].get("uid") == uid_of(obj)]
    # The provisioner's own complaint says more than the controller's news that it is still waiting.
    warnings = [each for each in own if each.get("type") == "Warning"]
    return next((f": {each.get('message')}" for each in reversed(warnings if warnings or only_warnings else own)), "")


def _grouped(causes: Iterable[tuple[Object, str]]) -> Iterator[str]:
    alike: dict[str, list[Object]] = {}
    for obj, why in causes:
        alike.setdefault(why, []).append(obj)
    for why, (first, *others) in alike.items():
        yield f"{describe(first)}{f' (like {len(others)} more)' if others else ''} {why}"
