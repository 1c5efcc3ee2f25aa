"""Which nodes a set of tolerations can reach."""

from collections.abc import Sequence

from kubeproof.api import Object, dig

UNREACHABLE = "node.kubernetes.io/unreachable"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def tolerates(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def can_reach(tolerations: Sequence[Object], node: Object) -> bool:
    taints = [taint for taint in dig(node, "spec", "taints", default=[]) if taint["effect"] != "PreferNoSchedule"]
    if dig(node, "spec", "unschedulable"):
        taints.append(CORDON)
    return all(any(tolerates(toleration, taint) for toleration in tolerations) for taint in taints)
