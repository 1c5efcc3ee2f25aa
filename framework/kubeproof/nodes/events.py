"""The Events of the simulated kubelet and volumes."""

import contextlib
import time
from typing import NamedTuple

from kubeproof.api import ApiError, Client, Object, name_of, namespace_of, timestamp, uid_of


class Occurrence(NamedTuple):
    type: str
    reason: str
    message: str
    field_path: str | None = None


def record(client: Client, obj: Object, occurrence: Occurrence, component: str, host: str | None = None) -> None:
    namespace, now = namespace_of(obj), timestamp()
    about = {"apiVersion": "v1", "kind": obj["kind"], "namespace": namespace, "name": name_of(obj), "uid": uid_of(obj)}
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name_of(obj)[:230].rstrip('.-')}.{time.time_ns():x}", "namespace": namespace},
        "involvedObject": about | {"fieldPath": occurrence.field_path},
        "type": occurrence.type,
        "reason": occurrence.reason,
        "message": occurrence.message,
        "source": {"component": component, "host": host},
        "reportingComponent": component,
        "reportingInstance": host,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with contextlib.suppress(ApiError):  # As for any recorder: the namespace may be on its way out.
        client.create(event)
