"""What a check is about, and its states over time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from kubeproof.api import Object, Resource
from kubeproof.expect.history import Stream
from kubeproof.expect.matching import matches

Filter = Mapping[str, Any] | Callable[[Object], object]
"""A subset to match, or a function that returns whether an object counts."""


@dataclass(frozen=True)
class Selection:
    """The objects of one kind that pass some filters, whichever they are at each moment."""

    resource: Resource
    namespace: str | None
    description: str
    filters: tuple[Filter, ...] = ()

    def where(self, filter_: Filter, description: str | None = None) -> Self:
        """A narrower selection."""
        described = f"{self.description} {description or f'({name_of_filter(filter_)})'}"
        return replace(self, description=described, filters=(*self.filters, filter_))

    def includes(self, obj: Object) -> bool:
        return all(passes(filter_, obj) for filter_ in self.filters)


def passes(filter_: Filter, obj: Object) -> bool:
    return bool(filter_(obj)) if callable(filter_) else matches(filter_, obj)


def name_of_filter(filter_: Filter) -> str:
    if not callable(filter_):
        return str(dict(filter_))
    name: str = getattr(filter_, "__name__", "<lambda>")
    return "filtered" if name == "<lambda>" else name.strip("_").replace("_", " ")


class Replay:
    """Steps through a selection's states, from a position in its stream on."""

    def __init__(self, stream: Stream, selection: Selection, start: int) -> None:
        self.position = start
        self.at: float | None = None
        """When the current state came about; None for the state at the start."""
        self._stream = stream
        self._selection = selection
        latest = {change.uid: change for change in stream.changes[:start]}
        present = {uid: change.object for uid, change in latest.items() if not change.deleted}
        self._members = {uid: obj for uid, obj in present.items() if selection.includes(obj)}
        self._is_new = True

    @property
    def members(self) -> list[Object]:
        """In the order in which they appeared."""
        return list(self._members.values())

    def new_states(self, until: int | None = None) -> Iterator[list[Object]]:
        changes = self._stream.changes
        while True:
            if self._is_new and (self.position == 0 or changes[self.position - 1].settled):
                self._is_new = False
                yield self.members
            if self.position >= (len(changes) if until is None else until):
                return
            change = changes[self.position]
            self.position += 1
            if not change.deleted and self._selection.includes(obj := change.object):
                self._members[change.uid] = obj
            elif self._members.pop(change.uid, None) is None:
                continue
            self._is_new, self.at = True, change.at
