"""What the specs of several suites ask of an object."""

from kubeproof import Object, condition, dig, is_terminating

EARLY = 1  # Timestamps are whole seconds, so a timer may fire this much too soon.
KEPT = {"metadata": {"deletionTimestamp": None}}
ORPHAN: Object = {"metadata": {"ownerReferences": [], "deletionTimestamp": None}}
RUNNING = {"status": {"phase": "Running"}}


def active(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Pending", "Running") and not is_terminating(pod)


def holds(obj: Object, type_: str) -> bool:
    return bool(dig(condition(obj, type_), "status") == "True")


def without_none(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}
