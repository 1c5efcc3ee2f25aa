"""Inputs made from a CRD's schema and a sample: valid edits, odd ones, and ones that cannot work."""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from kubeproof.api import Object, dig
from kubeproof.check.generation import core_types
from kubeproof.check.generation.core_types import NO_VALUE
from kubeproof.check.state import dotted

FieldPath: TypeAlias = tuple[str | int, ...]
_REMOVED: Any = object()
_NAMES_AN_OBJECT = re.compile(
    r"secret|configmap|ref$|classname|serviceaccount|schedulername|nodename|volumename|namespace|claimname|existing"
    r"|clusterip|^kind$|apiversion|command|^args$|managedby"
)
_TEXTS = {
    "pullpolicy$": ["Always", "Never"],
    r"service\w*type$": ["NodePort", "ClusterIP"],
    "dnspolicy$": ["Default"],
    "restartpolicy$": ["OnFailure", "Never"],
    "podmanagementpolicy$": ["Parallel", "OrderedReady"],
    "trafficpolicy$": ["Local"],
    "accessmodes$": ["ReadWriteMany"],
    "schedule$|cron$": ["*/7 * * * *"],
    "interval$|timeout$|duration$|retention$|period$": ["17s"],
    "url$|endpoint$": ["https://example.com"],
    "path$|dir$|prefix$": ["/edited"],
    "level$": ["debug"],
    "size$|storage$|memory$": ["17Gi"],
}
_ANY_TEXTS = ["edited", "17s", "17Gi", "17GB", "7", "https://example.com", "/edited", "v1.2.3"]


@dataclass(frozen=True)
class Field:
    path: FieldPath
    schemas: tuple[Object, ...]
    """Of each step of the path."""
    current: Any
    absent_parents: int

    @property
    def schema(self) -> Object:
        return self.schemas[-1]

    @property
    def name(self) -> str:
        return dotted(self.path)


@dataclass(frozen=True)
class Edit:
    name: str
    """The field's path, and for an odd input what is odd about it."""
    manifest: Object


class Edits:
    def __init__(
        self, manifest: Object, schema: Object, image: str, seed: object, values: Mapping[str, list[Any]]
    ) -> None:
        """`values` are the maintainer's, by a field's name."""
        self._values = values
        self._manifest = manifest
        self._image = image
        self._spec = dig(schema, "properties", "spec", default={})
        chance = random.Random(str(seed))
        every = self._fields(("spec",), (self._spec,), manifest.get("spec"), 0)
        # What the sample sets, or could with one line, comes first: deep fields mostly need their feature turned on.
        self._all = sorted(every, key=lambda each: each.absent_parents + (each.current is None) + 2 * chance.random())
        self.fields = [each for each in self._all if self._is_leaf(each)]

    def valid(self) -> Iterator[Edit]:
        """One for each of the maintainer's values, and then for each further field for which another is known."""
        for each in self._all:
            for number, value in enumerate(self._values.get(each.name, []), 1):
                yield from self._edit(each, value, f" value {number}" if number > 1 else "")
        for each in self.fields:
            if each.name not in self._values:
                yield from self._edit(each, self._other_value(each.path, each.schema, each.current))

    def switches(self) -> Iterator[Edit]:
        names = {each.name for each in self.fields if each.schema.get("type") == "boolean" or each.schema.get("enum")}
        return (each for each in self.valid() if each.name.partition(" ")[0] in names | self._values.keys())

    def has_field(self, name: str) -> bool:
        return any(each.name == name for each in self._all)

    def unworkable(self) -> Iterator[Edit]:
        for each in self.fields:
            if (value := core_types.unworkable(each.path, each.schema, each.current)) is not None:
                yield from self._edit(each, value)

    def odd(self) -> Iterator[Edit]:
        manifest, name = self._manifest, self._manifest["metadata"]["name"]
        least = self._required_of(self._spec, manifest.get("spec") or {})
        yield Edit("only the required fields", manifest | {"spec": least})
        yield Edit("no spec", {key: value for key, value in manifest.items() if key != "spec"})
        for title, other in (("a name of 63 characters", f"{name}-".ljust(63, "a")[:63]), ("a name with a dot", "a.b")):
            yield Edit(title, manifest | {"metadata": manifest["metadata"] | {"name": other}})
        for each in self._all:
            for title, value in self._odd_values(each):
                if value != each.current:
                    yield from self._edit(each, value, f" {title}")

    def _fields(self, path: FieldPath, schemas: tuple[Object, ...], current: Any, absent: int) -> Iterator[Field]:
        schema = schemas[-1]
        if schema.get("x-kubernetes-preserve-unknown-fields") and not schema.get("properties") and current:
            schemas = (*schemas[:-1], schema := core_types.inferred_schema(current))
        field = Field(path, schemas, current, absent)
        if len(path) > 1:
            yield field
        if len(path) > 1 and self._is_leaf(field):
            return
        if schema.get("type") == "array":
            yield from self._fields((*path, 0), (*schemas, schema["items"]), current[0], absent)
        children = schema.get("properties", {})
        # The status of an embedded object, such as a claim's template, is not a user's to set.
        unused = {"status"} if {"metadata", "spec", "status"} <= children.keys() else set()
        for name in sorted(children.keys() - unused):
            value = current.get(name) if isinstance(current, dict) else None
            yield from self._fields((*path, name), (*schemas, children[name]), value, absent + (current is None))

    def _is_leaf(self, field: Field) -> bool:
        if core_types.edited(field.path, field.schema, field.current, self._image) is not None:
            return True
        if field.schema.get("type") == "array":
            return not (field.current and dig(field.schema, "items", "type") == "object")
        is_open = field.schema.get("x-kubernetes-preserve-unknown-fields") and field.current
        return not (field.schema.get("properties") or is_open)

    def _other_value(self, path: FieldPath, schema: Object, current: Any) -> Any:
        if (known := core_types.edited(path, schema, current, self._image)) is not None:
            return known
        name = next(step for step in reversed(path) if isinstance(step, str)).lower()
        usual = schema.get("default") if current is None else current
        if schema.get("enum"):
            return next((each for each in reversed(schema["enum"]) if each not in (usual, "", None)), NO_VALUE)
        match schema.get("type"):
            case "boolean":
                return not usual
            case "integer" | "number":
                return _number(name, schema, usual)
            case "string":
                return self._text(path, name, schema, usual)
            case "array":
                item = self._least((*path, 0), schema.get("items", {}), fills=True)
                return NO_VALUE if item is NO_VALUE or item in (current or []) else [*(current or []), item]
            case None if schema.get("x-kubernetes-int-or-string"):
                return "17Gi" if "pattern" in schema else usual + 1 if isinstance(usual, int) else 1
        return NO_VALUE

    def _text(self, path: FieldPath, name: str, schema: Object, usual: Any) -> Any:
        parent = str(path[-2]).lower()
        if _NAMES_AN_OBJECT.search(name) or (name == "name" and (_NAMES_AN_OBJECT.search(parent) or usual)):
            return NO_VALUE
        if name.endswith("version"):
            return re.sub(r"\d+(?=\D*$)", lambda last: str(int(last[0]) + 1), usual) if usual else NO_VALUE
        known = (texts for sign, texts in _TEXTS.items() if re.search(sign, parent + name))
        images = [f"{str(usual or self._image).partition('@')[0]}-edited"] if name.endswith("image") else []
        pattern, shortest, longest = schema.get("pattern", ""), schema.get("minLength", 0), schema.get("maxLength", 99)
        for text in (*images, *next(known, []), *_ANY_TEXTS):
            if text != usual and shortest <= len(text) <= longest and _matches(pattern, text):
                return NO_VALUE if schema.get("format") else text
        return NO_VALUE

    def _least(self, path: FieldPath, schema: Object, *, fills: bool = False) -> Any:
        """With only what is required. With `fills`, an object that requires nothing gets one field all the same."""
        if not schema.get("properties") or (fills and core_types.edited(path, schema, None, self._image) is not None):
            return {} if schema.get("type") == "object" and not fills else self._other_value(path, schema, None)
        fields = schema["properties"]
        required = [name for name in schema.get("required", []) if name in fields and "default" not in fields[name]]
        least = {name: self._least((*path, name), fields[name]) for name in required or [*fields][:fills]}
        return NO_VALUE if any(each is NO_VALUE for each in least.values()) else least

    def _required_of(self, schema: Object, value: Any) -> Any:
        if not (isinstance(value, dict) and schema.get("properties")):
            return value
        kept = (name for name in schema.get("required", []) if name in value)
        return {name: self._required_of(schema["properties"].get(name, {}), value[name]) for name in kept}

    def _odd_values(self, field: Field) -> Iterator[tuple[str, Any]]:
        match field.schema.get("type"):
            case "object":
                yield "empty", self._least(field.path, field.schema)
            case "array" if dig(field.schema, "items", "type") == "object":
                item = self._least((*field.path, 0), field.schema["items"])
                yield "with an empty item", item if item is NO_VALUE else [item]
            case "integer":
                yield from (("zero", 0), ("minus one", -1))
            case "string" if field.current or not field.absent_parents:
                yield "empty", ""
        if field.current is not None and field.path[-1] not in field.schemas[-2].get("required", [0]):
            yield "left out", _REMOVED

    def _edit(self, field: Field, value: Any, suffix: str = "") -> Iterator[Edit]:
        def put(depth: int, current: Any) -> Any:
            if depth == len(field.path):
                return value
            if current is None:
                current = self._least(field.path[:depth], field.schemas[depth - 1])
            if current is NO_VALUE:
                return NO_VALUE
            step = field.path[depth]
            inner = put(depth + 1, current[step] if isinstance(step, int) else current.get(step))
            if inner is NO_VALUE:
                return NO_VALUE
            if isinstance(step, int):
                return [*current[:step], *([] if inner is _REMOVED else [inner]), *current[step + 1 :]]
            return {key: each for key, each in (current | {step: inner}).items() if each is not _REMOVED}

        if (manifest := put(0, self._manifest)) is not NO_VALUE and manifest != self._manifest:
            yield Edit(field.name + suffix, manifest)


def _number(name: str, schema: Object, usual: Any) -> Any:
    fresh = 7007 if name.endswith("port") else 17 if "second" in name else 2
    step = schema.get("multipleOf", 1)
    candidates = [fresh] if usual is None else [usual + step, usual - step]
    lowest, highest = schema.get("minimum", 0), schema.get("maximum", float("inf"))
    if name == "nodeport":  # Only one copy in a cluster could have it.
        return NO_VALUE
    return next(
        (each for each in (*candidates, lowest + step) if lowest <= each <= highest and each != usual), NO_VALUE
    )


def _matches(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error:  # Go has classes that Python lacks. The server will say.
        return True
