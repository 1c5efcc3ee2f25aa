"""Values that take the place of secrets in what must still run: a manifest, a patch or a command."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from kubeproof.system.redaction import forms
from kubeproof.system.redaction.finding import DATA_FIELDS, decoded, embedded_spans, is_secret_argument
from kubeproof.system.redaction.names import (
    is_common,
    is_reference,
    is_secret_field,
    is_secret_setting,
    is_secret_variable,
)
from kubeproof.system.redaction.plain import Wording
from kubeproof.system.redaction.shapes import NO_VALUE, Span, merged

_LONGEST = 64
_URL = re.compile(r"([a-z][a-z0-9+:]*://)([^\s/@:]*:)?([^\s/@]*@)?(\S*)")
_ENTRY = re.compile(r"""(\s*(?:- |export )?["']?[\w.-]+["']?(?::(?= |$)|\s*=(?=[^=\r]))\s*["']?)(.*?)(["']?[,;]?\s*)""")
_DIRECTIVE = re.compile(r"""(\s*(?:-|[a-z][a-z_-]*) +["']?)(\S+?)(["']?;?\s*)""")
_STRUCTURE = re.compile(r"\s*(?:\[[\w. -]+\]|<\?xml[^<>]*>|\W{0,3})\s*")
_COMMENT = re.compile(r"(\s*[#;]+ )(.*?)(\s*)")
_IN_XML = re.compile(
    r"""(?<=<!\[CDATA\[).+?(?=\]\]>)|(?<=<!--).+?(?=-->)|(?<=>)[^<>]+(?=<)|(?<==")[^"]+(?=")|(?<==')[^']+(?=')""",
    re.DOTALL,
)
_IN_BRACKETS = re.compile(r"""[^\s\[\]{},"':=]+""")
_LONGEST_SETTING = 5  # Digits, as of a port.


class StandIns:
    def __init__(self, spans: Callable[[str], Iterable[Span]], is_public: Callable[[str], bool]) -> None:
        """`spans` finds the secrets in a text. `is_public` tells whether a value of a Secret may be shown."""
        self.issued: set[str] = set()
        self.kept: set[str] = set()
        """What is known only as a part of a Secret, and was left in it: a file's frame, or a plain value in base64."""
        self.shown = Wording()
        """All that has been handed out. It may share a long piece with a file that holds a secret."""
        self._spans = spans
        self._is_public = is_public
        self._by_secret: dict[str, str] = {}

    def within(self, value: Any, is_named: Callable[[str], bool] = is_secret_field, kind: object = None) -> Any:
        if isinstance(value, Mapping):
            kind = value.get("kind", kind)
            return {self.within(key): self._field(value, key, is_named, kind) for key in value}
        if isinstance(value, list | tuple):
            pairs = zip([None, *value], value, strict=False)
            made = [self._named(b) if is_secret_argument(a, b) else self.within(b, is_named, kind) for a, b in pairs]
            return made if isinstance(value, list) else tuple(made)
        if isinstance(value, str):
            self.shown.add(text := self._text(value))
            return text
        return self._named(value) if _is_number(value) and any(self._spans(str(value))) else value

    def _field(self, fields: Mapping[Any, Any], key: Any, is_named: Callable[[str], bool], kind: object) -> Any:
        value = fields[key]
        # A patch states no kind.
        if key in DATA_FIELDS and isinstance(value, Mapping) and kind in ("Secret", "ConfigMap", None):
            return {self.within(name): self._entry(kind, key, str(name), each) for name, each in value.items()}
        if key == "items" and isinstance(kind, str):
            return self.within(value, is_named, kind.removesuffix("List"))
        if key == "value" and "op" in fields:
            *_, parent, name = ["", *str(fields.get("path")).split("/")]
            if parent in DATA_FIELDS:
                return self._entry(None, parent, name, value)
            return self._field({name: value}, name, is_named, None)
        is_variable = key == "value" and is_secret_variable(str(fields.get("name", fields.get("key"))))
        return self._named(value) if is_variable or is_named(str(key)) else self.within(value, is_named, "")

    def _entry(self, kind: object, field: str, name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return self._named(value) if is_secret_variable(name) else self.within(value)
        is_encoded = field == "binaryData" or (field == "data" and kind == "Secret")
        if kind is None and field == "data":
            is_encoded = decoded(value) != value and any(self._spans(value))
        text = given = decoded(value) if is_encoded else value
        if kind == "Secret" or field == "stringData" or (kind is None and is_encoded):
            text = self._concealed(text, name)
        else:
            text = self._named(text) if is_secret_variable(name) and "\n" not in text.strip() else self._text(text)
        if is_encoded:
            (self.kept if text == given else self.issued).add(text := forms.in_base64(text))
        self.shown.add(text)
        return text

    def _named(self, value: Any) -> Any:
        """The value of a field whose name says that it is a secret."""
        if isinstance(value, list):
            return [*map(self._named, value)]
        if _is_number(value):
            self.issued.add(str(number := type(value)(self._for(str(value).lstrip("-").partition(".")[0], True))))
            return number
        if not isinstance(value, str) or value.lower() in NO_VALUE or is_reference(value):
            return self.within(value)
        return self._concealed(value, "password")

    def _text(self, text: str) -> str:
        if text in self.issued or not (spans := merged([*self._spans(text), *embedded_spans(text)])):
            return text
        if (document := _json_in(text)) is not None:
            made = self.within(document, is_secret_setting)
            return text if made == document else _as_json(made, like=text)
        for start, end in reversed(spans):
            text = text[:start] + self._piece(text[start:end]) + text[end:]
        return text

    def _piece(self, piece: str) -> str:
        if piece not in self.issued and (inner := decoded(piece)) != piece and any(self._spans(inner)):
            self.issued.add(made := forms.in_base64(self._concealed(inner, "password")))
            return made
        plain = unquote(piece)
        return str(self._concealed(plain if any(self._spans(plain)) else piece, "password"))

    def _concealed(self, value: Any, name: str) -> Any:
        """All of it is secret. Of a file or a URL only the frame stays."""
        if isinstance(value, dict):
            return {self.within(key): self._concealed(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self._concealed(each, name) for each in value]
        if _is_number(value):
            return (
                self._named(value)
                if is_secret_variable(name) or any(self._spans(str(value))) or len(str(value)) > _LONGEST_SETTING
                else value
            )
        if not isinstance(value, str) or not (bare := value.strip()) or bare in self.issued or value in self.issued:
            return value
        if bare in ("true", "false") or (not is_secret_variable(name) and (is_common(bare) or self._is_public(bare))):
            return value
        if (document := _json_in(bare)) is not None:
            made = _as_json(self._concealed(document, ""), like=bare)
        elif bare.startswith("<") and bare.endswith(">") and "</" in bare:
            made = _IN_XML.sub(self._in_xml, self._text_of_file(bare))
            self.kept.update(map(str.strip, made.splitlines()))
        elif (
            "\n" in bare
            and "-----BEGIN" not in bare
            and bare.replace("\t", "").translate({10: 32, 13: 32}).isprintable()
        ):
            made = "\n".join(map(self._line, bare.split("\n")))
        elif url := _URL.fullmatch(bare):
            user = url[2] and f"{self._concealed(url[2][:-1], '')}:"
            login = url[3] and f"{self._concealed(unquote(url[3][:-1]), 'password')}@"
            rest = re.sub(r"[^:/?&=,]+", lambda found: str(self._concealed(found[0], "")), url[4])
            made = f"{url[1]}{user or ''}{login or ''}{rest}"
        else:
            made = self._for(bare, bare.isdecimal())
        self.shown.add(made := value.replace(bare, made))
        (self.kept if made == value else self.issued).add(made)
        return made

    def _text_of_file(self, text: str) -> str:
        """Its named secrets first, as a common word is otherwise left."""
        for start, end in reversed(merged(embedded_spans(text))):
            text = text[:start] + self._concealed(text[start:end], "password") + text[end:]
        return text

    def _in_xml(self, found: re.Match[str]) -> str:
        is_declaration = found.string.startswith("<?xml") and found.start() < found.string.find("?>")
        return found[0] if is_declaration else str(self._concealed(found[0], ""))

    def _line(self, line: str) -> str:
        if _STRUCTURE.fullmatch(line):
            self.kept.add(line.strip())
            return line
        if entry := _ENTRY.fullmatch(line) or _DIRECTIVE.fullmatch(line) or _COMMENT.fullmatch(line):
            value, name = entry[2], "password" if embedded_spans(f"\n{line}") else ""
            if value.startswith(("[", "{")) and value.endswith(("]", "}")):
                value = _IN_BRACKETS.sub(lambda found: str(self._concealed(found[0], name)), value)
            elif name or not re.fullmatch(r"\d{1,3}|\W{0,3}", value):
                value = self._concealed(value, name)
            self.kept.add((made := entry[1] + value + entry[3]).strip())
            return made
        return str(self._concealed(line, ""))

    def _for(self, secret: str, is_number: bool) -> str:
        """Numbered, since a hash would let a weak password be guessed. Its length is for the sake of validation."""
        if secret in self.issued:
            return secret
        if secret not in self._by_secret or self._by_secret[secret].isdecimal() != is_number:
            number, length = str(len(self.issued) + 1), min(len(secret), _LONGEST)
            if is_number:
                made = ("2" if secret.startswith("1") else "1") + number.zfill(max(length, 4) - 1)
            else:
                made = ("standin" if secret == secret.lower() else "Standin") + number.zfill(max(length, 12) - 7)
            self._by_secret[secret] = made
            self.issued.add(made)
        return self._by_secret[secret]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _json_in(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _as_json(document: object, like: str) -> str:
    return (
        json.dumps(document, indent=2 if "\n" in like.strip() else None, ensure_ascii=False)
        + like[len(like.rstrip()) :]
    )
