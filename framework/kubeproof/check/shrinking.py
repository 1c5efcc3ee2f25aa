"""From the trials of scenarios with several parts to the smaller ones that are still needed. It is pure.

A scenario that fails is shrunk until no part can be left out. One that says nothing of some parts is divided.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kubeproof.check.judging import Seen, Trial
from kubeproof.check.scenario import Scenario

Names: TypeAlias = tuple[str, ...]
_PIECES = 4
_FEW = 3  # Parts, which are quicker to try one by one than to divide twice.
_MOST_LEFT_OUT_SINGLY = 12
_URGENT_SUSPECTS = 3  # The others are likely to be further instances of the same bug.


class Smaller(NamedTuple):
    whole: Scenario
    parts: Names
    is_urgent: bool
    """A finding waits for it."""


@dataclass
class Shrinking:
    wanted: list[Smaller] = field(default_factory=list)
    under_way: set[str] = field(default_factory=set)
    explained: set[str] = field(default_factory=set)
    """These two have scenarios' keys. A smaller one fails as the second kind does, and stands for it."""
    fewest_parts: dict[tuple[str, str], int] = field(default_factory=dict)
    """With which each crash has been seen, by sample and title."""

    def explains(self, scenario: Scenario, seen: Seen) -> bool:
        if seen.is_crash:
            return len(scenario.parts) > max(self.fewest_parts[scenario.sample.file, seen.violation.title], 1)
        return seen.is_own and scenario.key in self.explained


def shrink(trials: Sequence[Trial]) -> Shrinking:
    """`trials` are in the order in which they ended."""
    return _Shrinker(trials).result


class _Shrinker:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.result = Shrinking()
        fewest = self.result.fewest_parts
        for trial, seen in ((one, each) for one in trials for each in one.seen if each.is_crash):
            key, count = (trial.scenario.sample.file, seen.violation.title), len(trial.scenario.parts)
            fewest[key] = min(fewest.get(key, count), count)
        firsts = [each for each in trials if each.purpose == "first" and each.scenario.parts]
        self._trials = {_key(each.scenario, each.scenario.part_names): each for each in reversed(firsts)}
        self._order = {each.scenario.key: number for number, each in enumerate(firsts)}
        self._visited: set[str] = set()
        for trial in firsts:
            self._visit(trial)

    def _visit(self, trial: Trial) -> None:
        scenario = trial.scenario
        if scenario.key in self._visited or trial.error or len(scenario.parts) < 2:
            return
        self._visited.add(scenario.key)
        for number, subsets in enumerate(self._rounds(trial)):
            done = [each for names in subsets if (each := self._trials.get(_key(scenario, names)))]
            missing = [(at, names) for at, names in enumerate(subsets) if _key(scenario, names) not in self._trials]
            failing = sorted(filter(_fails, done), key=lambda each: self._order[each.scenario.key])
            is_division = number == 0 and not scenario.case
            # Otherwise they are ways to the same bug, and one is enough.
            pursued = done if is_division else failing[:1]
            for each in (each for each in done if each not in pursued and each.scenario.key not in self._visited):
                self._visited.add(each.scenario.key)
                self.result.explained.add(each.scenario.key)
            for each in pursued:
                self._visit(each)
            for at, names in missing if is_division or not failing else ():
                is_urgent = _fails(trial) and not (is_division and at >= _URGENT_SUSPECTS)
                self.result.wanted.append(Smaller(scenario, names, is_urgent))
            if (missing and not failing) or any(each.scenario.key in self.result.under_way for each in pursued):
                self.result.under_way.add(scenario.key)
            if any(each.is_violated for each in failing):
                self.result.explained.add(scenario.key)
            if failing or missing:
                return

    def _rounds(self, trial: Trial) -> Iterator[list[Names]]:
        """Each is tried only if nothing of the one before fails."""
        names, known = trial.scenario.part_names, trial.breakdown
        suspects = [each for each in known.suspects if len(each) < len(names)]
        settled = {*known.held, *known.not_judged, *(name for each in suspects for name in each)}
        rest = tuple(name for name in names if name not in settled)
        if not trial.scenario.case:
            yield [*suspects, *_pieces(rest, len(rest) if len(rest) <= _FEW else 2 if rest == names else 1)]
        elif _fails(trial):
            yield [*suspects, *_pieces(names, 2)]
        if not self._needs_several(trial):
            return
        core = {name for each in suspects for name in each} if len(suspects) <= 2 and not trial.scenario.case else set()
        others = tuple(name for name in names if name not in core)
        if core and len(others) > 1:
            yield [tuple(name for name in names if name in {*core, *piece}) for piece in _pieces(others, _PIECES)]
        if len(names) > 2:
            yield _without_each_piece(names, _PIECES)
        if _PIECES < len(names) <= _MOST_LEFT_OUT_SINGLY:
            yield _without_each_piece(names, len(names))

    def _needs_several(self, trial: Trial) -> bool:
        """Whether it is worth looking for parts that fail only together."""
        own = [each for each in trial.seen if each.is_own]
        is_new_crash = any(each.is_crash and not self.result.explains(trial.scenario, each) for each in trial.seen)
        return is_new_crash or any(not each.unreached for each in own)


def _fails(trial: Trial) -> bool:
    return trial.is_violated or any(each.is_crash for each in trial.seen)


def _key(scenario: Scenario, names: Names) -> tuple[str, str, Names]:
    return scenario.rule, scenario.sample.file, names


def _bounds(length: int, count: int) -> list[tuple[int, int]]:
    count = min(count, length)
    return [(length * number // count, length * (number + 1) // count) for number in range(count)]


def _pieces(names: Names, count: int) -> list[Names]:
    return [names[start:end] for start, end in _bounds(len(names), count)]


def _without_each_piece(names: Names, count: int) -> list[Names]:
    return [*dict.fromkeys(names[:start] + names[end:] for start, end in _bounds(len(names), count))]
