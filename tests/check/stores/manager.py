"""A small operator that keeps the rules for a running operand. It introduces the members of a Store to each other."""

import os
import signal
import socket
import threading

from kubeproof.api import (
    Cache,
    Client,
    Conflict,
    Connection,
    NotFound,
    WorkQueue,
    condition,
    dig,
    is_terminating,
    key_of,
    labels_of,
    owner_reference,
    reference,
    uid_of,
)

IMAGE = "example.invalid/stores:1"
client = Client(Connection(None), "stores")
introduced = {}


def reconcile(key):
    store = client.find(reference("stores.example.com/v1", "Store", key[1], key[0]))
    if store is None or is_terminating(store):
        return
    wanted, members = store["spec"]["members"], apply_children(store)
    pods = client.list("v1/Pod", key[0], labels=f"store={key[1]}")
    running = [pod for pod in pods if dig(pod, "status", "phase") == "Running" and not is_terminating(pod)]
    ready = [pod for pod in running if dig(condition(pod, "Ready"), "status") == "True"]
    revision = dig(members, "status", "updateRevision")
    outdated = [pod for pod in pods if labels_of(pod)["controller-revision-hash"] != revision]
    is_whole = len(ready) == len(pods) == wanted and dig(members, "status", "observedGeneration") == generation(members)
    report(store, is_whole and not outdated)
    for pod in outdated[:1] if is_whole else ():
        client.delete(pod)
    for pod in running:
        introduce(pod, running)


def introduce(pod, running):
    others = sorted(each["status"]["podIP"] for each in running if each is not pod)
    if introduced.get(uid_of(pod)) == others:
        return
    try:
        with socket.create_connection((pod["status"]["podIP"], 7000), timeout=5) as member:
            member.sendall(f"join {' '.join(others)}\n".encode())
            member.recv(1)
    except OSError as error:
        raise OSError(f"cannot connect to {pod['status']['podIP']}: {error}") from None
    introduced[uid_of(pod)] = others


def apply_children(store):
    spec, name = store["spec"], key_of(store)[1]
    selector = {"store": name}
    put(store, "v1", "Service", {"selector": selector, "ports": [{"port": 7000}]})
    put(store, "policy/v1", "PodDisruptionBudget", {"selector": {"matchLabels": selector}, "maxUnavailable": 1})
    container = {"name": "member", "image": spec.get("image", IMAGE), "args": ["member"]}
    container["readinessProbe"] = {"tcpSocket": {"port": 7001}}
    container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    metadata = {"labels": selector, "annotations": spec.get("podAnnotations", {})}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    members = {
        "replicas": spec["members"],
        "selector": {"matchLabels": selector},
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "template": {"metadata": metadata, "spec": {"containers": [container]}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return put(store, "apps/v1", "StatefulSet", members)


def put(store, api_version, kind, spec):
    child = reference(api_version, kind, key_of(store)[1], key_of(store)[0]) | {"spec": spec}
    child["metadata"]["ownerReferences"] = [owner_reference(store)]
    return client.apply(child, "stores")


def generation(obj):
    return obj["metadata"]["generation"]


def report(store, is_ready):
    status = {"observedGeneration": generation(store), "phase": "Ready" if is_ready else "Pending"}
    if status != store.get("status"):
        client.replace(store | {"status": status}, "status")


def on_event(event):
    obj = event.object
    if name := labels_of(obj).get("store") if obj["kind"] == "Pod" else key_of(obj)[1]:
        queue.add((key_of(obj)[0], name))


def on_error(key, error):
    if not isinstance(error, Conflict | NotFound):
        print(f"ERROR reconciling {'/'.join(key)}: {error}", flush=True)


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
queue = WorkQueue(reconcile, on_error)
for kind in ("stores.example.com/v1/Store", "apps/v1/StatefulSet", "v1/Pod"):
    cache = Cache(client, kind)
    cache.listen(on_event)
    cache.start()
queue.start(4)
threading.Event().wait()
