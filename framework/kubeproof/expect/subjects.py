"""What a check is about, and its states over time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

from kubeproof.api import Object, Resource
from kubeproof.api.schemas import Schema
from kubeproof.errors import BadInput
from kubeproof.expect.functions import ask, name_of_function
from kubeproof.expect.history import Stream
from kubeproof.expect.inputs import inputs_of
from kubeproof.expect.matching import Match, Place, match
from kubeproof.expect.subsets import refuse_malformed

Filter = Mapping[str, Any] | Callable[[Object], object]
"""A subset to match, or a function that asserts, or returns whether an object counts."""


@dataclass(frozen=True)
class Selection:
    """The objects of one kind that pass some filters, whichever they are at each moment."""

    resource: Resource
    namespace: str | None
    description: str
    filters: tuple[Filter, ...] = ()
    scope: tuple[Callable[[Object], Match], ...] = ()
    """By name, label or owner."""
    schema: Schema | None = field(default=None, compare=False, repr=False)
    mistakes: tuple[Callable[[], str | None], ...] = field(default=(), compare=False, repr=False)
    """Each says why, by what the cluster holds, other objects seem to have been meant."""

    def where(self, filter_: Filter, description: str | None = None) -> Self:
        """A narrower selection."""
        refuse_malformed_filter(filter_)
        described = f"{self.description} {description or f'({name_of_filter(filter_)})'}"
        return replace(self, description=described, filters=(*self.filters, filter_))

    def within(self, scope: Callable[[Object], Match], description: str) -> Self:
        return replace(self, description=f"{self.description} {description}", scope=(*self.scope, scope))

    def unless_mistaken(self, mistake: Callable[[], str | None]) -> Self:
        return replace(self, mistakes=(*self.mistakes, mistake))

    def match(self, obj: Object) -> Match:
        worst = Match.YES
        for scope in self.scope:
            if not (worst := min(worst, scope(obj))):
                return worst
        for filter_ in self.filters:
            if not (worst := min(worst, match_filter(filter_, obj, self.schema))):
                break
        return worst

    def includes(self, obj: Object) -> bool:
        return self.match(obj) >= Match.STALE

    def refuse_mistakes(self) -> None:
        for mistake in self.mistakes:
            if why := mistake():
                raise BadInput(why)

    def __bool__(self) -> NoReturn:
        raise BadInput(f"a selection, such as {self.description}, is neither true nor false; use kube.list on it")


def match_filter(filter_: Filter, obj: Object, schema: Schema | None) -> Match:
    return ask(filter_, obj).match if callable(filter_) else match(filter_, obj, Place(schema, obj))


def refuse_malformed_filter(filter_: object) -> None:
    if isinstance(filter_, Mapping):
        refuse_malformed(filter_)
    elif not callable(filter_):
        raise BadInput(f"a filter is a mapping of fields or a function, not a {type(filter_).__name__}")


def name_of_filter(filter_: Filter) -> str:
    return name_of_function(filter_) or "filtered" if callable(filter_) else str(dict(filter_))


class Replay:
    """Steps through a selection's states, from a position in its stream on."""

    def __init__(self, stream: Stream, selection: Selection, start: int) -> None:
        self.position = start
        self.at: float | None = None
        """When the current state came about; None for the state at the start."""
        self.selection = selection
        self.doubted: dict[str, Match] = {}
        """By uid, the candidates that are members only on some readings."""
        self._stream = stream
        self._candidates: dict[str, Object] = {}
        self._is_new = True
        self.touched: list[str] = []
        """The uid of each change of the selection so far, so that a check need look only at what is new."""
        self._tallied = 0
        self._inputs: object = None
        self._tally = Counter[tuple[Match, Match]]()
        self._matches: dict[str, tuple[Match, Match]] = {}
        for uid, change in {change.uid: change for change in stream.changes[:start]}.items():
            if not change.deleted:
                self._consider(uid, change.object)

    def members(self, least: Match = Match.STALE) -> list[Object]:
        """In the order in which they appeared."""
        if not self.doubted:
            return list(self._candidates.values())
        return [obj for uid, obj in self._candidates.items() if self.doubted.get(uid, Match.YES) >= least]

    def members_touched_since(self, count: int) -> Iterator[Object]:
        for uid in dict.fromkeys(self.touched[count:]):
            if uid in self._candidates and self.doubted.get(uid, Match.YES) >= Match.STALE:
                yield self._candidates[uid]

    @property
    def is_empty(self) -> bool:
        return not any(self.doubted.get(uid, Match.YES) >= Match.STALE for uid in self._candidates)

    def count(self, where: Filter | None, least: Match) -> tuple[int, int]:
        """How many members pass the filter, and how many there are. Every call must give the same filter."""
        changed = self.touched[self._tallied :]
        if changed and callable(where):
            earlier, self._inputs = self._inputs, inputs_of(where)
            if self._inputs is None or self._inputs != earlier:  # It may now answer otherwise about any object.
                changed = [*changed, *self._candidates]
        for uid in dict.fromkeys(changed):
            if uid in self._matches:
                self._tally[self._matches.pop(uid)] -= 1
            if (obj := self._candidates.get(uid)) is not None:
                found = Match.YES if where is None else match_filter(where, obj, self.selection.schema)
                self._matches[uid] = (self.doubted.get(uid, Match.YES), found)
                self._tally[self._matches[uid]] += 1
        self._tallied = len(self.touched)
        members = [(found, number) for (member, found), number in self._tally.items() if member >= least]
        return sum(number for found, number in members if found >= least), sum(number for _, number in members)

    def new_states(self, until: int | None = None) -> Iterator[None]:
        """Stops at each state that it has not stopped at before."""
        changes = self._stream.changes
        while True:
            if self._is_new and (self.position == 0 or changes[self.position - 1].settled):
                self._is_new = False
                yield
            if self.position >= (len(changes) if until is None else until):
                return
            change = changes[self.position]
            self.position += 1
            if self._consider(change.uid, None if change.deleted else change.object):
                self._is_new, self.at = True, change.at

    def _consider(self, uid: str, obj: Object | None) -> bool:
        """Whether the selection has changed."""
        self.doubted.pop(uid, None)
        if obj is None or not (found := self.selection.match(obj)):
            if self._candidates.pop(uid, None) is None:
                return False
        else:
            self._candidates[uid] = obj
            if found is not Match.YES:
                self.doubted[uid] = found
        self.touched.append(uid)
        return True
