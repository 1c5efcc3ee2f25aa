"""What a scenario can wait for on its way, and what it means for the case if that does not come."""

from collections.abc import Callable
from typing import NamedTuple

from kubeproof.api import Object, is_terminating, name_of, namespace_of, uid_of, version_of
from kubeproof.check.kinds import cannot_start, finalizers_of, owners_of
from kubeproof.check.members import has_lost_a_member, lacks_readiness, members_of
from kubeproof.check.readiness import failed_connection, why_not_up
from kubeproof.check.scenario import Create, Delete, Edit, Until
from kubeproof.check.status import claims_of_readiness
from kubeproof.check.trace import Snapshot, Trace

BE_PATIENT = "if the operator is only slow, raise `patience`"
NO_EFFECT = "the field changed no child; give it a value that does under `values`"


class Wait(NamedTuple):
    is_over: Callable[[Trace], object]
    why_not: Callable[[Trace], str]


def was_acted_on(trace: Trace) -> bool:
    """What bears no sign of the copy may be the operator's own business, such as its leader's lock."""
    now = trace.now
    if now.sample is None or version_of(now.sample) != version_of(now.written):
        return True
    events = (each.object["involvedObject"] for each in trace.history.events)
    has_event = any(each.get("uid") == now.uid for each in events)
    return has_event or any(is_its_own(now, obj) for obj in now.children) or bool(trace.refused_writes(0))


def is_its_own(copy: Snapshot, obj: Object) -> bool:
    """By where it is, or what it is called. Anything else may serve all samples."""
    text = str(obj["metadata"])
    is_named = copy.namespace in text or copy.uid in text or name_of(copy.written) in name_of(obj)
    return namespace_of(obj) == copy.namespace or is_named


def held_objects(copy: Snapshot) -> list[Object]:
    """In its namespace, with a finalizer that is not Kubernetes' own."""
    inside = (obj for obj in (*copy.added, *copy.children) if namespace_of(obj) == copy.namespace)
    return [obj for obj in inside if any("kubernetes.io/" not in each and "/" in each for each in finalizers_of(obj))]


def _is_usual(trace: Trace) -> bool:
    has_pods = trace.now.ready_pods >= trace.baseline.second.ready_pods
    if trace.baseline.has_real_pods and lacks_readiness(trace.now, trace.baseline):
        return False
    return has_pods and was_acted_on(trace) and not trace.differences_from(trace.baseline.state)


def _why_unusual(trace: Trace) -> str:
    if not was_acted_on(trace):
        return _why_ignored(trace)
    seen = trace.differences_from(trace.baseline.state)
    what = seen[0].field if seen else "how many pods become ready"
    return f"fresh copies of the sample differ in {what}; {BE_PATIENT}"


def _why_ignored(trace: Trace) -> str:
    return f"the operator did not act on a fresh resource in time; {BE_PATIENT}"


def _why_unchanged(trace: Trace) -> str:
    if failed_connection(trace):
        return f"the edit changed no child while the operand did not answer. {trace.baseline.why_simulated}"
    return NO_EFFECT


def why_not_whole(trace: Trace) -> str | None:
    """Why the copy is not up, with as many members as it had before it lost some."""
    own = [each for each in trace.records if each.step.copy == trace.last.step.copy]
    is_varied = any(isinstance(each.step, Create | Edit) and each.step.patch for each in own)
    wanted, present = (len(members_of(each)) for each in (trace.baseline.second, trace.now))
    return why_not_up(trace) or (None if is_varied or present >= wanted else f"it has {present} of {wanted} members")


def _is_child_gone(trace: Trace) -> bool:
    title, before = getattr(trace.latest(Delete).step, "child", None), trace.before(Delete)
    return trace.now.now(trace.state(before)[str(title), 0].object) is None


def _is_collected(trace: Trace) -> bool:
    """Whether Kubernetes has nothing more to collect."""
    now = trace.now
    latest = {uid_of(each.object): each for each in trace.changes(0)}
    existing = [each.object for each in latest.values() if not each.is_deletion]
    every = (*now.children, *now.claims, *now.pods, *(obj for obj in existing if obj["kind"] == "ReplicaSet"))
    present = {uid_of(obj) for obj in (*every, *existing, *now.added, *filter(None, [now.sample]))}

    def is_garbage(obj: Object) -> bool:
        is_held = is_terminating(obj) and obj in held_objects(now)
        return bool(owners_of(obj)) and not is_held and not any(each["uid"] in present for each in owners_of(obj))

    return not any(map(is_garbage, every))


WAITS: dict[Until, Wait] = {
    "acted on": Wait(was_acted_on, _why_ignored),
    "usual": Wait(_is_usual, _why_unusual),
    "changed": Wait(lambda trace: trace.differences_from(trace.state(trace.before(Edit))), _why_unchanged),
    "gone": Wait(lambda trace: trace.now.sample is None, lambda _: "an ordinary deletion does not finish; see OP-08"),
    "child gone": Wait(_is_child_gone, lambda _: "Kubernetes does not let the child go while it is in use"),
    "collected": Wait(_is_collected, lambda _: "Kubernetes did not collect its children; raise --timeout-scale"),
    "refused": Wait(
        lambda trace: trace.refused_writes(0), lambda _: "the input got no write of the operator's refused"
    ),
    "ready": Wait(
        lambda trace: claims_of_readiness(trace.now.status, trace.baseline.ready),
        lambda _: f"a fresh copy of the sample did not say that it is ready; {BE_PATIENT}",
    ),
    "no pod ready": Wait(lambda trace: not trace.now.ready_pods, lambda _: "its pods could not be kept from running"),
    "stuck": Wait(
        lambda trace: any(map(cannot_start, trace.now.pods)),
        lambda _: "the edit brought no pod that cannot start, so no rollout was stuck",
    ),
    "up": Wait(lambda trace: not why_not_whole(trace), lambda trace: f"a copy did not come up: {why_not_whole(trace)}"),
    "disrupted": Wait(
        lambda trace: has_lost_a_member(trace.before(Edit), trace.now), lambda _: "the edit restarted no member"
    ),
    "emptying": Wait(
        lambda trace: all(map(is_terminating, held_objects(trace.now))),
        lambda _: "Kubernetes did not begin to empty the namespace; raise --timeout-scale",
    ),
}
