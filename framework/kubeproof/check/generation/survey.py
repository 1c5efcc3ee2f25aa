"""Which edits the server accepts, and which of them together. Dry runs tell, and their refusals teach."""

import random
import re
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from kubeproof.api import Object
from kubeproof.check.dialect import Dialect
from kubeproof.check.generation import core_types
from kubeproof.check.generation.edits import REMOVED, Change, Edit, Edits
from kubeproof.check.generation.fields import Field
from kubeproof.check.generation.values import values_described_in
from kubeproof.check.patches import merge_patch

DryRun: TypeAlias = Callable[[Object], str | None]
"""Gives the message with which the server refuses a resource, if it does."""
Group: TypeAlias = list[Edit]
_USUAL_FIELDS = ("replicas", "resources", "size", "image", "instances", "members")
_SMALLEST_GROUP, _LARGEST_GROUP, _GROUPS = 10, 32, 24
_FEW_SWITCHES, _SWITCHES_TOGETHER = 12, 4
_MOST_ATTEMPTS = 8
_CHANGED_SINGLY = 12
_ITEM = re.compile(r"\[[^]]*\]")


class Survey:
    def __init__(
        self, edits: Edits, dialect: Dialect, dry_run: DryRun, seed: str = "", shard: tuple[int, int] = (1, 1)
    ) -> None:
        self.edits = edits
        self.refused: dict[str, str] = {}
        """By an edit's name, the server's words."""
        self.is_first_shard = shard[0] == 1
        self.changed: Collection[str] = ()
        """The fields whose schema differs in the other build. They are tried first, and apart from the others."""
        self._dialect = dialect
        self._dry_run = dry_run
        self._seed = seed
        self._shard = shard
        self._accepted: dict[str, Edit] = {}
        self._groups: dict[tuple[str, ...], list[Group]] = {}
        self._lock = threading.RLock()

    def is_wanted(self, field: Field) -> bool:
        return not (field.is_minor or self._dialect.excludes(field.name)) or field.name in self._dialect.values

    def is_first(self, edit: Edit) -> bool:
        name = _ITEM.sub("[]", edit.field.name)
        return any(name == each or name.startswith((f"{each}.", f"{each}[")) for each in self.changed)

    def planned(self) -> list[Edit]:
        """This shard's, whether or not the server accepts them."""
        return [each for each in self.edits.valid.values() if self.is_wanted(each.field) and self.is_mine(each.field)]

    def is_mine(self, field: Field) -> bool:
        """An option and its fields are in one shard, and so are the fields of an embedded type."""
        edit = self.edits.valid.get(field.name)
        name, (index, count) = edit.options[0] if edit and edit.options else field.counts_as, self._shard
        return zlib.crc32(name.encode()) % count == index - 1

    def edit(self, name: str) -> Edit | None:
        """In a way that the server accepts."""
        with self._lock:
            if name in self.edits.valid and name not in self._accepted and name not in self.refused:
                self._find_a_way(self.edits.valid[name])
            return self._accepted.get(name)

    def usual(self) -> list[Edit]:
        """Those that users make most, in an order that no seed changes."""
        plain = (each for each in self.edits.valid.values() if each.name == each.field.name and not each.options)
        ranked = {each.name: rank for each in plain if self.is_wanted(each.field) and (rank := _usual_rank(each))}
        return [*filter(None, map(self.edit, sorted(ranked, key=lambda name: (ranked[name], name))[:_SMALLEST_GROUP]))]

    def groups(self, options: tuple[str, ...] = ()) -> list[Group]:
        """All that can be edited once these options are on. Each further option is a group of its own."""
        with self._lock:
            if options not in self._groups:
                own = [each for each in self.planned() if each.options == options]
                self._groups[options] = [group for chunk in self._chunks(own) for group in self._accepted_in(chunk)]
            return self._groups[options]

    def groups_behind(self, option: str) -> list[Group]:
        """Those for which this is the last option that is needed."""
        needs = dict.fromkeys(each.options for each in self.planned() if each.options[-1:] == (option,))
        return [group for options in needs for group in self.groups(options)]

    def switches_near(self, edit: Edit) -> list[Edit]:
        """Those that are off in its block or below it, if the server takes them all with it."""
        block, every = edit.field.path[:-1], self.edits.valid.values()
        off = (x for x in every if x.is_option and x.field.is_off and not x.options and self.is_wanted(x.field))
        near = (x.name for x in off if x.field.path[: len(block)] == block and x.name not in edit.options)
        switches = [] if edit.field.is_switch else [*filter(None, map(self.edit, near))]
        return switches if switches and self._dry_run(self.manifest([*switches, edit])) is None else []

    def options_of(self, edits: Iterable[Edit]) -> list[Edit]:
        names = dict.fromkeys(name for each in edits for name in each.options)
        return [*filter(None, map(self.edit, names))]

    def manifest(self, edits: Sequence[Edit], more: Iterable[Change] = ()) -> Object:
        """With the options that they need."""
        changes = (change for each in (*self.options_of(edits), *edits) for change in each.changes)
        return self.edits.applied([*changes, *more]) or self.edits.manifest

    def patch(self, edits: Sequence[Edit]) -> Object:
        """Of the sample."""
        return merge_patch(self.edits.manifest, self.manifest(edits))

    def _chunks(self, edits: list[Edit]) -> Iterator[Group]:
        """The fields of a block stay together, as they tend to work or fail together."""
        first = [*filter(self.is_first, edits)]
        yield from ([each] for each in first if each.is_option)
        yield from packed([each for each in first if not each.is_option], 1 + len(first) // _CHANGED_SINGLY)
        edits = [each for each in edits if not self.is_first(each)]
        usual = [each for each in self.usual() if each.name in {edit.name for edit in edits} and not each.is_option]
        rest = [each for each in edits if each.name not in {edit.name for edit in usual}]
        blocks = defaultdict[object, list[Edit]](list)
        for each in rest:
            blocks[each.field.path[: 2 + len(each.options)]].append(each)
        ordered = [
            each for block in random.Random(self._seed).sample([*blocks.values()], len(blocks)) for each in block
        ]
        is_alone = {each: each.is_option or each.field.name in self._dialect.values for each in ordered}
        # A switch leaves no value by which its effect could be told from another's.
        switches = [each for each in ordered if each.field.schema.get("type") == "boolean" and not is_alone[each]]
        others = [each for each in ordered if not is_alone[each] and each not in switches]
        size = min(max(len(self.edits.valid) // _GROUPS, _SMALLEST_GROUP), _LARGEST_GROUP)
        yield from packed(usual, size)
        yield from ([each] for each in ordered if is_alone[each])
        yield from packed(others, size)
        yield from packed(
            switches, 1 if len(switches) <= (2 if edits and edits[0].options else _FEW_SWITCHES) else _SWITCHES_TOGETHER
        )

    def _accepted_in(self, chunk: Group) -> list[Group]:
        chunk = [self._accepted.get(each.name, each) for each in chunk if each.name not in self.refused]
        if len(chunk) <= 1:
            return [[found] for each in chunk if (found := self.edit(each.name))]
        if (message := self._dry_run(self.manifest(chunk))) is None:
            self._accepted |= {each.name: each for each in chunk}
            return [chunk]
        named = [each for each in chunk if each.field.name in message]
        middle = len(chunk) // 2
        is_telling = 0 < len(named) < len(chunk)
        pieces = (
            [named, [each for each in chunk if each not in named]] if is_telling else [chunk[:middle], chunk[middle:]]
        )
        groups = [group for piece in pieces for group in self._accepted_in(piece)]
        joined = [each for group in groups for each in group]
        may_join = len(groups) > 1 and joined != chunk and len([*packed(joined, len(joined))]) == 1
        return [joined] if may_join and self._dry_run(self.manifest(joined)) is None else groups

    def _find_a_way(self, edit: Edit) -> None:
        ways, attempts, message = [*edit.ways], 0, ""
        if len(self.options_of([edit])) < len(edit.options):
            ways, message = [], f"it needs {' and '.join(edit.options)}, for which the server takes no value"
        while ways and attempts < _MOST_ATTEMPTS:
            attempt, attempts = replace(edit, ways=[ways.pop(0)]), attempts + 1
            if self.manifest([attempt]) == self.manifest(self.options_of([edit])):
                continue
            if (refusal := self._dry_run(self.manifest([attempt]))) is None:
                self._accepted[edit.name] = attempt
                return
            if refusal != message and edit.field.name not in self._dialect.values:
                ways = [*self._mended(attempt, refusal), *ways]
            message = refusal
        self.refused[edit.name] = message

    def _mended(self, edit: Edit, message: str) -> Iterator[tuple[Change, ...]]:
        """A refusal may list the values that there are, or name a field that must or must not be set with this one."""
        field, (own, *companions) = edit.field, edit.changes
        for value in values_described_in(message) if field.schema.get("type") == "string" else ():
            if value not in (field.usual, own.value):
                yield Change(field, value), *companions
        changed, words = {each.field for each in edit.changes}, {*re.findall(r"\w+", message.lower())}
        near = (each for block in (field, field.parent) if block for each in block.inner)
        for other in (each for each in near if each.key.lower() in words and each not in changed):
            values = [REMOVED] if other.current is not None else self.edits.values.candidates(other)[:2]
            yield from ((*edit.changes, Change(other, value)) for value in values)


def packed(edits: Iterable[Edit], size: int) -> list[Group]:
    """In their order, but two that change the same thing are never together."""
    groups: list[Group] = []
    for edit in edits:
        roomy = (group for group in groups if len(group) < size and not any(map(edit.clashes_with, group)))
        if (group := next(roomy, None)) is None:
            groups.append(group := [])
        group.append(edit)
    return groups


def _usual_rank(edit: Edit) -> tuple[int, ...] | None:
    key = "size" if core_types.is_storage(edit.field) else edit.field.key.lower()
    ranks = ((rank, key != name) for rank, name in enumerate(_USUAL_FIELDS) if key.endswith(name))
    is_near = edit.field.absent_parents < 2 and not edit.is_option
    return next(((edit.name.count(".") + 2 * edit.field.absent_parents, *rank) for rank in ranks if is_near), None)
