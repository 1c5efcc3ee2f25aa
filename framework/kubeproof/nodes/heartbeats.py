"""The leases by which simulated nodes show that they are alive."""

from kubeproof import labels
from kubeproof.api import Client, Object, condition, dig, labels_of, name_of, timestamp, uid_of
from kubeproof.nodes.manifest import healthy_conditions

_SECONDS = 10
_BEATS_A_SECOND = 10  # Those of 1,000 nodes would otherwise take a third of a small API server's time.


def beat(client: Client, node: Object) -> None:
    name = name_of(node)
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid_of(node)}
    run = {key: value for key, value in labels_of(node).items() if key == labels.RUN}
    client.apply(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name, "namespace": "kube-node-lease", "ownerReferences": [owner], "labels": run},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": timestamp(micro=True)},
        }
    )
    if dig(condition(node, "Ready"), "status") == "Unknown":  # Beats were missed, as when the machine sleeps.
        client.patch(node, {"status": {"conditions": healthy_conditions()}}, "status")


def between_beats(nodes: int, grace_seconds: float) -> float:
    return min(max(_SECONDS, nodes / _BEATS_A_SECOND), grace_seconds / 2)
