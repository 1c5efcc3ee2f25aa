"""The ways in which a value is likely to be printed."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_LONGEST_ENCODED = 256  # A whole file is seldom put in a URL.
_PLAIN = re.compile(r"[A-Za-z0-9_.-]*")
_PERCENT = re.compile(r"%[0-9A-F]{2}")
# What is left as it is: by Python and in Go's queries, by Python's default, in Go's user info and paths, by JavaScript.
_URL_SAFE = ("", "/", "$&+,;=", "$&+=:@", "!*'()")
_GO_JSON = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&"}


def quoted(value: str) -> set[str]:
    """As it is, and inside the string literals of JSON, Go, Python and YAML."""
    if _PLAIN.fullmatch(value):
        return {value}
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    forms = {value, in_json, repr(value)[1:-1]}
    if len(value) <= _LONGEST_ENCODED:
        forms |= {json.dumps(value)[1:-1], in_json.translate(_GO_JSON), json.dumps(in_json, ensure_ascii=False)[1:-1]}
        forms |= {repr(value + '"')[1:-2], repr(in_json)[1:-1], value.replace("'", "''"), html.escape(value)}
    return forms | {repr(_bytes(value))[2:-1]}


def in_literals(value: str) -> set[str]:
    """The commonest of `quoted`, however long it is."""
    return {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}


def in_urls(value: str) -> set[str]:
    if len(value) > _LONGEST_ENCODED or _PLAIN.fullmatch(value):
        return set()
    data = _bytes(value)
    forms = {quote_plus(data), *(quote(data, safe) for safe in _URL_SAFE)}
    return forms | {_PERCENT.sub(lambda found: found[0].lower(), form) for form in forms}


def in_base64(value: str) -> str:
    return base64.b64encode(_bytes(value)).decode()


def encoded(value: str) -> Iterator[str]:
    """In hexadecimal, as Go prints bytes, and at any place within a longer text in base64, such as user:password."""
    data = _bytes(value)
    if len(data) <= _LONGEST_ENCODED:
        yield data.hex()
        yield f"[{' '.join(map(str, data))}]"
        yield base64.urlsafe_b64encode(data).decode()
        for skipped in range(3):
            yield base64.b64encode(data[skipped : len(data) - (len(data) - skipped) % 3]).decode()


def _bytes(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return value.encode(errors="replace")
