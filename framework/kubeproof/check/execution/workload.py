"""Which trials run in one environment at the moment, and how many it can take."""

import time
from collections.abc import Iterable

from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.interpreter import Execution
from kubeproof.check.planning import Job
from kubeproof.check.scenario import Inject
from kubeproof.check.trace import Baseline

_MOST_AT_ONCE = 32
_MOST_IN_A_RESTART = 24
_GATHERING_SECONDS = 3  # For which the first trial that wants a restart waits for others to be started.


class Workload:
    def __init__(self, environment: Environment, baselines: Iterable[Baseline]) -> None:
        self.environment = environment
        self.running: dict[Job, Execution] = {}
        self.next_alone: Job | None = None
        """It starts once the others have ended."""
        self.is_recovering = False
        is_slow = any(each.quiet > 3 * environment.seconds("quiet") for each in baselines)
        self._least = 1 if is_slow else 2
        self._width = 2.0 if is_slow else 10.0

    @property
    def has_room(self) -> bool:
        waiting = self.environment.restarts.waiting
        if self.next_alone or any(each.is_alone for each in self.running):
            return False
        if waiting and (len(waiting) >= _MOST_IN_A_RESTART or time.time() > waiting[0].at + _GATHERING_SECONDS):
            return False
        active = sum(not each.is_parked for each in self.running.values()) - len(waiting)
        return active < self._width and len(self.running) < 3 * _MOST_AT_ONCE

    def can_take(self, job: Job) -> bool:
        if any(each.purpose == "resync" for each in self.running):  # A restart would put its violation right.
            return not (job.needs_restart or job.is_alone)
        if job.purpose == "resync" and not job.is_alone:
            return not any(each.needs_restart for each in self.running)
        if _holds_a_watch(job) and any(map(_holds_a_watch, self.running)):
            return False
        return job.needs_restart or not self.environment.restarts.waiting

    def adapt(self) -> None:
        """More trials at once for as long as a copy comes up about as quickly as it did alone."""
        for job, execution in self.running.items():
            while execution.seconds_to_come_up:
                is_late = execution.seconds_to_come_up.pop() > 1.5 * job.baseline.seconds + job.baseline.patience / 2
                width = self._width * 0.93 if is_late else self._width + 0.5
                self._width = min(max(width, self._least), _MOST_AT_ONCE)


def _holds_a_watch(job: Job) -> bool:
    """That holds up the events of every copy."""
    return any(isinstance(each, Inject) and each.fault.startswith("hold") for each in job.scenario.steps)
