"""Telling which of an install's workloads and containers is the operator."""

from collections.abc import Collection
from typing import NamedTuple, Self

from kubeproof.api import Object, controller_of, dig, namespace_of, reference
from kubeproof.api.definitions import is_definition
from kubeproof.errors import BadInput
from kubeproof.targets import rights
from kubeproof.targets.schema import Named

CONTROLLER_KINDS = ("Deployment", "StatefulSet")
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_WRITE = {"update", "patch"}
_WORKLOADS = (
    ("", "pods"),
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("batch", "jobs"),
)
_REASONS = ("may write the status of {}", "may write {}", "may watch {}", "may create workloads")


class Controller(NamedTuple):
    """A Deployment or a StatefulSet."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj["kind"], namespace_of(obj) or "default", dig(obj, "metadata", "name", default=""))

    @classmethod
    def of_pod(cls, pod: Object) -> Self | None:
        owner, namespace = controller_of(pod) or {}, str(namespace_of(pod))
        if owner.get("kind") == "ReplicaSet":
            return cls("Deployment", namespace, owner["name"].rpartition("-")[0])
        return cls("StatefulSet", namespace, owner["name"]) if owner.get("kind") == "StatefulSet" else None

    @property
    def reference(self) -> Object:
        return reference("apps/v1", self.kind, self.name, self.namespace)

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Choice(NamedTuple):
    candidates: list[Object]
    """Several if their rights do not tell them apart."""
    why: str


def controllers_in(objects: list[Object]) -> list[Object]:
    return [obj for obj in objects if obj["kind"] in CONTROLLER_KINDS and obj["apiVersion"] == "apps/v1"]


def listed(controllers: list[Object]) -> str:
    return ", ".join(str(Controller.of(each)) for each in controllers) or "none"


def named_operator(objects: list[Object], named: Named | str) -> Object:
    """A text is KIND/NAME, or only a name."""
    every = controllers_in(objects)
    if isinstance(named, Named):
        found = [obj for obj in every if Controller.of(obj)[1:] == (named.namespace, named.name)]
        named = f"{named.namespace}/{named.name}"
    else:
        found = [obj for obj in every if named.lower() in (str(Controller.of(obj)).lower(), Controller.of(obj).name)]
    if not found:
        places = ", ".join(f"{each} in {each.namespace}" for each in map(Controller.of, every)) or "none"
        raise BadInput(f"{named} is not among the workloads that it installs: {places}")
    if found[1:]:
        raise BadInput(f"several workloads are named {named}; give run.pods.deployment, which has a namespace")
    return found[0]


def inferred_operator(objects: list[Object], samples: Collection[Object]) -> Choice:
    """By who has the most rights to the samples' kinds, or without samples to those that the install defines."""
    every = controllers_in(objects)
    if not every:
        raise BadInput("the install has no Deployment or StatefulSet, so there is no operator to run")
    if not every[1:]:
        return Choice(every, "")
    kinds = _kinds(objects, samples)
    scores = [_score(objects, each, kinds.values()) for each in every]
    best = max(scores)
    candidates = [each for each, score in zip(every, scores, strict=True) if score == best]
    if candidates[1:]:
        return Choice(candidates, "")
    second = sorted(scores)[-2]
    reason = next(text for text, ours, theirs in zip(_REASONS, best, second, strict=True) if ours > theirs)
    return Choice(
        candidates, "it " + reason.format(next(iter(kinds)) if len(kinds) == 1 else "more of the kinds than any other")
    )


def _kinds(objects: list[Object], samples: Collection[Object]) -> dict[str, tuple[str, str]]:
    """The group and the plural of each. That of a kind which the operator defines itself is not known."""
    specs = (obj.get("spec") for obj in objects if is_definition(obj))
    defined = {(dig(x, "group"), dig(x, "names", "kind")): dig(x, "names", "plural") for x in specs}
    used = {(obj["apiVersion"].rpartition("/")[0], obj["kind"]) for obj in samples}
    custom = sorted(used & defined.keys()) or sorted(each for each in used if "." in each[0]) or [*defined]
    return {kind: (group, defined.get((group, kind), "*")) for group, kind in custom}


def _score(objects: list[Object], workload: Object, kinds: Collection[tuple[str, str]]) -> tuple[int, ...]:
    account = service_account_of(workload)
    rules = rights.rules_of(objects, account.namespace, account.name)
    return (
        sum(rights.allows(rules, _WRITE, group, f"{plural}/status") for group, plural in kinds),
        sum(rights.allows(rules, _WRITE, *kind) for kind in kinds),
        sum(rights.allows(rules, {"watch"}, *kind) for kind in kinds),
        any(rights.allows(rules, {"create"}, *kind) for kind in _WORKLOADS),
    )


def operator_container(workload: Object, name: str | None) -> Object:
    """Unless one is named: kubectl's default container, or else the first that is not the usual metrics proxy."""
    template = dig(workload, "spec", "template", default={})
    containers: list[Object] = dig(template, "spec", "containers", default=[])
    default = dig(template, "metadata", "annotations", _DEFAULT_CONTAINER)
    in_order = sorted(containers, key=lambda each: (each["name"] != default, each["name"] == "kube-rbac-proxy"))
    if found := next((each for each in in_order if name in (None, each["name"])), None):
        return found
    raise BadInput(f"{Controller.of(workload)} has no container {name}")


def service_account_of(workload: Object) -> Named:
    pod = dig(workload, "spec", "template", "spec", default={})
    name = pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
    return Named(namespace=dig(workload, "metadata", "namespace", default="default"), name=name)
