"""Putting another cluster's nodes and pods, as `kubectl get -o yaml` prints them, into an empty API server."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kubeproof.api import AlreadyExists, Client, Object, dig, key_of, name_of, reference
from kubeproof.nodes.manifest import CAPACITY
from kubeproof.nodes.pod_status import is_finished

_KEPT_METADATA = ("name", "generateName", "namespace", "labels", "annotations")
# What needs objects that the files do not hold, or cannot be set on a new pod. None bears on where a pod goes.
_DROPPED_SPEC = ("serviceAccountName", "serviceAccount", "ephemeralContainers")


def replay(client: Client, objects: list[Object], pod: Object) -> Object:
    """Store the cluster's objects, and return the pod as it is to be submitted."""
    pod = _portable(client, pod)
    pod["spec"].pop("nodeName", None)
    pod.pop("status", None)
    portable = [_portable(client, obj) for obj in objects]
    pods = [obj for obj in portable if obj["kind"] == "Pod"]
    bound = [obj for obj in pods if obj["spec"].get("nodeName")]
    resident = [obj for obj in bound if not is_finished(obj) and key_of(obj) != key_of(pod)]
    others = [obj for obj in portable if obj["kind"] != "Pod"]
    first = [obj for obj in others if obj["kind"] == "Namespace"]
    everything = [*others, *resident, pod]
    namespaces = sorted({"default", *filter(None, (obj["metadata"].get("namespace") for obj in everything))})
    implied = [each for obj in (*resident, pod) for each in _classes_of(obj)]
    ensure = partial(_ensure, client)
    with ThreadPoolExecutor(8) as pool:
        for batch, store in (
            (first, ensure),
            ([reference("v1", "Namespace", name) for name in namespaces], ensure),
            ([obj for obj in others if obj["kind"] == "Node"], client.create),
            ([obj for obj in others if obj["kind"] not in ("Namespace", "Node")], ensure),
            ([reference("v1", "ServiceAccount", "default", name) for name in namespaces], ensure),
            ({(obj["kind"], name_of(obj)): obj for obj in implied}.values(), ensure),
            (resident, partial(client.create, strict=False)),
        ):
            list(pool.map(store, batch))
    return pod


def _ensure(client: Client, obj: Object) -> None:
    """The server has some objects from its start, such as the system's priority classes."""
    with contextlib.suppress(AlreadyExists):
        if not client.find(obj):
            created = client.create(obj)
            if obj.get("status") and obj["kind"] != "Namespace":
                client.patch(created, {"status": obj["status"]}, "status")


def _portable(client: Client, obj: Object) -> Object:
    metadata = {key: value for key, value in dig(obj, "metadata", default={}).items() if key in _KEPT_METADATA}
    if client.resource(obj).namespaced:
        metadata["namespace"] = metadata.get("namespace") or "default"
    obj = obj | {"metadata": metadata}
    if obj["kind"] == "Pod":
        metadata.setdefault("name", f"{metadata.get('generateName', 'pod-')}new")
        obj["spec"] = {key: value for key, value in dig(obj, "spec", default={}).items() if key not in _DROPPED_SPEC}
    elif obj["kind"] == "Node":
        room = dig(obj, "status", "allocatable") or dig(obj, "status", "capacity") or CAPACITY
        obj["status"] = {"capacity": room, **dig(obj, "status", default={}), "allocatable": room}
    return obj


def _classes_of(pod: Object) -> list[Object]:
    """The PriorityClass and RuntimeClass from which the first API server filled in this pod's fields."""
    spec, classes = pod["spec"], []
    if (name := spec.get("priorityClassName")) and "priority" in spec:
        fields = {"value": spec["priority"], "preemptionPolicy": spec.get("preemptionPolicy")}
        classes.append(reference("scheduling.k8s.io/v1", "PriorityClass", name) | fields)
    if name := spec.get("runtimeClassName"):
        overhead = {"podFixed": spec["overhead"]} if spec.get("overhead") else None
        classes.append(reference("node.k8s.io/v1", "RuntimeClass", name) | {"handler": "any", "overhead": overhead})
    return classes
