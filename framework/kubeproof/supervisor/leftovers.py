"""Finding and removing what a run or a spec left in a cluster."""

import contextlib
from collections.abc import Iterable

from kubeproof.api import ApiError, Client, Object, describe, dig, is_terminating, name_of, uid_of
from kubeproof.errors import ClusterError
from kubeproof.labels import SIMULATOR
from kubeproof.nodes.manifest import fake_node_prefix
from kubeproof.system.processes import poll
from kubeproof.targets.installer import WEBHOOK_KINDS
from kubeproof.timeouts import Timeouts


def find_objects(client: Client, *, labels: str | None = None, namespace: str | None = None) -> list[Object]:
    """Of every kind that these credentials may list, events apart."""
    found: dict[str, Object] = {}
    for resource in client.discovery.served():
        is_removable = {"list", "delete"} <= {*resource.verbs}
        if is_removable and resource.kind != "Event" and (resource.namespaced or not namespace):
            try:
                found |= {uid_of(obj): obj for obj in client.list(resource, namespace, labels)}
            except ApiError as error:
                if error.code == 504:  # A server that hangs would do so for each kind in turn.
                    raise
    return list(found.values())


def start_removing(client: Client, objects: list[Object]) -> None:
    # A webhook whose operator is gone would refuse the rest.
    for obj in sorted(objects, key=lambda obj: (obj["kind"] not in WEBHOOK_KINDS, obj["kind"] == "Namespace")):
        if not is_terminating(obj):
            client.delete(obj)
        if obj["kind"] == "Namespace":
            remove_simulated_pods(client, name_of(obj))


def remove_stranded_pods(client: Client, runs: Iterable[str]) -> None:
    """Those that DaemonSets put on these runs' fake nodes, which the cluster would take a minute to collect."""
    prefixes = tuple(fake_node_prefix(run) for run in runs)
    for pod in client.list("v1/Pod", fields="spec.nodeName!=") if prefixes else ():
        if pod["spec"]["nodeName"].startswith(prefixes):
            client.delete(pod, force=True)


def remove(client: Client, objects: list[Object], timeouts: Timeouts) -> None:
    """Delete the objects and wait until they are gone, removing finalizers whose controller is gone."""
    start_removing(client, objects)
    left = list(objects)

    def all_gone() -> bool:
        while left and (current := _lookup(client, left[-1])) is None:
            left.pop()
        if left and current and current["kind"] == "Namespace":
            remove_simulated_pods(client, name_of(current))  # A controller may have made one more.
        return not left

    if poll(all_gone, timeouts.seconds("cleanup"), every=0.2):
        return
    for obj in left:
        for held in find_objects(client, namespace=name_of(obj)) if obj["kind"] == "Namespace" else [obj]:
            if obj["kind"] != "CustomResourceDefinition":  # Its finalizer is the API server's, clearing storage.
                remove_finalizers(client, held)
    seconds = timeouts.seconds("garbage_collection")
    if not poll(all_gone, seconds, every=0.2):
        stuck = ", ".join(describe(obj) for obj in left if _lookup(client, obj))
        raise ClusterError(f"still in the cluster long after being deleted: {stuck}")


def remove_simulated_pods(client: Client, namespace: str) -> None:
    """Only where no container is running: a real kubelet must be left to stop its own."""
    pods = client.list("v1/Pod", namespace)
    real = {name_of(node) for node in client.list("v1/Node", labels=f"!{SIMULATOR}")} if pods else set()
    for pod in pods:
        client.delete(pod, force=dig(pod, "spec", "nodeName") not in real)


def remove_finalizers(client: Client, obj: Object) -> None:
    if (current := _lookup(client, obj)) and current["metadata"].get("finalizers"):
        with contextlib.suppress(ApiError):
            client.patch(current, {"metadata": {"finalizers": None, "uid": uid_of(obj)}})


def _lookup(client: Client, obj: Object) -> Object | None:
    current = client.find(obj)
    return current if current and uid_of(current) == uid_of(obj) else None
