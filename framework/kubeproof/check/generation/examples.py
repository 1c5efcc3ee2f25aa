"""Values from a project's own examples, which are likelier to work than any that are made up."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kubeproof.api import Object, dig
from kubeproof.api.documents import decode, parse_documents, read_file, read_manifests
from kubeproof.check.generation import core_types, references
from kubeproof.check.generation.fields import Field
from kubeproof.check.kinds import texts_in
from kubeproof.errors import BadInput, BadTarget

_SUFFIXES = (".yaml", ".yml", ".json")
_LARGEST = 100_000  # Bytes. A larger file in a folder is an install or a CRD.
_TEMPLATED = re.compile(r"\$\{|\{\{|<[\w -]+>")
_MOST_OF_A_COUNT = 5
_SMALL_CLAIM = "2Gi"  # Every copy would get what the example asks for.
_COUNT = re.compile(r"(replicas|size|count|shards|workers|instances|members|hosts)$", re.IGNORECASE)
# An example's namespace, node or address may be somebody's in a cluster that others use.
_ELSEWHERE = re.compile(
    r"(namespaces?|nodename|nodeport|hostpath|^host(name)?s?|(cluster|external|loadbalancer)ips?)$", re.IGNORECASE
)


def read_examples(paths: Iterable[Path], kinds: set[str]) -> list[Object]:
    """The resources of these kinds. A file that is named must be sound, but a folder may hold anything."""
    found = []
    for path in paths:
        try:
            objects = [*_in_folder(path, kinds)] if path.is_dir() else read_manifests(path)
        except BadInput as error:
            raise BadTarget(str(error)) from None
        own = [obj for obj in objects if isinstance(obj, dict) and obj.get("kind") in [*kinds]]
        if not (own or path.is_dir()):
            raise BadTarget(f"{path} is no example: it has no {' or '.join(sorted(kinds))}")
        found += own
    return found


def values_for(field: Field, examples: Iterable[Object]) -> Iterator[Any]:
    """Those that differ from the sample's. What they refer to is replaced by objects that kubeproof makes."""
    for example in examples:
        for value in _values_at(example, field):
            is_fit = value not in (field.usual, None, "", [], {}) and not any(map(_TEMPLATED.search, texts_in(value)))
            if is_fit and (made_safe := _made_safe(field, value)) not in (None, field.usual, [], {}):
                yield made_safe


def _in_folder(folder: Path, kinds: set[str]) -> Iterator[Any]:
    for file in sorted(each for each in folder.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file()):
        try:
            content = read_file(file) if file.stat().st_size < _LARGEST else b""
            text = decode(content, file)
            if any(kind in text for kind in kinds):
                yield from parse_documents(content, file, strict=False)
        except BadInput:  # A template, or a test's bad input.
            continue


def _values_at(example: Object, field: Field) -> list[Any]:
    """Any item of a list, or of a map of objects, stands for the one that the field is in."""
    values = [example.get("spec")]
    for each in (*field.ancestors, field):
        if isinstance(each.path[-1], int):
            values = [item for value in values if isinstance(value, list) for item in value]
        elif each.parent and "properties" not in each.parent.schema:
            values = [item for value in values if isinstance(value, dict) for item in value.values()]
        else:
            values = [dig(value, each.key) for value in values]
    return values


def _made_safe(field: Field, value: Any) -> Any:
    if _ELSEWHERE.search(field.key):
        return None
    if references.is_reference(field):
        return references.value_for(field, value if isinstance(value, dict) else None)
    if isinstance(value, int) and _COUNT.search(field.key):
        return min(value, _MOST_OF_A_COUNT)
    if isinstance(value, str) and core_types.is_storage(field):
        return _SMALL_CLAIM
    if isinstance(value, list):
        item = Field((*field.path, 0), field.schema.get("items", {}), None, field)
        return [_made_safe(item, each) for each in value]
    if not isinstance(value, dict):
        return value
    known, other = field.schema.get("properties", {}), field.schema.get("additionalProperties")
    other = other if isinstance(other, dict) else {}
    inner = {key: Field((*field.path, key), known.get(key, other), None, field) for key in value}
    return {key: safe for key, each in value.items() if (safe := _made_safe(inner[key], each)) is not None}
