"""Refusing a subset that no object could match. It would satisfy every `never`, and filter everything out."""

import datetime
import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubeproof.api.schemas import FieldPath, Schema
from kubeproof.errors import BadInput
from kubeproof.expect.matching import wants_only_absence, without_exactly

_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
    "string": (str,),
    "array": (list, tuple),
    "object": (Mapping,),
}
_NEVER_EQUAL_TO_JSON = (set, frozenset, range, bytes, re.Pattern, datetime.date, datetime.timedelta)
_NEVER_SEEN: dict[FieldPath, str] = {
    ("stringData",): "the server moves it to data, in base64",
    ("metadata", "managedFields"): "kubeproof does not record it; use kube.get",
}


def refuse_malformed(subset: Mapping[str, Any]) -> None:
    """What is wrong for any kind."""
    for path, value in _values(without_exactly(subset)):
        equals_only_itself = value is not None and not any("__eq__" in vars(base) for base in type(value).__mro__[:-1])
        if equals_only_itself or isinstance(value, _NEVER_EQUAL_TO_JSON):
            raise BadInput(f"{_dotted(path)}: no field equals a {type(value).__name__}; check it with a function")
        for key in value if isinstance(value, Mapping) else ():
            if not isinstance(key, str):
                raise BadInput(f"{_dotted(path)}: the key {key!r} is not a string, so no object has it")


def why_unmatchable(subset: Mapping[str, Any], schema: Schema) -> str | None:
    if next(_problems(subset, schema), None):
        schema.forget()  # Its CRD may have changed.
        return next(_problems(subset, schema), None)
    return None


def _problems(subset: Mapping[str, Any], schema: Schema) -> Iterator[str]:
    for path, value in _values(without_exactly(subset)):
        if not path or value is None:
            continue
        field, name = schema.at(path), _dotted(path)
        if field is None:
            parent = schema.at(path[:-1])
            if parent and not (isinstance(value, Mapping | list | tuple) and wants_only_absence(value)):
                close = difflib.get_close_matches(str(path[-1]), parent.fields, n=1)
                yield f"it has no field {name}" + (f"; did you mean {close[0]}?" if close else "")
        elif path in _NEVER_SEEN and field.is_built_in and value:
            yield f"{name} is never seen, as {_NEVER_SEEN[path]}"
        elif (given := _json_types_of(value)) and field.json_type and field.json_type not in given:
            yield f"{name} is of type {field.json_type}, and the {given[0]} given is not"
        elif isinstance(value, str) and value and field.allowed_values and value not in field.allowed_values:
            yield f"{name} is one of {', '.join(map(str, field.allowed_values))}, and never {value}"


def _json_types_of(value: object) -> list[str]:
    """None for an object that decides for itself what it equals, such as pytest.approx."""
    names = [name for name, types in _JSON_TYPES.items() if isinstance(value, types)]
    return names[:1] if isinstance(value, bool) else names


def _values(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    yield path, value
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _values(each, (*path, key))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _values(each, (*path, None))


def _dotted(path: FieldPath) -> str:
    return "".join("[]" if key is None else f".{key}" for key in path).lstrip(".") or "the subset"
