"""Fresh copies of a sample that come out otherwise than the first ones did, and the variants that came before them."""

import threading
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from kubeproof.check.rules.variants import effects_of
from kubeproof.check.scenario import Scenario
from kubeproof.check.state import Difference
from kubeproof.check.trace import Trace

_ANYWHERE = ("None", "True", "False", "TCP", "0", "1")
_MOST_SUSPECTS = 2  # Of those that look like the cause, and of the others.


class _Variant(NamedTuple):
    scenario: Scenario
    effects: frozenset[tuple[str, str]]
    """Each is a field and its value, also where that is no longer compared."""
    compared: frozenset[tuple[str, str]]
    """Those by which it was judged."""


class Unsteadiness:
    """Of one sample. An operator that keeps a value of one resource for the next has this effect."""

    def __init__(self) -> None:
        self._sightings: Counter[str] = Counter()
        self._unsteady: set[tuple[str, str]] = set()
        self._variants: list[_Variant] = []
        self._suspected: dict[str, bool] = {}
        self._redone: set[str] = set()
        self._lock = threading.Lock()

    def note_variant(self, trace: Trace) -> None:
        unmasked = replace(trace, baseline=replace(trace.baseline, unsteady=())) if trace.baseline.unsteady else trace
        variant = _Variant(trace.scenario, *(frozenset(map(_key, effects_of(each))) for each in (unmasked, trace)))
        with self._lock:
            self._variants.append(variant)

    def is_confirmed_by(self, found: list[Difference]) -> bool:
        """True only the second time that a fresh copy differs so."""
        with self._lock:
            self._sightings[found[0].field] += 1
            if is_confirmed := self._sightings[found[0].field] == 2:
                self._unsteady |= {*map(_key, found)}
        return is_confirmed

    def suspects(self) -> list[Scenario]:
        """Variants that have had the stray values, as all may once the operator keeps them. Each comes once."""
        found = []
        with self._lock:
            having = (each for each in self._variants if each.effects & self._unsteady)
            for variant in (each for each in having if each.scenario.key not in self._suspected):
                is_likely = self._looks_like_the_cause(variant)
                if [*self._suspected.values()].count(is_likely) < _MOST_SUSPECTS:
                    self._suspected[variant.scenario.key] = is_likely
                    found.append(variant.scenario)
        return found

    def misjudged(self) -> list[Scenario]:
        """The variants whose only effect was none of theirs. Each is named once."""
        with self._lock:
            found = [x.scenario for x in self._variants if x.compared and x.compared <= self._unsteady]
            found = [each for each in found if each.key not in self._redone]
            self._redone |= {each.key for each in found}
        return found

    def _looks_like_the_cause(self, variant: _Variant) -> bool:
        """Its spec or its own effects have a stray value too."""
        own = f"{variant.scenario.steps} {variant.effects - self._unsteady}"
        return any(value in own for _, value in variant.effects & self._unsteady if value not in _ANYWHERE)


def _key(difference: Difference) -> tuple[str, str]:
    return difference.field, str(difference.seen)
