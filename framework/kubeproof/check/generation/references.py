"""Fields that name another object, and the steps that make the objects which an edit names."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from kubeproof.api import Object, dig
from kubeproof.check.generation.schema_node import SchemaNode
from kubeproof.check.kinds import texts_in
from kubeproof.check.scenario import Sample, Suppliable, Supply

CERTIFICATE_KEYS = ("ca.crt", "tls.crt", "tls.key")
_KINDS: dict[str, Suppliable] = {
    "secret": "Secret",
    "configmap": "ConfigMap",
    "serviceaccount": "ServiceAccount",
    "claim": "PersistentVolumeClaim",
}
_BY_NAME = re.compile(r"(secret|configmap|serviceaccount|claim)(?:key)?(?:name|ref|selector)?s?$")
_HOLDS_SECRETS = re.compile(r"secret|cert|credential|password|token")
_OF_A_REFERENCE = {
    "name",
    "key",
    "optional",
    "namespace",
    "secretName",
    "claimName",
    "items",
    "defaultMode",
    "readOnly",
}
_OURS = re.compile(rf"example-({'|'.join(_KINDS)})-\d+")
_KEY = re.compile(r"[\w.-]{1,253}", re.ASCII)
_CREDENTIAL = re.compile(r"pass|token|secret|key", re.IGNORECASE)


def is_reference(field: SchemaNode) -> bool:
    return _kind_word(field) is not None


def value_for(field: SchemaNode, given: Any = None) -> Any:
    """It names an object that kubeproof will make. Of a `given` value it keeps all but where the object is."""
    name, fields = f"example-{_kind_word(field)}-{field.mark}", field.schema.get("properties")
    if not fields:
        return name
    kept = {key: value for key, value in (given or field.current or {}).items() if key != "namespace"}
    needed = {"key": "example"} if "key" in fields else {}
    return needed | kept | {next(each for each in ("secretName", "claimName", "name") if each in fields): name}


def supplies_for(sample: Sample, patch: Object, copy: str) -> tuple[Supply, ...]:
    """Each has the keys that the edit names, those of the sample's own Secrets, and the usual ones."""
    found = sorted({each for each in texts_in(patch) if _OURS.fullmatch(each)})
    beside = (key for obj in sample.beside if obj["kind"] == "Secret" for key in data_of(obj))
    named = {"example", *_keys_named_in(patch), *_keys_named_in(sample.manifest.get("spec"))}
    keys = {"Secret": {*named, *beside, "username", "password", *CERTIFICATE_KEYS}, "ConfigMap": {*named, "ca.crt"}}
    kinds = ((name, _KINDS[name.split("-")[1]]) for name in found)
    return tuple(
        Supply(copy=copy, kind=kind, name=name, keys=tuple(sorted(keys.get(kind, ())))) for name, kind in kinds
    )


def data_of(obj: Object) -> dict[str, str]:
    """Of a Secret or a ConfigMap."""
    data = dict(obj.get("data") or {})
    if obj["kind"] == "Secret":
        data = {key: base64.b64decode(each or "").decode(errors="replace") for key, each in data.items()}
    return data | dict(obj.get("stringData") or {})


def keys_to_change(obj: Object) -> tuple[str, ...]:
    """Those that are most likely to work with any other value."""
    data = data_of(obj)
    plain = [key for key, value in data.items() if not re.search(r"[\n{/]|^\d+$", str(value).strip())]
    changing = [key for key in data if key in CERTIFICATE_KEYS or (key in plain and _CREDENTIAL.search(key))]
    return tuple(changing or plain or data)


def _kind_word(field: SchemaNode) -> str | None:
    schema, key = field.schema, field.key.lower()
    fields = schema.get("properties", {}).keys()
    by_name = found[1] if (found := _BY_NAME.search(key)) else None
    if schema.get("type") == "string":
        return None if schema.get("enum") or schema.get("format") else by_name
    types = {dig(schema, "properties", name, "type") for name in fields & {"name", "secretName", "claimName", "key"}}
    if not (fields & {"name", "secretName", "claimName"} and fields <= _OF_A_REFERENCE and types == {"string"}):
        return None
    if "secretName" in fields or "claimName" in fields:
        return "secret" if "secretName" in fields else "claim"
    described = f"{schema.get('description')} {dig(schema, 'properties', 'key', 'description')}".lower()
    first = re.search(r"secret|config ?map", described)
    return by_name or (first[0].replace(" ", "") if first else "secret" if _HOLDS_SECRETS.search(key) else None)


def _keys_named_in(value: Any) -> Iterator[str]:
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(each, str) and str(key).lower().endswith("key") and _KEY.fullmatch(each):
            yield each
        yield from _keys_named_in(each)
