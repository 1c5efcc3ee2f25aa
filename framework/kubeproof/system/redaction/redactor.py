"""Hiding the secrets that are known, and those that a text itself gives away."""

import json
import re
import string
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from kubeproof.system.redaction import forms
from kubeproof.system.redaction.finding import Secret, decoded, secrets_in, secrets_in_text
from kubeproof.system.redaction.index import SHORTEST, Index
from kubeproof.system.redaction.names import is_common, is_secret_variable
from kubeproof.system.redaction.plain import Plain, Wording, plain_in
from kubeproof.system.redaction.shapes import Span, secret_spans
from kubeproof.system.redaction.stand_ins import StandIns

REDACTED = "[redacted]"
_SHORTEST_PART = 8  # Of a file in a Secret, unless the part is named like a password.
_DEEPEST_PART = 3
_READABLE = re.compile(r"\s|://|^[{\[]|^[a-z0-9-]++(?:\.[a-z0-9-]++)++(?::\d+)?$|^[a-z]++(?:-[a-z]++|-\d{1,4}+)++$")
_ENTRY = re.compile(r"""(?:- |export )?["']?([\w.-]++)["']?(?::$|: | ?= ?(?=[^=]))(.*)""")
_OPAQUE_WORD = re.compile(r"[A-Za-z0-9+_]{16,}+")
_SHORT_KEY = re.compile(r"""[\w.-]{0,7}["']?: ["']?""")
_NAME_LETTERS = string.ascii_lowercase + string.digits + "-"
_LONGEST_NAME = 253
_LINE_BREAKS = ("\\n", "\\r\\n")


class Redactor:
    def __init__(self, secrets: Iterable[Secret | Plain] = (), own_words: Callable[[], Container[str]] = set) -> None:
        """`own_words` gives those of kubeproof's own sentences."""
        self.names: set[str] = set()
        """Of objects. They stay readable even if a Secret holds them too, unless it does so as a password."""
        self._index = Index()
        self._known: set[Secret] = set()
        self._passwords: set[str] = set()
        self._pending = list(secrets)
        self._own_words = own_words
        self._readable = Wording()
        self._stand_ins = StandIns(self._spans, lambda value: self._is_readable(value, (0, len(value))))

    def learn(self, secrets: Iterable[Secret | Plain]) -> None:
        """From now on, hide these in each form in which they are likely to be printed, and show what is plain."""
        self._pending += secrets

    def keep_readable(self, value: object) -> None:
        """Of plain data that the user or kubeproof wrote, show all but the secrets, even if a Secret holds it too.

        What is anywhere a password by its name stays hidden.
        """
        self.learn([*secrets_in(value), *map(Plain, plain_in(value))])

    def with_stand_ins(self, value: Any) -> Any:
        """A copy of plain data with a made-up value of the same type for each secret, which `text` leaves alone."""
        self.learn(secrets_in(value))
        self._index_pending()
        return self._stand_ins.within(value)

    def learn_compared(self, left: object, right: object) -> None:
        """What was wanted in the place of a secret is one too."""
        self._index_pending()
        self.learn(list(self._counterparts(left, right, depth=8)))

    def text(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        self._index_pending()
        parts: list[str] = []
        position = 0
        for start, end in sorted(self._spans(text, spares_shown=True)):
            if not parts or (start > position and text[position:start] not in _LINE_BREAKS):
                parts += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def strings(self, value: Any) -> Any:
        """A copy of plain data, with each string redacted."""
        if isinstance(value, dict):
            return {key: self.strings(each) for key, each in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.strings, value))
        return self.text(value) if isinstance(value, str) else value

    def _index_pending(self) -> None:
        while self._pending:
            if isinstance(each := self._pending.pop(), Plain):
                self._readable.add(each.text)
            else:
                self._add(each, depth=0)

    def _spans(self, text: str, *, spares_shown: bool = False) -> list[Span]:
        known = [span for span in self._index.spans(text) if not self._is_readable(text, span)]
        known = [span for span in known if not (spares_shown and self._was_shown(text, span))]
        issued = self._stand_ins.issued
        return [span for span in (*known, *secret_spans(text)) if text[slice(*span)].strip("[]") not in issued]

    def _is_readable(self, text: str, span: Span) -> bool:
        piece = text[slice(*span)]
        if piece in self._passwords:
            return False
        if piece in self._stand_ins.kept:
            return not self._has_password(piece) and decoded(piece).strip() not in self._passwords
        if self._is_name(text, span) or (piece.isalpha() and piece in self._index and piece in self._own_words()):
            return True
        return self._readable.has(text, span) and not self._has_password(piece)

    def _was_shown(self, text: str, span: Span) -> bool:
        """It only resembles a piece of a secret, as does the rest of a file whose password has been replaced."""
        piece = text[slice(*span)]
        if piece in self._index or self._has_password(piece):
            return False
        key = _SHORT_KEY.match(piece)  # A piece is taken to reach back to the start of its line.
        starts = [span[0], *([span[0] + key.end()] if key else [])]
        return any(self._stand_ins.shown.has(text, (start, span[1])) for start in starts)

    def _has_password(self, text: str) -> bool:
        """In a shorter text it is found by itself."""
        return len(text) >= _SHORTEST_PART and any(password in text for password in self._passwords)

    def _add(self, secret: Secret, depth: int) -> None:
        if secret in self._known or secret.value in self._stand_ins.issued:
            return
        self._known.add(secret)
        value = secret.value.strip()
        if depth == 0 and len(secret.value) >= SHORTEST - 1:
            self._index.add(forms.in_base64(secret.value), is_opaque=True)
        if len(value) < SHORTEST or is_common(value):
            return
        is_readable = _READABLE.search(value) is not None
        is_document = "\n" in value or "://" in value or value[0] in "{["
        is_opaque = not is_readable or (secret.is_named and not is_document)
        if secret.is_named:
            self._passwords.add(value)
        is_whole = depth == 0 or secret.is_named
        for form in forms.quoted(value) | (forms.in_urls(value) if is_whole else set()):
            self._index.add(form, is_opaque=is_opaque)
        if is_whole and len(value) >= _SHORTEST_PART:
            for form in forms.encoded(value):
                self._index.add(form, is_opaque=True)
        if is_whole and "%" in value and depth < _DEEPEST_PART:  # It may have been found in a URL.
            self._add(secret._replace(value=unquote(value)), depth + 1)
        if is_readable and depth < _DEEPEST_PART:
            for part in _parts(value):
                if part.is_named or len(part.value) >= _SHORTEST_PART:
                    self._add(part, depth + 1)

    def _counterparts(self, left: object, right: object, depth: int) -> Iterator[Secret]:
        if isinstance(left, str | bytes) and isinstance(right, str | bytes):
            texts = [
                each.decode(errors="surrogateescape") if isinstance(each, bytes) else each for each in (left, right)
            ]
            if any(text.strip() in self._index and text not in self.names for text in texts):
                yield from (Secret(text, False) for text in texts)
        elif depth and isinstance(left, Mapping) and isinstance(right, Mapping):
            for key in left.keys() & right.keys():
                yield from self._counterparts(left[key], right[key], depth - 1)
        elif depth and isinstance(left, list | tuple) and isinstance(right, list | tuple):
            for one, other in zip(left, right, strict=False):
                yield from self._counterparts(one, other, depth - 1)

    def _is_name(self, text: str, span: Span) -> bool:
        start, end = span
        if not self.names or end - start > _LONGEST_NAME:
            return False
        if text[start:end] in self.names:
            return True
        before, after = text[max(0, start - _LONGEST_NAME) : start], text[end : end + _LONGEST_NAME]
        rest = len(after) - len(after.lstrip(_NAME_LETTERS))
        return before[len(before.rstrip(_NAME_LETTERS)) :] + text[start : end + rest] in self.names


def _parts(document: str) -> Iterator[Secret]:
    """What a program may take out of a file or a URL, and print alone."""
    yield from secrets_in_text(document)
    if document[0] in "{[":
        try:
            yield from _leaves(json.loads(document), "")
            return
        except (ValueError, RecursionError):
            pass
    for line in map(str.strip, document.splitlines()):
        if entry := _ENTRY.fullmatch(line):
            yield Secret(entry[2].strip(" \"',"), is_secret_variable(entry[1]))
        elif not line.startswith("-----"):
            yield Secret(line, False)
    if "\n" not in document:
        yield from (Secret(word, False) for word in _OPAQUE_WORD.findall(document) if not word.isalpha())


def _leaves(value: object, name: str) -> Iterator[Secret]:
    if isinstance(value, str):
        yield Secret(value, is_secret_variable(name))
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _leaves(each, key)
