"""YAML as Kubernetes' Go library means it. The parsing is libyaml's, of which that library is a port."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from kubeproof.api import scalars
from kubeproof.api.objects import Object
from kubeproof.api.yaml_limits import refuse_endless, wrong_at

_KNOWN_TAGS = {None, "!"} | {
    scalars.STANDARD + name
    for name in ("str", "bool", "int", "float", "null", "timestamp", "binary", "merge", "map", "seq", "set", "omap")
}
# The two scanners have drifted apart in three places. libyaml refuses the colon in [s3:], so a filler hides what
# follows it. Go refuses the other two, as `_Builder._scalar` does.
_CLOSING_COLON = re.compile(r":(?=[,\]}])")
_FILLER = "\ufdd0\ufdd1"  # Unicode keeps these for a program's internal use.
_ESCAPE = re.compile(r"\\(.)")


class Reader:
    """For the documents of one file, which share the limit on aliases.

    Go drops some things in silence: a repeated key's first value, an unknown tag, and what follows a document's end.
    With `strict` they are refused.
    """

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._aliased = 0

    def read(self, text: str) -> Any:
        text = _CLOSING_COLON.sub(":" + _FILLER, text.removeprefix("\ufeff"))
        first = itertools.takewhile(lambda event: not isinstance(event, yaml.DocumentEndEvent), _events(text))
        self._aliased = refuse_endless(first, self._aliased)
        events = _events(text)
        if isinstance(next(events), yaml.StreamEndEvent):
            return None
        document = _Builder(text, events, self._strict).document()
        next(events)
        must_end = self._strict or "\r---" in text  # Lines that end in CR alone would cost whole objects.
        if must_end and not isinstance(following := next(events), yaml.StreamEndEvent):
            raise wrong_at(following, "kubectl would drop this document, as it takes --- only after LF or CRLF")
        return document


def _events(text: str) -> Iterator[yaml.Event]:
    """From the start of the first document on."""
    return itertools.islice(yaml.parse(text, yaml.CSafeLoader), 1, None)


@dataclass(frozen=True)
class _Unsendable:
    event: yaml.Event
    problem: str


def _raise_unsendable(value: object) -> None:
    if isinstance(value, _Unsendable):
        raise wrong_at(value.event, value.problem)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _raise_unsendable(each)


class _Builder:
    def __init__(self, text: str, events: Iterator[yaml.Event], strict: bool) -> None:
        self._text = text
        self._events = events
        self._strict = strict
        self._anchored: dict[str | None, Any] = {}
        self._brackets = 0
        self._has_unsendable = False

    def document(self) -> Any:
        root = next(self._events)
        if root.start_mark and self._text.endswith("\ufeff", 0, root.start_mark.index):
            raise wrong_at(root, "kubectl takes no byte order mark here")
        document = self._value(root)
        if self._has_unsendable:
            _raise_unsendable(document)
        return document

    def _value(self, event: yaml.Event) -> Any:
        try:
            built = self._build(event)
        except ValueError as error:
            raise wrong_at(event, str(error)) from None
        try:
            return built if isinstance(built, dict | list) else scalars.as_value(built)
        except ValueError as error:  # Such as .inf, which does no harm if a later key overrides it.
            self._has_unsendable = True
            return _Unsendable(event, str(error))

    def _key(self, event: yaml.Event) -> str:
        try:
            return scalars.as_key(self._build(event))
        except ValueError as error:
            raise wrong_at(event, str(error)) from None

    def _build(self, event: yaml.Event) -> Any:
        if isinstance(event, yaml.AliasEvent):  # A copy, so that a change to one place does not show in the other.
            return _copied(self._anchored[event.anchor])
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if self._strict and event.tag not in _KNOWN_TAGS:
            raise ValueError(f"the tag {event.tag} means nothing to Kubernetes")
        built: Any
        if isinstance(event, yaml.ScalarEvent):
            built = self._anchored[event.anchor] = self._scalar(event)
            return built
        built = self._anchored[event.anchor] = {} if isinstance(event, yaml.MappingStartEvent) else []
        self._brackets += bool(event.flow_style)
        if isinstance(built, dict):
            self._fill(built)
        else:
            built += map(self._value, self._children())
        self._brackets -= bool(event.flow_style)
        return built

    def _scalar(self, event: yaml.ScalarEvent) -> scalars.Scalar:
        text = event.value.replace(_FILLER, "")
        if self._brackets and not event.style and "?" in text:
            raise ValueError("between brackets, kubectl takes a ? only in quotes")
        if event.style == '"' and "/" in text:
            assert event.start_mark
            assert event.end_mark
            if "/" in _ESCAPE.findall(self._text, event.start_mark.index, event.end_mark.index):
                raise ValueError(r"kubectl takes \/ only in JSON")
        if event.tag:
            return scalars.tagged(event.tag, text)
        return text if event.style else scalars.plain(text)

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _fill(self, mapping: Object) -> None:
        written = set()
        for event in self._children():
            key, following = self._key(event), next(self._events)
            if _is_merge(event):  # Unlike YAML's own rule, it also overrides the keys above it.
                merged = self._value(following)
                for each in reversed(merged) if isinstance(following, yaml.SequenceStartEvent) else [merged]:
                    if not isinstance(each, dict):
                        raise wrong_at(following, "<< takes a mapping, or a list of mappings")
                    mapping |= each
                continue
            if self._strict and key in written:
                raise wrong_at(event, f"the key {key!r} is repeated")
            written.add(key)
            mapping[key] = self._value(following)


def _copied(value: Any) -> Any:
    """Several times as fast as copy.deepcopy."""
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return [_copied(each) for each in value] if isinstance(value, list) else value


def _is_merge(event: yaml.Event) -> bool:
    if not isinstance(event, yaml.ScalarEvent) or event.value != "<<":
        return False
    return event.implicit[0] or event.tag == scalars.STANDARD + "merge"


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """The library quotes what Python would take for something else; this adds what Go would."""
        style = None if isinstance(scalars.plain(data), str) else "'"
        return self.represent_scalar(scalars.STANDARD + "str", data, style)


Dumper.add_representer(str, Dumper.represent_str)
