"""Whether a running pod's new resources fit on its node."""

from collections.abc import Callable, Iterable
from decimal import Decimal

from kubeproof.api import Object, dig, quantity
from kubeproof.nodes.container_status import state_of
from kubeproof.nodes.pod_status import Container, containers, is_finished

PENDING = "PodResizePending"
IN_PROGRESS = "PodResizeInProgress"
_UNITS = {"memory": 1, "cpu": 1000}  # As a kubelet prints them.


def resized(pod: Object) -> list[Container]:
    """The running containers whose spec names other resources than they have."""
    running = (each for each in containers(pod) if state_of(each.status) == "running" and "resources" in each.status)
    return [each for each in running if each.status["resources"] != each.spec.get("resources", {})]


def needs_restart(container: Container) -> bool:
    policies = container.spec.get("resizePolicy", [])
    return any(
        dig(container.spec, "resources", bound, each["resourceName"])
        != dig(container.status, "resources", bound, each["resourceName"])
        for each in policies
        for bound in ("requests", "limits")
        if each["restartPolicy"] == "RestartContainer"
    )


def why_not(pod: Object, node: Object, neighbours: Iterable[Object]) -> tuple[str, str] | None:
    """The reason and the message of the condition PodResizePending."""
    others = [each for each in neighbours if not is_finished(each)]
    shortages = []
    for resource, unit in _UNITS.items():
        capacity = int(quantity(dig(node, "status", "allocatable", resource, default=0)) * unit)
        wanted = int(_requested(pod, resource, lambda each: each.spec) * unit)
        used = int(sum(_requested(other, resource, _as_allocated) for other in others) * unit)
        if wanted > capacity:
            return (
                "Infeasible",
                f"Node didn't have enough capacity: {resource}, requested: {wanted}, capacity: {capacity}",
            )
        if wanted and wanted + used > capacity:
            shortages.append(f"{resource}, requested: {wanted}, used: {used}, capacity: {capacity}")
    return ("Deferred", f"Node didn't have enough resource: {shortages[0]}") if shortages else None


def _as_allocated(container: Container) -> Object:
    return container.status if "resources" in container.status else container.spec


def _requested(pod: Object, resource: str, source: Callable[[Container], Object]) -> Decimal:
    lasting = (each for each in containers(pod) if each.role in ("main", "sidecar"))
    return sum(
        (quantity(dig(source(each), "resources", "requests", resource, default=0)) for each in lasting), Decimal()
    )
