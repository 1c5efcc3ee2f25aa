"""`kubeproof explain` on many nodes."""

import json
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import seconds_of


def node(number: int) -> dict[str, object]:
    """A tenth are tainted, and a seventh are too small."""
    taints = [{"key": "reserved", "effect": "NoSchedule"}] if number % 10 == 9 else []
    room = {"cpu": str(1 + number % 7), "memory": "16Gi", "pods": "110"}
    fields = {"metadata": {"name": f"node{number}"}, "spec": {"taints": taints}, "status": {"allocatable": room}}
    return {"apiVersion": "v1", "kind": "Node", **fields}


def explain() -> Iterator[Figure]:
    """From start to exit, cluster included, with the NodeNumber plugin."""
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "2"}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod2"}, "spec": {"containers": [container]}}
    Path("pod.json").write_text(json.dumps(pod))
    arguments = ["explain", "pod.json", "--nodes=nodes.json", "--plugin=kubeproof.scheduling:NodeNumber"]
    for count in (3, 1000):
        nodes = {"apiVersion": "v1", "kind": "List", "items": [node(number) for number in range(count)]}
        Path("nodes.json").write_text(json.dumps(nodes))
        yield Figure(f"Explaining a pod over {count:,} nodes", [seconds_of("kubeproof", *arguments)], "s")
