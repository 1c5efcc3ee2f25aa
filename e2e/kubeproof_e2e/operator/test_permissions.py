"""What the operator may do, beside what it does."""

import re
from collections.abc import Iterator

import pytest

from kubeproof import Kube, Object, OperatorRequest, conformance, dig, name_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.kinds import namespace_of, owners_of
from kubeproof_e2e.operator.lifecycle import live_through
from kubeproof_e2e.operator.rules import MARKS, Violations, needs_requests
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_RBAC = "rbac.authorization.k8s.io/v1"
_BY_RBAC = re.compile(
    r"cannot \w+ (resource|path)|attempting to grant RBAC|cannot set (blockOwnerDeletion|an ownerRef)"
)
_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_NONE_REFUSED = "kube.quiet(5)\nassert not [str(each) for each in kube.operator.requests() if each.code == 403]"


def _account(rule: RuleTester) -> Object:
    if (account := rule.bench.kube.operator.service_account) is None:
        pytest.skip("the operator runs under no ServiceAccount of its own")
    return account


@conformance("OP-22", feature=Feature.PERMISSIONS)
def test_its_roles_suffice(rule: RuleTester) -> None:
    """The operator's own RBAC MUST allow all that the sample needs, and SHOULD allow its other requests.

    On a developer's machine an operator runs as an administrator, so a missing rule first shows for its users.
    """
    _account(rule)
    needs_requests(rule)

    def run(trial: Trial) -> Violations:
        copy = live_through(rule, trial)
        kinds = {kind.plural for kind in trial.baseline.kinds} - {"events", "pods", "replicasets"}
        refused = (each for each in trial.bench.recorder.requests(trial.began) if _BY_RBAC.search(each.message))
        for name, request in {_permission(each): each for each in refused}.items():
            # A cache that may not list blocks every read of its kind, and one that may not watch goes stale.
            is_needed = request.resource in kinds or (request.namespace == copy.namespace and request.verb == "get")
            is_needed = is_needed or request.is_write
            title = "its roles do not allow what the sample needs" if is_needed else "its roles refuse it a request"
            trial.steps.freeze([request], copy.log(trial.began))
            yield Violation(title, name, "it is allowed", request.message, _NONE_REFUSED, not is_needed)

    rule.judge(run, alone=True)


def _permission(request: OperatorRequest) -> str:
    plural, slash, subresource = request.resource.partition("/")
    return f"{request.verb} {plural}{'.' * bool(request.group)}{request.group}{slash}{subresource}"


@conformance("OP-23", feature=Feature.PERMISSIONS)
def test_it_may_set_its_owner_references(rule: RuleTester) -> None:
    """The operator SHOULD also work where the admission plugin OwnerReferencesPermissionEnforcement is on.

    OpenShift has it on. There, blockOwnerDeletion takes the right to update the owner's finalizers, and changing an
    object's owners takes the right to delete it.
    """
    account = _account(rule)

    def run(trial: Trial) -> Violations:
        copy, kinds = trial.settled(), trial.bench.recorder.kinds
        own, needed = {each["metadata"]["uid"] for each in copy.children()}, {}
        for each in copy.changes(copy.began):
            obj = each.object
            if obj["metadata"]["uid"] not in own or owners_of(obj) == owners_of(each.previous or {}):
                continue
            for owner in (kinds.of(each) for each in owners_of(obj) if each.get("blockOwnerDeletion")):
                if owner:
                    needed["update", owner.group, owner.plural, "finalizers"] = obj
            if each.previous and (kind := kinds.of(obj)):
                needed["delete", kind.group, kind.plural, ""] = obj
        if not any(map(owners_of, copy.children())):
            raise NotJudged("no child has an owner reference")
        for (verb, group, plural, subresource), obj in needed.items():
            asked = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
            review = _review(account, asked | {"namespace": namespace_of(obj) or ""})
            if not trial.kube.request("POST", _REVIEWS, body=review)["status"]["allowed"]:
                permission = f"{verb} {plural}.{group}".rstrip(".") + (f"/{subresource}" if subresource else "")
                seen = f"it may not, so OpenShift would refuse {copy.title_of(obj)}"
                check = (
                    f"assert kube.request('POST', {_REVIEWS!r}, body={_review(account, asked)!r})['status']['allowed']"
                )
                yield Violation(
                    "it lacks a right that its owner references need", permission, f"it may {permission}", seen, check
                )

    rule.judge(run)


def _review(account: Object, attributes: Object) -> Object:
    namespace = namespace_of(account)
    who = {
        "user": f"system:serviceaccount:{namespace}:{name_of(account)}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
    }
    kind = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
    return kind | {"spec": who | {"resourceAttributes": attributes}}


@conformance("OP-24", feature=Feature.PERMISSIONS)
def test_its_roles_have_no_wildcard(rule: RuleTester) -> None:
    """The operator's roles SHOULD have no wildcard.

    A wildcard also grants what Kubernetes adds later, and makes the operator a way to take over the cluster.
    """
    account, kube = _account(rule), rule.bench.kube

    def run(trial: Trial) -> Violations:
        roles = [*_roles_of(kube, account)]
        if not roles:
            raise NotJudged("no role is bound to its ServiceAccount")
        wild = [(role, each) for role in roles for each in role.get("rules") or [] if "*" in str(each)]
        if rule.bench.recorder.sees_requests:
            live_through(rule, trial)
        used = [each for each in trial.bench.recorder.requests(trial.began) if each.code != 403]
        granted = [each for role in roles for each in role.get("rules") or [] if "resources" in each]
        if rule.bench.recorder.sees_requests:
            idle = sum(not any(_grants(each, request) for request in used) for each in granted)
            kube.note(f"with this sample, it used {len(granted) - idle} of the {len(granted)} rules of its roles")
        for role in {name_of(role): role for role, _ in wild}.values():
            rules = [each for owner, each in wild if owner is role]
            asked = sorted({_permission(request) for request in used for each in rules if _grants(each, request)})
            wanted = f"only what it uses, which with this sample is: {', '.join(asked) or 'none of that'}"
            seen = "\n".join(
                f"{each['verbs']} on {each.get('resources') or each.get('nonResourceURLs')} of {each.get('apiGroups')}"
                for each in rules
            )
            where = {key: role["metadata"][key] for key in ("name", "namespace") if key in role["metadata"]}
            reference = {"apiVersion": _RBAC, "kind": role["kind"], "metadata": where}
            check = f"assert '*' not in str(kube.get({reference!r})['rules'])"
            yield Violation(
                "its roles have wildcards",
                f"{role['kind']}/{name_of(role)}",
                wanted if used else "no wildcard",
                seen,
                check,
            )

    rule.judge_cases([Case(rule.samples[0], "roles", run)])


def _roles_of(kube: Kube, account: Object) -> Iterator[Object]:
    who = {"kind": "ServiceAccount", "name": name_of(account)}
    for plural in ("clusterrolebindings", "rolebindings"):
        for binding in kube.request("GET", f"/apis/{_RBAC}/{plural}")["items"]:
            subjects = (each for each in binding.get("subjects") or [] if who.items() <= each.items())
            if any((each.get("namespace") or namespace_of(binding)) == namespace_of(account) for each in subjects):
                kind, name = binding["roleRef"]["kind"], binding["roleRef"]["name"]
                scope = f"namespaces/{namespace_of(binding)}/roles" if kind == "Role" else "clusterroles"
                listed = kube.request("GET", f"/apis/{_RBAC}/{scope}")["items"]
                yield from (each | {"kind": kind} for each in listed if name_of(each) == name)


def _grants(rule: Object, request: OperatorRequest) -> bool:
    asked = {"verbs": request.verb, "apiGroups": request.group, "resources": request.resource}
    return all(not {"*", value}.isdisjoint(dig(rule, key, default=[])) for key, value in asked.items())
