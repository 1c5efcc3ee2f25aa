"""Values for the Kubernetes types that CRDs embed, each of which is known by some of its fields."""

from collections.abc import Callable
from typing import Any

from kubeproof.api import Object, dig, quantity
from kubeproof.check.generation.schema_node import SchemaNode

NO_VALUE: Any = object()
"""For what would have to name something that does not exist."""
NO_SUCH_NODE = "example.com/no-such-node"
"""A label that no node has, and none is supplied with."""
_MAP: Object = {"type": "object", "additionalProperties": {"type": "string"}}
_CONTAINER = {"name", "image", "command"}
_SUCCEEDS = {"exec": {"command": ["true"]}}
_ON_LINUX = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}
_SPREAD = {"topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _preference(number: int) -> Object:
    return {_PREFERRED: [{"weight": 10 + number % 90, "preference": _ON_LINUX}]}


# Each is given the field's mark for its names, and a number for its values.
_OBJECTS: list[tuple[set[str], Callable[[int, int], Any]]] = [
    ({"nodeAffinity", "podAffinity"}, lambda _, n: {"nodeAffinity": _preference(n)}),
    ({_PREFERRED, _REQUIRED}, lambda _, n: NO_VALUE),
    ({"runAsUser", "runAsNonRoot"}, lambda _, n: {"runAsUser": 1000 + n}),
    ({"postStart", "preStop"}, lambda _, n: {"preStop": {"exec": {"command": ["true", f"edited-{n}"]}}}),
    ({"nameservers", "searches"}, lambda _, n: {"searches": [f"edited-{n}.example.com"]}),
    ({"matchLabels", "matchExpressions"}, lambda m, n: {"matchLabels": {f"example.com/note-{m}": f"edited-{n}"}}),
    ({"apiGroup", "kind", "name"}, lambda _, n: NO_VALUE),
]
_ITEMS: list[tuple[set[str], Callable[[int, int], Any]]] = [
    (
        {"key", "operator", "effect"},
        lambda _, n: {"key": f"example.com/reserved-{n}", "operator": "Exists", "effect": "NoSchedule"},
    ),
    ({"name", "value", "valueFrom"}, lambda m, n: {"name": f"EXAMPLE_{m}", "value": f"edited-{n}"}),
    ({"maxSkew", "topologyKey"}, lambda _, n: {"maxSkew": n} | _SPREAD),
    ({"name", "emptyDir"}, lambda m, n: {"name": f"example-{m}", "emptyDir": {"sizeLimit": f"{n}Mi"}}),
    ({"ip", "hostnames"}, lambda _, n: {"ip": "192.0.2.7", "hostnames": [f"edited-{n}.example.com"]}),
    ({"containerPort", "protocol"}, lambda m, n: {"name": f"example-{m}", "containerPort": 17000 + n}),
    ({"port", "targetPort"}, lambda m, n: {"name": f"example-{m}", "port": 17000 + n}),
    ({"port", "endPort"}, lambda _, n: {"port": 17000 + n}),
    ({"mountPath", "name"}, lambda m, n: {"name": f"example-{m}", "mountPath": f"/edited-{n}"}),
    ({"devicePath", "name"}, lambda _, n: NO_VALUE),
    ({"configMapRef", "secretRef"}, lambda m, _: {"secretRef": {"name": f"example-secret-{m}"}}),
]
_POD = (
    "containers initContainers nodeSelector tolerations affinity securityContext priorityClassName volumes dnsConfig "
    "terminationGracePeriodSeconds imagePullSecrets hostAliases topologySpreadConstraints serviceAccountName"
)
# A project's own block may have some of these names, but would then have more fields than the type does.
_LARGE: list[tuple[str, int, str]] = [
    ("containers dnsPolicy hostPID", 45, _POD),
    (
        "name image command stdin",
        28,
        "image command args env envFrom resources imagePullPolicy ports securityContext livenessProbe",
    ),
    ("accessModes volumeMode volumeName", 9, "accessModes resources storageClassName"),
    ("clusterIP ports sessionAffinity", 21, "type ports publishNotReadyAddresses sessionAffinity"),
    ("serviceName template volumeClaimTemplates", 11, "replicas template minReadySeconds updateStrategy"),
    ("labels annotations finalizers", 15, "labels annotations"),
    ("emptyDir hostPath nfs", 32, "emptyDir"),
    ("medium sizeLimit", 2, "sizeLimit"),
    ("fieldRef secretKeyRef", 5, "secretKeyRef"),
    ("ports to", 2, "ports"),
    ("ports from", 2, "ports"),
    ("type rollingUpdate", 2, "type"),
]
"""Each with some of its fields, the most that it has, and those that are worth trying."""
_PASSED_ON = ("priorityclassname", "serviceaccountname", "storageclassname", "imagepullpolicy", "imagepullsecrets")


def fields_worth_trying(schema: Object) -> list[str]:
    """Of a large embedded type. Empty for any other."""
    properties = schema.get("properties", {}).keys()
    alike = (names for sign, most, names in _LARGE if len(properties) <= most and {*sign.split()} <= properties)
    return next(alike, "").split()


def is_whole(field: SchemaNode) -> bool:
    """Whether one value stands for all that is in it. A container that the sample has is entered."""
    return not (field.usual and holds_containers(field)) and edited(field, "") is not None


def holds_containers(field: SchemaNode) -> bool:
    return {*dig(field.schema, "items", "properties", default={})} >= _CONTAINER


def is_passed_on(field: SchemaNode) -> bool:
    """Whether its value has a meaning only in a child."""
    key, value = field.key.lower(), edited(field, "")
    is_map = "additionalProperties" in field.schema and not key.endswith(("labels", "annotations", "nodeselector"))
    is_choice = "matchLabels" in field.schema.get("properties", {})
    return key in _PASSED_ON or not (value is None or is_map or is_choice)


def edited(field: SchemaNode, image: str, again: int = 0) -> Any:
    """Another valid value, or None if the field is of no such type. With `again`, yet another."""
    schema, usual, number = field.schema, field.usual, field.mark + again
    if schema.get("type") == "array":
        item = _item(field, image, number)
        return item if item in (None, NO_VALUE) else [*(usual or []), item]
    if field.is_open and not usual and field.key.lower().endswith("volumeclaimtemplates"):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": f"{number}Mi"}}}
        return [{"metadata": {"name": f"example-{field.mark}"}, "spec": claim}]
    name, fields = field.key.lower(), {*schema.get("properties", {})}
    value = next((make(field.mark, number) for sign, make in _OBJECTS if sign <= fields), None)
    if name == "nodeaffinity" and _PREFERRED in fields:
        value = _preference(number)
    elif {"limits", "requests"} <= fields:
        value = _resources(field, again)
    elif {"initialDelaySeconds", "periodSeconds"} <= fields:
        value = {"periodSeconds": number} | (_SUCCEEDS if "exec" in fields and not usual else {})
    elif name == "selector" and "matchLabels" in fields:  # It must go on matching a template.
        value = NO_VALUE
    elif dig(schema, "additionalProperties", "type") == "string":
        is_metadata = "label" in name or "annotation" in name
        value = {f"example.com/note-{field.mark}" if is_metadata else f"example-{field.mark}": f"edited-{number}"}
        value = {"kubernetes.io/os": "linux"} if name == "nodeselector" else NO_VALUE if name == "selector" else value
    return value if value in (None, NO_VALUE) else _merged(usual, value)


def is_storage(field: SchemaNode) -> bool:
    """Whether it says how large a claim is."""
    is_near = any(word in field.name.lower() for word in ("claim", "storage", "persist", "pvc"))
    if {"limits", "requests"} <= field.schema.get("properties", {}).keys():
        return is_near or bool(dig(field.usual, "requests", "storage"))
    is_text = field.schema.get("type") in ("string", None) and not field.schema.get("enum")
    return is_near and is_text and field.key.lower().endswith(("size", "storage", "capacity"))


def grown(size: Any, by: int) -> str:
    try:
        return f"{int(quantity(size or 0) / 2**30) + by}Gi"
    except ValueError:
        return f"{by}Gi"


def unworkable(field: SchemaNode) -> Any:
    """A value that a CRD's schema usually lets through and Kubernetes refuses in a child, or None."""
    name, schema = field.key.lower(), field.schema
    if {"limits", "requests"} <= {*schema.get("properties", {})} and not is_storage(field):
        return _merged(field.usual, {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}})
    if dig(schema, "additionalProperties", "type") == "string" and ("label" in name or name == "nodeselector"):
        return _merged(field.usual, {"example": "not a label"})
    if schema.get("type") == "integer" and (name.endswith("port") or name in ("replicas", "size")):
        return 70000 if name.endswith("port") else -1
    return None


def unstartable(field: SchemaNode) -> Any:
    """A value with which Kubernetes takes a pod and cannot start it, or None."""
    if field.key == "nodeSelector" and "additionalProperties" in field.schema:
        return _merged(field.usual, {NO_SUCH_NODE: "true"})
    if "nodeAffinity" in field.schema.get("properties", {}):
        terms = [{"matchExpressions": [{"key": NO_SUCH_NODE, "operator": "Exists"}]}]
        return _merged(field.usual, {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}})
    if field.key == "image" and field.schema.get("type") == "string":  # No name may have capitals, so none is pulled.
        return "example.com/NoSuchImage:" + (str(field.usual or ":1").partition("@")[0].rpartition(":")[2])
    return None


def inferred_schema(value: Any) -> Object:
    """For what a CRD leaves open, as many do with a pod's template."""
    if isinstance(value, list):
        return {"type": "array", "items": inferred_schema(value[0]) if value else {}}
    if not isinstance(value, dict):
        return {"type": {bool: "boolean", int: "integer", str: "string"}.get(type(value))}
    fields = {key: inferred_schema(each) for key, each in value.items()}
    if "containers" in value:
        fields |= {
            "dnsPolicy": {},
            "hostPID": {},
            "nodeSelector": _MAP,
            "tolerations": _list_of("key", "operator", "effect"),
        }
        fields |= {"affinity": _object_of("nodeAffinity", "podAffinity"), "volumes": _list_of("name", "emptyDir")}
    if {"name", "image"} <= value.keys():
        fields |= {"env": _list_of("name", "value", "valueFrom"), "resources": _object_of("limits", "requests")}
    if "labels" in value or "annotations" in value:
        fields |= {"labels": _MAP, "annotations": _MAP}
    if value.keys() & {"limits", "requests"}:
        fields = {"limits": {}, "requests": {}} | fields
    return {"type": "object", "properties": fields}


def _resources(field: SchemaNode, again: int) -> Object:
    if is_storage(field):
        return {"requests": {"storage": grown(dig(field.usual, "requests", "storage"), 11 + field.mark % 7 + again)}}
    return {"requests": {"cpu": f"{11 + field.mark % 87 + again}m"}, "limits": {"cpu": f"{7000 + field.mark + again}m"}}


def _item(field: SchemaNode, image: str, number: int) -> Any:
    if holds_containers(field):
        command = ["true"] if "init" in field.key.lower() else ["sleep", f"3{number}"]
        return {"name": f"example-{field.mark}", "image": image, "command": command}
    fields = {*dig(field.schema, "items", "properties", default={})}
    return next((make(field.mark, number) for sign, make in _ITEMS if sign <= fields), None)


def _merged(current: Any, new: Any) -> Any:
    if not (isinstance(current, dict) and isinstance(new, dict)):
        return new
    return current | {key: _merged(current.get(key), each) for key, each in new.items()}


def _object_of(*fields: str) -> Object:
    return {"type": "object", "properties": {name: {} for name in fields}}


def _list_of(*fields: str) -> Object:
    return {"type": "array", "items": _object_of(*fields)}
