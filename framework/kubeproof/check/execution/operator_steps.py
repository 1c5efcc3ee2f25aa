"""The steps that are about the operator itself."""

import contextlib
import time
from collections.abc import Callable, Container, Mapping
from functools import partial

from kubeproof.api import ApiError, Object, describe, is_terminating, name_of, namespace_of, uid_of, version_of
from kubeproof.api.access import is_allowed
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.restarts import Wish
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.kinds import group_of
from kubeproof.check.rule import NotJudged
from kubeproof.check.rules.permissions import rights_for_owner_references
from kubeproof.check.scenario import Delete, Edit, Rewind
from kubeproof.check.trace import Access, Trace
from kubeproof.errors import BadInput
from kubeproof.faults.fault import Fault
from kubeproof.system.processes import poll
from kubeproof.targets import leases, rivals
from kubeproof.targets.schema import Named
from kubeproof_reports.results import with_group


def inject(
    environment: Environment, copy: Copy, waiter: Waiter, text: str, act: Callable[[], None], quiet: float
) -> bool:
    """Whether the fault struck. It strikes only at this copy's requests, so that other trials can go on beside it."""
    fault, reservation = Fault.parse(text), environment.reservation
    number = reservation.arm(fault, scope="" if copy.is_alone else copy.namespace)
    try:
        act()
        has_struck = waiter.until(lambda: reservation.has_struck(number), quiet)
        if has_struck and fault.kind == "kill":
            # Meanwhile the proxy lets none of its further writes through, so one kill serves many trials.
            environment.restarts.join(Wish(is_kill=True, while_stopped=lambda: reservation.disarm(number, 0)))
        elif has_struck and fault.seconds:
            environment.held_until = time.time() + fault.seconds
            waiter.at_most(lambda: False, fault.seconds)
    finally:
        firing = reservation.disarm(number, 0)
    return firing.at is not None


def rewind(environment: Environment, trace: Trace, step: Rewind) -> bool:
    """Whether any of its lists allowed the older view. Its watches catch up once it has had time to act on that."""
    record, reservation = trace.latest(Edit if step.to == "edit" else Delete, step.copy), environment.reservation
    written = record.copies[step.copy].written
    later = (each.object for each in trace.changes(record.began) if uid_of(each.object) == uid_of(written))
    version = version_of(written if step.to == "edit" else next(later))
    seconds = max(2 * trace.baseline.quiet, trace.baseline.patience / 2)
    serve = partial(reservation.serve_older_view, version, seconds, group_of(written) if step.to == "delete" else None)
    try:
        environment.restarts.join(Wish(while_stopped=serve))
    finally:
        lists = reservation.end_older_view()
    return lists > 0


def dry_run(environment: Environment, copy: Copy, patch: Object | None) -> None:
    """Raises the refusal of the server, or of the operator's webhooks."""
    client, merge = environment.client, "application/merge-patch+json"
    path, what = client.path_of(copy.written), f"try a change of {describe(copy.written)}"
    if patch is None:
        client.call("DELETE", path, what=what, body={"dryRun": ["All"]})
    else:
        client.call("PATCH", path, what=what, query={"dryRun": "All"}, body=patch, content_type=merge)


def electors(lease_requests: Mapping[str, float], own_pods: Container[str], since: float) -> set[str]:
    """By address. Another workload of the install may have a Lease of its own."""
    return {address for address, at in lease_requests.items() if at > since and address in own_pods}


def add_replica(environment: Environment, waiter: Waiter, patience: float) -> None:
    def candidates(since: float) -> set[str]:
        return electors(environment.recorder.lease_requests.copy(), environment.operator_pods, since)

    if not waiter.at_most(lambda: candidates(0), patience):
        raise NotJudged("the operator elects no leader by a Lease; turn its leader election on")
    began = time.time()
    environment.client.patch(_workload(environment), {"spec": {"replicas": 2}}, "scale")
    if not waiter.at_most(lambda: len(candidates(began)) > 1, environment.seconds("reaction")):
        raise NotJudged("a second replica did not start; raise --timeout-scale, or see its log")


def kill_leader(environment: Environment) -> float:
    """Returns how long another replica may take to take over."""
    client = environment.client
    try:
        leader = environment.reservation.kill_leader()
    except BadInput as error:
        raise NotJudged(f"{error}; a Lease's holder must be named after its pod") from None
    held = [lease for lease, _ in leases.held_by(client, [leader])]
    # Its container is soon restarted, and might win the Lease back from a standby that works.
    _scale_down_without(environment, leader)
    poll(lambda: (pod := client.find(leader)) is None or is_terminating(pod), environment.seconds("reaction"))
    for lease in held:
        # A standby reads from the Lease how long it lasts, so this spares the wait. It must still see it expire.
        with contextlib.suppress(ApiError):
            client.replace(lease | {"spec": lease["spec"] | {"leaseDurationSeconds": 1}})
    lasts = max((lease["spec"].get("leaseDurationSeconds", 15) for lease in held), default=15)
    return float(lasts + environment.seconds("reaction"))


def review_access(environment: Environment, trace: Trace) -> Access:
    client, account = environment.client, environment.operator.service_account
    assert account
    denied = []
    for right in rights_for_owner_references(trace):
        kind = client.resource(f"{right.api_version}/{right.kind}")
        asked = {"verb": right.verb, "group": kind.group, "resource": kind.plural, "subresource": right.subresource}
        if not is_allowed(client, *account, asked | {"namespace": namespace_of(right.child) or ""}):
            resource = with_group(f"{kind.plural}/{right.subresource}".rstrip("/"), kind.group)
            denied.append((f"{right.verb} {resource}", trace.title_of(right.child)))
    roles = rivals.roles_of(client, Named(namespace=account[0], name=account[1]))
    return Access(
        [*{name_of(each): each for each in roles}.values()], denied, sorted(environment.recorder.allowed.copy())
    )


def _workload(environment: Environment) -> Object:
    assert environment.operator.controller
    return environment.operator.controller.reference


def _scale_down_without(environment: Environment, pod: Object) -> None:
    client, workload = environment.client, _workload(environment)
    if workload["kind"] == "StatefulSet":  # It keeps the lowest ordinals that it is told to.
        client.patch(workload, {"spec": {"replicas": 1, "ordinals": {"start": int(name_of(pod).endswith("-0"))}}})
    else:
        client.patch(pod, {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}})
        client.patch(workload, {"spec": {"replicas": 1}}, "scale")
