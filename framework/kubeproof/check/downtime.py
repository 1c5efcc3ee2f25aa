"""When a copy's members were down, and its Services without an endpoint."""

from collections.abc import Iterator

from kubeproof.api import Object, is_terminating, uid_of
from kubeproof.check.kinds import is_ready, selected_by
from kubeproof.check.members import is_member, role_of
from kubeproof.check.trace import Snapshot, Trace


def moments(trace: Trace, before: Snapshot, since: float) -> Iterator[tuple[float, list[Object]]]:
    """The pods and the Services, after each change of one."""
    present = {uid_of(obj): obj for obj in (*before.pods, *before.children) if obj["kind"] in ("Pod", "Service")}
    for each in trace.changes(since):
        if each.object["kind"] in ("Pod", "Service"):
            present[uid_of(each.object)] = each.object
            if each.is_deletion or is_terminating(each.object):
                del present[uid_of(each.object)]
            yield each.at, [*present.values()]


def fewest_members(trace: Trace, before: Snapshot, since: float, role: str) -> int:
    """One that was ready and has not been told to stop counts, as it may only be waiting for another."""
    started = {uid_of(pod) for pod in before.pods if is_ready(pod)}
    counts = [sum(role_of(pod) == role for pod in before.pods if is_member(pod))]
    for _, objects in moments(trace, before, since):
        members = [obj for obj in objects if is_member(obj) and role_of(obj) == role]
        started |= {uid_of(pod) for pod in members if is_ready(pod)}
        counts.append(sum(uid_of(pod) in started for pod in members))
    return min(counts)


def longest_outage(trace: Trace, before: Snapshot, since: float, service: Object) -> float:
    """In seconds. A Service that is made anew under its name is the same to its clients."""
    longest, began = 0.0, None
    for at, objects in moments(trace, before, since):
        same = [obj for obj in objects if obj["kind"] == "Service" and trace.title_of(obj) == trace.title_of(service)]
        longest = max(longest, at - began if began else 0)
        began = None if same and has_endpoint(same[0], objects) else began or at
    return max(longest, trace.last.ended - began if began else 0)


def has_endpoint(service: Object, objects: list[Object]) -> bool:
    return any(map(is_ready, selected_by(service, [obj for obj in objects if obj["kind"] == "Pod"])))
