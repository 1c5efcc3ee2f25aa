"""The node tester: fake nodes that belong to one spec."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from kubeproof import labels as our_labels
from kubeproof.api import NotFound, Object, condition, dig, labels_of, name_of, timestamp
from kubeproof.errors import BadInput
from kubeproof.kube import eviction
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations
from kubeproof.nodes import manifest, pod_status
from kubeproof.nodes.manifest import Start
from kubeproof.nodes.taints import UNREACHABLE, can_reach
from kubeproof.nodes.withheld import Withholding

__tracebackhide__ = True  # A failure shows the spec's line.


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
        labels: Mapping[str, str | None] | None = None,
        taints: Sequence[Object] = (),
        allocatable: Mapping[str, str | None] | None = None,
        unschedulable: bool = False,
        start: Start = "ready",
    ) -> list[Object]:
        """Make Ready nodes. In `labels` and `allocatable`, None removes one of the defaults."""
        if start not in get_args(Start):
            raise BadInput(f"start is one of {', '.join(get_args(Start))}, not {start!r}")
        own_taint = {key: value for key, value in self.toleration.items() if key != "operator"}
        facts = self._context.reservation.facts

        def create_one(number: int, address: str) -> Object:
            wanted = manifest.node_manifest(
                f"{manifest.fake_node_prefix(self._context.token)}-{number}",
                simulator=facts.simulator,
                start=start,
                version=facts.kubernetes,
                address=address,
                zone=manifest.ZONES[0] if facts.cluster == "local" else None,
                node_labels=labels or {},
                taints=[own_taint, *taints],
                allocatable=allocatable,
                unschedulable=unschedulable,
            )
            node = self._kube.create(wanted)
            return (
                self._kube.update(node, manifest.drop_not_ready_taint) if manifest.has_not_ready_taint(node) else node
            )

        addresses = self._context.reservation.node_addresses(count)
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(create_one, itertools.islice(self._numbers, count), addresses))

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

    def drain(self, node: Object, *, timeout: float | str = "pod_start") -> Object:
        """Cordon it, evict the spec's pods as their disruption budgets allow, and wait until they are gone."""
        node = self._kube.get(node)
        if not self._context.owns(node):
            self._refuse_to_disturb_others(node, "drain")
            if not dig(node, "spec", "unschedulable"):
                self._context.exits.callback(self.uncordon, node)
        cordoned = self.cordon(node)
        eviction.drain(self._kube, self._context, name_of(node), timeout)
        return cordoned

    def disconnect(self, node: Object) -> Object:
        """Its kubelet falls silent. What the node controller would do a minute later is done at once."""
        node = self._simulated(node)
        if not self._context.owns(node):
            self._refuse_to_disturb_others(node, "disconnect")
            self._context.exits.callback(self.reconnect, node)
        self._context.reservation.withhold(Withholding("node", name_of(node)))
        self._kube.patch_status(node, {"conditions": manifest.unknown_conditions()})

        def taint(fresh: Object) -> None:
            others = [each for each in dig(fresh, "spec", "taints", default=[]) if each["key"] != UNREACHABLE]
            added = [
                {"key": UNREACHABLE, "effect": each, "timeAdded": timestamp()} for each in ("NoSchedule", "NoExecute")
            ]
            fresh["spec"]["taints"] = others + added

        for pod in self._context.client.list("v1/Pod", fields=f"spec.nodeName={name_of(node)}"):
            if dig(condition(pod, "Ready"), "status") == "True":
                with contextlib.suppress(NotFound):
                    self._kube.update_status(pod, lambda fresh: pod_status.set_condition(fresh, "Ready", False))
        return self._kube.update(node, taint)

    def reconnect(self, node: Object) -> Object:
        """It is Ready again, and its kubelet catches up with its pods."""
        node = self._simulated(node)
        self._kube.patch_status(node, {"conditions": manifest.healthy_conditions()})
        node = self.untaint(node, UNREACHABLE)
        for context in self._context.with_module:
            context.reservation.stop_withholding(Withholding("node", name_of(node)))
        return node

    def _simulated(self, node: Object) -> Object:
        node = self._kube.get(node)
        if labels_of(node).get(our_labels.SIMULATOR) != self._context.reservation.facts.simulator:
            raise BadInput(
                f"the node {name_of(node)} is not one that this run simulates; make one with kube.nodes.create"
            )
        return node

    def _refuse_to_disturb_others(self, node: Object, verb: str) -> None:
        facts = self._context.reservation.facts
        if not facts.disposable:
            cluster = "an existing cluster" if facts.cluster == "existing" else "a named kind cluster"
            raise BadInput(f"on {cluster} a spec may {verb} only its own nodes, and {name_of(node)} is not one")
        if not self._context.reservation.need.alone:
            raise BadInput(f"other specs share {name_of(node)}; mark this one with @pytest.mark.serial to {verb} it")
