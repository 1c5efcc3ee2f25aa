"""Reading a stranger's YAML, JSON and XML. Whatever two readers could understand differently is refused."""

import json
from collections import Counter
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from kubeproof_reports.certificate.rejected import Rejected, some

DEEPEST = 20
LONGEST_SCALAR = 2_000
MOST_ELEMENTS = 100_000

M = TypeVar("M", bound=BaseModel)


class Section(BaseModel):
    """A part of a catalogue or a report."""

    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, populate_by_name=True)

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def to_yaml(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise ValueError(f"a key is repeated in the mapping on line {node.start_mark.line + 1}")
        return mapping


def parse_yaml(name: str, content: bytes) -> Any:
    try:
        depth = 0
        for event in yaml.parse(content, yaml.CSafeLoader):  # Before the library recurses, or expands anything.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST:
                raise Rejected(f"{name} is nested more than {DEEPEST} deep")
            if len(getattr(event, "value", "")) > LONGEST_SCALAR:  # Reading a long number takes quadratic time.
                raise Rejected(f"{name} has a value of more than {LONGEST_SCALAR} characters")
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                raise Rejected(f"{name} uses a YAML alias or tag, which kubeproof never writes")
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise Rejected(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def parse_json(name: str, content: bytes) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            raise ValueError(f"the key {some(key for key in counts if counts[key] > 1)} is repeated")
        return found

    try:
        return json.loads(content, object_pairs_hook=mapping)
    except (ValueError, RecursionError) as error:
        raise Rejected(f"{name} is not valid JSON: {error}") from None


class _Builder(TreeBuilder):
    elements = 0

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which kubeproof never writes")

    def start(self, tag: Any, attributes: Any, /) -> Any:
        self.elements += 1
        if self.elements > MOST_ELEMENTS:
            raise ValueError(f"it has more than {MOST_ELEMENTS} elements")
        return super().start(tag, attributes)


def parse_xml(name: str, content: bytes) -> Element:
    parser = XMLParser(target=_Builder(), encoding="utf-8")
    try:
        for start in range(0, len(content), 2**16):  # The parser finishes its piece even after an error of ours.
            parser.feed(content[start : start + 2**16])
        root: Element = parser.close()
    except (ParseError, ValueError) as error:
        raise Rejected(f"{name} cannot be read as XML: {error}") from None
    return root


def validated(model: type[M], name: str, document: object) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"])) or "as a whole"
        raise Rejected(f"{name}: {field}: {first['msg'].removeprefix('Value error, ')}") from None


def require_format(name: str, document: object, kind: str) -> None:
    if not isinstance(document, dict) or document.get("kind") != kind:
        raise Rejected(f"{name} is not a {kind}")
    if (version := document.get("apiVersion")) != "kubeproof.dev/v1":
        raise Rejected(f"{name} has apiVersion {version}; this kubeproof reads kubeproof.dev/v1, so try a newer one")
