"""Whether a cluster already has an operator, or users of it, before kubeproof starts or disturbs one."""

import re
from collections.abc import Iterable, Iterator

from kubeproof.api import Client, Object, dig, name_of, namespace_of
from kubeproof.api.definitions import is_definition
from kubeproof.clusters.ownership import Ownership, creating_run, instances_of, located
from kubeproof.errors import BadInput
from kubeproof.targets.inference import CONTROLLER_KINDS, controllers_in, operator_container, service_account_of
from kubeproof.targets.schema import Named

_RBAC = "rbac.authorization.k8s.io/v1"
_DEFINITION = "apiextensions.k8s.io/v1/CustomResourceDefinition"


def definitions_in(client: Client, groups: Iterable[str]) -> list[Object]:
    wanted = set(groups)
    names = [each for each in client.list_metadata(_DEFINITION) if name_of(each).partition(".")[2] in wanted]
    return [*filter(None, map(client.find, names))]


def controlled_definitions(client: Client, install: list[Object]) -> list[Object]:
    """The cluster's, of those in the install. An install also brings the CRDs of what its operator only uses."""
    roles, definitions = [obj for obj in install if obj["apiVersion"] == _RBAC], [*filter(is_definition, install)]
    controlled = [each for each in definitions if any(controls(role, each) for role in roles)]
    return [*filter(None, map(client.find, controlled or definitions))]


def controls(role: Object, definition: Object) -> bool:
    """Only a kind's controller is allowed, by name, to write its status."""
    group, plural = definition["spec"]["group"], definition["spec"]["names"]["plural"]
    return any(
        group in rule.get("apiGroups", [])
        and not {"*", "*/status", f"{plural}/status"}.isdisjoint(rule.get("resources", []))
        and not {"*", "update", "patch"}.isdisjoint(rule["verbs"])
        for rule in role.get("rules") or []
    )


def roles_of(client: Client, account: Named) -> list[Object]:
    return [role for subject, role in _grants(client) if subject == (account.namespace, account.name)]


def others_resources(client: Client, definitions: Iterable[Object], install: Iterable[Object] = ()) -> list[Object]:
    """Apart from those that come with the install, such as a default configuration."""
    proof, shipped = Ownership(client), {(obj["kind"], dig(obj, "metadata", "name")) for obj in install}
    every = (obj for each in definitions for obj in instances_of(client, each))
    return [obj for obj in every if (obj["kind"], name_of(obj)) not in shipped and not proof.proves(obj)]


def refuse_others_resources(theirs: list[Object], danger: str) -> None:
    if theirs:
        more = f" and {len(theirs) - 1} more" if theirs[1:] else ""
        raise BadInput(
            f"this cluster has {located(theirs[0])}{more}, which kubeproof did not create. {danger} "
            "Use a cluster in which nobody uses this operator, such as the default local one"
        )


def refuse_second_copy(
    client: Client, run: str, install: list[Object], definitions: list[Object], named: Iterable[Named] = ()
) -> None:
    """`definitions` are the cluster's own of the operator's kinds, and `named` its Deployment or its account."""
    own = controllers_in(install)
    keys = {(namespace_of(obj) or "default", dig(obj, "metadata", "name")) for obj in own}
    keys |= {(each.namespace, each.name) for each in named}
    if not (keys or definitions):
        return
    images = {*map(_repository, own)} if definitions else set()
    grants = _grants(client) if definitions else ()
    accounts = keys | {subject for subject, role in grants if any(controls(role, each) for each in definitions)}
    for obj in (obj for kind in CONTROLLER_KINDS for obj in client.list(f"apps/v1/{kind}")):
        account, creator = service_account_of(obj), creating_run(obj)
        is_same = (namespace_of(obj), name_of(obj)) in keys or (account.namespace, account.name) in accounts
        if (is_same or _repository(obj) in images) and obj["spec"]["replicas"] and creator != run:
            advice = "if its run is dead, `kubeproof clean` removes it" if creator else "use --run-as installed"
            raise BadInput(
                f"{located(obj)} is already in the cluster and runs this operator, "
                f"and two would fight over every object; {advice}"
            )


def _repository(workload: Object) -> str:
    """Without the registry, as a mirror has the same operator."""
    image = re.sub(r"(:[^/]*)?(@.*)?$", "", operator_container(workload, None).get("image", ""))
    return "/".join(image.split("/")[-2:])


def _grants(client: Client) -> Iterator[tuple[tuple[str, str], Object]]:
    """Each ServiceAccount with each role that is bound to it."""
    every = (*client.list(f"{_RBAC}/ClusterRole"), *client.list(f"{_RBAC}/Role"))
    roles = {(namespace_of(role), name_of(role)): role for role in every}
    for binding in (*client.list(f"{_RBAC}/ClusterRoleBinding"), *client.list(f"{_RBAC}/RoleBinding")):
        scope = namespace_of(binding) if binding["roleRef"]["kind"] == "Role" else None
        role = roles.get((scope, binding["roleRef"]["name"]))
        for subject in binding.get("subjects") or []:
            if role and subject["kind"] == "ServiceAccount":
                yield (subject.get("namespace") or str(namespace_of(binding)), subject["name"]), role
