"""Reading and building the parts that all Kubernetes objects share."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]

_MULTIPLES = {unit: Decimal(1000) ** power for power, unit in enumerate("num kMGTPE", -3) if power}
_MULTIPLES |= {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)} | {"K": Decimal(1000)}
_QUANTITY = re.compile(rf"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{{1,4}})?)({'|'.join(_MULTIPLES)})?")


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path of keys, or the default where any of them is absent or null."""
    for key in path:
        if not isinstance(value, dict) or (value := value.get(key)) is None:
            return default
    return value


def name_of(obj: Object) -> str:
    """Its metadata.name."""
    name: str = obj["metadata"]["name"]
    return name


def namespace_of(obj: Object) -> str | None:
    return obj.get("metadata", {}).get("namespace") or None


def key_of(obj: Object) -> tuple[str | None, str]:
    return namespace_of(obj), name_of(obj)


def uid_of(obj: Object) -> str:
    """Its metadata.uid, which only a stored object has."""
    uid: str = obj["metadata"]["uid"]
    return uid


def version_of(obj: Object) -> str:
    version: str = obj["metadata"]["resourceVersion"]
    return version


def labels_of(obj: Object) -> dict[str, str]:
    """Empty if it has none."""
    labels: dict[str, str] = dig(obj, "metadata", "labels", default={})
    return labels


def is_terminating(obj: Object) -> bool:
    """Whether it has been deleted, and a finalizer or a grace period still holds it."""
    return "deletionTimestamp" in obj["metadata"]


def describe(obj: Object) -> str:
    name = dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName", default="") + "*"
    return f"{obj.get('kind')} {name}"


def condition(obj: Object, type_: str) -> Object | None:
    """The entry of its status.conditions that has this type."""
    return next((each for each in dig(obj, "status", "conditions", default=[]) if each.get("type") == type_), None)


def controller_of(obj: Object) -> Object | None:
    """The owner reference that names its controller."""
    return next((ref for ref in dig(obj, "metadata", "ownerReferences", default=[]) if ref.get("controller")), None)


def owner_reference(owner: Object) -> Object:
    """What a controller puts in the ownerReferences of this owner's children."""
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": uid_of(owner),
        "controller": True,
        "blockOwnerDeletion": True,
    }


def reference(api_version: str, kind: str, name: str, namespace: str | None = None) -> Object:
    """Just enough of an object to read, change or delete it."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def with_labels(obj: Object, labels: Mapping[str, str]) -> Object:
    return {**obj, "metadata": {**dig(obj, "metadata", default={}), "labels": {**labels_of(obj), **labels}}}


def timestamp(seconds: float | None = None, *, micro: bool = False) -> str:
    """A time (now, by default) as the API writes it: in whole seconds, or as a MicroTime."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str) -> float:
    """An API timestamp, in seconds since the epoch."""
    return datetime.fromisoformat(text).timestamp()


def quantity(text: str | float) -> Decimal:
    """The amount of a quantity such as "500m" or "2Gi"."""
    # The client library has a parser, but importing it takes a third of a second.
    if not (found := _QUANTITY.fullmatch(str(text))):
        raise ValueError(f"{text!r} is not a quantity")
    number, suffix = found.groups()
    return Decimal(number) * _MULTIPLES[suffix] if suffix else Decimal(number)
