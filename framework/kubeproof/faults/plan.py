"""Which faults to try on a spec, and in what order, given what the operator wrote in its clean run."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from kubeproof.faults.fault import ON_WATCHES, SILENCE, Fault
from kubeproof.faults.traffic import Traffic

# The kinds that find the most come twice in each round.
_ROUND = ("kill", "kill", "lost-reply", "lost-reply", "hold", "hold", "409", "429", "500", "timeout", "cut", "expire")


class _Point(NamedTuple):
    verb: str
    resource: str
    nth: int
    is_conditional: bool


def faults_for(clean: Traffic, seed: str, hold_seconds: float) -> list[Fault]:
    """Every kind of fault at every write. Any first few of them are varied in both."""
    chance, points = random.Random(seed), _points(clean)
    queues = {kind: _of_kind(kind, points, clean.watched, chance, hold_seconds) for kind in dict.fromkeys(_ROUND)}
    rounds = zip_longest(*(queues[kind] for kind in chance.sample(_ROUND, len(_ROUND))))
    return [fault for each in rounds for fault in each if fault]


def timer_kills(clean: Traffic) -> list[Fault]:
    """A restart may lose a timer. A busy machine adds silences, so the earlier ones are tried too."""
    earlier = range(max(clean.timers, default=0), 0, -1)
    return [Fault("kill", SILENCE, nth=nth) for nth in dict.fromkeys([*clean.timers, *earlier])]


def last_write_errors(clean: Traffic) -> list[Fault]:
    """An operator that drops an error is rescued by the next event, except at its last write of each kind."""
    latest = dict[tuple[str, str], _Point]()
    for point in reversed(_points(clean)):
        latest.setdefault(point[:2], point)
    return [Fault("500", verb, resource, nth) for verb, resource, nth, _ in latest.values()]


def _points(clean: Traffic) -> list[_Point]:
    seen: Counter[tuple[str, str]] = Counter()
    points = []
    for verb, resource, is_conditional, _ in clean.writes:
        seen[verb, resource] += 1
        points.append(_Point(verb, resource, seen[verb, resource], is_conditional))
    return points


def _of_kind(
    kind: str, points: list[_Point], watched: list[str], chance: random.Random, hold: float
) -> Iterator[Fault]:
    alike = Counter(point[:2] for point in points)
    faults: dict[Fault, float] = {}
    for verb, resource, nth, is_conditional in points:
        weight = 1 / alike[verb, resource]  # Twenty status updates must not drown out the one delete.
        if kind in ON_WATCHES:
            for watch in watched:
                fault = Fault(kind, verb, resource, nth, watch, None if kind == "cut" else hold)
                # An operator that cannot see its own write is the likeliest to go wrong.
                faults[fault] = weight * (2 * len(watched) if watch == resource.partition("/")[0] else 1)
        elif kind != "409" or is_conditional:
            faults[Fault(kind, verb, resource, nth)] = weight
    return iter(sorted(faults, key=lambda fault: chance.expovariate(faults[fault])))
