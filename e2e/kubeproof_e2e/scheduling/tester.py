"""The tester for a scheduler: the stock one, or the binary and configuration that a target's dialect names."""

from collections.abc import Mapping
from typing import Any

from kubeproof import Kube, Object, name_of
from kubeproof.scheduling import Decision, Scheduler, load_plugin
from kubeproof_e2e.scheduling import Dialect

__tracebackhide__ = True  # A failure shows the spec's line.

_ROOM = {"cpu": "4100m"}
"""Four whole CPUs, whether or not a network plugin's pod takes its tenth."""


class SchedulingTester:
    def __init__(self, kube: Kube, dialect: Dialect) -> None:
        self._kube = kube
        self._dialect = dialect

    def start(
        self,
        *plugins: object,
        probe: bool = False,
        args: Mapping[str, Object] | None = None,
        extenders: list[Object] | None = None,
    ) -> Scheduler:
        """`args` replaces the arguments of built-in plugins, by their names."""
        given = {each["name"]: each.get("args") for each in self._dialect.profile.get("pluginConfig", [])}
        configured = [{"name": name, "args": each} for name, each in (given | dict(args or {})).items()]
        config = {"profiles": [self._dialect.profile | {"pluginConfig": configured}], "extenders": extenders}
        return self._kube.scheduler(*plugins, config=config, binary=self._dialect.binary, probe=probe)

    def node_number(self, *, reverse: bool = False, weight: int = 1) -> object:
        plugin: Any = load_plugin(self._dialect.node_number, {"reverse": reverse}, weight)
        plugin.name = "Reverse" if reverse else "NodeNumber"
        return plugin

    def nodes(self, count: int = 1, **fields: Any) -> list[str]:
        """The names of new, equal nodes. A spec's nodes are numbered from 1, and their names end in that number."""
        return [name_of(node) for node in self._kube.nodes.create(count, **{"allocatable": _ROOM, **fields})]

    def pod(
        self, name: str = "pod", *, cpu: str | None = None, labels: Mapping[str, str] | None = None, **spec: Any
    ) -> Object:
        """A pod for this spec's nodes. A nodeSelector and tolerations are added to those that keep it there."""
        nodes = self._kube.nodes
        resources = {"requests": {"cpu": cpu}} if cpu else {}
        container = {"name": "main", "image": self._kube.workload_image, "resources": resources}
        spec["nodeSelector"] = nodes.selector | spec.get("nodeSelector", {})
        spec["tolerations"] = [nodes.toleration, *spec.get("tolerations", [])]
        metadata = {"name": name, "namespace": self._kube.namespace, "labels": dict(labels or {})}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}

    def is_bound(self, pod: Object, node: str) -> Object:
        scheduled = {"conditions": [{"type": "PodScheduled", "status": "True"}]}
        wait = self._kube.eventually(pod, unless=lambda seen: seen["spec"].get("nodeName") not in (None, node))
        return wait.has({"spec": {"nodeName": node}, "status": scheduled})

    def is_waiting(self, pod: Object, reason: str = "Unschedulable", saying: str = "") -> None:
        waiting = {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}}
        seen = self._kube.eventually(pod, unless=lambda seen: seen["spec"].get("nodeName")).has(waiting)
        assert any(saying in each.get("message", "") for each in seen["status"]["conditions"])

    def has_event(self, pod: Object, reason: str) -> None:
        about = self._kube.select("v1/Event").where({"involvedObject": {"name": name_of(pod)}}, f"of {name_of(pod)}")
        self._kube.eventually(about).at_least(1, {"reason": reason})


def feasible(decision: Decision) -> set[str]:
    return {node for node, row in decision.nodes.items() if row.feasible}


def scores(decision: Decision, plugin: str) -> dict[str, int | None]:
    """What one plugin gave each feasible node, weighted."""
    return {node: decision.nodes[node].scores.get(plugin) for node in sorted(feasible(decision))}


def preferring(node: str) -> Object:
    """The affinity of a pod that would much rather be on this node."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}
