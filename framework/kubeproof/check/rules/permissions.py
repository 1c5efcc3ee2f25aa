"""What the operator may do, beside what it does."""

import re
from typing import NamedTuple, cast

from kubeproof.api import Object, dig, name_of, uid_of
from kubeproof.check.generation.cases import whole_life
from kubeproof.check.kinds import owners_of
from kubeproof.check.rule import Case, Cases, Need, NotJudged, Rule, Subject, Violation, Violations, one_case
from kubeproof.check.scenario import Expect, ReviewAccess, usual
from kubeproof.check.trace import Access, Trace
from kubeproof_reports.results import with_group

_BY_RBAC = re.compile(
    r"cannot \w+ (resource|path)|attempting to grant RBAC|cannot set (blockOwnerDeletion|an ownerRef)"
)


def _look_for_refusals(trace: Trace) -> Violations:
    # A cache that may not list blocks every read of its kind, and one that may not watch goes stale.
    written = {each.resource for history in trace.histories.values() for each in history.requests if each.is_write}
    for label, history in trace.histories.items():
        refused = (each for each in history.requests if each.code == 403 and _BY_RBAC.search(each.message))
        for name, request in {f"{each.verb} {with_group(each.resource, each.group)}": each for each in refused}.items():
            is_needed = request.is_write or request.resource in written or (bool(label) and request.verb == "get")
            title = "its roles do not allow what the sample needs" if is_needed else "its roles refuse it a request"
            yield Violation(title, name, "it is allowed", request.message, not is_needed, requests=(str(request),))


OP_22 = Rule(
    "OP-22",
    "its_roles_suffice",
    "permissions",
    "The operator's own RBAC MUST allow all that the sample needs, and SHOULD allow its other requests.",
    "On a developer's machine an operator runs as an administrator, so a missing rule first shows for its users.",
    lambda subject: [Case(subject.sample.file, (*whole_life(subject), Expect()))],
    look=_look_for_refusals,
    needs=(Need.ACCOUNT, Need.REQUESTS),
)


class Right(NamedTuple):
    verb: str
    api_version: str
    kind: str
    subresource: str
    child: Object
    """Which needs it."""


def rights_for_owner_references(trace: Trace) -> list[Right]:
    needed, children = {}, {*map(uid_of, trace.now.children)}
    for each in trace.changes(0):
        obj = each.object
        if uid_of(obj) in children and owners_of(obj) != owners_of(each.previous or {}):
            for owner in (owner for owner in owners_of(obj) if owner.get("blockOwnerDeletion")):
                needed["update", owner["kind"]] = Right("update", owner["apiVersion"], owner["kind"], "finalizers", obj)
            if each.previous:
                needed["delete", obj["kind"]] = Right("delete", obj["apiVersion"], obj["kind"], "", obj)
    return [*needed.values()]


def _judge_owner_rights(trace: Trace) -> Violations:
    if not any(map(owners_of, trace.now.children)):
        raise NotJudged("no child has an owner reference")
    for permission, title in cast(Access, trace.access).denied:
        seen = f"it may not, so OpenShift would refuse {title}"
        yield Violation("it lacks a right that its owner references need", permission, f"it may {permission}", seen)


OP_23 = Rule(
    "OP-23",
    "it_may_set_its_owner_references",
    "permissions",
    "The operator SHOULD also work where the admission plugin OwnerReferencesPermissionEnforcement is on.",
    "OpenShift has it on. There, blockOwnerDeletion takes the right to update the owner's finalizers, and changing an "
    "object's owners takes the right to delete it.",
    one_case(*usual(), ReviewAccess(), Expect()),
    _judge_owner_rights,
    needs=(Need.ACCOUNT,),
)


def _role_cases(subject: Subject) -> Cases:
    if subject.is_first:
        yield Case("roles", (*whole_life(subject), ReviewAccess(), Expect()))


def _judge_roles(trace: Trace) -> Violations:
    access = cast(Access, trace.access)
    if not access.roles:
        raise NotJudged("no role is bound to its ServiceAccount")
    for role in access.roles:
        if wild := [each for each in role.get("rules") or [] if "*" in str(each)]:
            granted = (used for used in access.used for each in wild if _grants(each, *used))
            asked = sorted({f"{verb} {with_group(resource, group)}" for verb, group, resource in granted})
            wanted = f"only what it uses, which in this run was: {', '.join(asked) or 'none of that'}"
            seen = "\n".join(
                f"{each['verbs']} on {each.get('resources') or each.get('nonResourceURLs')} of {each.get('apiGroups')}"
                for each in wild
            )
            instance = f"{role['kind']}/{name_of(role)}"
            yield Violation("its roles have wildcards", instance, wanted if access.used else "no wildcard", seen)


def _grants(rule: Object, verb: str, group: str, resource: str) -> bool:
    asked = {"verbs": verb, "apiGroups": group, "resources": resource}
    return all(not {"*", value}.isdisjoint(dig(rule, key, default=[])) for key, value in asked.items())


OP_24 = Rule(
    "OP-24",
    "its_roles_have_no_wildcard",
    "permissions",
    "The operator's roles SHOULD have no wildcard.",
    "A wildcard also grants what Kubernetes adds later, and makes the operator a way to take over the cluster.",
    _role_cases,
    _judge_roles,
    needs=(Need.ACCOUNT,),
)
