"""The YAML 1.1 of kubeproof's own formats. Unlike in a manifest, `y` and `1e3` are text here, and must stay so."""

import contextlib
import json
from typing import Any

import yaml

from kubeproof.api import go_json
from kubeproof.api.documents import decode, locating_errors
from kubeproof.api.scalars import STANDARD
from kubeproof.api.yaml_limits import refuse_endless

# A target file has some kilobytes, and a chart's values in it at most some hundreds.
LARGEST_MIB = 1
MOST_VALUES = 50_000
_LONGEST_NUMBER = 1000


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


def _number(loader: _Loader, node: yaml.ScalarNode) -> object:
    """Whoever writes 22:30 does not mean 1350, in base 60."""
    if len(node.value) > _LONGEST_NUMBER:
        problem = f"this number has more than {_LONGEST_NUMBER} digits; if it is text, put it in quotes"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
    try:
        return node.value if ":" in node.value else yaml.CSafeLoader.yaml_constructors[node.tag](loader, node)
    except (ValueError, IndexError):
        raise yaml.MarkedYAMLError(problem="this is not a number", problem_mark=node.start_mark) from None


for _tag in ("timestamp", "value"):  # JSON has neither dates nor YAML 1.1's special "=".
    _Loader.add_constructor(STANDARD + _tag, lambda _, node: node.value)
for _tag in ("int", "float"):
    _Loader.add_constructor(STANDARD + _tag, _number)


def parse_plain_yaml(content: bytes, source: object) -> list[Any]:
    """The documents that are not empty. `source` names the content in errors."""
    text = decode(content, source, LARGEST_MIB, MOST_VALUES)
    if text.lstrip().startswith("{"):
        with contextlib.suppress(ValueError):  # YAML 1.1 misreads JSON's 1e-05, and refuses its \ud83d\ude80.
            go_json.load(text.lstrip(), 0, strict=True)  # For its limits, which the YAML below reports with a line.
            return [json.loads(text)]
    with locating_errors(source, text):
        refuse_endless(yaml.parse(text, _Loader))
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
