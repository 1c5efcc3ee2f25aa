"""The secrets in an object, a patch or an environment."""

import base64
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from kubeproof.system.redaction.caching import remembered
from kubeproof.system.redaction.files import readings, settings_in
from kubeproof.system.redaction.names import (
    is_about_a_secret,
    is_reference,
    is_secret_field,
    is_secret_setting,
    is_secret_variable,
    may_name_an_object,
)
from kubeproof.system.redaction.shapes import Span, secret_spans

_SHORTEST_INHERITED = 8  # A shell has many a USE_TOKEN=1234.
_SHORTEST_SHAPE = 9
_LEAST_NUMBER = 100_000  # A smaller one is more likely a count of tokens.
_ENV_VALUE = re.compile(r"/env/\d+/value$")
DATA_FIELDS = ("data", "stringData", "binaryData")


class Secret(NamedTuple):
    value: str
    is_named: bool
    """Its name says that it is a password or the like. A Secret also holds hosts, users and whole files."""


def secrets_in(body: object, kind: object = None) -> Iterator[Secret]:
    """`kind` is for a body that does not state its own, as a patch or an item of a list."""
    if not isinstance(body, Mapping):
        yield from _anywhere(body)
        return
    kind = body.get("kind", kind)
    if isinstance(kind, str) and kind.endswith("List") and isinstance(body.get("items"), list):
        for item in body["items"]:
            yield from secrets_in(item, kind.removesuffix("List"))
    elif kind in ("Secret", "ConfigMap"):
        for field in DATA_FIELDS:
            is_encoded = field == ("data" if kind == "Secret" else "binaryData")
            yield from _entries(body.get(field), is_all_secret=kind == "Secret", is_encoded=is_encoded)
        yield from _anywhere(body.get("metadata"))
    elif kind != "CustomResourceDefinition":
        yield from _anywhere(body)


def bodies_in_json_patch(operations: list[Any], patched: object) -> Iterator[object]:
    """A patch names a variable only by its place in `patched`. If that does not tell, the value counts as secret."""
    for operation in operations:
        if isinstance(operation, Mapping) and "value" in operation:
            path, body = str(operation.get("path")), operation["value"]
            steps = [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
            if _ENV_VALUE.search(path):
                body = {"name": _at(patched, [*steps[:-1], "name"]) or "PASSWORD", "value": body}
            else:
                for step in reversed(steps):
                    body = {step: body}
            yield body


def secrets_in_values(values: object) -> Iterator[Secret]:
    """A chart's. A template may put any of them in a variable, and a whole mapping in a Secret."""
    yield from _anywhere(values)
    stack = [("", "", values)]
    while stack:
        parent, name, value = stack.pop()
        if isinstance(value, dict):
            stack += [(name, str(key), each) for key, each in value.items()]
        elif isinstance(value, list):
            stack += [(parent, name, each) for each in value]
        elif (text := _as_text(value)) and not is_reference(text):
            own = parent if name == "value" else name
            if is_secret_setting(own):
                yield Secret(text, not may_name_an_object(own))
            elif is_secret_setting(parent) and not is_about_a_secret(name):
                yield Secret(text, False)


def secrets_in_environment(variables: Mapping[str, str]) -> Iterator[Secret]:
    for name, value in variables.items():
        if len(value) >= _SHORTEST_INHERITED:
            yield from secrets_in_variable(name, value)


def secrets_in_variable(name: str, value: str) -> Iterator[Secret]:
    if holds_secret(name, value):
        yield Secret(value, not may_name_an_object(name))
    else:
        yield from secrets_in_text(value)


def holds_secret(name: object, value: object) -> bool:
    is_text = isinstance(value, str) and value not in ("", "true", "false")
    return is_text and is_secret_variable(str(name)) and not is_reference(str(value))


@remembered
def secrets_in_text(text: str) -> tuple[Secret, ...]:
    if not _may_embed(text):
        return ()
    secrets = [Secret(text[start:end], True) for start, end in secret_spans(text)]
    for name, (start, end) in settings_in(text):
        secrets += (Secret(value, not may_name_an_object(name)) for value in readings(text[start:end]))
    return tuple(secrets)


@remembered
def embedded_spans(text: str) -> tuple[Span, ...]:
    """The places of the secrets in a field's text, which may be a whole file."""
    if not _may_embed(text):
        return ()
    return (*secret_spans(text), *(span for name, span in settings_in(text) if not may_name_an_object(name)))


def is_secret_argument(flag: object, argument: object) -> bool:
    is_flag = isinstance(flag, str) and flag.startswith("--") and "=" not in flag
    return is_flag and isinstance(argument, str) and not argument.startswith("-") and any(secret_spans(f"{flag} 'x'"))


def _may_embed(text: str) -> bool:
    return len(text) >= _SHORTEST_SHAPE and any(sign in text for sign in ":= \t<")


def _as_text(value: object) -> str | None:
    return (
        value if isinstance(value, str) else str(value) if isinstance(value, int) and value >= _LEAST_NUMBER else None
    )


def _entries(entries: object, *, is_all_secret: bool, is_encoded: bool) -> Iterator[Secret]:
    for key, value in entries.items() if isinstance(entries, Mapping) else [("", entries)]:
        if value is None or callable(value):
            continue
        text = decoded(str(value)) if is_encoded else str(value)
        if is_all_secret:
            yield Secret(text, is_secret_variable(str(key)))
        else:
            yield from secrets_in_variable(str(key), text)


def decoded(text: str) -> str:
    """What is not base64 was probably meant for stringData."""
    try:
        data = base64.b64decode(text)
    except ValueError:
        return text
    return data.decode(errors="surrogateescape") if base64.b64encode(data).decode() == text else text


def _anywhere(value: object) -> Iterator[Secret]:
    stack, seen = [value], set()
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield from secrets_in_text(value)
            continue
        if id(value) in seen:  # A body that contains itself is refused only when it is encoded.
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            stack += value
            for flag, argument in pairwise(value):
                if isinstance(flag, str) and flag.startswith("--") and "=" not in flag and isinstance(argument, str):
                    yield from secrets_in_text(f"{flag} {argument!r}")
        elif isinstance(value, dict) and value.get("kind") in ("Secret", "ConfigMap"):
            yield from secrets_in(value)
        elif isinstance(value, dict):
            if isinstance(value.get("value"), str | int) and "name" in value:
                yield from secrets_in_variable(str(value["name"]), str(value["value"]))
            for key, each in value.items():
                if is_secret_field(str(key)) and (text := _as_text(each)) and not is_reference(text):
                    yield Secret(text, not may_name_an_object(str(key)))
                elif key != "managedFields":
                    stack.append(each)


def _at(value: Any, steps: list[str]) -> object:
    try:
        for step in steps:
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        return None
    return value
