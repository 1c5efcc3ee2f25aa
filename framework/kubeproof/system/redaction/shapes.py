"""Secrets that the text around them gives away. No pattern here reads a stretch of text more than a few times."""

import re
from collections.abc import Iterable, Iterator

from kubeproof.system.redaction.names import is_reference, is_secret_field, is_secret_variable, may_name_an_object

Span = tuple[int, int]

_URL = re.compile(r"""://[^\s/:@"']*+:([^\s/"]+)@""")
_GO_DSN = re.compile(r""":([^\s:"'@]++)@(?:tcp|unix)\(""")
_AUTHORIZATION = re.compile(r"(?:[Bb]earer|BEARER|Basic) (?![A-Za-z][a-z]*+(?![\w+/=-]))([\w.~+/=-]{8,}+)")
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8,}+(\.[\w-]{8,}+\.[\w-]*+)?")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z ]{0,30}PRIVATE KEY-----|(?:(?:\s|\\+[nr])*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_QUOTE = r"""(?:\\{0,3}["'])"""
_NAME_END = re.compile(
    r"(?P<name>(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?)(?:[_-]?(?:base|data|id|[0-9]{1,2}))?)"
    rf"(?:(?P<variable>{_QUOTE}?,?\s{{0,40}}+{_QUOTE}?value{_QUOTE}?: ?)"
    rf"|(?P<flag> |{_QUOTE}, ?)|{_QUOTE}?(?P<sign>=(?!=)|: ?))"
)
_NAME_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_LONGEST_NAME = 64
_VALUE = re.compile(
    r"""\\{1,3}"(?P<escaped>[^"\\\n]*+)|"(?P<double>(?:[^"\\\n]|\\.)*+)|b?'(?P<single>(?:[^'\\\n]|\\.)*+)"""
    r"""|(?P<bare>[^\s"'\\&,;{(<|>][^\s"'\\&]*+)"""
)
NO_VALUE = ("true", "false", "null", "none", "nil", "nothing", "", "[", "[]")
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}  # str.lower() can change a text's length.


def secret_spans(text: str) -> Iterator[Span]:
    for pattern in (_URL, _AUTHORIZATION, _GO_DSN):
        yield from (found.span(1) for found in pattern.finditer(text) if not is_reference(found[1]))
    yield from (found.span() for found in _WEB_TOKEN.finditer(text) if found[1])
    yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    yield from _assigned(text)


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, and without overlaps."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def between(text: str, spans: Iterable[Span]) -> Iterator[str]:
    position = 0
    for start, end in merged(spans):
        yield text[position:start]
        position = end
    yield text[position:]


def _assigned(text: str) -> Iterator[Span]:
    """As in --password=VALUE, --password VALUE, DB_PASS=VALUE, "password": "VALUE" and a container's `env`."""
    lowered, position = text.lower() if text.isascii() else text.translate(_ASCII_LOWER), 0
    while found := _NAME_END.search(lowered, position):
        position = found.end()
        before = text[max(0, found.start() - _LONGEST_NAME) : found.end("name")]
        name = before[len(before.rstrip(_NAME_LETTERS)) :]
        if found["variable"]:
            is_secret = is_secret_variable(name)
        elif name.startswith("--"):
            is_secret = is_secret_field(name) if may_name_an_object(name) else is_secret_variable(name)
        else:
            is_secret = not found["flag"] and is_secret_field(name)
        if not is_secret or not (value := _VALUE.match(text, position)):
            continue
        start, position = value.span(value.lastgroup or 0)
        end = position
        if value["bare"] and not is_reference(value["bare"]):
            end = start + len(value["bare"].rstrip(",;})"))
            # "invalid token: it has expired" is prose, and a flag may be followed by the next.
            is_prose = (found["sign"] or "").startswith(":") and _is_prose(name, text, start, position)
            if is_prose or (found["flag"] and value["bare"].startswith("-")):
                continue
        if text[start:end].lower() not in NO_VALUE and not is_reference(text[start:end]):
            yield start, end


def _is_prose(name: str, text: str, start: int, end: int) -> bool:
    word = text[start:end].rstrip(".,:;")
    return word.isalpha() and word.islower() and (text[end : end + 1] == " " or name.islower())
