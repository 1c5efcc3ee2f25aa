"""What the user or kubeproof wrote outside any secret. A copy of it in a Secret does not make it one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kubeproof.system.redaction import forms
from kubeproof.system.redaction.caching import remembered
from kubeproof.system.redaction.finding import DATA_FIELDS, embedded_spans, is_secret_argument
from kubeproof.system.redaction.names import is_secret_field, is_secret_variable
from kubeproof.system.redaction.shapes import Span, between

_WORD = re.compile(r"[\w.-]+")
_REST_OF_WORD = re.compile(r"[\w.-]{0,253}")
_ESCAPE = re.compile(r"(?<=\\)[nrt]")
_LAYOUT = re.compile(r"""[\s\\'"]+""")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_NO_WORD = re.compile(r"[a-z]{16}|[A-Z]{16}|[0-9]{8}|[0-9a-f]{12}")
_UNSPACED = re.compile(r"\S{8,}")


class Plain(NamedTuple):
    text: str


class Wording:
    """Texts, to be recognised in part and however they are quoted or wrapped."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._words: set[str] = set()
        self._phrases: list[str] = []
        self._answers: dict[str, bool] = {}

    def add(self, text: str) -> None:
        if text not in self._texts:
            self._texts.add(text)
            self._words.update(words := _WORD.findall(text))
            if words != [text]:
                self._phrases += {_LAYOUT.sub("", form) for form in forms.in_literals(text)}
                self._answers.clear()

    def has(self, text: str, span: Span) -> bool:
        start, end = span
        piece = text[start:end]
        if piece in self._texts or piece in self._words:
            return True
        if _WORD.fullmatch(piece):
            first = start - _word_length(text[max(0, start - 253) : start][::-1])
            first += first < start and _ESCAPE.match(text, first) is not None
            word = text[first : end + _word_length(text[end : end + 253])]
            return word in self._words or word.rstrip(".") in self._words
        if piece not in self._answers:
            bare = _LAYOUT.sub("", piece)
            self._answers[piece] = len(bare) > 3 and any(bare in phrase for phrase in self._phrases)
        return self._answers[piece]


def plain_in(body: object, kind: object = None) -> Iterator[str]:
    """Its keys, texts and numbers, without the secrets. `kind` is for a body that does not state its own."""
    stack: list[tuple[object, object]] = [(body, kind)]
    seen = set()
    while stack:
        value, kind = stack.pop()
        if isinstance(value, str):
            yield from between(value, spans) if (spans := embedded_spans(value)) else (value,)
        elif isinstance(value, int | float):
            yield str(value)
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Mapping):
                yield from map(str, value)
                stack += _plain_fields(value, value.get("kind", kind))
            elif isinstance(value, list | tuple):
                pairs = zip([None, *value], value, strict=False)
                stack += [(each, kind) for flag, each in pairs if not is_secret_argument(flag, each)]


def without_generated(texts: Iterable[str]) -> Iterator[Plain]:
    """For what may quote a Secret: a spec can read a generated key, and pass it on in any field."""
    for text in set(texts):
        yield from _not_generated(text)


@remembered
def _not_generated(text: str) -> tuple[Plain, ...]:
    spans = [found.span() for found in _UNSPACED.finditer(text) if _looks_generated(found[0])]
    return tuple(Plain(part) for part in between(text, spans) if len(part) > 3)


def _plain_fields(fields: Mapping[object, object], kind: object) -> Iterator[tuple[object, object]]:
    for key, each in fields.items():
        if kind == "Secret":
            if key == "metadata" and isinstance(each, Mapping):  # kubectl keeps a copy of the data in an annotation.
                yield from ((each.get(field), None) for field in ("name", "namespace", "labels"))
            elif key in DATA_FIELDS and isinstance(each, Mapping):
                yield from ((name, None) for name in each)
        elif kind == "ConfigMap" and key in DATA_FIELDS and isinstance(each, Mapping):
            yield from ((name, None) for name in each)
            yield from ((entry, None) for name, entry in each.items() if not is_secret_variable(str(name)))
        elif key == "items" and isinstance(kind, str):
            yield each, kind.removesuffix("List")
        elif isinstance(each, Mapping) or not (
            is_secret_field(str(key)) or (key == "value" and is_secret_variable(str(fields.get("name"))))
        ):
            yield each, None


def _looks_generated(word: str) -> bool:
    def is_choppy(text: str, usual_length: float) -> bool:
        syllables = _SYLLABLE.findall(text)
        return 8 <= sum(map(len, syllables)) < usual_length * len(syllables)

    return bool(_NO_WORD.search(word)) or is_choppy(word, 2.2) or any(is_choppy(run, 3) for run in _RUN.findall(word))


def _word_length(text: str) -> int:
    found = _REST_OF_WORD.match(text)
    return found.end() if found else 0
