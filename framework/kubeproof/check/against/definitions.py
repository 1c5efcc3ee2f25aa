"""What differs between two builds' CRDs."""

import json
from collections.abc import Iterator
from typing import Any

from kubeproof.api import Object, dig, name_of
from kubeproof_reports.results import Change

_ONLY_WORDS = ("description", "title", "example", "externalDocs")
_SETS = ("required", "enum", "x-kubernetes-validations")
_OF_THE_WHOLE = ("scope", "names")


def changes_of(base: list[Object], new: list[Object]) -> Iterator[Change]:
    before, after = ({name_of(each): _parts(each) for each in side} for side in (base, new))
    for name in sorted(before.keys() | after.keys()):
        if name not in before or name not in after:
            yield _change(name, ["the CRD"] * (name in before), ["the CRD"] * (name in after))
            continue
        for place, removed, added in _differing(before[name], after[name]):
            yield _change(f"{name} {place}".strip(), removed, added)


def changed_fields(base: Object, new: Object) -> list[str]:
    """Of two schemas. A list's items are written []."""
    before, after = (dict(_fields(each, "")) for each in (base, new))
    return [place for place, _, _ in _differing(before, after) if place.startswith("spec.")]


def known_to(schema: Object, value: Any) -> Any:
    """Without the fields that the schema lacks."""
    if isinstance(value, list):
        return [known_to(schema.get("items") or {}, each) for each in value]
    if not isinstance(value, dict) or "properties" not in schema or schema.get("x-kubernetes-preserve-unknown-fields"):
        return value
    return {
        key: known_to(schema["properties"][key], each) for key, each in value.items() if key in schema["properties"]
    }


def _change(subject: str, removed: list[str], added: list[str]) -> Change:
    return Change(subject=subject, removed=removed, added=added)


def _parts(definition: Object) -> dict[str, list[str]]:
    """By place, what is said of it."""
    spec = definition["spec"]
    parts = {
        "": [_line(key, spec[key]) for key in _OF_THE_WHOLE]
        + [_line("conversion", dig(spec, "conversion", "strategy"))]
    }
    for version in spec["versions"]:
        own = {
            key: value for key, value in version.items() if key not in ("name", "schema", "additionalPrinterColumns")
        }
        columns = [f"column {each['name']}: {each['jsonPath']}" for each in version.get("additionalPrinterColumns", [])]
        fields = dict(_fields(dig(version, "schema", "openAPIV3Schema", default={}), ""))
        parts[version["name"]] = [*(_line(*each) for each in own.items()), *columns, *fields.pop("")]
        parts |= {f"{version['name']} {place}": lines for place, lines in fields.items()}
    return parts


def _fields(schema: Object, place: str) -> Iterator[tuple[str, list[str]]]:
    inner = {f"{place}.{key}".lstrip("."): each for key, each in schema.get("properties", {}).items()}
    inner |= {
        f"{place}[]": each for key in ("items", "additionalProperties") if isinstance(each := schema.get(key), dict)
    }
    own = {key: x for key, x in schema.items() if key not in (*_ONLY_WORDS, "properties", "items")}
    own = {key: x for key, x in own.items() if not (key == "additionalProperties" and isinstance(x, dict))}
    yield place, [_line(key, each) for key, value in own.items() for each in (value if key in _SETS else [value])]
    for name, each in inner.items():
        yield from _fields(each, name)


def _line(key: str, value: Any) -> str:
    return (
        f"rule: {value['rule']}" if key == "x-kubernetes-validations" else f"{key}: {json.dumps(value, sort_keys=True)}"
    )


def _differing(before: dict[str, list[str]], after: dict[str, list[str]]) -> Iterator[tuple[str, list[str], list[str]]]:
    """What lies below a place that only one of them has is not told again."""
    only_one: tuple[str, ...] = ()
    for place in sorted(before.keys() | after.keys()):
        old, new = before.get(place), after.get(place)
        if place.startswith(only_one):
            continue
        if old is None or new is None:
            only_one += (f"{place}.", f"{place}[", f"{place} ")
            yield place, ["it exists", *old] if old is not None else [], ["it exists", *new] if new is not None else []
        elif {*old} != {*new}:
            yield place, [each for each in old if each not in new], [each for each in new if each not in old]
