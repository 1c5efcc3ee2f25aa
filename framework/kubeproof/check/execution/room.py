"""Whether this machine has the memory and the processors for a further trial with real operands."""

import math
import time
from collections.abc import Callable, Collection, Iterable

from kubeproof.check.planning import Job
from kubeproof.check.trace import Baseline

_GROWTH = 1.3  # A variant may have more members than the sample, and volumes fill up.
_MEASURING_SECONDS = 10
_COPIES_AT_ONCE = 4
_ENVIRONMENT_BYTES = 750e6
_BETWEEN_STARTS = 1.5  # The load of one shows only after that.
_FULL_LOAD = 80  # Per cent. Starved members fail their probes and lose their elections, which would look like a bug.


def has_room_for_an_environment(room: float, baselines: Iterable[Baseline]) -> bool:
    """`room` is for all operands. Several of them at once gain more than a further cluster does."""
    return room - _ENVIRONMENT_BYTES >= _COPIES_AT_ONCE * _GROWTH * max(each.memory for each in baselines)


class Room:
    def __init__(self, measure: Callable[[], float]) -> None:
        """`measure` tells how many bytes there are for all operands."""
        self._measure = measure
        self._bytes = math.inf
        self._measured = self._started = 0.0

    def admits(self, job: Job, running: Collection[Job], load: float) -> bool:
        """One trial runs however little there is."""
        if not (job.baseline.memory and any(each.baseline.memory for each in running)):
            return True
        if load > _FULL_LOAD or time.time() < self._started + _BETWEEN_STARTS:
            return False
        if time.time() > self._measured + _MEASURING_SECONDS:
            self._bytes, self._measured = self._measure(), time.time()
        return (
            _GROWTH * sum(each.baseline.memory * each.scenario.most_copies for each in (job, *running)) <= self._bytes
        )

    def note_start(self) -> None:
        self._started = time.time()
