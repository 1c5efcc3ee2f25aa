"""A sample's children as fields that can be compared between two copies of it. No cluster is involved."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeAlias

from kubeproof.api import Object, dig, name_of, quantity
from kubeproof.errors import KubeproofError

TIME, NAMESPACE, EMPTY = "<time>", "<namespace>", "<empty>"
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z| ?[+-]\d\d:?\d\d)?|^1[6-9]\d{8}(?:\d{3}){0,3}$")
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ITEM_KEYS = ("mountPath", "name", "containerPort", "port", "key", "topologyKey", "ip")
_SET_BY_KUBERNETES = re.compile(r"(deployment|pv|volume|volume\.beta)\.kubernetes\.io/|deprecated\.daemonset\.")
_ALLOCATED = {
    "Service": ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"),
    "Pod": ("nodeName",),
    "PersistentVolumeClaim": ("volumeName",),
    "ServiceAccount": ("secrets",),
}
_BOOKKEEPING = re.compile(
    r"generation|revision|resource-?version|last-?(applied|handled)|previous|hash|checksum|-sha\d*\b|managed-", re.I
)
_LONGEST_VALUE = 200
# An empty selector takes everything and an absent one nothing. So it is with a rule of a network policy.
_SAY_SOMETHING_EMPTY = ("podSelector", "namespaceSelector", "labelSelector", "selector", "emptyDir")
_IN_ORDER = ("args", "command")
_QUANTITIES = ("limits", "requests", "hard")
_LINE_START = re.compile(r".*\w.*[\s=:]")
_REMEMBERED = 2000
_flattened_before: dict[int, tuple[Object, object, "Fields"]] = {}
"""By an object's identity. A wait compares the same unchanged children again at each event."""


class Item(NamedTuple):
    """A list's item: the one with this value under this key, or without a key the one at this place."""

    key: str | None
    value: Any


class _Quantity(str):
    """Shown as it was written, and equal to any other way to write that amount."""

    def __eq__(self, other: object) -> bool:
        try:
            return isinstance(other, str) and (str(self) == str(other) or quantity(str(self)) == quantity(str(other)))
        except (ValueError, KubeproofError):
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None  # type: ignore[assignment]


Path: TypeAlias = tuple[str | Item, ...]
Fields: TypeAlias = dict[Path, Any]


@dataclass(frozen=True)
class Child:
    title: str
    """Such as Service/web. A `*` stands for what is generated in its name."""
    object: Object
    fields: Fields


State: TypeAlias = dict[tuple[str, int], Child]
"""By title, and a number among those that share it."""


@dataclass(frozen=True)
class Difference:
    child: Child
    path: Path | None
    """None if the whole child is missing, or is there unwanted."""
    wanted: Any
    seen: Any
    """None stands for absent."""

    @property
    def field(self) -> str:
        return f"{self.child.title} {dotted(self.path)}" if self.path else self.child.title

    @property
    def may_be_a_note(self) -> bool:
        """An annotation of its own that a child has gained, as operators add when they update one."""
        return self.wanted is None and self.path is not None and self.path[:2] == ("metadata", "annotations")

    def side(self, *, wanted: bool) -> str:
        value, other = (self.wanted, self.seen) if wanted else (self.seen, self.wanted)
        if self.path is None:
            return f"{self.field} exists" if value else f"there is no {self.field}"
        if isinstance(value, str) and isinstance(other, str) and "\n" in value + other:
            own = [line.strip() for line in value.splitlines() if line not in other.splitlines()]
            return f"{self.field} has {shown(own[:3]) if own else 'no such line'}"
        return f"{self.field} is {'absent' if value is None else shown(value)}"


@dataclass(frozen=True)
class Masks:
    """What differs between two fresh copies, and so says nothing when it differs between any others."""

    stable_words: dict[str, set[str]] = field(default_factory=dict)
    """For each kind whose names are generated, the parts of them that are not."""
    fields: dict[tuple[str, Path | None], tuple[str, ...]] = field(default_factory=dict)
    """For a file or a list, how its generated lines start. An empty start stands for the whole field."""
    roles: frozenset[tuple[str, Path]] = frozenset()
    """By kind, the fields that say which member leads."""

    def with_names_of(self, one: list[tuple[str, str]], other: list[tuple[str, str]]) -> Self:
        """Each is the kinds and the names of one copy's children."""
        stable = dict(self.stable_words)
        for kind in {kind for kind, _ in set(one) ^ set(other)} - stable.keys():
            sides = [[name for each, name in side if each == kind] for side in (one, other)]
            if len(sides[0]) == len(sides[1]):
                stable[kind] = set.intersection(
                    *({word for name in side for word in name.split("-")} for side in sides)
                )
        return replace(self, stable_words=stable)

    def with_fields_of(self, one: State, other: State) -> Self:
        fields = dict(self.fields)
        for each in _all_differences(one, other):
            key = each.child.title, each.path
            fields[key] = (*fields.get(key, ()), *_generated_starts(each.wanted, each.seen))
        return replace(self, fields=fields)

    def with_roles_of(self, state: State, pod_names: Collection[str]) -> Self:
        """After a failover another member leads, and the copy is none the worse for it."""
        roles = set[tuple[str, Path]]()
        for kind in ("Pod", "PersistentVolumeClaim", "Service"):
            every = [each.fields for each in state.values() if each.object["kind"] == kind]
            for path, value in (pair for fields in every for pair in fields.items()):
                is_note = kind != "Service" and path[:2] in (("metadata", "labels"), ("metadata", "annotations"))
                is_uneven = is_note and any(each.get(path) != value for each in every)
                roles |= (
                    {(kind, path)} if is_uneven or (path[:2] == ("spec", "selector") and value in pod_names) else set()
                )
        return replace(self, roles=frozenset(roles))


def state_of(children: list[Object], own: Mapping[str, str], masks: Masks, asked_for: Collection[str] = ()) -> State:
    """`own` gives a placeholder for each text that is this copy's own. `asked_for` are the values in its spec."""
    stems = {name_of(obj): _stem(obj, own, masks) for obj in children}
    generated = {name: stem for name, stem in stems.items() if "*" in stem}
    replacements = dict(sorted({**own, **generated}.items(), key=lambda pair: -len(pair[0])))
    alike = defaultdict(list)
    for obj in children:
        title = title_of(obj, own, masks)
        alike[title].append(Child(title, obj, _fields_of(obj, replacements, asked_for)))

    def content(child: Child) -> str:
        return str(sorted(str(pair) for pair in child.fields.items() if (child.title, pair[0]) not in masks.fields))

    ordered = {title: sorted(each, key=content) if each[1:] else each for title, each in sorted(alike.items())}
    return {(title, number): child for title, each in ordered.items() for number, child in enumerate(each)}


def differences(wanted: State, seen: State, masks: Masks, *, with_notes: bool = False) -> list[Difference]:
    """The plainest first: whole children, then fields, and last labels and annotations.

    Only `with_notes` do the labels and annotations count that record a time, a hash or a revision.
    """
    found = [each for each in _all_differences(wanted, seen) if not _is_masked(each, masks)]
    found = [each for each in found if with_notes or not is_a_note(each)]
    return sorted(found, key=lambda each: (each.path is not None, "annotations" in (each.path or ())))


def title_of(obj: Object, own: Mapping[str, str], masks: Masks) -> str:
    return f"{obj['kind']}/{_stem(obj, own, masks)}"


def dotted(path: tuple[str | int | Item, ...]) -> str:
    steps = (f"[{x.value}]" if isinstance(x, Item) else f"[{x}]" if isinstance(x, int) else f".{x}" for x in path)
    return "".join(steps).lstrip(".")


def without_times(obj: Object) -> Object:
    """And without the versions that the server keeps, and the field by which kubeproof prompts an operator."""
    left_out = ("resourceVersion", "generation", "generateName")
    metadata = {key: value for key, value in obj["metadata"].items() if key not in left_out}
    plain: Object = json.loads(_TIME.sub(TIME, json.dumps(obj | {"metadata": metadata})))
    return plain


def changed_fields(before: Object, after: Object) -> list[Path]:
    """Between two states of one object, times included."""
    one, other = (dict(_flattened(obj, (), None)) for obj in (before, after))
    versions = {("metadata", "resourceVersion"), ("metadata", "generation")}
    return [path for path in one | other if one.get(path) != other.get(path) and path not in versions]


def in_own_terms(text: str, own: Mapping[str, str]) -> str:
    for old, new in own.items():
        text = text.replace(old, new)
    return _without_ids(text)


@lru_cache(maxsize=20_000)
def _without_ids(text: str) -> str:
    return _TIME.sub(TIME, _UID.sub("<uid>", text))


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [*map(str, value)]
    return value.splitlines() if isinstance(value, str) and "\n" in value.strip() else []


def _generated_starts(one: Any, other: Any) -> list[str]:
    """Up to the last separator before two lines differ, as in `password = `."""
    lines = _lines(one), _lines(other)
    if not lines[0] or len(lines[0]) != len(lines[1]):
        return [""]
    shared = (os.path.commonprefix(pair) for pair in zip(*lines, strict=True) if pair[0] != pair[1])  # noqa: RUF071
    return [found[0] if (found := _LINE_START.match(each)) else "" for each in shared] or [""]


def _all_differences(wanted: State, seen: State) -> Iterator[Difference]:
    for key in wanted | seen:
        one, other = wanted.get(key), seen.get(key)
        if one and other:
            for path in one.fields | other.fields:
                if one.fields.get(path) != other.fields.get(path):
                    yield Difference(other, path, one.fields.get(path), other.fields.get(path))
        elif child := one or other:
            yield Difference(child, None, one and True, other and True)


def _is_masked(difference: Difference, masks: Masks) -> bool:
    path, values = difference.path, (difference.wanted, difference.seen)
    if (difference.child.object["kind"], path) in masks.roles:
        return True
    if starts := masks.fields.get((difference.child.title, path)):
        lines = [[line for line in _lines(value) or [str(value)] if not line.startswith(starts)] for value in values]
        return lines[0] == lines[1]
    return False


def is_a_note(difference: Difference) -> bool:
    path, values = difference.path, (difference.wanted, difference.seen)
    if path is None or path[-2:-1] not in (("annotations",), ("labels",)):
        return False
    # An operator notes on its children when and from what it last changed them, which a fresh one has not been.
    is_on_template = len(path) > 3
    return TIME in values or (bool(_BOOKKEEPING.search(str(path[-1]))) and (not is_on_template or None in values))


def _stem(obj: Object, own: Mapping[str, str], masks: Masks) -> str:
    if prefix := dig(obj, "metadata", "generateName"):
        return f"{in_own_terms(prefix, own)}*"
    name, stable = in_own_terms(name_of(obj), own), masks.stable_words.get(obj["kind"])
    return name if stable is None else "-".join(word if word in stable else "*" for word in name.split("-"))


def _fields_of(obj: Object, own: Mapping[str, str], asked_for: Collection[str]) -> Fields:
    """Those that the operator has set."""
    known = _flattened_before.get(id(obj))
    if known and known[0] is obj and known[1] == (own, asked_for):
        return known[2]
    metadata = {key: obj["metadata"].get(key) for key in ("labels", "annotations", "ownerReferences")}
    kept = {key: value for key, value in obj.items() if key not in ("status", "apiVersion", "kind")}
    every = _flattened(kept | {"metadata": metadata}, (), own)
    fields = {path: value for path, value in every if not _is_allocated(obj, path, value, asked_for)}
    if len(_flattened_before) > _REMEMBERED:
        _flattened_before.clear()
    _flattened_before[id(obj)] = obj, (own, asked_for), fields
    return fields


def _is_allocated(obj: Object, path: Path, value: Any, asked_for: Collection[str]) -> bool:
    if path[:2] == ("metadata", "annotations"):
        return bool(_SET_BY_KUBERNETES.match(str(path[2])))
    if obj["kind"] == "Pod" and ("kube-api-access-" in str(path) or "kube-api-access-" in str(value)):
        return True
    is_chosen = value == "None" or str(value) in asked_for
    return not is_chosen and not {path[0], path[-1]}.isdisjoint(_ALLOCATED.get(obj["kind"], ()))


def _flattened(value: Any, path: Path, own: Mapping[str, str] | None) -> Iterator[tuple[Path, Any]]:
    """What is empty mostly counts as absent. With `own`, the order of most lists does not count."""
    if value == {} and path and (isinstance(path[-1], Item) or path[-1] in _SAY_SOMETHING_EMPTY):
        yield path, EMPTY
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(each, (*path, in_own_terms(key, own) if own else key), own)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        if path[-1] == "initContainers" and len(value) > 1:
            yield (*path, "order"), [each.get("name") for each in value]
        for item, each in _items(value, own):
            yield from _flattened(each, (*path, item), own)
    elif isinstance(value, list) and value:
        plain = [in_own_terms(each, own) if own and isinstance(each, str) else each for each in value]
        yield path, plain if own is None or path[-1] in _IN_ORDER else sorted(plain, key=str)
    elif own is not None and path[-2:-1] and path[-2] in _QUANTITIES and value is not None:
        yield path, _Quantity(value)
    elif value not in (None, []):
        yield path, in_own_terms(value, own) if own and isinstance(value, str) else value


def _items(items: list[Object], own: Mapping[str, str] | None) -> list[tuple[Item, Object]]:
    for key in (*_ITEM_KEYS, "type"):
        names = [each.get(key) for each in items]
        if all(isinstance(name, str | int) for name in names) and max(Counter(names).values()) == 1:
            plain = (in_own_terms(name, own) if own and isinstance(name, str) else name for name in names)
            return [(Item(key, name), each) for name, each in zip(plain, items, strict=True)]
    if own is not None:
        items = sorted(items, key=lambda each: in_own_terms(json.dumps(each, sort_keys=True), own))
    return [(Item(None, number), each) for number, each in enumerate(items)]


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    # Not cut short, which would hide a secret from the redactor.
    return text if len(text) <= _LONGEST_VALUE else f"a value of {len(text)} characters"
