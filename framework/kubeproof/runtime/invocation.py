"""A container's command line and environment, by the rules of a kubelet."""

import base64
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

from kubeproof.api import Object, dig, name_of, quantity

Find: TypeAlias = Callable[[str, str], Object | None]
"""Given a kind and a name, the object in the pod's namespace."""
_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """$(NAME) is filled in if it is known, and $$ stands for $."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def command_of(container: Object, image_config: Object, variables: Mapping[str, str]) -> list[str]:
    command, args = ([expand(word, variables) for word in container.get(key, [])] for key in ("command", "args"))
    if command:
        return command + args
    return [*(image_config.get("Entrypoint") or []), *(args or image_config.get("Cmd") or [])]


def variables_of(
    pod: Object, container: Object, node: Object, services: Iterable[Object], find: Find
) -> dict[str, str]:
    variables = {name: value for service in services for name, value in _service_variables(service)}
    for source in container.get("envFrom", []):
        kind, named = (
            ("Secret", source["secretRef"]) if "secretRef" in source else ("ConfigMap", source["configMapRef"])
        )
        variables |= {source.get("prefix", "") + key: value for key, value in _texts(find(kind, named["name"])).items()}
    for entry in container.get("env", []):
        source, value = entry.get("valueFrom", {}), None
        if key := source.get("secretKeyRef") or source.get("configMapKeyRef"):
            value = _texts(find("Secret" if "secretKeyRef" in source else "ConfigMap", key["name"])).get(key["key"])
        else:
            value = downward(pod, container, node, source) if source else expand(entry.get("value", ""), variables)
        if value is not None:
            variables[entry["name"]] = value
    return variables


def downward(pod: Object, container: Object | None, node: Object, source: Object) -> str:
    """The value of a fieldRef or a resourceFieldRef."""
    if wanted := source.get("resourceFieldRef"):
        every = (*pod["spec"].get("initContainers", []), *pod["spec"]["containers"])
        container = next((each for each in every if each["name"] == wanted.get("containerName")), container)
        bound, _, resource = wanted["resource"].partition(".")
        unset = dig(node, "status", "allocatable", resource, default=0) if bound == "limits" else 0
        amount = quantity(dig(container, "resources", bound, resource, default=0)) or quantity(unset)
        return str(math.ceil(amount / (quantity(wanted.get("divisor", 1)) or 1)))
    path = source["fieldRef"]["fieldPath"]
    found = _SUBSCRIPT.fullmatch(path)
    value = dig(pod, *(("metadata", *found.groups()) if found else path.split(".")), default="")
    if isinstance(value, dict):
        return "\n".join(f"{key}={json.dumps(each, ensure_ascii=False)}" for key, each in sorted(value.items()))
    return ",".join(each["ip"] for each in value) if isinstance(value, list) else str(value)


def _texts(obj: Object | None) -> dict[str, str]:
    data: dict[str, str] = dig(obj, "data", default={})
    if dig(obj, "kind") == "Secret":
        return {key: os.fsdecode(base64.b64decode(value)) for key, value in data.items()}
    return data


def _service_variables(service: Object) -> Iterator[tuple[str, str]]:
    def as_variable(name: str) -> str:
        return name.upper().replace("-", "_")

    address, ports = service["spec"].get("clusterIP", "None"), service["spec"].get("ports", [])
    if address == "None" or not ports:
        return
    prefix = as_variable(name_of(service))
    yield f"{prefix}_SERVICE_HOST", address
    yield f"{prefix}_SERVICE_PORT", str(ports[0]["port"])
    yield f"{prefix}_PORT", f"{ports[0]['protocol'].lower()}://{address}:{ports[0]['port']}"
    for each in ports:
        port, protocol = str(each["port"]), each["protocol"].lower()
        if "name" in each:
            yield f"{prefix}_SERVICE_PORT_{as_variable(each['name'])}", port
        parts = {"": f"{protocol}://{address}:{port}", "_PROTO": protocol, "_PORT": port, "_ADDR": address}
        yield from ((f"{prefix}_PORT_{port}_{protocol.upper()}{suffix}", value) for suffix, value in parts.items())
