"""What a simulated Node looks like."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from kubeproof import labels
from kubeproof.api import Client, Object, dig, timestamp

Start: TypeAlias = Literal["ready", "unready", "manual", "scripted"]
"""What the kubelet does with a new pod: run it, run it without readiness, leave it Pending, or play its command."""

START = "kubeproof.dev/start"
NOT_READY = "node.kubernetes.io/not-ready"
CAPACITY = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}


def node_manifest(
    name: str,
    *,
    simulator: str,
    start: Start,
    node_labels: Mapping[str, str],
    taints: Sequence[Object] = (),
    allocatable: Mapping[str, str | None] | None = None,
    unschedulable: bool = False,
) -> Object:
    room = {resource: amount for resource, amount in {**CAPACITY, **(allocatable or {})}.items() if amount is not None}
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    # The beta labels and the ttl annotation are what two controllers would each spend a write on adding.
    standard |= {"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {**standard, **node_labels, labels.SIMULATOR: simulator},
            "annotations": {START: start, "node.alpha.kubernetes.io/ttl": "0"},
        },
        "spec": {"taints": list(taints), "unschedulable": unschedulable},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": healthy_conditions(),
            # No IP address: a network plugin would try to route to it.
            "addresses": [{"type": "Hostname", "address": name}],
            "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64", "kubeletVersion": "simulated"},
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


def has_not_ready_taint(node: Object) -> bool:
    return any(taint["key"] == NOT_READY for taint in dig(node, "spec", "taints", default=[]))


def drop_not_ready_taint(node: Object) -> None:
    """Most clusters add it to every new Node. Their controller would remove it too, but not at once."""
    node["spec"]["taints"] = [taint for taint in dig(node, "spec", "taints", default=[]) if taint["key"] != NOT_READY]


def add_shared_workers(client: Client, simulator: str, count: int = 3) -> None:
    for number in range(1, count + 1):
        client.create(node_manifest(f"worker-{number}", simulator=simulator, start="scripted", node_labels={}))


def fake_node_prefix(run_or_token: str) -> str:
    return f"fake-{run_or_token}"


def is_simulated(node: Object) -> bool:
    return labels.SIMULATOR in dig(node, "metadata", "labels", default={})
