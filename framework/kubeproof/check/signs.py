"""Which of the fields that a scenario edits at once a difference, a status or a message is about."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from kubeproof.check.kinds import texts_in
from kubeproof.check.patches import patched
from kubeproof.check.scenario import Create, Edit, Part, Scenario
from kubeproof.check.state import Difference, State, dotted

_SHORTEST = 3  # Characters of a value that can be recognised.
_ANYWHERE = ("True", "False")


class Signs:
    def __init__(self, scenario: Scenario) -> None:
        self._parts = [each for each in scenario.parts if each.path]
        specs = [*_specs_in(scenario)]
        values = {each.path: _changing_values(specs, each.path) for each in self._parts}
        counts = Counter(text for own in values.values() for text in own)
        self._values = {path: [text for text in own if counts[text] == 1] for path, own in values.items()}
        self._keys = Counter(_key_of(path) for path in values)

    def in_differences(self, differences: Iterable[Difference]) -> list[Part]:
        return self.in_text("\n".join(map(_text_of, differences)))

    def has_values_in(self, state: State) -> bool:
        """Whether all that the fields were given stands in some child."""
        given = {each for values in self._values.values() for each in values}
        return bool(given) and given <= {*texts_in([[*child.fields.values()] for child in state.values()])}

    def in_text(self, text: str) -> list[Part]:
        """By its values, or else by its name if no other has that."""
        plain = re.sub(r"[-_]", "", text.lower())

        def shows(part: Part) -> bool:
            if values := self._values[part.path]:
                return any(re.search(rf"(?<![\dA-Za-z]){re.escape(each)}(?!\d)", text) for each in values)
            key = _key_of(part.path)
            return self._keys[key] == 1 and bool(re.search(rf"(?<![a-z]){re.escape(key)}(?![a-z])", plain))

        return [each for each in self._parts if shows(each)]

    def in_message(self, text: str) -> list[Part]:
        """An error names a field more often than its value."""
        by_path = [each for each in self._parts if dotted(each.path) in text]
        words = {*re.findall(r"[a-z]+", text.lower())}
        by_key = [each for each in self._parts if _key_of(each.path) in words and self._keys[_key_of(each.path)] == 1]
        return by_path or self.in_text(text) or by_key


def _specs_in(scenario: Scenario) -> Iterator[Any]:
    """Each manifest that a copy has at some time."""
    latest = dict[str, Any]()
    yield scenario.sample.manifest
    for step in (getattr(each, "during", each) for each in scenario.steps):
        if isinstance(step, Create | Edit):
            before = latest[step.copy] if isinstance(step, Edit) else scenario.sample.manifest
            latest[step.copy] = patched(before, step.patch)
            yield latest[step.copy]


def _changing_values(specs: list[Any], path: tuple[str | int, ...]) -> set[str]:
    every = [{*texts_in(_at(each, path))} for each in specs]
    changing = set.union(*every) - set.intersection(*every)
    telling = {each for each in changing if len(each) >= _SHORTEST and each not in _ANYWHERE}
    # Words such as Exists come with a marked value, and may stand in any child.
    return {each for each in telling if re.search(r"\d{2}", each)} or telling


def _at(value: Any, path: tuple[str | int, ...]) -> Any:
    for step in path:
        is_there = isinstance(value, list) and isinstance(step, int) and step < len(value)
        value = value[step] if is_there else value.get(step) if isinstance(value, dict) else None
    return value


def _key_of(path: tuple[str | int, ...]) -> str:
    return re.sub(r"[-_]", "", next(step for step in reversed(path) if isinstance(step, str)).lower())


def _text_of(difference: Difference) -> str:
    """Of a file or a list, only the lines or items that differ."""
    if difference.path is None:
        return f"{difference.child.title} {difference.child.fields}"
    one, other = (
        {line for text in texts_in(each) for line in text.splitlines()} for each in (difference.wanted, difference.seen)
    )
    return "\n".join([dotted(difference.path), *(one ^ other)])
