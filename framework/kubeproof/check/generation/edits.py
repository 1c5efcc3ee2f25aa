"""The valid edits of a sample. Each is of one field, and is made once the options that it needs are on."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from kubeproof.api import Object, dig
from kubeproof.check.generation import core_types, references
from kubeproof.check.generation.core_types import NO_VALUE
from kubeproof.check.generation.fields import Field, spec_of
from kubeproof.check.generation.values import Values
from kubeproof.check.scenario import Part

REMOVED: Any = object()
_LARGE_BLOCK = 8  # Fields. A block with more is a feature of its own, which may need what the sample lacks.
_MOST_CHOICES = 4


class Change(NamedTuple):
    field: Field
    value: Any


@dataclass(frozen=True, eq=False)
class Edit:
    name: str
    """The field's path, and what is done to it unless that is simply another value."""
    field: Field
    ways: list[tuple[Change, ...]]
    """The likeliest to work first."""
    options: tuple[str, ...] = ()
    """The names of the edits that must come before it."""
    is_option: bool = False
    """It turns a feature on, or adds the block in which other fields are."""
    again: tuple[Change, ...] = ()
    """To yet another value."""

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.ways[0]

    @property
    def part(self) -> Part:
        is_plain = self.name == self.field.name and "deprecated" not in self.field.schema.get("description", "").lower()
        turns_on = self.field.is_off and self.field.key.startswith("enable") and not self.options
        return Part(self.name, self.field.path, is_plain and (turns_on or core_types.is_passed_on(self.field)))

    def clashes_with(self, other: "Edit") -> bool:
        pairs = ((one.field.path, two.field.path) for one in self.changes for two in other.changes)
        return any(one[: len(two)] == two or two[: len(one)] == one for one, two in pairs)


class Edits:
    def __init__(self, manifest: Object, schema: Object, values: Values, given: Mapping[str, list[Any]]) -> None:
        """`given` are the maintainer's values, by a field's name."""
        self.manifest = manifest
        self.values = values
        self.spec = spec_of(manifest, schema)
        self._given = given

    @cached_property
    def fields(self) -> list[Field]:
        return [*self.spec.below()]

    @cached_property
    def valid(self) -> dict[str, Edit]:
        """By name."""
        return {edit.name: edit for each in self.fields for edit in self._edits_of(each) if edit.ways}

    def applied(self, changes: Iterable[Change], manifest: Object | None = None) -> Object | None:
        """None if a block would need a value that is not known."""
        manifest = manifest or self.manifest
        spec = manifest.get("spec") or {}
        for each in changes:
            if (spec := self._put(self.spec, [*each.field.ancestors, each.field], spec, each.value)) is NO_VALUE:
                return None
        return manifest | {"spec": spec} if spec or manifest.get("spec") else manifest

    def switches_for(self, field: Field) -> list[Field]:
        """Those that are off, and without which it has no effect."""
        chain = [*field.ancestors, field]
        pairs = ((switch, each) for each in chain if each.parent for switch in each.parent.inner)
        return [switch for switch, each in pairs if switch.is_off and switch.enables(each) and switch not in chain]

    def _options_for(self, field: Field) -> tuple[str, ...]:
        blocks = (each for each in field.ancestors if each in self._optional_blocks)
        options = sorted((*blocks, *self.switches_for(field)), key=lambda each: (len(each.path), not each.is_off))
        return tuple(each.name for each in options)

    @cached_property
    def _optional_blocks(self) -> set[Field]:
        outermost = (each for each in self.fields if each.usual is None and each.inner and not each.absent_parents)
        return {each for each in outermost if self._is_a_feature(each)}

    def _is_a_feature(self, field: Field) -> bool:
        """Unless a switch in it is what turns that on."""
        if all(each.is_in_reference or references.is_reference(each) for each in field.inner):
            return False
        if any(each.is_off and all(each.enables(x) for x in field.inner if x is not each) for each in field.inner):
            return False
        is_collection = not field.schema.get("properties")
        leaves = {each.counts_as for each in field.below() if not each.inner}
        return bool(is_collection or field.schema.get("required") or len(leaves) > _LARGE_BLOCK)

    def _edits_of(self, field: Field) -> Iterator[Edit]:
        options, usual = self._options_for(field), field.usual

        def edit(suffix: str, *values: Any) -> Edit:
            return Edit(field.name + suffix, field, self._ways((Change(field, each),) for each in values), options)

        if field.name in self._given:
            for number, value in enumerate(self._given[field.name], 1):
                yield edit(f" value {number}" if number > 1 else "", value)
            return
        is_block = field in self._optional_blocks
        is_entered = field.inner and field.schema.get("properties") and not references.is_reference(field)
        is_new_item = isinstance(field.path[-1], int) and field.usual is None  # Its list's edit adds it.
        if (is_entered and not is_block) or field.is_in_reference or is_new_item:
            return
        values = self.values.candidates(field)
        ways = [(Change(field, each), *self._companions(field)) for each in values]
        ways += [(Change(field, each),) for each in values if field.is_off]
        again = (Change(field, each) for each in self.values.candidates(field, 1) if each not in values[:1])
        is_gate = (
            field.is_off and field.parent and (field.absent_parents < 2 or any(map(field.enables, field.parent.inner)))
        )
        is_option = is_block or bool(is_gate)
        yield Edit(field.name, field, self._ways(ways), options, is_option, again=() if is_option else (*again,)[:1])
        has_choices = field.schema.get("enum") and field.absent_parents < 2 and not core_types.is_passed_on(field)
        for number, value in enumerate(values[1:_MOST_CHOICES] if has_choices else (), 2):
            yield edit(f" value {number}", value)
        if isinstance(usual, list) and usual and not (len(usual) == 1 and _is_required(field)):
            yield edit(" without its last item", usual[:-1] or REMOVED)
        if isinstance(usual, list) and usual[::-1] != usual and field.key not in ("command", "args"):
            yield edit(" reversed", usual[::-1])
        if isinstance(usual, dict) and usual and dig(field.schema, "additionalProperties", "type") == "string":
            yield edit(" without its last key", dict([*usual.items()][:-1]))

    def _ways(self, ways: Iterable[tuple[Change, ...]]) -> list[tuple[Change, ...]]:
        return [each for each in ways if self.applied(each) not in (None, self.manifest)]

    def _companions(self, field: Field) -> Iterator[Change]:
        """A feature gets the objects that it refers to, and a mount its volume."""
        siblings = field.parent.inner if field.parent else []
        for each in (each for each in siblings if field.is_off and field.enables(each) and each.usual is None):
            if references.is_reference(each):
                yield Change(each, references.value_for(each))
        if "mountPath" in dig(field.schema, "items", "properties", default={}):
            near = (each for block in reversed([self.spec, *field.ancestors]) for each in block.inner)
            volumes = (each for each in near if "emptyDir" in dig(each.schema, "items", "properties", default={}))
            for each in [*volumes][:1]:
                yield Change(each, [*(each.usual or []), {"name": f"example-{field.mark}", "emptyDir": {}}])

    def _put(self, field: Field, below: list[Field], current: Any, value: Any) -> Any:
        if not below:
            return value
        step = below[0].path[-1]
        if current is None:
            current = field.usual if field.usual is not None else self.values.least(field, step)
        if not isinstance(current, list if isinstance(step, int) else dict):
            return NO_VALUE
        return self._put_at(field, below, current, value)

    def _put_at(self, field: Field, below: list[Field], current: Any, value: Any) -> Any:
        step = below[0].path[-1]
        is_there = step < len(current) if isinstance(step, int) else step in current
        inner = self._put(below[0], below[1:], current[step] if is_there else None, value)
        if inner is NO_VALUE:
            return NO_VALUE
        if isinstance(step, int):
            return [*current[:step], *([] if inner is REMOVED else [inner]), *current[step + 1 :]]
        ways = [each.get("required", []) for each in field.schema.get("oneOf", ())]
        own = next((each for each in ways if step in each), None)
        rivals = {name for each in ways for name in each if name not in own} if own else set()
        return {
            key: each for key, each in (current | {step: inner}).items() if each is not REMOVED and key not in rivals
        }


def _is_required(field: Field) -> bool:
    return bool(field.parent and field.path[-1] in field.parent.schema.get("required", ()))
