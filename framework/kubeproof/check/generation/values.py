"""Other values for a field, the likeliest to work first. The server has the last word on each."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rstr.xeger import Xeger

from kubeproof.api import Object
from kubeproof.check.generation import core_types, examples, references
from kubeproof.check.generation.core_types import NO_VALUE
from kubeproof.check.generation.fields import NEW_KEY, Field

_MOST_CANDIDATES = 5
_NAMES_AN_OBJECT = re.compile(
    r"ref$|runtimeclassname|schedulername|nodename|volumename|namespaces?$|existing|clusterips?$|externalips$|^kind$"
    r"|apiversion|managedby|nodeport$|priorityclassname|storageclass(name)?$"
)
_ONLY_WHERE_DISPOSABLE = {
    "priorityclassname$": "system-cluster-critical",
    "storageclass(name)?$": "example-{n}",
}
"""The first may push other pods off their nodes, and the second must be supplied."""
_BY_NAME = {
    "pullpolicy$": ["Always", "Never"],
    r"service\w*type$": ["NodePort", "ClusterIP"],
    "updatestrategytype$": ["OnDelete"],
    "whendeleted$|whenscaled$": ["Delete", "Retain"],
    "dnspolicy$": ["Default"],
    "restartpolicy$": ["OnFailure", "Never"],
    "podmanagementpolicy$": ["Parallel", "OrderedReady"],
    "trafficpolicy$": ["Local"],
    "sessionaffinity$": ["ClientIP"],
    "accessmodes$": ["ReadWriteMany"],
    "protocol$": ["TCP"],
    "schedule$|cron$": ["{minute} * * * *", "0 {minute} * * * *"],
    "interval$|timeout$|duration$|retention$|period$|ttl$": ["{n}s", "{n}h"],
    "url$|uri$|endpoint$": ["https://edited-{n}.example.com"],
    "host(name)?s?$|domain$|address$": ["edited-{n}.example.com"],
    "path$|dir$|prefix$|file$": ["/edited-{n}"],
    "level$": ["debug"],
    "size$|storage$|memory$": ["{n}Mi"],
    "ip$": ["192.0.2.7"],
    "cidrs?$|ranges$": ["192.0.2.0/24"],
    "args$|flags$": ["--example=edited-{n}"],
}
_BY_FORMAT = {
    "date-time": "2030-01-01T00:00:00Z",
    "date": "2030-01-01",
    "duration": "{n}s",
    "byte": "ZWRpdGVk",
    "uri": "https://edited-{n}.example.com",
    "hostname": "edited-{n}.example.com",
    "email": "edited-{n}@example.com",
    "ipv4": "192.0.2.7",
    "cidr": "192.0.2.0/24",
    "uuid": "00000000-0000-4000-8000-000000000{n}",
}
_ANY = ["edited-{n}", "edited{n}", "{n}s", "{n}Mi", "{n}MB", "{n}", "https://edited-{n}.example.com", "/edited-{n}"]
_LISTS_VALUES = re.compile(
    r"(?:\bone of|\beither|\b(?:valid|possible|allowed|supported|accepted) (?:values|options)(?: are)?"
    r"|\b(?:can|must) be|\be\.g\.|\bfor example|\bsuch as)[:,]?((?:[^.]|\.\S)+)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"[`\"']([\w./:+-]{1,40})[`\"']")
_BARE_LIST = re.compile(r"\s*([\w-]+(?:(?:, or |, and |, | or |;|\|)[\w-]+)+)\s*")


@dataclass(frozen=True)
class Values:
    image: str = ""
    """One that the nodes can run."""
    examples: Sequence[Object] = ()
    is_disposable: bool = False
    """The cluster is local, and ends with the run."""

    def candidates(self, field: Field, again: int = 0) -> list[Any]:
        """With `again`, those that are made up have another mark, and so follow the first as a further edit."""
        found: list[Any] = []
        for value in self._candidates(field, again):
            if value is NO_VALUE or len(found) == _MOST_CANDIDATES:
                break
            if value != field.usual and value not in found and fits(field.schema, value):
                found.append(value)
        return found

    def least(self, field: Field, towards: str | int | None = None) -> Any:
        """With only what is required. Of a `oneOf`, that is the way which has `towards`."""
        if field.schema.get("type") == "array":
            return []
        if field.schema.get("type") != "object" or references.is_reference(field):
            return next(iter(self.candidates(field)), NO_VALUE)
        ways = [each.get("required", []) for each in (*field.schema.get("oneOf", ()), *field.schema.get("anyOf", ()))]
        way: list[str] = next((each for each in ways if towards in each), ways[0] if ways else [])
        known = field.schema.get("properties", {})
        names = [name for name in (*field.schema.get("required", ()), *way) if name in known and name != towards]
        inner = (Field((*field.path, name), known[name], None, field) for name in names if "default" not in known[name])
        least = {each.key: self._required(each) for each in inner}
        return NO_VALUE if any(each is NO_VALUE for each in least.values()) else least

    def _required(self, field: Field) -> Any:
        if core_types.holds_containers(field):  # A pod's spec that the sample lacks is laid over the operator's own.
            return []
        if field.schema.get("properties") and not core_types.is_whole(field):
            return self.least(field)
        return next(iter(self.candidates(field)), {} if field.schema.get("type") == "object" else NO_VALUE)

    def _candidates(self, field: Field, again: int) -> Iterator[Any]:
        schema, number = field.schema, field.mark + again
        real = examples.values_for(field, () if again else self.examples)
        if references.is_reference(field):
            yield references.value_for(field)
        elif (known := core_types.edited(field, self.image, again)) is not None:
            is_any_map = "additionalProperties" in schema and not core_types.is_passed_on(field)
            yield from (*real, known) if is_any_map or known is NO_VALUE else (known, *real)
        elif schema.get("enum"):
            yield from (each for each in reversed(schema["enum"]) if each not in ("", None))
        elif schema.get("type") == "boolean":
            yield not field.usual
        elif schema.get("type") in ("integer", "number"):
            yield from (*_numbers(field, again), *real)
        elif core_types.is_storage(field):
            yield core_types.grown(field.usual, 11 + field.mark % 7 + again)
        elif schema.get("type") == "string":
            yield from self._texts(field, number, real)
        elif schema.get("x-kubernetes-int-or-string"):
            yield from real
            yield f"{number}Mi" if "pattern" in schema else (field.usual if isinstance(field.usual, int) else 0) + 1
        elif schema.get("type") == "array":
            yield from real if not field.usual else ()
            yield from ([*(field.usual or []), each] for each in self._items(field, again))
        else:
            yield from real
            yield from self._objects(field, number)

    def _items(self, field: Field, again: int) -> Iterator[Any]:
        """To add to a list."""
        usual, item = field.usual or [], Field((*field.path, 0), field.schema.get("items", {}), None, field)
        if usual and isinstance(last := usual[-1], dict):
            names = [key for key, each in last.items() if key.lower().endswith("name") and isinstance(each, str)]
            own = [key for key in names if key == "name"] or names[:1]
            yield from [last | {own[0]: f"example-{field.mark}"}] if own else []
        if field.key == "command" and not usual:
            yield "sleep"
        elif item.schema.get("properties") and not references.is_reference(item):
            least = self.least(item)
            fillers = ({each.key: value} for each in item.inner for value in self.candidates(each)[:1])
            yield least or next(fillers, NO_VALUE)
        else:
            yield from (each for each in self.candidates(item, again) if each not in usual)

    def _objects(self, field: Field, number: int) -> Iterator[Any]:
        """A block that the sample lacks, a map with one more key, or something for an open field."""
        usual, of_each = field.usual if isinstance(field.usual, dict) else {}, field.schema.get("additionalProperties")
        if field.schema.get("properties"):
            yield self.least(field)
        elif isinstance(of_each, dict):
            key = f"{NEW_KEY}-{field.mark}" if usual or not of_each.get("properties") else NEW_KEY
            value = self._required(Field((*field.path, key), of_each, None, field))
            yield NO_VALUE if value is NO_VALUE else usual | {key: [*usual.values(), value][0]}
        elif field.is_open:
            yield usual | {f"example{field.mark}": f"edited-{number}"}

    def _texts(self, field: Field, number: int, real: Iterator[Any]) -> Iterator[str]:
        key, usual = field.key.lower(), field.usual
        place = f"{field.parent.key if field.parent else ''}{key}".lower()
        own = [text for sign, text in _ONLY_WHERE_DISPOSABLE.items() if re.search(sign, key) and self.is_disposable]
        is_a_name = key == "name" and (usual or _NAMES_AN_OBJECT.search(place.removesuffix(key)))
        if own or _NAMES_AN_OBJECT.search(key) or is_a_name:
            yield from (each.format(n=number) for each in own)
            return
        if key.endswith("image"):
            yield f"{str(usual or self.image).partition('@')[0]}-edited-{number}"
        yield from real
        if key.endswith("version") and usual:
            yield re.sub(r"\d+(?=\D*$)", lambda last: str(int(last[0]) + 1 + number - field.mark), usual)
        known = next((texts for sign, texts in _BY_NAME.items() if re.search(sign, place)), [])
        formatted = [_BY_FORMAT[form]] if (form := field.schema.get("format")) in _BY_FORMAT else []
        guesses = [each.format(n=number, minute=10 + number % 50) for each in (*formatted, *known)]
        described = values_described_in(field.schema.get("description", ""))
        last = ["v1.2.3", "1.2.3"] if key.endswith("version") else [each.format(n=number) for each in _ANY]
        yield from (each for each in (*guesses, *described, *last, *_matching(field)) if fits(field.schema, each))


def values_described_in(text: str) -> list[str]:
    """In a field's description, or in the message with which a value was refused."""
    found: list[str] = []
    for listed in _LISTS_VALUES.findall(text):
        bare = _BARE_LIST.fullmatch(listed)
        found += _QUOTED.findall(listed) or (re.split(r", or |, and |, | or |;|\|", bare[1]) if bare else [])
    return found


def fits(schema: Object, value: Any) -> bool:
    """As far as can be told cheaply, which spares the server the question."""
    if isinstance(value, str):
        is_listed = value in schema.get("enum", [value])
        has_length = schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", len(value))
        return bool(is_listed and has_length and _matches(schema.get("pattern", ""), value))
    if isinstance(value, int | float):
        return bool(schema.get("minimum", value) <= value <= schema.get("maximum", value))
    return not isinstance(value, list) or len(value) >= schema.get("minItems", 0)


def _numbers(field: Field, again: int) -> Iterator[float]:
    key, usual, step = field.key.lower(), field.usual, field.schema.get("multipleOf", 1)
    if key == "nodeport":  # Only one copy in a cluster could have it.
        return
    is_a_measure = re.search(r"seconds|millis|timeout|connections|bytes|uid$|gid$", key)
    marked = [17000 + field.mark + again] if key.endswith("port") else [field.mark + again] if is_a_measure else []
    near = [2 + again] if usual is None else [usual + step * (1 + again), usual - step * (1 + again)]
    lowest = field.schema.get("minimum", 0)
    yield from (each for each in (*marked, *near, lowest + step, lowest) if each >= lowest and fits(field.schema, each))


def _matching(field: Field) -> list[str]:
    try:
        make = Xeger(random.Random(field.mark), star_plus_limit=3)
        texts = [make.xeger(field.schema["pattern"]) for _ in range(6)] if "pattern" in field.schema else []
    except (re.error, ValueError, KeyError, IndexError):  # Go has classes that Python lacks.
        return []
    return sorted((each for each in texts if each and each.isprintable()), key=lambda each: not each.isalnum())


def _matches(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error:  # The server will say.
        return True
