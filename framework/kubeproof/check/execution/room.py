"""Whether this machine has the memory and the processors for a further trial with real operands."""

import math
import time
from collections.abc import Callable, Collection

from kubeproof.check.planning import Job

_GROWTH = 1.15  # A variant may have more members than the sample, and volumes fill up.
_MEASURING_SECONDS = 10
_BETWEEN_STARTS = 1.5  # The load of one shows only after that.
_FULL_LOAD = 80  # Per cent. Starved members fail their probes and lose their elections, which would look like a bug.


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
