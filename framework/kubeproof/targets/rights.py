"""What the roles of an install let a ServiceAccount do."""

from collections.abc import Iterable, Iterator

from kubeproof.api import Object, dig, namespace_of

RBAC = "rbac.authorization.k8s.io/v1"
_CLUSTER_ADMIN = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}


def rules_of(objects: list[Object], namespace: str, account: str) -> list[Object]:
    """In whichever namespace they hold."""
    rbac = [obj for obj in objects if obj["apiVersion"] == RBAC]
    bindings = (obj for obj in rbac if any(_is_subject(x, obj, namespace, account) for x in obj.get("subjects") or []))
    return [rule for binding in bindings for rule in granted_by(binding, rbac)]


def allows(rules: Iterable[Object], verbs: set[str], group: str, resource: str) -> bool:
    """Any of the verbs. The resource may have a subresource, and a plural of * stands for any."""
    plural, slash, subresource = resource.partition("/")

    def is_meant(named: str) -> bool:
        named_plural, _, named_subresource = named.partition("/")
        return named == "*" or (
            named_subresource == subresource and (plural in ("*", named_plural) or named == f"*{slash}{subresource}")
        )

    return any(
        {"*", group} & {*(rule.get("apiGroups") or [])}
        and {"*", *verbs} & {*(rule.get("verbs") or [])}
        and any(map(is_meant, rule.get("resources") or []))
        for rule in rules
    )


def _is_subject(subject: Object, binding: Object, namespace: str, account: str) -> bool:
    if subject.get("kind") == "ServiceAccount":
        place = subject.get("namespace") or namespace_of(binding) or "default"
        return (place, subject.get("name")) == (namespace, account)
    return subject.get("name") in (
        f"system:serviceaccount:{namespace}:{account}",
        f"system:serviceaccounts:{namespace}",
    )


def granted_by(binding: Object, rbac: list[Object]) -> Iterator[Object]:
    kind, name = dig(binding, "roleRef", "kind"), dig(binding, "roleRef", "name")
    if (kind, name) == ("ClusterRole", "cluster-admin"):
        yield _CLUSTER_ADMIN
    for role in (obj for obj in rbac if (obj["kind"], dig(obj, "metadata", "name")) == (kind, name)):
        if kind == "ClusterRole" or (namespace_of(role) or "default") == (namespace_of(binding) or "default"):
            yield from role.get("rules") or []
            yield from (rule for each in rbac if _is_aggregated(each, role) for rule in each.get("rules") or [])


def _is_aggregated(part: Object, role: Object) -> bool:
    labels = dig(part, "metadata", "labels", default={})
    wanted = (each.get("matchLabels") for each in dig(role, "aggregationRule", "clusterRoleSelectors", default=[]))
    return part["kind"] == "ClusterRole" and any(each and each.items() <= labels.items() for each in wanted)
