"""What the queueing API's objects mean, and what must hold of them at every moment."""

from collections import Counter
from collections.abc import Mapping

from kubeproof import Object, controller_of, dig, is_terminating, name_of
from kubeproof_e2e.common import holds


def says(type_: str, status: bool, reason: str | None = None) -> Object:
    """A subset that matches an object with this condition."""
    wanted = {"type": type_, "status": str(status)} | ({"reason": reason} if reason else {})
    return {"status": {"conditions": [wanted]}}


def job_name(workload: Object) -> str | None:
    name: str | None = dig(controller_of(workload), "name")
    return name


def has_admission(workload: Object) -> bool:
    return bool(dig(workload, "status", "admission")) or holds(workload, "Admitted")


def holds_quota(workload: Object) -> bool:
    """An operator may give away the quota of any other Workload, even while that still shows its admission."""
    is_leaving = holds(workload, "Finished") or holds(workload, "Evicted") or dig(workload, "spec", "active") is False
    is_ownerless = is_terminating(workload) or controller_of(workload) is None
    return bool(dig(workload, "status", "admission")) and not is_leaving and not is_ownerless


def starting(workload: Object) -> bool:
    return holds_quota(workload) and not holds(workload, "PodsReady")


def excess(workloads: list[Object], sizes: Mapping[str, int], quotas: Mapping[tuple[str, str], int]) -> list[str]:
    """Each quota, by ClusterQueue and flavor, that is exceeded. The sizes are by Job, and not the operator's word."""
    used: Counter[tuple[str, str]] = Counter()
    users: dict[tuple[str, str], list[str]] = {}
    for workload in filter(holds_quota, workloads):
        job, admission = job_name(workload) or name_of(workload), workload["status"]["admission"]
        spare = sum(each["count"] for each in dig(workload, "status", "reclaimablePods", default=[]))
        slot = admission["clusterQueue"], dig(admission["podSetAssignments"][0], "flavors", "cpu", default="no flavor")
        used[slot] += max(sizes[job] - spare, 0)
        users.setdefault(slot, []).append(job)
    return [
        f"{flavor} of {queue} has a quota of {quotas.get((queue, flavor), 0)}, "
        f"and {amount} is admitted: {', '.join(users[queue, flavor])}"
        for (queue, flavor), amount in used.items()
        if amount > quotas.get((queue, flavor), 0)
    ]
