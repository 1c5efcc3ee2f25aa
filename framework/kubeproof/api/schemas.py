"""What the server says of a kind's fields: their names and types, and which of them it rewrites or leaves out."""

from dataclasses import dataclass
from typing import Self, TypeAlias
from weakref import WeakKeyDictionary

from kubeproof.api.client import Client
from kubeproof.api.connection import Connection
from kubeproof.api.discovery import Resource
from kubeproof.api.errors import Forbidden, NotFound
from kubeproof.api.objects import Object, dig, reference

FieldPath: TypeAlias = tuple[str | None, ...]
"""None stands for an item of a list."""

# OpenAPI does not say which fields are pointers in Go, where a zero and an absence differ. So these are by name.
_NUMBERS_AND_FLAGS_LEFT_OUT = {
    *("active", "succeeded", "failed", "count", "deprecatedCount", "observedGeneration", "signal", "sizeBytes"),
    *("replicas", "readyReplicas", "availableReplicas", "unavailableReplicas", "updatedReplicas", "currentReplicas"),
    *("fullyLabeledReplicas", "updatedNumberScheduled", "numberAvailable", "numberUnavailable"),
    *("minReadySeconds", "initialDelaySeconds", "hostPort", "nodePort", "healthCheckNodePort"),
    *("paused", "unschedulable", "globalDefault", "publishNotReadyAddresses", "readOnly", "clusterScope"),
    *("hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty"),
    *("chapAuthDiscovery", "chapAuthSession", "sslEnabled"),
}
_STRINGS_KEPT = {"storageClassName", "volumeAttributesClassName", "apiGroup", "holderIdentity", "failedIndexes"}
_CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps", namespaced=True, verbs=())


@dataclass(frozen=True)
class FieldSchema:
    """One node of an OpenAPI schema. An empty one allows anything."""

    node: Object
    definitions: Object
    is_built_in: bool = False
    name: str | None = None
    """None for an item of a list or an entry of a map, which is stored as it comes."""

    def child(self, key: str | None) -> Self | None:
        """None if there can be no such field."""
        name = None
        if key is None:
            node = self.node.get("items", {})
        elif key in self.fields:
            node, name = self.node["properties"][key], key
        elif isinstance(self.node.get("additionalProperties"), dict):
            node = self.node["additionalProperties"]
        elif self.fields and not self._takes_unknown_fields:
            return None
        else:
            node = {}
        if self.node.get("x-kubernetes-embedded-resource") and key == "metadata":
            node = {}
        if ref := (node.get("allOf") or [node])[0].get("$ref"):
            node = self.definitions[title := ref.rpartition("/")[2]] | {"title": title}
        return type(self)(node, self.definitions, self.is_built_in, name)

    @property
    def fields(self) -> list[str]:
        return list(self.node.get("properties", {}))

    @property
    def json_type(self) -> str | None:
        return None if self.is_quantity else self.node.get("type")

    @property
    def allowed_values(self) -> list[object]:
        return list(self.node.get("enum", []))

    @property
    def is_map(self) -> bool:
        return "additionalProperties" in self.node and not self.fields

    @property
    def is_time(self) -> bool:
        return bool(self.node.get("format") == "date-time")

    @property
    def is_quantity(self) -> bool:
        # controller-gen describes a quantity by a pattern that holds its suffixes.
        return str(self.node.get("title")).endswith("resource.Quantity") or "KMGTPE" in self.node.get("pattern", "")

    @property
    def leaves_out_zero(self) -> bool:
        if not (self.is_built_in and self.name):
            return False
        if self.json_type == "string":
            return self.name not in _STRINGS_KEPT
        return self.name in _NUMBERS_AND_FLAGS_LEFT_OUT

    @property
    def _takes_unknown_fields(self) -> bool:
        marks = ("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource", "additionalProperties")
        return any(self.node.get(mark) for mark in marks)


ANYTHING = FieldSchema({}, {})
_ROOTS: WeakKeyDictionary[Connection, dict[Resource, FieldSchema]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Schema:
    """Of one kind. It is fetched when it is first asked, which most checks never do."""

    client: Client
    resource: Resource

    def at(self, path: FieldPath) -> FieldSchema | None:
        """None if the kind can have no such field."""
        # A CRD does not describe the fields that all kinds share.
        is_shared = path[:1] in (("apiVersion",), ("kind",), ("metadata",))
        field: FieldSchema | None = _root(self.client, _CONFIG_MAP if is_shared else self.resource)
        for key in path:
            field = field and field.child(key)
        return field

    def forget(self) -> None:
        _ROOTS.get(self.client.connection, {}).pop(self.resource, None)


def _root(client: Client, resource: Resource) -> FieldSchema:
    known = _ROOTS.setdefault(client.connection, {})
    if resource not in known:
        try:
            known[resource] = _from_definition(client, resource) or published_schema(client, resource)
        except (Forbidden, NotFound):
            return ANYTHING
    return known[resource]


def _from_definition(client: Client, resource: Resource) -> FieldSchema | None:
    """The OpenAPI document follows a CRD only after a while."""
    named = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{resource.plural}.{resource.group}")
    definition = client.find(named) if "." in resource.group else None
    for version in dig(definition, "spec", "versions", default=[]):
        if resource.api_version.endswith(f"/{version['name']}"):
            return FieldSchema(dig(version, "schema", "openAPIV3Schema", default={}), {})
    return None


def published_schema(client: Client, resource: Resource) -> FieldSchema:
    path = "/openapi/v3" + resource.path().rpartition("/")[0]
    definitions = dig(client.call("GET", path, what=f"read {path}"), "components", "schemas", default={})
    identity = {"group": resource.group, "version": resource.api_version.rpartition("/")[2], "kind": resource.kind}
    for title, node in definitions.items():
        if identity in node.get("x-kubernetes-group-version-kind", []):
            return FieldSchema(node, definitions, is_built_in=title.startswith("io.k8s."))
    return ANYTHING
