"""What in a cluster is provably kubeproof's. Nothing else is ever deleted or changed."""

import re
import shlex
from collections.abc import Container

from kubeproof import labels
from kubeproof.api import (
    Client,
    Object,
    UnknownKind,
    describe,
    dig,
    labels_of,
    name_of,
    namespace_of,
    reference,
    uid_of,
)

INSTALLER = "kubeproof-installer"
_MANAGERS = ("kubeproof", INSTALLER)
_MADE_BY_KUBERNETES = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}
# No controller answers to these domains, so their finalizers guard nothing.
_OF_NO_CONTROLLER = re.compile(r"(.+\.)?(kubeproof\.dev|example(\.(com|org|net))?|test|invalid)/.*")


def creating_run(obj: Object) -> str | None:
    """The run that created it. The label alone proves nothing, as people and operators copy labels."""
    return labels_of(obj).get(labels.RUN) if _is_written_by_us(obj, "f:labels", f"f:{labels.RUN}") else None


def is_made_by_kubernetes(obj: Object) -> bool:
    return (obj["kind"], name_of(obj)) in _MADE_BY_KUBERNETES


def harmless_finalizers(obj: Object) -> list[str]:
    """Those that a spec has added only to hold the object up."""
    finalizers = dig(obj, "metadata", "finalizers", default=[])
    ours = (each for each in finalizers if _is_written_by_us(obj, "f:finalizers", f'v:"{each}"'))
    return [each for each in ours if _OF_NO_CONTROLLER.fullmatch(each)]


def located(obj: Object) -> str:
    return describe(obj) + (f" in {namespace_of(obj)}" if namespace_of(obj) else "")


def kubectl(verb: str, obj: Object, *more: str) -> str:
    group = obj["apiVersion"].rpartition("/")[0]
    kind = obj["kind"].lower() + (f".{group}" if "." in group else "")
    scope = ["-n", namespace] if (namespace := namespace_of(obj)) else []
    return shlex.join(["kubectl", *scope, verb, kind, name_of(obj), *more])


def stuck(obj: Object) -> str:
    """What a user must know of a deleted object that finalizers hold."""
    command = kubectl("patch", obj, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    finalizers = ", ".join(obj["metadata"]["finalizers"])
    return f"{located(obj)} is held by {finalizers}. If that guards nothing, remove it with: {command}"


class Ownership:
    def __init__(self, client: Client, runs: Container[str] | None = None) -> None:
        """Of these runs, or else of any."""
        self._client = client
        self._runs = runs
        self._known: dict[object, bool] = {}

    def proves(self, obj: Object) -> bool:
        """Whether kubeproof created it, an ancestor of it, or its namespace. It must have its managedFields."""
        if (run := creating_run(obj)) and (self._runs is None or run in self._runs):
            return True
        namespace = namespace_of(obj)
        if namespace and self._proves_named(reference("v1", "Namespace", namespace), None):
            return True
        owners = dig(obj, "metadata", "ownerReferences", default=[])
        named = ((reference(each["apiVersion"], each["kind"], each["name"], namespace), each["uid"]) for each in owners)
        return bool(owners) and all(self._proves_named(*each) for each in named)

    def _proves_named(self, named: Object, uid: str | None) -> bool:
        key = uid or name_of(named)
        if key not in self._known:
            self._known[key] = False  # Owners may form a circle.
            try:
                found = self._client.find(named)
            except UnknownKind:
                found = None
            self._known[key] = found is not None and uid in (None, uid_of(found)) and self.proves(found)
        return self._known[key]


def instances_of(client: Client, definition: Object) -> list[Object]:
    spec = definition["spec"]
    served = [each["name"] for each in spec["versions"] if each["served"]]
    # A conversion webhook may be down, and the stored version needs none.
    stored = [each["name"] for each in spec["versions"] if each["served"] and each["storage"]]
    return client.list(f"{spec['group']}/{(stored or served)[0]}/{spec['names']['kind']}") if served else []


def _is_written_by_us(obj: Object, *field: str) -> bool:
    entries = (each for each in dig(obj, "metadata", "managedFields", default=[]) if each["manager"] in _MANAGERS)
    return any(dig(each, "fieldsV1", "f:metadata", *field) is not None for each in entries)
