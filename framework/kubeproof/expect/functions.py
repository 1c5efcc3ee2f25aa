"""What a user's function says of a state: by its asserts, or by what it returns."""

import dis
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from kubeproof.errors import BadInput
from kubeproof.expect.matching import Match

_COMPARISONS = ("COMPARE_OP", "CONTAINS_OP", "IS_OP")


@dataclass(frozen=True)
class Answer:
    match: Match
    reason: str


_PLAIN = {True: Answer(Match.YES, ""), False: Answer(Match.NO, "it returned False")}


def ask(function: Callable[[Any], object], value: object) -> Answer:
    try:
        result = function(value)
    except AssertionError as error:
        return Answer(Match.NO, str(error) or "an assert failed")
    if result is True or result is False:
        return _PLAIN[result]
    if result is None:
        return _meaning_of_none(function, value)
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isasyncgen(result) or isinstance(result, Iterator) or callable(result):
        raise BadInput(
            f"{title_of(function)} returned a {type(result).__name__}, which is true whatever the state; "
            "write a plain function that asserts or returns a bool"
        )
    if isinstance(result, list | tuple | set | frozenset) and result:
        if not any(result):
            return _returned(Match.NO, result)
        if any(each is False or each is None for each in result):
            return _returned(Match.UNSURE, result, "; use all() or any()")
    if result in ("False", "Unknown"):  # A condition's status.
        return _returned(Match.UNSURE, result, "; compare it with what you want")
    return _returned(Match.of(result), result)


def title_of(function: Callable[[Any], object]) -> str:
    name = name_of_function(function)
    return f'"{name}"' if name else "the function"


def name_of_function(function: Callable[[Any], object]) -> str | None:
    name: str = getattr(function, "__name__", "<lambda>")
    return None if name == "<lambda>" else name.strip("_").replace("_", " ")


def _returned(match: Match, result: object, advice: str = "") -> Answer:
    return Answer(match, "" if match is Match.YES else f"it returned {result!r}{advice}")


def _meaning_of_none(function: Callable[[Any], object], value: object) -> Answer:
    """It is the end of a function that could have objected, or else an answer such as dict.get's."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or _tail_calls(code):
        code = _origin_of_none(function, value)
    if code is None or (constants := _returned_constants(code)) is None:
        return _returned(Match.NO, None)
    if constants - {"None", "False"}:
        if _raises(code):
            return _returned(Match.UNSURE, None, " after its asserts, and returns True elsewhere; end it with a return")
        return _returned(Match.NO, None)
    if _drops_a_comparison(code) and not _raises(code):
        raise BadInput(f"{title_of(function)} compares, and neither asserts nor returns the result")
    return _PLAIN[True]  # It has no way to agree but to reach its end.


def _origin_of_none(function: Callable[[Any], object], value: object) -> CodeType | None:
    """Call it again to see whose None it hands on, as a partial, a decorator or `return helper(obj)` does."""
    returns: list[tuple[CodeType, int] | None] = []

    def note(frame: FrameType, event: str, _: object) -> None:
        if event in ("return", "c_return"):
            returns.append((frame.f_code, frame.f_lasti) if event == "return" else None)

    profiler: Any = sys.getprofile()
    sys.setprofile(note)
    try:
        function(value)
    except AssertionError:
        return None
    finally:
        sys.setprofile(profiler) if profiler is None or callable(profiler) else profiler.enable()
    for returned in reversed(returns):
        if returned is None or returned[1] not in _tail_calls(returned[0]):
            return returned and returned[0]
    return None


@cache
def _returned_constants(code: CodeType) -> frozenset[str] | None:
    """None if it may return anything else."""
    if code.co_name == "<lambda>":
        return None
    constants = set()
    for before, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST":
            constants.add(instruction.argrepr)
        elif instruction.opname == "RETURN_VALUE":
            if instruction.is_jump_target or "CONST" not in before.opname:
                return None
            constants.add(before.argrepr)
    return frozenset(constants)


@cache
def _raises(code: CodeType) -> bool:
    return any(each.opname == "RAISE_VARARGS" for each in dis.get_instructions(code))


@cache
def _drops_a_comparison(code: CodeType) -> bool:
    pairs = pairwise(each.opname for each in dis.get_instructions(code))
    return any(first in _COMPARISONS and then == "POP_TOP" for first, then in pairs)


@cache
def _tail_calls(code: CodeType) -> frozenset[int]:
    """The offsets at which it returns what a call has just returned."""
    pairs = pairwise(dis.get_instructions(code))
    returns = [(first, then) for first, then in pairs if then.opname == "RETURN_VALUE" and not then.is_jump_target]
    return frozenset(then.offset for first, then in returns if first.opname.startswith("CALL"))
