"""The leases by which an operator's pods elect their leader."""

import contextlib
import re
from collections.abc import Iterable

from kubeproof.api import ApiError, Client, Object, dig, name_of


def held_by(client: Client, pods: Iterable[Object]) -> list[tuple[Object, Object]]:
    """Each lease with its holder. Election libraries name a candidate after its host, which is its pod."""
    names = [(pod, re.compile(rf"(?<![a-z0-9]){re.escape(name_of(pod)[:63])}(?![a-z0-9])")) for pod in pods]
    leases = client.list("coordination.k8s.io/v1/Lease", fields="metadata.namespace!=kube-node-lease") if names else []
    holders = ((lease, dig(lease, "spec", "holderIdentity", default="")) for lease in leases)
    return [(lease, pod) for lease, holder in holders for pod, name in names if name.search(holder)]


def release(client: Client, gone: Iterable[Object]) -> None:
    """As a leader does that steps down, so that the next need not wait for the lease to expire."""
    with contextlib.suppress(ApiError):  # The next then waits.
        for lease, _ in held_by(client, gone):
            client.replace(lease | {"spec": lease["spec"] | {"holderIdentity": "", "leaseDurationSeconds": 1}})
