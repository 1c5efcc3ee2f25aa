"""What a simulated Node looks like."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from kubeproof import labels
from kubeproof.api import Client, Object, dig, labels_of, name_of, timestamp
from kubeproof.nodes.addresses import CONTROL_PLANE

Start: TypeAlias = Literal["ready", "unready", "manual", "scripted"]
"""What the kubelet does with a new pod: run it, run it without readiness, leave it Pending, or play its command."""

START = "kubeproof.dev/start"
ADDRESS = "kubeproof.dev/address"
NOT_READY = "node.kubernetes.io/not-ready"
KUBELET_PORT = 10250
ZONES = ("zone-a", "zone-b", "zone-c")
CAPACITY = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}


@dataclass(frozen=True)
class Host:
    """What a pod's status takes from its node."""

    name: str
    address: str
    version: tuple[int, ...]
    """The kubelet's, such as (1, 34)."""
    is_shared: bool
    """Whether it is one of the local cluster's workers, and not a spec's fake node."""

    @classmethod
    def of(cls, node: Object) -> Self:
        version = dig(node, "status", "nodeInfo", "kubeletVersion", default="")
        numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
        return cls(name_of(node), address_of(node), numbers, labels.SPEC not in labels_of(node))


def address_of(node: Object) -> str:
    """Not from its status, which a spec may rewrite, and which on some clusters cannot have one."""
    return str(dig(node, "metadata", "annotations", ADDRESS, default=CONTROL_PLANE[0]))


def node_manifest(
    name: str,
    *,
    simulator: str,
    start: Start,
    version: str,
    address: str,
    zone: str | None,
    node_labels: Mapping[str, str | None],
    taints: Sequence[Object] = (),
    allocatable: Mapping[str, str | None] | None = None,
    unschedulable: bool = False,
) -> Object:
    """`zone` is None in a cluster with real nodes, whose spread constraints would count a zone of ours.

    Nor does the status name the address there, as a network plugin would try to route to it.
    """
    room = _present({**CAPACITY, **(allocatable or {})})
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    # The beta labels and the ttl annotation are what two controllers would each spend a write on adding.
    standard |= {"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64"}
    addresses = [{"type": "Hostname", "address": name}]
    if zone:
        standard |= {"topology.kubernetes.io/region": "simulated", "topology.kubernetes.io/zone": zone}
        addresses.insert(0, {"type": "InternalIP", "address": address})
    runtime = {"kubeletVersion": version, "containerRuntimeVersion": f"simulated://{version.removeprefix('v')}"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": _present({**standard, **node_labels, labels.SIMULATOR: simulator}),
            "annotations": {START: start, ADDRESS: address, "node.alpha.kubernetes.io/ttl": "0"},
        },
        "spec": {"taints": list(taints), "unschedulable": unschedulable},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": healthy_conditions(),
            "addresses": addresses,
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64", **runtime},
        },
    }


def healthy_conditions() -> list[Object]:
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    return [
        {"type": type_, "status": status, "reason": reason, **times}
        for type_, status, reason in (
            ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
            ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
            ("PIDPressure", "False", "KubeletHasSufficientPID"),
            ("Ready", "True", "KubeletReady"),
        )
    ]


def unknown_conditions() -> list[Object]:
    """What the node controller writes when heartbeats have stopped."""
    silence = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
    return [each | silence for each in healthy_conditions()]


def has_not_ready_taint(node: Object) -> bool:
    return any(taint["key"] == NOT_READY for taint in dig(node, "spec", "taints", default=[]))


def drop_not_ready_taint(node: Object) -> None:
    """Most clusters add it to every new Node. Their controller would remove it too, but not at once."""
    node["spec"]["taints"] = [taint for taint in dig(node, "spec", "taints", default=[]) if taint["key"] != NOT_READY]


def add_shared_workers(client: Client, simulator: str, version: str) -> None:
    for number, zone in enumerate(ZONES, 1):
        name, address = f"worker-{number}", str(CONTROL_PLANE[number])
        client.create(
            node_manifest(
                name, simulator=simulator, start="scripted", version=version, address=address, zone=zone, node_labels={}
            )
        )


def fake_node_prefix(run_or_token: str) -> str:
    return f"fake-{run_or_token}"


def is_simulated(node: Object) -> bool:
    return labels.SIMULATOR in dig(node, "metadata", "labels", default={})


def _present(values: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in values.items() if value is not None}
