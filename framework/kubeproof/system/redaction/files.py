"""The secrets in a configuration file, whichever its format. It may be a template, so it is not parsed."""

import contextlib
import html
import json
import re
from collections.abc import Iterator

from kubeproof.system.redaction.names import is_reference, is_secret_setting
from kubeproof.system.redaction.shapes import NO_VALUE, Span

_HINT = re.compile(r"pass|pw|secret|token|key|cred|salt|auth|cookie", re.IGNORECASE)
_NAME = r"(?P<name>[\w.-]{1,200}+)"
_START = r"^[ \t]*+(?:- |export |[#;] ?)?"
_QUOTED = r'''"""\n?(?P<triple>[^"]++)"""|"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>(?:[^'\n]|'')*+)\''''
_TEXT = r"\s*+(?:<!\[CDATA\[(?P<data>.{1,4096}?)\]\]>|(?P<text>[^<]{1,8192}+))\s*+</"
_ARGUMENT = rf"[ \t]++(?:{_QUOTED}|(?P<word>[^\s=:]\S*+))[ \t;\r]*+$"
_LONE_WORD = r"(?i:(?:pass|password|token|secret|credential|cred)s?)"
_SENTENCE = rf"\A{_LONE_WORD}: .*+\Z"
_SETTINGS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # INI, properties, TOML, YAML and JSON.
        rf"""(?<![\w.-]){_NAME}["']?[ \t]*+(?:=>?|:)[ \t]*+(?:{_QUOTED})""",
        rf"""(?!{_SENTENCE}){_START}{_NAME}[ \t]*+(?:=(?!=)|:(?!//))[ \t]*+(?P<bare>[^\s"'|>{{\[].*+)""",
        rf"^(?P<indent> *+){_NAME}: [|>][-+]?\r?\n(?P=indent) ++(?P<block>.++(?:\n(?P=indent) .*+)*+)",
        # Redis, Mosquitto, netrc and their like. A lone word such as "password" also starts sentences.
        rf"^[ \t]*+(?!{_LONE_WORD} )(?P<name>[a-z_-]++){_ARGUMENT}",
        rf"(?:(?<=\n)[ \t]*+|\blogin \S++ )(?P<name>password){_ARGUMENT}",
        rf"^[ \t]*+sentinel (?P<name>auth-pass) \S++ (?:{_QUOTED}|(?P<word>\S++))",
        # XML.
        rf"<(?:\w++:)?{_NAME}(?: [^<>]*+)?(?<!/)>{_TEXT}",
        rf"""\b(?:name|key)=["']{_NAME}["'](?:\s++value=(?:{_QUOTED})|>{_TEXT})""",
        rf"<name>{_NAME}</name>\s*+<value>{_TEXT}",
    )
]
_COMMENT = re.compile(r"[ \t][#;]")
_COMPUTED = re.compile(r"\$[({]|\{\{|%\(|<%|`|\$[A-Za-z_]+$|[a-z_][\w.]*+[(\[].*[)\]];?$")


def settings_in(text: str) -> Iterator[tuple[str, Span]]:
    """The name of each setting that holds a secret, and the place of its value. Places may overlap."""
    for pattern in _SETTINGS if _HINT.search(text) else ():
        for found in pattern.finditer(text):
            group = found.lastgroup or 0
            value = found[group].rstrip().removesuffix(";" if group == "word" else "")
            if is_secret_setting(found["name"]) and _is_literal(_COMMENT.split(value)[0].rstrip()):
                yield found["name"], (found.start(group), found.start(group) + len(value))


def readings(value: str) -> set[str]:
    """What a program may make of it, by the rules of one format or another."""
    uncommented = _COMMENT.split(value)[0].rstrip()
    found = {value, uncommented, uncommented.rstrip(",;"), html.unescape(value), value.replace("''", "'")}
    if "\\" in value:
        found.add(re.sub(r"\\(.)", r"\1", value))
        with contextlib.suppress(ValueError):
            found.add(json.loads(f'"{value}"'))
    return found | {*map(str.strip, value.splitlines())}


def _is_literal(value: str) -> bool:
    return value.lower() not in (*NO_VALUE, "yes", "no", "on", "off", "~") and not (
        is_reference(value) or _COMPUTED.match(value)
    )
