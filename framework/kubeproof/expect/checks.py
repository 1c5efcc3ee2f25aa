"""What can be asked of an object or a selection. `eventually`, `always` and `never` decide when."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kubeproof.api import Object, describe, dig
from kubeproof.errors import BadInput
from kubeproof.expect.matching import compare, matches
from kubeproof.expect.subjects import Filter, name_of_filter, passes

R = TypeVar("R")
Subset = Mapping[str, Any]
_LISTED = 6


@dataclass(frozen=True)
class Check:
    claim: str
    holds: Callable[[list[Object]], bool]
    explain: Callable[[list[Object]], list[str]]
    """What was seen against what was wanted."""
    wanted: Subset | None = None


class ObjectChecks(Generic[R]):
    def __init__(self, run: Callable[[Check], R]) -> None:
        self._run = run

    def has(self, subset: Subset) -> R:
        """The object exists and holds at least these fields."""
        _refuse_empty(subset)
        return self._run(
            Check(
                "have these fields",
                lambda found: bool(found) and matches(subset, found[0]),
                lambda found: _fields(subset, found[0]) if found else ["it does not exist"],
                subset,
            )
        )

    def satisfies(self, check: Callable[[Object], object]) -> R:
        """The object exists, and the function's asserts pass or it returns true."""
        return self._run(
            Check(
                f"satisfy {_title(check)}",
                lambda found: bool(found) and _objection(check, found[0]) is None,
                lambda found: (
                    (_objection(check, found[0]) or "it does").splitlines() if found else ["it does not exist"]
                ),
            )
        )

    def exists(self) -> R:
        return self._run(Check("exist", bool, _listing))

    def gone(self) -> R:
        return self._run(Check("be gone", lambda found: not found, _listing))


class SelectionChecks(Generic[R]):
    def __init__(self, run: Callable[[Check], R]) -> None:
        self._run = run

    def count(self, number: int, where: Filter | None = None) -> R:
        """Exactly this many objects, or this many that pass a filter."""
        return self._counted(f"number {number}", lambda seen: seen == number, where)

    def at_most(self, number: int, where: Filter | None = None) -> R:
        return self._counted(f"number at most {number}", lambda seen: seen <= number, where)

    def at_least(self, number: int, where: Filter | None = None) -> R:
        return self._counted(f"number at least {number}", lambda seen: seen >= number, where)

    def each(self, subset: Subset) -> R:
        """There is at least one object, and all hold these fields."""
        _refuse_empty(subset)

        def explain(found: list[Object]) -> list[str]:
            odd = [obj for obj in found if not matches(subset, obj)] or found
            lines = [f"{describe(obj)}: {line}" for obj in odd[:_LISTED] for line in _fields(subset, obj)]
            return lines or ["there are none"]

        return self._run(
            Check(
                "each have these fields", lambda found: bool(found) and all(matches(subset, o) for o in found), explain
            )
        )

    def satisfies(self, check: Callable[[list[Object]], object]) -> R:
        """The function, given all the objects, passes its asserts or returns true."""
        return self._run(
            Check(
                f"satisfy {_title(check)}",
                lambda found: _objection(check, found) is None,
                lambda found: [*(_objection(check, found) or "they do").splitlines(), *_listing(found)],
            )
        )

    def _counted(self, claim: str, accepts: Callable[[int], bool], where: Filter | None) -> R:
        def seen(found: list[Object]) -> int:
            return len(found) if where is None else sum(passes(where, obj) for obj in found)

        return self._run(
            Check(
                claim if where is None else f"{claim} ({name_of_filter(where)})",
                lambda found: accepts(seen(found)),
                lambda found: [f"wanted {claim.removeprefix('number ')}, seen {seen(found)}", *_listing(found)],
            )
        )


def summary(obj: Object) -> str:
    facts = [
        dig(obj, "status", "phase"),
        (node := dig(obj, "spec", "nodeName")) and f"on {node}",
        dig(obj, "metadata", "deletionTimestamp") and "terminating",
    ]
    return " ".join([describe(obj), *(str(fact) for fact in facts if fact)])


def _listing(found: list[Object]) -> list[str]:
    more = [f"and {len(found) - _LISTED} more"] if len(found) > _LISTED else []
    return [*(summary(obj) for obj in found[:_LISTED]), *more] or ["none exists"]


def _fields(subset: Subset, obj: Object) -> list[str]:
    return [str(field) for field in sorted(compare(subset, obj), key=lambda field: field.matches)]


def _objection(check: Callable[[Any], object], value: object) -> str | None:
    try:
        result = check(value)
    except AssertionError as error:
        return str(error) or "an assert failed"
    except LookupError as error:  # Typically a status that is not there yet.
        return f"{type(error).__name__}: {error}"
    # A lambda cannot assert, so its None is an answer, such as that of dict.get.
    if result or (result is None and getattr(check, "__name__", "") != "<lambda>"):
        return None
    return f"it returned {result!r}"


def _title(check: Callable[[Any], object]) -> str:
    name = name_of_filter(check)
    return "the function" if name == "filtered" else f'"{name}"'


def _refuse_empty(subset: Subset) -> None:
    if not isinstance(subset, Mapping) or not subset:
        raise BadInput(f"expected a mapping with at least one field to match, not {subset!r}")
