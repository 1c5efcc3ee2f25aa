"""Time `kubeproof explain`, from start to exit, on many nodes: bench_explain.py [NODES]."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def node(number: int) -> dict[str, object]:
    """A tenth are tainted, and a seventh are too small."""
    taints = [{"key": "reserved", "effect": "NoSchedule"}] if number % 10 == 9 else []
    room = {"cpu": str(1 + number % 7), "memory": "16Gi", "pods": "110"}
    fields = {"metadata": {"name": f"node{number}"}, "spec": {"taints": taints}, "status": {"allocatable": room}}
    return {"apiVersion": "v1", "kind": "Node", **fields}


count = int(sys.argv[1]) if sys.argv[1:] else 1000
container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "2"}}}
pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod2"}, "spec": {"containers": [container]}}
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "pod.json").write_text(json.dumps(pod))
    nodes = {"apiVersion": "v1", "kind": "List", "items": [node(number) for number in range(count)]}
    Path(folder, "nodes.json").write_text(json.dumps(nodes))
    arguments = ["explain", "pod.json", "--nodes=nodes.json", "--plugin=kubeproof.scheduling:NodeNumber"]
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "kubeproof", *arguments], cwd=folder, check=True)
    print(f"\n{count} nodes: {time.monotonic() - began:.1f} s")
