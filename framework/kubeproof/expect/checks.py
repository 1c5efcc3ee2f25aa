"""What can be asked of an object or a selection. `eventually`, `always` and `never` decide when."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from kubeproof.api import Object, describe, dig
from kubeproof.api.schemas import Schema
from kubeproof.errors import BadInput
from kubeproof.expect.functions import Answer, ask, title_of
from kubeproof.expect.matching import Match, Place, compare, without_exactly
from kubeproof.expect.subjects import Filter, Replay, match_filter, name_of_filter, refuse_malformed_filter
from kubeproof.expect.subsets import refuse_malformed
from kubeproof_reports.results import Detail

R = TypeVar("R")
C = TypeVar("C", bound="_Checks[Any]")
P = ParamSpec("P")
Subset = Mapping[str, Any]
Details = Sequence[Detail | str]
_LISTED = 6
_ABSENT = "it does not exist"
_DOUBTFUL = (Match.UNSURE, Match.STALE)


@dataclass(slots=True)
class Reading:
    """One way to take a state in which some matches are stale or unsure: those below `least` do not count."""

    least: Match
    schema: Schema | None
    doubts: list[tuple[Filter, Object]] = field(default_factory=list)
    is_doubtful: bool = False
    missing: LookupError | None = None
    """What the function raised in place of an answer."""

    def passes(self, filter_: Filter, obj: Object) -> bool:
        found = match_filter(filter_, obj, self.schema)
        if found in _DOUBTFUL:
            self.doubts.append((filter_, obj))
        return self.accepts(found)

    def ask(self, function: Callable[[Any], object], value: object) -> Answer:
        try:
            return ask(function, value)
        except LookupError as error:  # Typically a status that is not there yet.
            self.missing = error
            return Answer(Match.NO, f"{type(error).__name__}: {error}")

    def accepts(self, found: Match) -> bool:
        self.is_doubtful |= found in _DOUBTFUL
        return found >= self.least

    def fields(self, subset: Subset, obj: Object, *, named: bool = False) -> list[Detail]:
        """Those that differ come first."""
        return [
            Detail(
                text=f"{describe(obj)}: {field}" if named else str(field),
                object=describe(obj),
                path=field.path,
                wanted=without_exactly(field.wanted),
                seen=field.seen,
                as_wanted=field.match is Match.YES,
            )
            for field in sorted(compare(subset, obj, Place(self.schema, obj)), key=lambda field: field.match)
        ]


@dataclass(slots=True)
class Verdict:
    as_stored: bool
    """Whether the check holds, taking the objects at their word."""
    is_sure: bool
    """Whether the unsure matches make no difference."""
    is_current: bool
    """Whether the stale ones make none."""
    missing: LookupError | None


@dataclass(frozen=True)
class Counting:
    """A check of two numbers. It looks only at what has changed, so a state of 5,000 objects costs no more than one."""

    where: Filter | None
    accepts: Callable[[int, int], bool]
    """Given how many members pass the filter, and how many there are."""


@dataclass(frozen=True)
class Check:
    claim: str
    holds: Counting | Callable[[list[Object], Reading], bool]
    describe: Callable[[list[Object], Reading], Details]
    """What was seen against what was wanted."""
    wanted: Subset | None = None
    """Of the object, or of each."""
    where: Filter | None = None

    def judge(self, state: Replay) -> Verdict:
        holds, schema = self.holds, state.selection.schema
        reading = Reading(Match.STALE, schema)

        def holds_in(taken: Reading) -> bool:
            if isinstance(holds, Counting):
                return holds.accepts(*state.count(holds.where, taken.least))
            return holds(state.members(taken.least), taken)

        as_stored = holds_in(reading)

        def is_the_same_from(least: Match) -> bool:
            may_differ = isinstance(holds, Counting) or reading.is_doubtful or state.doubted
            return not may_differ or holds_in(Reading(least, schema)) == as_stored

        return Verdict(as_stored, is_the_same_from(Match.UNSURE), is_the_same_from(Match.YES), reading.missing)

    def explain(self, state: Replay) -> list[Detail | str]:
        selection = state.selection
        reading = Reading(Match.STALE, selection.schema)
        lines = [*self.describe(state.members(), reading)]
        for obj in state.members(Match.UNSURE):
            if obj["metadata"]["uid"] in state.doubted:
                for filter_ in selection.filters:
                    reading.passes(filter_, obj)
                if any(scope(obj) is Match.UNSURE for scope in selection.scope):
                    lines.append(f"{describe(obj)} may count too: one of its owners is gone, or cannot be read")
        for filter_, obj in reading.doubts[:_LISTED]:
            if callable(filter_):
                lines.append(f"{describe(obj)}: {ask(filter_, obj).reason}")
            elif filter_ is not self.wanted:
                lines.append(reading.fields(filter_, obj, named=True)[0])
        return lines


class _Checks(Generic[R]):
    def __init__(self, run: Callable[[Check], R], on_refusal: Callable[[], object]) -> None:
        self._run = run
        self._on_refusal = on_refusal


def _may_refuse(method: Callable[Concatenate[C, P], R]) -> Callable[Concatenate[C, P], R]:
    """A check that was refused has said so, and is not reported again as forgotten."""

    @functools.wraps(method)
    def guarded(checks: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
        __tracebackhide__ = True
        try:
            return method(checks, *args, **kwargs)
        except BadInput:
            checks._on_refusal()
            raise

    return guarded


class ObjectChecks(_Checks[R]):
    @_may_refuse
    def has(self, subset: Subset) -> R:
        """The object exists and holds at least these fields."""
        _refuse_empty(subset)
        return self._run(
            Check(
                "have these fields",
                lambda found, reading: bool(found) and reading.passes(subset, found[0]),
                lambda found, reading: reading.fields(subset, found[0]) if found else [_ABSENT],
                subset,
            )
        )

    @_may_refuse
    def satisfies(self, check: Callable[[Object], object]) -> R:
        """The object exists, and the function's asserts pass or it returns true."""
        _refuse_uncallable(check, "has")
        return self._run(
            Check(
                f"satisfy {title_of(check)}",
                lambda found, reading: bool(found) and reading.accepts(reading.ask(check, found[0]).match),
                lambda found, reading: [(reading.ask(check, found[0]).reason or "it does") if found else _ABSENT],
            )
        )

    def exists(self) -> R:
        return self._run(Check("exist", lambda found, _: bool(found), lambda found, _: _listing(found)))

    def gone(self) -> R:
        return self._run(Check("be gone", lambda found, _: not found, lambda found, _: _listing(found)))


class SelectionChecks(_Checks[R]):
    @_may_refuse
    def count(self, number: int, where: Filter | None = None) -> R:
        """Exactly this many objects, or this many that pass a filter."""
        if not isinstance(number, int | float) or number < 0 or number % 1:
            raise BadInput(f"objects never number {number!r}; a count is a whole number, from 0 up")
        return self._counted(number, lambda seen: seen == number, where)

    def at_most(self, number: int, where: Filter | None = None) -> R:
        return self._counted(f"at most {number}", lambda seen: seen <= number, where)

    def at_least(self, number: int, where: Filter | None = None) -> R:
        return self._counted(f"at least {number}", lambda seen: seen >= number, where)

    @_may_refuse
    def each(self, subset: Subset) -> R:
        """There is at least one object, and all hold these fields."""
        _refuse_empty(subset)

        def explain(found: list[Object], reading: Reading) -> Details:
            odd = [obj for obj in found if match_filter(subset, obj, reading.schema) is not Match.YES] or found
            lines = [line for obj in odd[:_LISTED] for line in reading.fields(subset, obj, named=True)]
            return lines or ["there are none"]

        holds = Counting(subset, lambda matching, members: 0 < members == matching)
        return self._run(Check("each have these fields", holds, explain, subset))

    @_may_refuse
    def satisfies(self, check: Callable[[list[Object]], object]) -> R:
        """The function, given all the objects, passes its asserts or returns true."""
        _refuse_uncallable(check, "each")
        return self._run(
            Check(
                f"satisfy {title_of(check)}",
                lambda found, reading: reading.accepts(reading.ask(check, found).match),
                lambda found, reading: [reading.ask(check, [*found]).reason or "they do", *_listing(found)],
            )
        )

    @_may_refuse
    def _counted(self, wanted: int | str, accepts: Callable[[int], bool], where: Filter | None) -> R:
        if where is not None:
            refuse_malformed_filter(where)

        def seen(found: list[Object], reading: Reading) -> int:
            return len(found) if where is None else sum(reading.passes(where, obj) for obj in found)

        def explain(found: list[Object], reading: Reading) -> Details:
            count = seen(found, reading)
            text = f"wanted {wanted}, seen {count}"
            return [Detail(text=text, wanted=wanted, seen=count, as_wanted=accepts(count)), *_listing(found)]

        test = Counting(where, lambda matching, _: accepts(matching))
        claim = f"number {wanted}" if where is None else f"number {wanted} ({name_of_filter(where)})"
        return self._run(Check(claim, test, explain, where=where))


def _summary(obj: Object) -> str:
    facts = [
        dig(obj, "status", "phase"),
        (node := dig(obj, "spec", "nodeName")) and f"on {node}",
        dig(obj, "metadata", "deletionTimestamp") and "terminating",
    ]
    return " ".join([describe(obj), *(str(fact) for fact in facts if fact)])


def _listing(found: list[Object]) -> list[str]:
    more = [f"and {len(found) - _LISTED} more"] if len(found) > _LISTED else []
    return [*(_summary(obj) for obj in found[:_LISTED]), *more] or ["none exists"]


def _refuse_empty(subset: Subset) -> None:
    if not isinstance(subset, Mapping) or not subset:
        raise BadInput(f"expected a mapping with at least one field to match, not {subset!r}")
    refuse_malformed(subset)


def _refuse_uncallable(check: object, alternative: str) -> None:
    if not callable(check):
        raise BadInput(f"satisfies takes a function, not a {type(check).__name__}; for fields, use {alternative}")
