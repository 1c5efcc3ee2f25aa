"""What a YAML scalar means to kubectl, which reads it with go-yaml v2 and sends it on as JSON.

That is neither YAML 1.1 nor 1.2, so no Python library has its rules. The tests compare these with kubectl itself.
"""

import base64
import ctypes
import math
import re
from decimal import Decimal
from typing import TypeAlias

Scalar: TypeAlias = str | int | float | bool | None

STANDARD = "tag:yaml.org,2002:"
_WORDS: dict[str, Scalar] = {
    word: value
    for value, words in (
        (True, "y Y yes Yes YES true True TRUE on On ON"),
        (False, "n N no No NO false False FALSE off Off OFF"),
        (None, "~ null Null NULL"),
        (math.nan, ".nan .NaN .NAN"),
        (math.inf, ".inf .Inf .INF +.inf +.Inf +.INF"),
        (-math.inf, "-.inf -.Inf -.INF"),
    )
    for word in words.split()
}
_INTEGERS = (
    (re.compile(r"([-+]?)([1-9][0-9]{0,19})"), 10),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
    (re.compile(r"([-+]?)(0)"), 10),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].*)?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_INT64 = range(-(2**63), 2**63)


def plain(text: str) -> Scalar:
    """The value of a scalar that has neither quotes nor a tag."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if text[0] not in "+-.0123456789" or (text[0] == "." and _STRAY_UNDERSCORE.search(text)):
        return text
    digits = text.replace("_", "")
    for pattern, base in _INTEGERS:
        if found := pattern.fullmatch(digits):
            number = int(found[1] + found[2], base)
            if number in _INT64 or (not found[1] and number < 2**64):
                return number
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def tagged(tag: str, text: str) -> Scalar:
    """A tag that means nothing to kubectl leaves the text as it is."""
    name, value = tag.removeprefix(STANDARD) if tag.startswith(STANDARD) else "", plain(text)
    if name == "binary":
        try:
            content = base64.b64decode(re.sub("[\r\n]", "", text), validate=True)
        except ValueError:
            raise ValueError("this !!binary is not base64") from None
        return sendable_text(content.decode(errors="surrogateescape"))
    if name == "float" and type(value) is int and value in _INT64:
        return float(value)
    if name == "timestamp" and _DATE.fullmatch(text):
        return text
    if name not in ("bool", "int", "float", "null", "timestamp"):
        return text
    if name != ("null" if value is None else type(value).__name__):
        raise ValueError(f"this is not a !!{name}")
    return value


def as_value(scalar: Scalar) -> Scalar:
    """What reaches the server, where 2.0 is an integer and whatever exceeds 64 bits is a float."""
    if type(scalar) is int and scalar not in _INT64:
        scalar = float(Decimal(scalar))
    if not isinstance(scalar, float):
        return scalar
    if not math.isfinite(scalar):
        raise ValueError(f"JSON has no number {scalar}; if this is text, put it in quotes")
    whole = int(Decimal(repr(scalar)))
    return whole if scalar.is_integer() and whole in _INT64 else scalar


def as_key(key: object) -> str:
    """JSON's keys are text, so `on` becomes "true" and 1.10 becomes "1.1"."""
    if isinstance(key, str):
        return key
    if isinstance(key, float):
        return _float_key(ctypes.c_float(key).value)
    if isinstance(key, int) and key in _INT64:
        return str(key).lower()
    raise ValueError("this cannot be a key in JSON; if it is text, put it in quotes")


def sendable_text(text: str) -> str:
    return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def _float_key(single: float) -> str:
    """Go's %g of a 32-bit float: the fewest digits that still name it."""
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{decimals}e}" for decimals in range(9))
    shortest = next(each for each in spellings if ctypes.c_float(float(each)).value == single)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
