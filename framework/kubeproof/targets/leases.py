"""The leases by which an operator's pods elect their leader."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence

from kubeproof.api import ApiError, Client, Object, dig, name_of, namespace_of, version_of

_OLDER_LOCK = "control-plane.alpha.kubernetes.io/leader"  # An annotation of a ConfigMap, before there were Leases.
_FREE = {"holderIdentity": "", "leaseDurationSeconds": 1}


def held_by(client: Client, pods: Iterable[Object]) -> list[tuple[Object, Object]]:
    """Each lease with its holder."""
    pods = [*pods]
    leases = client.list("coordination.k8s.io/v1/Lease", fields="metadata.namespace!=kube-node-lease") if pods else []
    holders = ((lease, dig(lease, "spec", "holderIdentity", default="")) for lease in leases)
    return [(lease, pod) for lease, holder in holders for pod in pods if _names(holder, pod)]


def release(client: Client, gone: Sequence[Object]) -> None:
    """As a leader does that steps down, so that the next need not wait for the lease to expire."""
    with contextlib.suppress(ApiError, ValueError):  # The next then waits.
        for lease, _ in held_by(client, gone):
            client.replace(lease | {"spec": lease["spec"] | _FREE})
        for namespace in {namespace_of(pod) for pod in gone}:
            for obj in client.list_metadata("v1/ConfigMap", namespace):
                record = json.loads(dig(obj, "metadata", "annotations", _OLDER_LOCK, default="{}"))
                if any(_names(dig(record, "holderIdentity", default=""), pod) for pod in gone):
                    freed = {"annotations": {_OLDER_LOCK: json.dumps(record | _FREE)}}
                    client.patch(obj, {"metadata": freed | {"resourceVersion": version_of(obj)}})


def _names(holder: str, pod: Object) -> bool:
    """Election libraries name a candidate after its host, which is its pod."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(name_of(pod)[:63])}(?![a-z0-9])", holder))
