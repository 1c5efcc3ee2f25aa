"""One simulated kubelet for all the nodes that carry its name."""

import copy
import logging
import math
from functools import partial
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
    uid_of,
)
from kubeproof.api.cache import Key
from kubeproof.nodes import addresses, events, pod_status, resizing
from kubeproof.nodes.heartbeats import beat, between_beats
from kubeproof.nodes.manifest import Host, address_of
from kubeproof.nodes.pod_sync import PodMemory, PodSync, RealPods, Surroundings
from kubeproof.nodes.reference_watches import ReferenceWatches
from kubeproof.nodes.withheld import Withheld


class SimulatedKubelet:
    def __init__(self, client: Client, name: str, node_grace_seconds: float, withheld: Withheld) -> None:
        self.real_pods: RealPods | None = None
        self._name = name
        self._grace_seconds = node_grace_seconds
        self._withheld = withheld
        self._client = client.named("kubeproof-kubelet")
        self._nodes = Cache(self._client, "v1/Node", labels=labels.SIMULATOR)  # Other runs' too, for their addresses.
        self._pods = Cache(self._client, "v1/Pod", fields="spec.nodeName!=")
        self._nodes.index(address_of)
        self._pods.index(_node_name)
        self._pods.index(_pod_address)
        self._nodes.listen(self._on_node)
        self._pods.listen(self._on_pod)
        self.node_addresses = addresses.Allocator(addresses.FAKE_NODES, name, partial(self._nodes.by, address_of))
        self.pod_addresses = addresses.Allocator(addresses.PODS, name, partial(self._pods.by, _pod_address))
        self._pod_work: WorkQueue[Key] = WorkQueue(self._sync_pod, log_failure)
        self._heartbeats: WorkQueue[str] = WorkQueue(self._beat, log_failure)
        self._references = ReferenceWatches(self._client, self._pod_work.add)
        self._node_count = 0
        self._have_been_unready: set[str] = set()
        self._stranded: dict[str, Object] = {}
        """By a pod's uid, its node that is gone."""
        self._awaiting_room: set[Key] = set()
        self._memories: dict[str, PodMemory] = {}

    def __enter__(self) -> Self:
        self._nodes.start()
        self._pods.start()
        self._pod_work.start(workers=4)
        self._heartbeats.start(workers=2)
        return self

    def __exit__(self, *_: object) -> None:
        for part in (self._nodes, self._pods, self._pod_work, self._heartbeats, self._references):
            part.stop()

    def _own_node(self, name: str) -> Object | None:
        node = self._nodes.get(None, name)
        return node if node and labels_of(node)[labels.SIMULATOR] == self._name else None

    def _on_node(self, event: Event) -> None:
        node, name = event.object, name_of(event.object)
        if labels_of(node).get(labels.SIMULATOR) != self._name:
            return
        pods = self._pods.by(_node_name, name)
        if dig(condition(node, "Ready"), "status") != "True":
            self._have_been_unready.add(name)
        if event.deleted:
            self._node_count -= 1
            self._have_been_unready.discard(name)
            self._stranded |= {uid_of(pod): node for pod in pods}
        elif event.previous is None:
            self._node_count += 1
            self._heartbeats.add(name, after=between_beats(self._node_count, self._grace_seconds))
        for pod in pods:
            self._pod_work.add(key_of(pod))

    def _on_pod(self, event: Event) -> None:
        if event.deleted:
            self._stranded.pop(uid_of(event.object), None)
            self._memories.pop(uid_of(event.object), None)
        for key in {key_of(event.object), *self._awaiting_room.copy()}:
            self._pod_work.add(key)

    def _sync_pod(self, key: Key) -> float | None:
        cached = self._pods.get(*key)
        self._awaiting_room.discard(key)
        if self.real_pods:
            self.real_pods.forget_others(key, cached)
        if cached is None or pod_status.is_finished(cached):
            self._references.forget(key)
        if cached is None or (node := self._node_that_runs(cached)) is None:
            return None
        pod, memory = copy.deepcopy(cached), self._memories.setdefault(uid_of(cached), PodMemory())
        around = self._surroundings(key, node)
        sync = (self.real_pods and self.real_pods.sync(pod, memory, around)) or PodSync(pod, memory, around)
        self._awaiting_room.add(key)  # Already now, so that room that is freed during the sync is not missed.
        if not pod_status.is_finished(pod):
            sync.run()
        if dig(condition(pod, resizing.PENDING), "reason") != "Deferred":
            self._awaiting_room.discard(key)
        try:
            # First, so that whoever sees the new status finds its events too.
            self._record(pod, memory, sync.events, Host.of(node))
            if pod != cached:
                self._client.replace(pod, "status")
            if pod_status.is_finished(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
                self._client.delete(pod, force=True)
        except (Conflict, NotFound):
            return None  # A newer event is on its way.
        return None if sync.again_in == math.inf else sync.again_in

    def _node_that_runs(self, pod: Object) -> Object | None:
        if pod["metadata"].get("deletionGracePeriodSeconds") == 0 and not pod["metadata"].get("finalizers"):
            return None  # The request that marked it is about to remove it.
        if self._withheld.holds("node", _node_name(pod), None, self._pod_work.add, key_of(pod)):
            return None
        node = self._own_node(_node_name(pod))
        if is_terminating(pod):
            return node or self._stranded.get(uid_of(pod))
        return node if node and (_is_welcome(pod, node) or pod_status.has_started(pod)) else None

    def _surroundings(self, key: Key, node: Object) -> Surroundings:
        is_ready = dig(condition(node, "Ready"), "status") == "True"
        return Surroundings(
            node,
            has_been_unready=is_ready and name_of(node) in self._have_been_unready,
            problem_with=partial(self._references.problem, key),
            is_withheld=lambda image: self._withheld.holds("image", image, key[0], self._pod_work.add, key),
            take_address=self.pod_addresses.take,
            neighbours=lambda: [each for each in self._pods.by(_node_name, name_of(node)) if key_of(each) != key],
            retry=partial(self._pod_work.add, key),
            follow=partial(self._references.follow, key),
        )

    def _record(self, pod: Object, memory: PodMemory, occurrences: list[events.Occurrence], host: Host) -> None:
        for each in occurrences:
            # On fake nodes the routine ones would more than double the cost of a pod.
            if each not in memory.recorded and (host.is_shared or each.type == "Warning"):
                memory.recorded.add(each)
                events.record(self._client, pod, each, "kubelet", host.name)

    def _beat(self, name: str) -> float | None:
        node = self._own_node(name)
        if node is None or self._withheld.holds("node", name, None, self._heartbeats.add, name):
            return None
        beat(self._client, node)
        return between_beats(self._node_count, self._grace_seconds)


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


def _pod_address(pod: Object) -> object:
    return dig(pod, "status", "podIP")


def log_failure(key: object, error: Exception) -> None:
    logging.getLogger(__name__).warning("will retry %s", key, exc_info=error)
