"""Subset matching, with every difference spelled out."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_SHOWN = 160


@dataclass(frozen=True)
class Field:
    """One wanted value against what was seen."""

    path: str
    wanted: Any
    seen: Any
    matches: bool

    def __str__(self) -> str:
        if self.matches:
            return f"{self.path}: {_show(self.seen)}, as wanted"
        return f"{self.path}: wanted {_show(self.wanted)}, seen {_show(self.seen)}"


def matches(wanted: Any, seen: Any) -> bool:
    """Whether `seen` holds at least `wanted`.

    A mapping needs each of its keys to match. Each item of a list needs an item of its own to match, in any
    order. None wants the field absent, and an empty list wants it absent or empty.
    """
    if isinstance(wanted, Mapping):
        if seen is None:
            return bool(wanted) and all(matches(value, None) for value in wanted.values())
        return isinstance(seen, dict) and all(matches(value, seen.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list | tuple):
        return isinstance(seen, list) and None not in _pair(wanted, seen) if wanted else seen in (None, [])
    return bool(wanted == seen) and isinstance(wanted, bool) == isinstance(seen, bool)


def compare(wanted: Any, seen: Any, path: str = "") -> Iterator[Field]:
    """Every field that `wanted` names."""
    if isinstance(wanted, Mapping) and wanted and isinstance(seen, dict | None):
        for key, value in wanted.items():
            step = f".{key}" if re.fullmatch(r"[\w-]+", str(key)) else f"[{key}]"
            yield from compare(value, (seen or {}).get(key), (path + step).lstrip("."))
    elif isinstance(wanted, list | tuple) and wanted and isinstance(seen, list):
        paired = _pair(wanted, seen)
        spare = [index for index in range(len(seen)) if index not in paired]
        for item, index in zip(wanted, paired, strict=True):
            if index is None:
                index = _nearest(item, seen, spare)
            if index is None:
                yield Field(f"{path}[*]", item, seen, matches=False)
            else:
                yield from compare(item, seen[index], f"{path}[{index}]")
    else:
        yield Field(path, wanted, seen, matches(wanted, seen))


def _pair(wanted: list[Any] | tuple[Any, ...], seen: list[Any]) -> list[int | None]:
    """For each wanted item the index of a distinct seen one. Taking the first that fits could starve a later item."""
    fits = [[index for index, candidate in enumerate(seen) if matches(item, candidate)] for item in wanted]
    taken_by: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for index in sorted(fits[item], key=taken_by.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = item
                    return True
        return False

    for item in range(len(wanted)):
        place(item, set())
    placed = {item: index for index, item in taken_by.items()}
    return [placed.get(item) for item in range(len(wanted))]


def _nearest(item: Any, seen: list[Any], spare: list[int]) -> int | None:
    """The spare item that was probably meant: one that agrees on the first key, such as a condition's type."""
    if not isinstance(item, Mapping) or not item:
        return None
    first = dict([next(iter(item.items()))])
    return next((index for index in spare if matches(first, seen[index])), None)


def _show(value: Any) -> str:
    text = "nothing" if value is None else json.dumps(value, default=str, ensure_ascii=False)
    # Cut between words, so that a secret is either whole, and redacted later, or left out.
    return text if len(text) <= _SHOWN else text[:_SHOWN].rpartition(" ")[0] + " ..."
