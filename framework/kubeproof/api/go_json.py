"""One JSON value, read as kubectl sends it on."""

import json
from typing import Any, NoReturn

from kubeproof.api import scalars
from kubeproof.api.objects import Object
from kubeproof.api.yaml_limits import DEEPEST, TOO_DEEP

_LONGEST_INTEGER = 400  # Python refuses to read a very long one, and as a float this is already infinite.


def load(text: str, start: int, *, strict: bool) -> tuple[Any, int]:
    """The value at `start`, and where it ends. Raises JSONDecodeError if it is not JSON, and ValueError if refused."""

    def refuse_constant(name: str) -> NoReturn:
        raise json.JSONDecodeError(f"JSON has no {name}", text, text.index(name, start))

    def build(value: Any, depth: int) -> Any:
        if not isinstance(value, tuple | list):
            return scalars.sendable_text(value) if isinstance(value, str) else scalars.as_value(value)
        if depth > DEEPEST:
            raise ValueError(TOO_DEEP)
        if isinstance(value, list):
            return [build(each, depth + 1) for each in value]
        mapping: Object = {}
        for key, each in value:
            if strict and key in mapping:
                raise ValueError(f"the key {key!r} is repeated")
            mapping[scalars.sendable_text(key)] = build(each, depth + 1)
        return mapping

    def integer(digits: str) -> int | float:
        return int(digits) if len(digits) < _LONGEST_INTEGER else float(digits)

    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=refuse_constant, parse_int=integer)
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return build(value, 1), end
