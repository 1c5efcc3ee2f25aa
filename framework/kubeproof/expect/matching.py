"""Subset matching, with every difference spelled out."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

from kubeproof.api import Object, dig, parse_time, quantity
from kubeproof.api.schemas import ANYTHING, FieldPath, FieldSchema, Schema

_SHOWN = 160
_NUMERIC = re.compile(r"[+-]?\.?\d")
# Their controllers always report a generation, so a status without one has not been written yet.
_ALWAYS_OBSERVED = {"apps/v1", "policy/v1"}


class Match(IntEnum):
    NO = 0
    UNSURE = 1
    """The object does not say, as when an operator may have left out a zero."""
    STALE = 2
    """It matches, in a status or a condition that is about an older generation."""
    YES = 3

    @classmethod
    def of(cls, truth: object) -> "Match":
        return cls.YES if truth else cls.NO


@dataclass(frozen=True, repr=False)
class Exactly:
    value: Any

    def __repr__(self) -> str:
        return f"exactly({self.value!r})"


def exactly(value: Any) -> Any:
    """In a subset, this whole value: a mapping has no further keys, and a list these items alone, in this order."""
    return Exactly(value)


def without_exactly(wanted: Any) -> Any:
    if isinstance(wanted, Exactly):
        return without_exactly(wanted.value)
    if isinstance(wanted, Mapping):
        return {key: without_exactly(value) for key, value in wanted.items()}
    return [*map(without_exactly, wanted)] if isinstance(wanted, list | tuple) else wanted


@dataclass(slots=True)
class Place:
    """Where in which object a value is compared."""

    schema: Schema | None = None
    obj: Object | None = None
    path: FieldPath = ()
    is_exact: bool = False

    def __truediv__(self, key: str | None) -> Self:
        return type(self)(self.schema, self.obj, (*self.path, key), self.is_exact)

    @property
    def field(self) -> FieldSchema:
        return (self.schema and self.schema.at(self.path)) or ANYTHING


_NOWHERE = Place()


def match(wanted: Any, seen: Any, at: Place = _NOWHERE) -> Match:
    """Whether `seen` holds at least `wanted`.

    A mapping needs each of its keys to match. Each item of a list needs an item of its own to match, in any
    order. None wants the field absent, and an empty list wants it absent or empty.
    """
    if type(wanted) is str and wanted == seen:
        return Match.YES
    if isinstance(wanted, Exactly):
        return match(wanted.value, seen, replace(at, is_exact=True))
    if isinstance(wanted, Mapping):
        return _match_mapping(wanted, seen, at)
    if isinstance(wanted, list | tuple):
        return _match_list(wanted, seen, at)
    if wanted == seen:
        return Match.of(isinstance(wanted, bool) == isinstance(seen, bool))
    return Match.of(_is_rewritten(wanted, seen, at))


def _match_mapping(wanted: Mapping[str, Any], seen: Any, at: Place) -> Match:
    if seen is None:
        if not wanted:
            return Match.of(at.is_exact and at.field.is_map)
        return min(match(value, None, at / key) for key, value in wanted.items())
    if not isinstance(seen, dict) or (at.is_exact and seen.keys() - wanted.keys()):
        return Match.NO
    worst = Match.STALE if _is_stale(wanted, seen, at) else Match.YES
    for key, value in wanted.items():
        if (worst := min(worst, _match_entry(value, seen, key, at))) is Match.NO:
            break
    return worst


def _match_entry(wanted: Any, parent: Object, key: str, at: Place) -> Match:
    if isinstance(wanted, Exactly):
        wanted, at = wanted.value, replace(at, is_exact=True)
    if parent.get(key) is not None or not is_zero(wanted):
        return match(wanted, parent.get(key), at / key)
    field = (at / key).field
    if field.leaves_out_zero:
        return Match.STALE if at.path == ("status",) and not parent else Match.YES
    # The server stores a custom resource as it comes, but most operators leave zeros out of what they write.
    may_be_left_out = at.path[:1] == ("status",) and not field.is_built_in and not at.is_exact
    return Match.UNSURE if may_be_left_out else Match.NO


def _match_list(wanted: Sequence[Any], seen: Any, at: Place) -> Match:
    if not wanted or not isinstance(seen, list):
        return Match.of(not wanted and seen in (None, []))
    if at.is_exact:
        pairs = zip(wanted, seen, strict=True)
        return min(match(*pair, at / None) for pair in pairs) if len(wanted) == len(seen) else Match.NO
    return _pair(wanted, seen, at)[0]


def _pair(wanted: Sequence[Any], seen: list[Any], at: Place) -> tuple[Match, list[int | None]]:
    """The best match that gives each wanted item a distinct seen one, and their indexes."""
    inside = at / None
    table = [[match(item, candidate, inside) for candidate in seen] for item in wanted]
    paired: list[int | None] = [None] * len(wanted)
    for least in sorted({each for row in table for each in row} - {Match.NO}, reverse=True):
        paired = _assign([[index for index, each in enumerate(row) if each >= least] for row in table])
        if None not in paired:
            return least, paired
    return Match.NO, paired


def _assign(fits: list[list[int]]) -> list[int | None]:
    """Taking the first that fits could starve a later item."""
    taken_by: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for index in sorted(fits[item], key=taken_by.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = item
                    return True
        return False

    for item in range(len(fits)):
        place(item, set())
    placed = {item: index for index, item in taken_by.items()}
    return [placed.get(item) for item in range(len(fits))]


def _is_rewritten(wanted: Any, seen: Any, at: Place) -> bool:
    """Whether it is the same quantity or time in the server's spelling, as 500m is 0.5."""
    if not all(type(each) in (str, int, float) and _NUMERIC.match(str(each)) for each in (wanted, seen)):
        return False
    if not any(isinstance(each, str) for each in (wanted, seen)):
        return False
    try:
        if ":" in str(wanted):
            return parse_time(wanted) == parse_time(str(seen)) and at.field.is_time
        is_equal = quantity(wanted) == quantity(seen)
    except (ValueError, ArithmeticError):
        return False
    # A CRD need not describe the pod template in it.
    return is_equal and (at.field.is_quantity or (not at.field.node and at.path[-2:-1] in (("requests",), ("limits",))))


def _is_stale(wanted: Mapping[str, Any], seen: Object, at: Place) -> bool:
    if at.path[:1] != ("status",):
        return False
    is_status, is_condition = len(at.path) == 1, at.path[-2:] == ("conditions", None)
    # No kubelet is bound to keep a pod's up to date.
    if not (is_status or is_condition) or at.obj is None or at.obj.get("kind") == "Pod":
        return False
    if "observedGeneration" in wanted:
        return False
    unwritten = 0 if is_status and at.obj.get("apiVersion") in _ALWAYS_OBSERVED else None
    observed = seen.get("observedGeneration", unwritten)
    if not isinstance(observed, int) or (is_condition and observed == 0):
        return False
    return bool(observed < dig(at.obj, "metadata", "generation", default=0))


def is_zero(value: Any) -> bool:
    return type(value) in (bool, int, float, str) and not value


def wants_only_absence(wanted: Any) -> bool:
    """Whether an object that nothing has filled in yet could match."""
    if isinstance(wanted, Exactly):
        return not wanted.value or wants_only_absence(wanted.value)
    if isinstance(wanted, Mapping):
        return bool(wanted) and all(map(wants_only_absence, wanted.values()))
    return wanted is None or is_zero(wanted) or (isinstance(wanted, list | tuple) and not wanted)


@dataclass(frozen=True)
class Field:
    """One wanted value against what was seen."""

    path: str
    wanted: Any
    seen: Any
    match: Match

    def __str__(self) -> str:
        if self.match >= Match.STALE:
            shown = _show(self.wanted) + " (left out)" if self.seen is None and is_zero(self.wanted) else None
            aside = ", but from an older generation" if self.match is Match.STALE else ""
            return f"{self.path}: {shown or _show(self.seen)}, as wanted{aside}"
        difference = f"{self.path}: wanted {_show(self.wanted)}, seen {_show(self.seen)}"
        if self.match is Match.UNSURE:
            return f"{difference}; a zero may have been left out, so write None or exactly({self.wanted!r})"
        return difference + (" (None wants it left out)" if self.seen is None and is_zero(self.wanted) else "")


def compare(wanted: Any, seen: Any, at: Place = _NOWHERE, path: str = "") -> Iterator[Field]:
    """Every field that `wanted` names."""
    if isinstance(wanted, Mapping) and wanted and isinstance(seen, dict | None):
        best = Match.STALE if seen is not None and _is_stale(wanted, seen, at) else Match.YES
        for key, value in wanted.items():
            step = (path + (f".{key}" if re.fullmatch(r"[\w-]+", str(key)) else f"[{key}]")).lstrip(".")
            if seen is not None and seen.get(key) is None and not isinstance(value, Mapping):
                fields = [Field(step, value, None, _match_entry(value, seen, key, at))]
            else:
                fields = [*compare(value, (seen or {}).get(key), at / key, step)]
            yield from (replace(field, match=min(field.match, best)) for field in fields)
    elif isinstance(wanted, list | tuple) and wanted and isinstance(seen, list):
        _, paired = _pair(wanted, seen, at)
        spare = [index for index in range(len(seen)) if index not in paired]
        for item, index in zip(wanted, paired, strict=True):
            if index is None:
                index = _nearest(item, seen, spare)
            if index is None:
                yield Field(f"{path}[*]", item, seen, Match.NO)
            else:
                yield from compare(item, seen[index], at / None, f"{path}[{index}]")
    else:
        yield Field(path, wanted, seen, match(wanted, seen, at))


def _nearest(item: Any, seen: list[Any], spare: list[int]) -> int | None:
    """The spare item that was probably meant: one that agrees on the first key, such as a condition's type."""
    if not isinstance(item, Mapping) or not item:
        return None
    first = dict([next(iter(item.items()))])
    return next((index for index in spare if match(first, seen[index])), None)


def _show(value: Any) -> str:
    if isinstance(value, Exactly):
        return f"exactly {_show(value.value)}"
    text = "nothing" if value is None else json.dumps(value, default=str, ensure_ascii=False)
    # Cut between words, so that a secret is either whole, and redacted later, or left out.
    return text if len(text) <= _SHOWN else text[:_SHOWN].rpartition(" ")[0] + " ..."
