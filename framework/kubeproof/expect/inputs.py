"""What a user's function reads besides its argument, so that it need not be asked again about an unchanged object."""

import builtins
import dis
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any

_CONSTANTS = (str, bytes, int, float, bool, type(None))
_PLAIN_BUILTINS = (
    *(all, any, bool, dict, float, int, isinstance, len, list, max, min, set, sorted, str, sum, tuple),
    *(AssertionError, IndexError, KeyError, TypeError, ValueError),
)
_REACHES_OUT = ("IMPORT_NAME", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")


class _MayChange(Exception):
    pass


def inputs_of(function: Callable[[Any], object]) -> list[tuple[type, object]] | None:
    """The constants and functions that it reaches by name. None if it may read anything else, such as a clock.

    While these stay equal, so does its answer about any one object.
    """
    found: list[tuple[type, object]] = []
    try:
        _collect(function, found)
    except (_MayChange, KeyError, ValueError):  # The latter two are of a name that has no value yet.
        return None
    return found


def _collect(value: object, found: list[tuple[type, object]]) -> None:
    is_known = isinstance(value, FunctionType) and (FunctionType, value) in found
    found.append((type(value), value))
    if is_known or type(value) in _CONSTANTS or any(value is each for each in _PLAIN_BUILTINS):
        return
    if type(value) in (tuple, frozenset) and isinstance(value, tuple | frozenset):
        reached = [*value]
    elif isinstance(value, FunctionType) and not vars(value) and (names := _globals_in(value.__code__)) is not None:
        reached = [value.__globals__[name] if name in value.__globals__ else vars(builtins)[name] for name in names]
        reached += [cell.cell_contents for cell in value.__closure__ or ()]
        reached += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    else:
        raise _MayChange
    for each in reached:
        _collect(each, found)


@cache
def _globals_in(code: CodeType) -> tuple[str, ...] | None:
    """With those of its comprehensions and inner functions. None if it imports, or writes outside itself."""
    names: list[str] = []
    for each in dis.get_instructions(code):
        if each.opname in _REACHES_OUT or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars):
            return None
        if each.opname == "LOAD_GLOBAL":
            names.append(each.argval)
    for inner in (_globals_in(each) for each in code.co_consts if isinstance(each, CodeType)):
        if inner is None:
            return None
        names += inner
    return (*dict.fromkeys(names),)
