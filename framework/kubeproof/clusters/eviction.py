"""The request that evicts a pod."""

from kubeproof.api import Client, Object, describe, name_of, namespace_of, uid_of

REFUSED_BY_A_BUDGET = 429


def send_eviction(client: Client, pod: Object) -> None:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(pod), "namespace": namespace_of(pod)},
        "deleteOptions": {"preconditions": {"uid": uid_of(pod)}},
    }
    client.call("POST", client.path_of(pod, "eviction"), what=f"evict {describe(pod)}", body=eviction)
