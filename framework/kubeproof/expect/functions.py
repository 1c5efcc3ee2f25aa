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
        return _PLAIN[True] if _only_asserts(function, value) else _returned(Match.NO, None)
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isasyncgen(result) or isinstance(result, Iterator) or callable(result):
        raise BadInput(
            f"{title_of(function)} returned a {type(result).__name__}, which is true whatever the state; "
            "write a plain function that asserts or returns a bool"
        )
    if isinstance(result, list | tuple | set | frozenset) and any(each is False or each is None for each in result):
        return _returned(Match.UNSURE if any(result) else Match.NO, result, "; use all() or any()")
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


def _only_asserts(function: Callable[[Any], object], value: object) -> bool:
    """Whether its None is the end of a function that could have objected, and not an answer such as dict.get's."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or (_returns_answers(code) and _tail_calls(code)):
        code = _origin_of_none(function, value)
    if code is None or _returns_answers(code):
        return False
    if _drops_its_comparison(code):
        raise BadInput(f"{title_of(function)} compares, and neither asserts nor returns the result")
    return True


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
def _returns_answers(code: CodeType) -> bool:
    """A function whose only value is False has no way to agree but to reach its end."""
    if code.co_name == "<lambda>":
        return True
    for before, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST":
            source = instruction
        elif instruction.opname == "RETURN_VALUE":
            source = before
            if instruction.is_jump_target:
                return True
        else:
            continue
        if "CONST" not in source.opname or source.argrepr not in ("None", "False"):
            return True
    return False


@cache
def _drops_its_comparison(code: CodeType) -> bool:
    operations = [each.opname for each in dis.get_instructions(code)]
    is_dropped = any(first in _COMPARISONS and then == "POP_TOP" for first, then in pairwise(operations))
    return is_dropped and "RAISE_VARARGS" not in operations


@cache
def _tail_calls(code: CodeType) -> frozenset[int]:
    """The offsets at which it returns what a call has just returned."""
    pairs = pairwise(dis.get_instructions(code))
    return frozenset(
        then.offset
        for first, then in pairs
        if then.opname == "RETURN_VALUE" and first.opname.startswith("CALL") and not then.is_jump_target
    )
