"""Keeping secrets out of all that kubeproof prints or stores."""

import base64
import binascii
import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kubeproof.api import Object, dig

if TYPE_CHECKING:
    from kubeproof.targets.target import Target

REDACTED = "[redacted]"
_SHORTEST = 4  # Blanking every "1" or "yes" would shred the report, and so give the value away.
_SHORTEST_INHERITED = 8  # An environment has many a USE_TOKEN=true.
_ELISION = "..."  # pytest shortens a long value to its two ends, either of which may be part of a secret.
_LONGEST_PIECE = 1200
_SECRET_SHAPES = re.compile(
    r"(?i:(?<=bearer ))[\w.~+/=-]{8,}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # A JSON web token.
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----",
    re.DOTALL,
)
_SENSITIVE_VARIABLE = re.compile(r"PASSW(OR)?D|SECRET|TOKEN|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY", re.IGNORECASE)


class Redactor:
    def __init__(self) -> None:
        self._values: set[str] = set()

    def learn(self, value: str) -> None:
        """From now on, hide this value in each form in which it is likely to be printed."""
        if len(value.strip()) >= _SHORTEST:
            lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _SHORTEST]
            forms = (
                value.strip(),
                json.dumps(value)[1:-1],
                json.dumps(value, ensure_ascii=False)[1:-1],
                repr(value)[1:-1],
                repr(value.encode())[2:-1],
                base64.b64encode(value.encode()).decode(),
            )
            self._values.update(forms, lines)

    def learn_from(self, obj: Object) -> None:
        """Learn a Secret's values, or the passwords and tokens in any other object's environment variables."""
        for value in _secret_values(obj) if obj.get("kind", "Secret") == "Secret" else _sensitive_variables(obj):
            self.learn(value)

    def text(self, text: str) -> str:
        text = _SECRET_SHAPES.sub(REDACTED, text)
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, REDACTED)
        pieces = text.split(_ELISION)
        for number in range(len(pieces) - 1):
            before, after = pieces[number : number + 2]
            if cut := max((_overlap(before, value) for value in self._values), default=0):
                pieces[number] = before[:-cut] + REDACTED
            if cut := max((_overlap(value, after) for value in self._values), default=0):
                pieces[number + 1] = REDACTED + after[cut:]
        return _ELISION.join(pieces)


def redactor_for(target: "Target | None") -> Redactor:
    """One that knows the secrets that the operator was started with, and may print."""
    sources = [dict(os.environ), *(each.env for each in (target.configurations.values() if target else ()))]
    if target and target.file.run.process:
        sources.append(target.file.run.process.env)
    redactor = Redactor()
    for source in sources:
        for name, value in source.items():
            if len(value) >= _SHORTEST_INHERITED and _SENSITIVE_VARIABLE.search(name):
                redactor.learn(value)
    return redactor


def _overlap(left: str, right: str) -> int:
    """The length of the longest end of `left` with which `right` begins."""
    lengths = range(min(len(left), len(right), _LONGEST_PIECE), _SHORTEST - 1, -1)
    return next((length for length in lengths if left.endswith(right[:length])), 0)


def without_secrets(obj: Object) -> Object:
    """An object fit to show: a Secret keeps only its keys, however short its values."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    if obj["kind"] != "Secret":
        return {**obj, "metadata": metadata}
    if "annotations" in metadata:  # kubectl keeps a copy of the whole Secret in one.
        metadata["annotations"] = dict.fromkeys(metadata["annotations"], REDACTED)
    return {**obj, "metadata": metadata, "data": dict.fromkeys(obj.get("data") or {}, REDACTED)}


def _secret_values(secret: Object) -> Iterator[str]:
    for field in ("stringData", "data"):
        values = dig(secret, field)
        for value in values.values() if isinstance(values, dict) else ():
            if value is not None:
                yield str(value)
                if field == "data":
                    with contextlib.suppress(binascii.Error, ValueError):
                        yield base64.b64decode(str(value)).decode()


def _sensitive_variables(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _sensitive_variables(each)
    elif isinstance(value, dict):
        if isinstance(value.get("value"), str) and _SENSITIVE_VARIABLE.search(str(value.get("name"))):
            yield value["value"]
        yield from _sensitive_variables(list(value.values()))
