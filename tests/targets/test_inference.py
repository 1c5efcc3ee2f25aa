"""Which workload is the operator, as far as an install's rights tell."""

import itertools

import pytest

from kubeproof.api import name_of, reference
from kubeproof.errors import BadInput
from kubeproof.targets.inference import inferred_operator, named_operator
from kubeproof.targets.rights import RBAC
from kubeproof.targets.schema import Named
from tests.samples import controller, definition

GROUP = "example.com"
KINDS = [definition("Shop", GROUP), definition("Till", GROUP)]
SHOP = [reference(f"{GROUP}/v1", "Shop", "a")]


def rule(resource, *verbs, group=GROUP):
    return {"apiGroups": [group], "resources": [resource], "verbs": [*verbs]}


def allowed(name, *rules, kind="Deployment", role="ClusterRole"):
    binding = reference(RBAC, f"{role}Binding", name, "system") | {"roleRef": {"kind": role, "name": name}}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": name, "namespace": "system"}]
    return [controller(name, kind), reference(RBAC, role, name, "system") | {"rules": [*rules]}, binding]


def chosen(*parts, samples=SHOP, kinds=KINDS):
    """In every order."""
    orders = itertools.permutations(parts)
    choices = (inferred_operator([*kinds, *itertools.chain(*each)], samples) for each in orders)
    [names] = {tuple(sorted(map(name_of, each.candidates))) for each in choices}
    return [*names]


@pytest.mark.parametrize("role", ["Role", "ClusterRole"])
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([rule("shops/status", "patch")], [rule("shops", "*"), rule("pods", "create", group="")]),
        ([rule("*/status", "update")], [rule("tills/status", "update")]),
        ([rule("*", "*", group="*")], [rule("shops/status", "get")]),
        ([rule("shops", "update")], [rule("shops", "watch"), rule("shops/status", "update", group="other.com")]),
        ([rule("shops", "watch")], []),
        ([rule("*", "*"), rule("pods", "create", group="")], [rule("*", "*")]),
    ],
)
def test_rights_decide_and_names_do_not(ours, theirs, kind, role):
    assert chosen(allowed("a-webhook", *ours, kind=kind, role=role), allowed("a-operator", *theirs)) == ["a-webhook"]


def test_of_several_controllers_it_is_the_samples():
    parts = allowed("shops", rule("shops/status", "update")), allowed("tills", rule("tills/status", "update"))
    assert chosen(*parts) == ["shops"]
    assert chosen(*parts, samples=[]) == ["shops", "tills"]


def test_a_kind_that_the_install_does_not_define_is_known_by_its_group():
    assert chosen(allowed("a", rule("shops/status", "update")), allowed("b"), kinds=[]) == ["a"]


def test_an_aggregated_role_has_the_rules_of_its_parts():
    parts = allowed("a")
    parts[1]["aggregationRule"] = {"clusterRoleSelectors": [{"matchLabels": {"to": "a"}}]}
    part = reference(RBAC, "ClusterRole", "part") | {"rules": [rule("shops/status", "update")]}
    part["metadata"]["labels"] = {"to": "a"}
    assert chosen([*parts, part], allowed("b", rule("shops", "update"))) == ["a"]


@pytest.mark.parametrize("named", ["StatefulSet/a", "statefulset/a", Named(namespace="other", name="a")])
def test_a_named_one_is_taken(named):
    objects = [controller("a"), controller("a", "StatefulSet", "other")]
    assert named_operator(objects, named) is objects[1]


@pytest.mark.parametrize(("named", "said"), [("a", "several"), ("Deployment/b", "installs: Deployment/a in system")])
def test_a_name_that_is_not_of_one_workload_is_refused(named, said):
    with pytest.raises(BadInput, match=said):
        named_operator([controller("a"), controller("a", "StatefulSet")], named)
