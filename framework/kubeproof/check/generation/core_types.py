"""Valid values for the Kubernetes types that CRDs embed. One or two leaves stand for a whole type."""

from typing import Any

from kubeproof.api import Object, dig

NO_VALUE: Any = object()
"""For what would have to name an object that does not exist."""
_TEXT: Object = {"type": "string"}
_MAP: Object = {"type": "object", "additionalProperties": _TEXT}
_SUCCEEDS = {"exec": {"command": ["true"]}}
_ON_LINUX = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}
_SPREAD = {"maxSkew": 2, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
# Each type is known by some of its fields.
_OBJECTS: list[tuple[set[str], Any]] = [
    (
        {"nodeAffinity", "podAffinity"},
        {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 7, "preference": _ON_LINUX}]}},
    ),
    ({"runAsUser", "runAsNonRoot"}, {"runAsUser": 1234}),
    ({"postStart", "preStop"}, {"preStop": _SUCCEEDS}),
    ({"nameservers", "searches"}, {"searches": ["example.com"]}),
    ({"matchLabels", "matchExpressions"}, NO_VALUE),
    ({"key", "name", "optional"}, NO_VALUE),
    ({"secretName", "items"}, NO_VALUE),
    ({"apiGroup", "kind", "name"}, NO_VALUE),
]
_ITEMS: list[tuple[set[str], Any]] = [
    ({"key", "operator", "effect"}, {"key": "example.com/reserved", "operator": "Exists", "effect": "NoSchedule"}),
    ({"name", "value", "valueFrom"}, {"name": "EXAMPLE", "value": "edited"}),
    ({"maxSkew", "topologyKey"}, _SPREAD),
    ({"name", "emptyDir"}, {"name": "example", "emptyDir": {}}),
    ({"ip", "hostnames"}, {"ip": "192.0.2.7", "hostnames": ["example.com"]}),
    ({"containerPort", "protocol"}, {"name": "example", "containerPort": 7007}),
    ({"port", "targetPort"}, {"name": "example", "port": 7007}),
    ({"mountPath", "name"}, NO_VALUE),
    ({"devicePath", "name"}, NO_VALUE),
    ({"configMapRef", "secretRef"}, NO_VALUE),
]


def edited(path: tuple[str | int, ...], schema: Object, current: Any, image: str) -> Any:
    """Another valid value, or None if the field is of no such type."""
    name, fields = str(path[-1]).lower(), {*schema.get("properties", {})}
    if schema.get("type") == "array":
        item = _item(name, {*dig(schema, "items", "properties", default={})}, current, image)
        return item if item in (None, NO_VALUE) else [*(current or []), item]
    value = next((value for sign, value in _OBJECTS if sign <= fields), None)
    if {"limits", "requests"} <= fields:
        is_storage = dig(current, "requests", "storage") or any(
            word in str(path).lower() for word in ("claim", "storage")
        )
        value = (
            {"requests": {"storage": "17Gi"}} if is_storage else {"requests": {"cpu": "110m"}, "limits": {"cpu": "7"}}
        )
    elif {"initialDelaySeconds", "periodSeconds"} <= fields:
        value = {"periodSeconds": 17} | (_SUCCEEDS if "exec" in fields and not current else {})
    elif dig(schema, "additionalProperties", "type") == "string":
        is_metadata = "label" in name or "annotation" in name
        value = {"example.com/note": "edited"} if is_metadata else {"example": "edited"}
        value = {"kubernetes.io/os": "linux"} if name == "nodeselector" else NO_VALUE if "selector" in name else value
    return value if value in (None, NO_VALUE) else _merged(current, value)


def unworkable(path: tuple[str | int, ...], schema: Object, current: Any) -> Any:
    """A value that a CRD's schema usually lets through and Kubernetes refuses in a child, or None."""
    name = str(path[-1]).lower()
    if {"limits", "requests"} <= {*schema.get("properties", {})} and not dig(current, "requests", "storage"):
        return _merged(current, {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}})
    if dig(schema, "additionalProperties", "type") == "string" and ("label" in name or name == "nodeselector"):
        return _merged(current, {"example": "not a label"})
    if schema.get("type") == "integer" and (name.endswith("port") or name in ("replicas", "size")):
        return 70000 if name.endswith("port") else -1
    return None


def inferred_schema(value: Any) -> Object:
    """For what a CRD leaves open, as many do with a pod's template."""
    if isinstance(value, list):
        return {"type": "array", "items": inferred_schema(value[0]) if value else {}}
    if not isinstance(value, dict):
        return {"type": {bool: "boolean", int: "integer", str: "string"}.get(type(value))}
    fields = {key: inferred_schema(each) for key, each in value.items()}
    if "containers" in value:
        fields |= {"nodeSelector": _MAP, "tolerations": _list_of("key", "operator", "effect")}
        fields |= {"affinity": _object_of("nodeAffinity", "podAffinity"), "volumes": _list_of("name", "emptyDir")}
    if {"name", "image"} <= value.keys():
        fields |= {"env": _list_of("name", "value", "valueFrom"), "resources": _object_of("limits", "requests")}
    if "labels" in value or "annotations" in value:
        fields |= {"labels": _MAP, "annotations": _MAP}
    return {"type": "object", "properties": fields}


def _item(name: str, fields: set[str], current: Any, image: str) -> Any:
    if {"name", "image", "command"} <= fields and not current:
        return {"name": "example", "image": image, "command": ["true"] if "init" in name else ["sleep", "3600"]}
    if "pullsecret" in name and fields == {"name"}:
        return {"name": "example"}
    return next((value for sign, value in _ITEMS if sign <= fields), None)


def _merged(current: Any, new: Any) -> Any:
    if not (isinstance(current, dict) and isinstance(new, dict)):
        return new
    return current | {key: _merged(current.get(key), each) for key, each in new.items()}


def _object_of(*fields: str) -> Object:
    return {"type": "object", "properties": {name: {} for name in fields}}


def _list_of(*fields: str) -> Object:
    return {"type": "array", "items": _object_of(*fields)}
