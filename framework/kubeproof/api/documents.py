"""Files of YAML or JSON documents, and the objects in them, as `kubectl apply` means them."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from kubeproof.api import go_json, go_yaml
from kubeproof.api.objects import Object
from kubeproof.errors import BadInput

LARGEST_MIB = 64
MOST_VALUES = 4_000_000
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
NOT_A_MANIFEST = (
    "a kustomization is no manifest: install its folder with a `kustomize` step, or run `kubectl kustomize`"
)
_SUFFIXES = (".yaml", ".yml", ".json")
_SEPARATOR = re.compile(r"^---(.*)\n", re.MULTILINE)
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
_END_OF_LINE = re.compile(r"[ \t\r]*\n?")
_HINTS = {
    r" *\t": "indent with spaces, not tabs",
    r"```": "remove the ``` lines",
    r"\s*//": "neither JSON nor YAML has // comments",
    r".*\xa0": "this line or the one above has a no-break space",
}


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read((LARGEST_MIB << 20) + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def decode(content: bytes, source: object, largest_mib: int = LARGEST_MIB, most_values: int = MOST_VALUES) -> str:
    if len(content) > largest_mib << 20:
        raise BadInput(f"{source} is larger than {largest_mib} MiB")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"the byte {error.object[error.start]:#x} is not {error.encoding}"
        raise BadInput(f"{source}, line {line}: not valid YAML: {cause}; save it as UTF-8") from None
    if sum(map(text.count, (",", "[", ":", "- ", "-\n", "-\r", "? "))) > most_values:
        raise BadInput(f"{source} has more than {most_values:,} values, counted by the signs that separate them")
    return text


@contextlib.contextmanager
def locating_errors(source: object, text: str, first_line: int = 1) -> Iterator[None]:
    """Turns an error in the YAML `text`, which starts at that line of `source`, into BadInput."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = text.split("\n", line + 1)
        near = [lines[0], *lines[max(line - 1, 0) : line + 1]]
        is_syntax = isinstance(error, yaml.scanner.ScannerError | yaml.parser.ParserError)
        hints = [f"; {hint}" for sign, hint in _HINTS.items() if is_syntax and any(map(re.compile(sign).match, near))]
        raise BadInput(f"{source}, line {first_line + line}: not valid YAML: {error.problem}{''.join(hints)}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise BadInput(f"{source}, line {line}: not valid YAML: {str(error).splitlines()[0]}") from None


def parse_documents(content: bytes, source: object, *, strict: bool = True) -> list[Any]:
    """The documents that are not empty. `source` names the content in errors.

    With `strict`, what kubectl would drop in silence, such as the first value of a repeated key, is refused.
    """
    text = decode(content, source)
    documents, end = _leading_json(text, source, strict) if text.lstrip().startswith("{") else ([], 0)
    reader = go_yaml.Reader(strict=strict)
    for line, part in _split(text[end:], text.count("\n", 0, end) + 1, source):
        with locating_errors(source, part, line):
            documents.append(reader.read(part))
    return [document for document in documents if document is not None]


def _leading_json(text: str, source: object, strict: bool) -> tuple[list[Any], int]:
    """The JSON values that follow one another, and where they end. To kubectl, YAML may follow the first."""
    documents: list[Any] = []
    end = 0
    while (start := _skip(_JSON_SPACE, text, end)) < len(text):
        try:
            document, end = go_json.load(text, start, strict=strict)
        except json.JSONDecodeError as error:
            if len(documents) > 1:
                raise BadInput(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
            return documents, _skip(_END_OF_LINE, text, end)
        except ValueError as error:
            line = text.count("\n", 0, start) + 1 + _line_of(str(error), text[start:])
            raise BadInput(f"{source}, line {line}: not valid JSON: {error}") from None
        documents.append(document)
    return documents, start


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _line_of(problem: str, text: str) -> int:
    """Counted from 0. The JSON library keeps no places, but most JSON is YAML too."""
    try:
        go_yaml.Reader(strict=True).read(text)
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem == problem and error.problem_mark:
            return error.problem_mark.line
    return 0


def _split(text: str, line: int, source: object) -> Iterator[tuple[int, str]]:
    """Each document with its first line. As kubectl does, this goes by lines before any YAML is parsed."""
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    start = 0
    for separator in _SEPARATOR.finditer(text):
        if separator[1].strip()[:1] not in ("", "#"):
            line += text.count("\n", start, separator.start())
            raise BadInput(f"{source}, line {line}: not valid YAML: kubectl takes only a comment after ---")
        if separator.start() > start:
            yield line, text[start : separator.start()]
            line, start = line + text.count("\n", start, separator.end()), separator.end()
    yield line, text[start:]


def read_documents(path: Path, *, strict: bool = True) -> list[Any]:
    return parse_documents(read_file(path), path, strict=strict)


def read_manifests(path: Path, *, may_be_empty: bool = False, strict: bool = True) -> list[Object]:
    """The objects in a file, or in the YAML and JSON files of a folder."""
    files = [path]
    if path.is_dir():
        files = sorted(each for each in path.iterdir() if each.suffix.lower() in _SUFFIXES and not each.is_dir())
    objects = [obj for file in files for obj in manifests_in(read_documents(file, strict=strict), file)]
    if not objects and not may_be_empty:
        raise BadInput(f"{path} holds no objects")
    return objects


def manifests_in(documents: list[Any], source: object) -> Iterator[Object]:
    """Each object, also those inside lists, ready to be created."""
    for number, document in enumerate(documents, 1):
        where = f"{source}, document {number}" if len(documents) > 1 else str(source)
        _check(document, where)
        for obj in _items(document, where) if _is_list(document) else [document]:
            if "resourceVersion" in (metadata := obj.get("metadata") or {}):  # It was exported from a cluster.
                obj = obj | {"metadata": {key: metadata[key] for key in metadata if key != "resourceVersion"}}
            yield obj


def _is_list(document: Object) -> bool:
    return document["kind"].endswith("List") and "items" in document


def _items(listing: Object, where: str) -> Iterator[Object]:
    if not isinstance(listing["items"], list | tuple | None):
        raise BadInput(f"{where}: items must be a list")
    identity = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
    for index, item in enumerate(listing["items"] or []):
        if identity["kind"] and isinstance(item, dict) and not item.get("apiVersion") and not item.get("kind"):
            item = item | identity  # The API server leaves both out of the items of, say, a PodList.
        _check(item, f"{where}, items[{index}]")
        if _is_list(item):
            raise BadInput(f"{where}, items[{index}]: kubectl takes no list inside a list")
        yield item


def _check(document: object, where: str) -> None:
    if not isinstance(document, dict):
        raise BadInput(f"{where}: expected an object with apiVersion and kind, not a {type(document).__name__}")
    for field in ("apiVersion", "kind"):
        if not document.get(field) or not isinstance(document[field], str):
            keys = f"{field} is missing; the keys are {', '.join(map(str, document))}"
            raise BadInput(f"{where}: {NOT_A_MANIFEST if where.endswith(KUSTOMIZATIONS) else keys}")
    metadata = document.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise BadInput(f"{where}: metadata must be a mapping")
    for field in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(field), str | None):
            raise BadInput(f"{where}: metadata.{field} must be text, and is {metadata[field]!r}; put it in quotes")
    for field in ("labels", "annotations"):
        if not isinstance(metadata.get(field), dict | None):
            raise BadInput(f"{where}: metadata.{field} must be a mapping")


def to_yaml(*documents: object) -> str:
    """YAML that Go and Python both read back as these values."""
    return yaml.dump_all(documents, Dumper=go_yaml.Dumper, sort_keys=False, allow_unicode=True, width=200)
