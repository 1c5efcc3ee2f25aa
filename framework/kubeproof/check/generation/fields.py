"""The fields of a CRD's schema, and how they belong together: embedded types, references and switches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kubeproof.api import Object, dig
from kubeproof.check.generation import core_types, references
from kubeproof.check.generation.schema_node import SchemaNode

NEW_KEY = "example"
"""Of a map of objects that has none."""
_FOR_ITS_BLOCK = re.compile(r"(en|dis)abled?|create")
_FOR_A_FEATURE = re.compile(r"(?:en|dis)abled?([A-Z]\w*)|(\w+)(?:En|Dis)abled")
_WORD = re.compile(r"[A-Z]?[a-z]{4,}|[A-Z]{3,}(?![a-z])|^[a-z]{3}")
_STEM = 6  # Letters. So enableAutoscaling is about autoscalerOptions.


@dataclass(frozen=True, eq=False)
class Field(SchemaNode):
    parent: "Field | None" = None

    @cached_property
    def ancestors(self) -> list["Field"]:
        """The outermost first, without the spec itself."""
        return [*self.parent.ancestors, self.parent] if self.parent and self.parent.parent else []

    @property
    def absent_parents(self) -> int:
        return sum(each.usual is None for each in self.ancestors)

    @cached_property
    def counts_as(self) -> str:
        """An embedded Kubernetes type is one field."""
        wholes = (x for x in self.ancestors if core_types.fields_worth_trying(x.schema) or references.is_reference(x))
        whole = next(wholes, self)
        return (whole.parent if whole.parent and isinstance(whole.path[-1], int) else whole).name

    @property
    def is_leaf(self) -> bool:
        return not self.inner

    @property
    def is_in_reference(self) -> bool:
        return any(map(references.is_reference, self.ancestors))

    @cached_property
    def is_minor(self) -> bool:
        """In an embedded type, and seldom set. Few values work there, and operators only pass them on."""
        chain = [*self.ancestors, self]
        worthwhile = ((core_types.fields_worth_trying(each.parent.schema), each) for each in chain if each.parent)
        return any(names and each.path[-1] not in names for names, each in worthwhile)

    @cached_property
    def is_switch(self) -> bool:
        has_choice = self.schema.get("type") == "boolean" or len(self.schema.get("enum", ())) > 1
        return has_choice and self.counts_as == self.name

    @cached_property
    def turns_on_with(self) -> bool | None:
        """For a switch that enables a feature, the value that does."""
        names_a_feature = _FOR_ITS_BLOCK.fullmatch(self.key) or _FOR_A_FEATURE.fullmatch(self.key)
        if self.schema.get("type") == "boolean" and names_a_feature and self.is_switch:
            return "disable" not in self.key.lower()
        return None

    @property
    def is_off(self) -> bool:
        return self.turns_on_with not in (None, bool(self.usual))

    def enables(self, sibling: "Field") -> bool:
        if self.turns_on_with is None or sibling is self:
            return False
        if feature := _FOR_A_FEATURE.fullmatch(self.key):
            name = feature[1] or feature[2]
            is_its_block = sibling.schema.get("properties") and {*_stems(name)} & {*_stems(sibling.key)[:1]}
            return sibling.turns_on_with is None and bool(is_its_block or sibling.key.lower().startswith(name.lower()))
        return True

    @cached_property
    def inner(self) -> list["Field"]:
        schema, usual = self.schema, self.usual
        if self.parent and not references.is_reference(self) and core_types.is_whole(self):
            return []
        if schema.get("type") == "array":
            item = self._child(0, schema.get("items", {}), usual[0] if usual else None)
            return [item] if item.schema.get("properties") else []
        values = usual if isinstance(usual, dict) else {}
        if dig(schema, "additionalProperties", "properties"):
            key = min(values, default=NEW_KEY)
            return [self._child(key, schema["additionalProperties"], values.get(key))]
        properties = schema.get("properties", {})
        # The identity and the status of an embedded object, such as a claim's template, are not a user's to set.
        unused = {"status", "apiVersion", "kind"} if {"metadata", "spec"} <= properties.keys() else set()
        return [self._child(name, properties[name], values.get(name)) for name in sorted(properties.keys() - unused)]

    def below(self) -> Iterator["Field"]:
        for each in self.inner:
            yield each
            yield from each.below()

    def _child(self, step: str | int, schema: Object, current: Any) -> "Field":
        child = Field((*self.path, step), schema, current, self, is_open=self.is_open)
        if schema.get("x-kubernetes-preserve-unknown-fields") and not schema.get("properties"):
            return replace(child, schema=core_types.inferred_schema(current) if current else schema, is_open=True)
        return child


def spec_of(manifest: Object, schema: Object) -> Field:
    spec = dig(schema, "properties", "spec", default={})
    if not spec.get("properties") and manifest.get("spec"):
        return Field(("spec",), core_types.inferred_schema(manifest["spec"]), manifest["spec"], is_open=True)
    return Field(("spec",), spec, manifest.get("spec") or {})


def _stems(name: str) -> list[str]:
    return [word.lower()[:_STEM] for word in _WORD.findall(name)]
