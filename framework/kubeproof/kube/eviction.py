"""Evicting pods, as their disruption budgets allow."""

import time

from kubeproof.api import (
    ApiError,
    Conflict,
    NotFound,
    Object,
    controller_of,
    describe,
    dig,
    namespace_of,
    uid_of,
)
from kubeproof.clusters.eviction import REFUSED_BY_A_BUDGET, send_eviction
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.expect.history import Stream
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations

__tracebackhide__ = True  # A failure shows the spec's line.


def evict(context: SpecContext, pod: Object) -> None:
    history, budgets = context.history, _budgets(context, pod)

    def are_counted() -> bool:
        pairs = ((each["metadata"], each.get("status", {})) for each in budgets.current.values())
        return all(metadata["generation"] == status.get("observedGeneration") for metadata, status in pairs)

    history.see_present(budgets)
    history.wait(are_counted, history.timeouts.seconds("reaction"))  # Until then, a new budget refuses every eviction.
    history.stream(context.client.resource(pod), namespace_of(pod))
    history.note_write()
    began = time.time()
    send_eviction(context.client, pod)
    context.deleted.setdefault(uid_of(pod), began)


def drain(kube: Expectations, context: SpecContext, node: str, timeout: float | str) -> None:
    """As kubectl does, it leaves the pods of DaemonSets."""
    history, on_node = context.history, f"spec.nodeName={node}"
    pods = [pod for name in context.all_namespaces for pod in context.client.list("v1/Pod", name, fields=on_node)]
    pods = left = [pod for pod in pods if dig(controller_of(pod), "kind") != "DaemonSet"]
    seconds, began = history.timeouts.seconds(timeout), time.monotonic()
    streams = [_budgets(context, pod) for pod in pods]

    def budgets_have_changed() -> bool:
        return seen != [len(stream.changes) for stream in streams]

    while left:
        seen = [len(stream.changes) for stream in streams]
        left = [pod for pod in left if not _is_evicted(context, pod)]
        if left and not history.wait(budgets_have_changed, began + seconds - time.monotonic()):
            details = [f"{describe(pod)} may not be evicted" for pod in left]
            details += sorted({*(_shortage(budget) for stream in streams for budget in stream.current.values())} - {""})
            raise ExpectationFailed(f"Expected {node} to be drained:", details, f"Waited {seconds:g} s.")
    for pod in pods:
        kube.eventually(pod, timeout=timeout).gone()


def _is_evicted(context: SpecContext, pod: Object) -> bool:
    try:
        evict(context, pod)
    except (NotFound, Conflict):  # It is gone, or a new pod has its name.
        return bool(dig(context.client.find(pod), "metadata", "uid") != uid_of(pod))
    except ApiError as error:
        if error.code != REFUSED_BY_A_BUDGET:
            raise
        return False
    return True


def _budgets(context: SpecContext, pod: Object) -> Stream:
    return context.history.stream(context.client.resource("policy/v1/PodDisruptionBudget"), namespace_of(pod))


def _shortage(budget: Object) -> str:
    status = budget.get("status", {})
    if status.get("disruptionsAllowed"):
        return ""
    return (
        f"{describe(budget)} needs {status.get('desiredHealthy')} healthy pods, and has {status.get('currentHealthy')}"
    )
