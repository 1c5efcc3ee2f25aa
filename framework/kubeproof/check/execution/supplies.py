"""Supplying what a sample assumes of a cluster: storage classes, nodes that fit, and Jobs that finish."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from kubeproof import labels
from kubeproof.api import (
    AlreadyExists,
    Client,
    Conflict,
    NotFound,
    Object,
    WorkQueue,
    condition,
    dig,
    name_of,
    namespace_of,
    quantity,
    reference,
)
from kubeproof.check.generation.core_types import NO_SUCH_NODE
from kubeproof.check.kinds import is_workload, owners_of
from kubeproof.check.scenario import Sample
from kubeproof.clusters.volumes import DEFAULT_CLASS
from kubeproof.nodes import manifest, pod_status
from kubeproof.nodes.kubelet import log_failure
from kubeproof.supervisor.protocol import Facts

_ROOM = {"cpu": "100k", "memory": "1000Ti", "ephemeral-storage": "1000Ti", "pods": "10k"}
_MOST_NODES = 12
_OF_AN_EDIT = re.compile(r"example-\d+")  # A class that no sample assumes.
_JOB_SECONDS = 0.3  # So that an operator sees it run.


class Supplies:
    """Only a local cluster that ends with the run is changed, apart from our own pods."""

    def __init__(self, client: Client, facts: Facts, address: Callable[[], str], say: Callable[[str], None]) -> None:
        self._client = client
        self._facts = facts
        self._address = address
        self._say = say
        self._may_change = facts.cluster == "local" and not facts.is_shared
        self._classes: set[str] = set()
        self._nodes = 0
        self._served: set[str] = set()
        self._work: WorkQueue[tuple[str, str, str]] = WorkQueue(self._supply, log_failure)

    def start(self) -> None:
        if self._may_change:  # Dozens of copies share these nodes.
            for node in self._client.list("v1/Node", labels=f"!{labels.SPEC}"):
                self._client.patch(node, {"status": {"capacity": _ROOM, "allocatable": _ROOM}}, "status")
        self._work.start(workers=1)

    def stop(self) -> None:
        self._work.stop()

    def prepare_for(self, sample: Sample) -> None:
        """An operator may look for a class before it makes a claim."""
        own = {name_of(obj) for obj in sample.beside if obj["kind"] == "StorageClass"}
        self._classes |= own
        self.supply_classes([sample.manifest, *sample.beside])

    def supply_classes(self, manifests: list[Object]) -> None:
        for name in _classes_in(manifests):
            self._supply_class(name)

    def note(self, obj: Object) -> None:
        """Of one of our own."""
        key, phase = (obj["kind"], namespace_of(obj) or "", name_of(obj)), dig(obj, "status", "phase")
        if obj["kind"] == "PersistentVolumeClaim" and obj["spec"].get("storageClassName") not in self._classes:
            self._work.add(key)
        elif obj["kind"] == "Pod" and phase == "Running" and _is_of_a_job(obj) and not self._facts.real_containers:
            self._work.add(key, after=_JOB_SECONDS)
        elif obj["kind"] == "Pod" and (_is_unschedulable(obj) or (phase == "Pending" and self._may_change)):
            if _is_unschedulable(obj):
                self._work.add(key)
            elif _is_large(obj):
                self._say("nodes that are large enough for its pods")

    def _supply(self, key: tuple[str, str, str]) -> None:
        kind, namespace, name = key
        with contextlib.suppress(NotFound, Conflict):  # A newer event is on its way.
            obj = self._client.get(reference("v1", kind, name, namespace))
            if kind != "Pod":
                self._supply_class(obj["spec"].get("storageClassName"))
            elif dig(obj, "status", "phase") == "Running":
                self._finish(obj)
            elif _is_unschedulable(obj) and self._may_change:
                self._supply_node(obj)

    def _supply_class(self, name: str | None) -> None:
        if name and name not in self._classes and self._may_change:
            self._classes.add(name)
            with contextlib.suppress(AlreadyExists):
                if name != name_of(DEFAULT_CLASS):
                    self._client.create(DEFAULT_CLASS | {"metadata": {"name": name}})
                    if not _OF_AN_EDIT.fullmatch(name):
                        self._say(f"the StorageClass {name}")

    def _finish(self, pod: Object) -> None:
        node = self._client.get(reference("v1", "Node", pod["spec"]["nodeName"]))
        if manifest.is_simulated(node):
            pod_status.finish(pod, manifest.Host.of(node), 0)
            self._client.replace(pod, "status")
            self._say("an end to its Jobs, whose simulated pods succeed at once")

    def _supply_node(self, pod: Object) -> None:
        wanted, why = _labels_for(pod), dig(condition(pod, "PodScheduled"), "message", default="")
        extended = {name: "100k" for name in _requests_of(pod) if name not in _ROOM}
        need = f"{wanted} {extended} {name_of(pod) if 'anti-affinity' in why or 'free ports' in why else ''}"
        would_help = any(word in why for word in ("affinity", "Insufficient", "free ports", "topology spread"))
        if not would_help or NO_SUCH_NODE in wanted or need in self._served or self._nodes >= _MOST_NODES:
            return
        self._served.add(need)
        self._nodes += 1
        node = manifest.node_manifest(
            f"worker-{len(manifest.ZONES) + self._nodes}",
            simulator=self._facts.simulator,
            start="scripted",
            version=self._facts.kubernetes,
            address=self._address(),
            zone=manifest.ZONES[self._nodes % len(manifest.ZONES)],
            node_labels=wanted,
            allocatable=_ROOM | extended,
        )
        self._client.create(node)
        traits = [*(f"{key}={value}" for key, value in wanted.items()), *extended]
        self._say(f"a node with {', '.join(traits)}" if traits else "a further node, as its pods keep apart")


def _classes_in(value: Any) -> Iterator[str]:
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(each, str) and str(key).lower().endswith(("storageclass", "storageclassname")):
            yield each
        yield from _classes_in(each)


def _is_of_a_job(pod: Object) -> bool:
    return any(each["kind"] == "Job" and is_workload(each) for each in owners_of(pod))


def _is_unschedulable(pod: Object) -> bool:
    return bool(dig(condition(pod, "PodScheduled"), "reason") == "Unschedulable")


def _requests_of(pod: Object) -> dict[str, str]:
    every = (dig(each, "resources", "requests", default={}) for each in pod["spec"]["containers"])
    return {name: amount for requests in every for name, amount in requests.items()}


def _is_large(pod: Object) -> bool:
    usual = manifest.CAPACITY
    return any(name in usual and quantity(each) > quantity(usual[name]) for name, each in _requests_of(pod).items())


def _labels_for(pod: Object) -> dict[str, str]:
    required = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = dig(required, "nodeSelectorTerms", default=[{}])[0].get("matchExpressions", [])
    wanted = {
        each["key"]: [*each.get("values", []), "true"][0] for each in terms if each["operator"] in ("In", "Exists")
    }
    return wanted | dict(pod["spec"].get("nodeSelector", {}))
