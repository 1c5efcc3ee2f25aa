"""Refusing YAML that would exhaust the stack or the memory, or be misread, before it is built."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import yaml

DEEPEST = 200
MOST_ALIASED = 1_000_000
"""Values that aliases may add to a file. A few lines of them can stand for billions."""
TOO_DEEP = f"it is nested more than {DEEPEST} deep"
# As indentation, or after a key's colon or an item's dash. Text that is copied from a web page has them.
_MISREAD = re.compile(r"-?\xa0|[a-z][\w./-]*:\xa0")


@dataclass
class _Extent:
    values: int = 0
    """0 for as long as a collection is open."""
    height: int = 0


def wrong_at(event: yaml.Event, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=cast("yaml.Mark", event.start_mark))


def _line(event: yaml.Event | None) -> int:
    return event.start_mark.line if event and event.start_mark else -1


def refuse_endless(events: Iterable[yaml.Event], aliased: int = 0) -> int:
    """Takes and returns the number of values that the file's aliases stand for so far."""
    anchored: dict[str | None, _Extent] = {}
    unclosed: list[tuple[_Extent, int, int]] = []
    """Each open collection, and the count of values and the greatest depth when it opened."""
    values = deepest = 0
    last: yaml.Event | None = None
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            if not event.style and "\xa0" in event.value and _MISREAD.match(event.value) and _line(event) > _line(last):
                raise wrong_at(event, "this line has a no-break space, which YAML takes for a letter; use a plain one")
            last = event
            if event.anchor:
                anchored[event.anchor] = _Extent(1 + len(event.value) // 100)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = extent = _Extent()
            unclosed.append((extent, values, deepest))
            values, deepest = values + 1, len(unclosed)
        elif isinstance(event, yaml.CollectionEndEvent):
            extent, values_before, deepest_before = unclosed.pop()
            extent.values, extent.height = values - values_before, deepest - len(unclosed)
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise wrong_at(event, f"this document has no &{event.anchor} before *{event.anchor}")
            extent = anchored[event.anchor]
            if not extent.values:
                raise wrong_at(event, f"*{event.anchor} stands inside what it names")
            values, aliased = values + extent.values, aliased + extent.values
            deepest = max(deepest, len(unclosed) + extent.height)
        if deepest > DEEPEST:
            raise wrong_at(event, TOO_DEEP)
        if aliased > MOST_ALIASED:
            raise wrong_at(event, f"its aliases stand for more than {MOST_ALIASED:,} values")
    return aliased
