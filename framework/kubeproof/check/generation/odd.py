"""Inputs that a schema lets through and an operator may not expect."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from kubeproof.api import Object, dig, name_of
from kubeproof.check.generation.core_types import NO_VALUE
from kubeproof.check.generation.edits import REMOVED, Change, Edit, Edits
from kubeproof.check.generation.fields import Field
from kubeproof.check.generation.survey import packed
from kubeproof.check.generation.values import fits

_SMALL_BLOCK = 4  # Fields.
_TOGETHER = 5
_ALONE, _OF_ANOTHER_TYPE = "turned on alone", "of another type"
_ODDITIES = (_ALONE, "left out", "empty", "with only", "minus one", "with an empty item", "zero", _OF_ANOTHER_TYPE)
"""Those that most often crash an operator first."""


def odd_resources(edits: Edits) -> dict[str, Object]:
    """Those that are odd as a whole, by name."""
    manifest = edits.manifest

    def named(name: str) -> Object:
        return manifest | {"metadata": manifest["metadata"] | {"name": name}}

    return {
        "only the required fields": manifest | {"spec": _required_of(edits.spec.schema, manifest.get("spec") or {})},
        "no spec": {key: value for key, value in manifest.items() if key != "spec"},
        "a name of 63 characters": named(f"{name_of(manifest)}-".ljust(63, "a")[:63]),
        "a name with a dot": named("a.b"),
    }


@lru_cache(maxsize=64)
def odd_edits(edits: Edits) -> dict[str, Edit]:
    """By name."""
    return {each.name: each for each in _odd_edits(edits)}


def grouped(odd: Iterable[Edit], seed: str) -> list[list[Edit]]:
    """The nearest fields first. Those that are odd in one way go together, as they tend to fare alike."""
    chance, alike = random.Random(seed), defaultdict[tuple[int, int], list[Edit]](list)
    for edit in sorted(odd, key=lambda _: chance.random()):
        what = edit.name.removeprefix(f"{edit.field.name} ")
        way = next(number for number, each in enumerate(_ODDITIES) if what.startswith(each))
        alike[max(edit.field.absent_parents - len(edit.changes) + 1, 0), way].append(edit)
    groups = []
    for (depth, way), edits in alike.items():
        size = 1 if _ODDITIES[way] in (_ALONE, _OF_ANOTHER_TYPE) else _TOGETHER
        groups += [((depth + number / 3, way), group) for number, group in enumerate(packed(edits, size))]
    return [group for _, group in sorted(groups, key=lambda each: each[0])]


def _odd_edits(edits: Edits) -> Iterator[Edit]:
    """Each with the switches on that its field is behind, and nothing else that those may need."""
    for field in edits.fields:
        switched_on = [Change(each, each.turns_on_with) for each in edits.switches_for(field)]
        for title, value in _odd_values(edits, field):
            changes = (*switched_on, Change(field, value))
            is_possible = value is not NO_VALUE and value != field.current and fits(field.schema, value)
            if is_possible and edits.applied(changes) not in (None, edits.manifest):
                yield Edit(f"{field.name} {title}", field, [changes])


def _odd_values(edits: Edits, field: Field) -> Iterator[tuple[str, Any]]:
    schema, values = field.schema, edits.values
    match schema.get("type"):
        case "object":
            is_optional = not schema.get("required")
            yield "empty", {} if is_optional else values.least(field)
            properties = schema.get("properties", {}) if is_optional and not field.is_open else {}
            for name in properties if 1 < len(properties) <= _SMALL_BLOCK else ():
                inner = Field((*field.path, name), properties[name], None, field)
                if inner.schema.get("type") == "string":
                    yield f"with only {name}", {name: [*values.candidates(inner), "example"][0]}
        case "array":
            item = Field((*field.path, 0), schema.get("items", {}), None, field)
            if item.schema.get("type") == "object":
                least = values.least(item) if item.schema.get("required") else {}
                yield "with an empty item", least if least is NO_VALUE else [least]
            if field.usual or field.path[-1] in dig(field.parent and field.parent.schema, "required", default=()):
                yield "empty", []
        case "integer":
            yield from (("zero", 0), ("minus one", -1))
        case "string" if field.current or not field.absent_parents:
            yield "empty", ""
        case "boolean" if field.is_off:
            yield _ALONE, field.turns_on_with
    required = dig(field.parent and field.parent.schema, "required", default=[0])
    if field.current is not None and field.path[-1] not in required:
        yield "left out", REMOVED
    if field.is_open and field.parent and field.parent.is_open:
        yield _OF_ANOTHER_TYPE, {"example": 1} if isinstance(field.current, str) else "example"


def _required_of(schema: Object, value: Any) -> Any:
    if not (isinstance(value, dict) and schema.get("properties")):
        return value
    kept = (name for name in schema.get("required", []) if name in value)
    return {name: _required_of(schema["properties"].get(name, {}), value[name]) for name in kept}
