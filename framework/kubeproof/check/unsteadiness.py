"""Fresh copies of a sample that come out otherwise than the first ones did, and the variants that came before them."""

import threading
from collections import Counter
from typing import NamedTuple

from kubeproof.api import uid_of
from kubeproof.check.rules.variants import effects_of
from kubeproof.check.scenario import Scenario
from kubeproof.check.state import Difference
from kubeproof.check.trace import Trace

_MOST_SUSPECTS = 3


class _Variant(NamedTuple):
    scenario: Scenario
    effects: dict[tuple[str, str], float]
    """When each field was first seen with each value."""


class Unsteadiness:
    """Of one sample. An operator that keeps a value of one resource for the next has this effect."""

    def __init__(self) -> None:
        self._sightings: Counter[str] = Counter()
        self._unsteady: set[tuple[str, str]] = set()
        self._variants: list[_Variant] = []
        self._redone: set[str] = set()
        self._lock = threading.Lock()

    def note_variant(self, trace: Trace) -> None:
        made = {uid_of(each.object): each.at for each in reversed(trace.changes(0))}
        effects = {_key(each): made.get(uid_of(each.child.object), trace.last.ended) for each in effects_of(trace)}
        with self._lock:
            self._variants.append(_Variant(trace.scenario, effects))

    def is_confirmed_by(self, found: list[Difference]) -> bool:
        """True only the second time that a fresh copy differs so."""
        with self._lock:
            self._sightings[found[0].field] += 1
            if is_confirmed := self._sightings[found[0].field] == 2:
                self._unsteady |= {*map(_key, found)}
        return is_confirmed

    def suspects(self, found: list[Difference]) -> list[Scenario]:
        """The variants that had this value first."""
        key = _key(found[0])
        having = sorted((each for each in self._variants if key in each.effects), key=lambda each: each.effects[key])
        return [each.scenario for each in having[:_MOST_SUSPECTS]]

    def misjudged(self) -> list[Scenario]:
        """The variants whose only effect was none of theirs. Each is named once."""
        with self._lock:
            found = [x.scenario for x in self._variants if x.effects and x.effects.keys() <= self._unsteady]
            found = [each for each in found if each.key not in self._redone]
            self._redone |= {each.key for each in found}
        return found


def _key(difference: Difference) -> tuple[str, str]:
    return difference.field, str(difference.seen)
