"""One simulated kubelet for all the nodes that carry its name."""

import copy
import logging
import math
import time
from typing import Self

from kubeproof import labels
from kubeproof.api import (
    Cache,
    Client,
    Conflict,
    Event,
    NotFound,
    Object,
    WorkQueue,
    condition,
    dig,
    is_terminating,
    key_of,
    labels_of,
    name_of,
    timestamp,
    uid_of,
)
from kubeproof.api.cache import Key
from kubeproof.nodes import pod_status
from kubeproof.nodes.manifest import START, healthy_conditions
from kubeproof.nodes.script import script_of

_HEARTBEAT_SECONDS = 10
_HEARTBEATS_A_SECOND = 10  # Those of 1,000 nodes would otherwise take a third of a small API server's time.
_KILLED_BY_SIGTERM = 143


class SimulatedKubelet:
    def __init__(self, client: Client, name: str, node_grace_seconds: float) -> None:
        self._grace_seconds = node_grace_seconds
        self._client = client.named("kubeproof-kubelet")
        self._nodes = Cache(self._client, "v1/Node", labels=f"{labels.SIMULATOR}={name}")
        self._pods = Cache(self._client, "v1/Pod", fields="spec.nodeName!=")
        self._pods.index(_node_name)
        self._nodes.listen(self._on_node)
        self._pods.listen(self._on_pod)
        self._pod_work: WorkQueue[Key] = WorkQueue(self._sync_pod, _log_failure)
        self._heartbeats: WorkQueue[str] = WorkQueue(self._beat, _log_failure)
        self._node_count = 0
        self._stranded: set[str] = set()
        # The API keeps whole seconds, too coarse for `sleep 0.5`: when each state of each container began.
        self._since: dict[str, dict[tuple[str, int, str], float]] = {}

    def __enter__(self) -> Self:
        self._nodes.start()
        self._pods.start()
        self._pod_work.start(workers=4)
        self._heartbeats.start(workers=2)
        return self

    def __exit__(self, *_: object) -> None:
        for part in (self._nodes, self._pods, self._pod_work, self._heartbeats):
            part.stop()

    def _on_node(self, event: Event) -> None:
        pods = self._pods.by(_node_name, name_of(event.object))
        if event.deleted:
            self._node_count -= 1
            self._stranded.update(uid_of(pod) for pod in pods)
        elif event.previous is None:
            self._node_count += 1
            self._heartbeats.add(name_of(event.object), after=between_beats(self._node_count, self._grace_seconds))
        for pod in pods:
            self._pod_work.add(key_of(pod))

    def _on_pod(self, event: Event) -> None:
        if event.deleted:
            self._stranded.discard(uid_of(event.object))
            self._since.pop(uid_of(event.object), None)
        else:
            self._pod_work.add(key_of(event.object))

    def _sync_pod(self, key: Key) -> float | None:
        cached = self._pods.get(*key)
        if cached is None:
            return None
        node = self._nodes.get(None, _node_name(cached))
        if node is None and not (uid_of(cached) in self._stranded and is_terminating(cached)):
            return None
        if cached["metadata"].get("deletionGracePeriodSeconds") == 0 and not cached["metadata"].get("finalizers"):
            return None  # The request that marked it is about to remove it.
        pod = copy.deepcopy(cached)
        again = None
        if pod_status.is_finished(pod):
            pass
        elif node is None or is_terminating(pod):
            pod_status.finish(pod, _KILLED_BY_SIGTERM)
        else:
            again = self._run(pod, node)
        try:
            if pod != cached:
                self._client.replace(pod, "status")
            if is_terminating(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
                self._client.delete(pod, force=True)
        except (Conflict, NotFound):
            return None  # A newer event is on its way.
        return again

    def _run(self, pod: Object, node: Object) -> float | None:
        start = dig(node, "metadata", "annotations", START)
        if not pod_status.has_started(pod):
            if start != "manual" and _is_welcome(pod, node):
                pod_status.start(pod, ready=start != "unready")
            return None
        if pod["spec"].get("readinessGates") and dig(condition(pod, "ContainersReady"), "status") == "True":
            pod_status.set_ready(pod, True)
        return self._play(pod) if start == "scripted" else None

    def _play(self, pod: Object) -> float | None:
        """Move each container along its script; returns the seconds until the next move."""
        scripts = {container["name"]: script_of(container) for container in pod["spec"]["containers"]}
        since = self._since.setdefault(uid_of(pod), {})
        soonest = math.inf
        for status in pod["status"].get("containerStatuses", []):
            name, restarts, state = status["name"], status["restartCount"], next(iter(status["state"]), "")
            # Like the real one: the first restart is at once, then after 10 s, doubling up to 5 minutes.
            backoff = min(5 * 2**restarts, 300) if restarts else 0
            lasts = {"running": scripts[name].seconds, "waiting": backoff}.get(state, math.inf)
            left = since.setdefault((name, restarts, state), time.monotonic()) + lasts - time.monotonic()
            if left > 0:
                soonest = min(soonest, left)
            elif state == "running":
                pod_status.end_container(pod, name, scripts[name].exit_code)
            else:
                pod_status.restart_container(pod, name)
        return None if soonest == math.inf else soonest

    def _beat(self, name: str) -> float | None:
        node = self._nodes.get(None, name)
        if node is None:
            return None
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid_of(node)}
        run = {key: value for key, value in labels_of(node).items() if key == labels.RUN}
        self._client.apply(
            {
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": name, "namespace": "kube-node-lease", "ownerReferences": [owner], "labels": run},
                "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": timestamp(micro=True)},
            }
        )
        if dig(condition(node, "Ready"), "status") == "Unknown":  # Beats were missed, as when the machine sleeps.
            self._client.patch(node, {"status": {"conditions": healthy_conditions()}}, "status")
        return between_beats(self._node_count, self._grace_seconds)


def between_beats(nodes: int, grace_seconds: float) -> float:
    return min(max(_HEARTBEAT_SECONDS, nodes / _HEARTBEATS_A_SECOND), grace_seconds / 2)


def _is_welcome(pod: Object, node: Object) -> bool:
    """Another's DaemonSet pod stays Pending: were it Ready, its Service would send real traffic to nowhere."""
    spec = labels_of(node).get(labels.SPEC)
    return (
        spec is None
        or spec in pod["metadata"]["namespace"]
        or any(each.get("key") == labels.SPEC for each in pod["spec"].get("tolerations", []))
    )


def _node_name(pod: Object) -> str:
    return str(pod["spec"]["nodeName"])


def _log_failure(key: object, error: Exception) -> None:
    logging.getLogger(__name__).warning("will retry %s", key, exc_info=error)
