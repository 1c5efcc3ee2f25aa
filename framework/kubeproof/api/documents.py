"""Reading and writing YAML the way Kubernetes means it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import yaml

from kubeproof.api.objects import Object
from kubeproof.errors import BadInput

_SUFFIXES = (".yaml", ".yml", ".json")
LARGEST_MIB = 64
DEEPEST = 200
MOST_ALIASED = 1_000_000
"""Values that aliases may add to a file. A few lines of them can stand for billions."""


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:  # The library would silently keep the last.
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# JSON has neither dates nor YAML 1.1's special "=": to Kubernetes both are strings.
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def parse_documents(content: bytes, source: object) -> list[Any]:
    """The documents that are not empty. `source` names the content in errors."""
    if len(content) > LARGEST_MIB << 20:
        raise BadInput(f"{source} is larger than {LARGEST_MIB} MiB")
    try:
        _refuse_endless(content)
        return [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{source}{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def _refuse_endless(content: bytes) -> None:
    """From the parser's events, as building such a document would exhaust the stack or the memory."""
    anchored: dict[str | None, tuple[int, int]] = {}
    """Each anchor's number of values, and its height."""
    unclosed: list[tuple[str | None, int, int]] = []
    """Each open collection's anchor, and the count of values and the greatest depth when it opened."""
    values = aliased = deepest = 0
    for event in yaml.parse(content, _Loader):
        problem = None
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            anchored[event.anchor] = (1 + len(event.value) // 100, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values, deepest))
            values, deepest = values + 1, len(unclosed)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, deepest_before = unclosed.pop()
            anchored[anchor] = (values - values_before, deepest - len(unclosed))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (0, 0))
            values, aliased, deepest = values + size, aliased + size, max(deepest, len(unclosed) + height)
            if any(event.anchor == anchor for anchor, _, _ in unclosed):
                problem = f"*{event.anchor} stands inside what it names"
        if deepest > DEEPEST:
            problem = f"it is nested more than {DEEPEST} deep"
        elif aliased > MOST_ALIASED:
            problem = f"its aliases stand for more than {MOST_ALIASED:,} values"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast("yaml.Mark", event.start_mark))


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            return parse_documents(file.read((LARGEST_MIB << 20) + 1), path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_manifests(path: Path, *, may_be_empty: bool = False) -> list[Object]:
    """The objects in a file, or in the YAML and JSON files of a folder."""
    files = sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES) if path.is_dir() else [path]
    objects = [obj for file in files for obj in manifests_in(read_documents(file), file)]
    if not objects and not may_be_empty:
        raise BadInput(f"{path} holds no objects")
    return objects


def manifests_in(documents: list[Any], source: object) -> Iterator[Object]:
    for number, document in enumerate(documents, 1):
        where = f"{source}, document {number}" if len(documents) > 1 else str(source)
        if not isinstance(document, dict):
            raise BadInput(f"{where}: expected an object with apiVersion and kind, not a {type(document).__name__}")
        for field in ("apiVersion", "kind"):
            if not document.get(field) or not isinstance(document[field], str):
                raise BadInput(f"{where}: {field} is missing; the keys are {', '.join(map(str, document))}")
        if not isinstance(document.get("metadata") or {}, dict):
            raise BadInput(f"{where}: metadata must be a mapping")
        if document["kind"].endswith("List") and "items" in document:
            yield from manifests_in(document["items"] or [], f"{where}, items")
        else:
            yield document


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def to_yaml(*documents: object) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200)
