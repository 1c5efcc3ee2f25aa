"""The node tester: fake nodes that belong to one spec."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from kubeproof import labels as our_labels
from kubeproof.api import Object, dig
from kubeproof.errors import BadInput
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations
from kubeproof.nodes.manifest import Start, drop_not_ready_taint, fake_node_prefix, has_not_ready_taint, node_manifest
from kubeproof.nodes.taints import can_reach


class Nodes:
    def __init__(self, kube: Expectations, context: SpecContext) -> None:
        self._kube = kube
        self._context = context
        self._numbers = itertools.count(1)

    @property
    def selector(self) -> dict[str, str]:
        """The label on this spec's nodes, which keeps its pods in."""
        return {our_labels.SPEC: self._context.token}

    @property
    def toleration(self) -> Object:
        """Tolerates the taint on this spec's nodes, which keeps other pods out."""
        return {"key": our_labels.SPEC, "operator": "Equal", "value": self._context.token, "effect": "NoSchedule"}

    @property
    def placement(self) -> Object:
        """The fields of a pod's spec that put it on this spec's nodes and nowhere else."""
        return {"nodeSelector": self.selector, "tolerations": [self.toleration]}

    def create(
        self,
        count: int = 1,
        *,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Object] = (),
        allocatable: Mapping[str, str | None] | None = None,
        unschedulable: bool = False,
        start: Start = "ready",
    ) -> list[Object]:
        """Make Ready nodes. In `allocatable`, None removes one of the default resources."""
        if start not in get_args(Start):
            raise BadInput(f"start is one of {', '.join(get_args(Start))}, not {start!r}")
        own_taint = {key: value for key, value in self.toleration.items() if key != "operator"}

        def create_one(number: int) -> Object:
            manifest = node_manifest(
                f"{fake_node_prefix(self._context.token)}-{number}",
                simulator=self._context.reservation.facts.simulator,
                start=start,
                node_labels=labels or {},
                taints=[own_taint, *taints],
                allocatable=allocatable,
                unschedulable=unschedulable,
            )
            node = self._kube.create(manifest)
            return self._kube.update(node, drop_not_ready_taint) if has_not_ready_taint(node) else node

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(create_one, itertools.islice(self._numbers, count)))

    def reachable(self, tolerations: Sequence[Object] = ()) -> list[Object]:
        """The nodes, real and fake, whose taints let a pod with these tolerations in."""
        return [node for node in self._kube.list("v1/Node") if can_reach(tolerations, node)]

    def cordon(self, node: Object) -> Object:
        return self._kube.patch(node, {"spec": {"unschedulable": True}})

    def uncordon(self, node: Object) -> Object:
        return self._kube.patch(node, {"spec": {"unschedulable": None}})

    def label(self, node: Object, labels: Mapping[str, str | None]) -> Object:
        """Set labels; None removes one."""
        return self._kube.patch(node, {"metadata": {"labels": dict(labels)}})

    def taint(self, node: Object, taint: Object) -> Object:
        return self._kube.update(node, lambda fresh: fresh["spec"].setdefault("taints", []).append(taint))

    def untaint(self, node: Object, key: str) -> Object:
        def remove(fresh: Object) -> None:
            fresh["spec"]["taints"] = [each for each in dig(fresh, "spec", "taints", default=[]) if each["key"] != key]

        return self._kube.update(node, remove)
