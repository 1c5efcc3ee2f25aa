"""Which trials run in one environment at the moment, and how many it can take."""

import time
from collections.abc import Sequence

from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.interpreter import Execution
from kubeproof.check.planning import FIRST_OF_ITS_RULE, Job
from kubeproof.check.scenario import Inject
from kubeproof.check.trace import Baseline

_MOST_AT_ONCE = 32
_MOST_IN_A_RESTART = 32
_AT_FIRST_WITH_OPERANDS = 2  # Operators wait for their members within a reconcile, and so have fewer to spare.
_SLACK_WITH_OPERANDS = 10  # Seconds.
_WORTH_A_RULE = 10  # Seconds, for which its first case may hold the others up.
_FULL_LOAD, _ENOUGH_FOR_A_FULL_MACHINE, _NARROWING_SECONDS = 96, 5, 4
_REQUESTS_AT_FIRST = 300  # For all the copies that are begun with. Most operators send at most 20 a second.


class Workload:
    """A restart, or a trial that must be alone, waits for the others to end. Until then, those that fit are started."""

    def __init__(self, environment: Environment, baselines: Sequence[Baseline]) -> None:
        self.environment = environment
        self.running: dict[Job, Execution] = {}
        self.next_alone: Job | None = None
        """It starts once the others have ended."""
        self.is_recovering = False
        is_slow = any(each.quiet > 3 * environment.seconds("quiet") for each in baselines)
        self._least = 1 if is_slow else 2
        requests = max(each.requests for each in baselines)
        self._width = 2.0 if is_slow else min(max(_REQUESTS_AT_FIRST / max(requests, 1), 4), 12)
        if any(each.has_real_pods for each in baselines):
            self._width = min(self._width, _AT_FIRST_WITH_OPERANDS)
        self._narrowed = 0.0
        self._empty_at: float | None = None
        """When the trials will have ended that ran as the wait began."""

    @property
    def has_room(self) -> bool:
        if any(each.is_alone for each in self.running):
            return False
        waiting = len(self.environment.restarts.waiting)
        active = sum(not each.is_parked for each in self.running.values()) - waiting
        return active < self._width and len(self.running) < 3 * _MOST_AT_ONCE

    @property
    def with_operands(self) -> int:
        return sum(each.baseline.has_real_pods for each in self.running)

    def can_take(self, job: Job) -> bool:
        if any(each.purpose == "resync" for each in self.running):  # A restart would put its violation right.
            may_exit = job.scenario.may_crash and self.environment.shared.has_exited.is_set()
            if job.needs_restart or job.is_alone or may_exit:
                return False
        if job.purpose == "resync" and not job.is_alone:
            has_exited = self.environment.shared.has_exited.is_set()
            in_the_way = (each.needs_restart or (has_exited and each.scenario.may_crash) for each in self.running)
            return not (self.next_alone or any(in_the_way))
        if _holds_a_watch(job) and any(map(_holds_a_watch, self.running)):
            return False
        if job.is_alone:
            return self.next_alone is None
        is_full = sum(each.needs_restart for each in self.running) >= _MOST_IN_A_RESTART
        is_first = job.rank <= FIRST_OF_ITS_RULE  # A short budget has no later time for it.
        if job.needs_restart and ((self.next_alone and not is_first) or is_full):
            return False
        # One that wants the same restart need only get as far as asking for it.
        seconds = job.seconds / 2 if job.needs_restart else job.seconds
        delay = _WORTH_A_RULE if is_first else 0
        return self._empty_at is None or time.time() + seconds <= self._empty_at + delay

    def note_waits(self) -> None:
        if not (self.next_alone or self.environment.restarts.waiting):
            self._empty_at = None
        elif self._empty_at is None:
            ends = (execution.began + job.seconds for job, execution in self.running.items())
            self._empty_at = max(ends, default=0)

    def adapt(self, load: float) -> None:
        """More trials at once for as long as a copy comes up about as quickly as it did alone.

        An operator that is overloaded does no more for it, and looks broken. Nor does a machine, whose `load` is in per
        cent, and each step from a sighting to a finding then takes longer.
        """
        now = time.time()
        for job, execution in self.running.items():
            late = 1.5 * job.baseline.seconds + job.baseline.patience / 2
            # With real pods there are few copies to go by, and the baseline's time is already that of two at once.
            late, narrowing = (
                (job.baseline.seconds + _SLACK_WITH_OPERANDS, 0.7) if job.baseline.has_real_pods else (late, 0.93)
            )
            while execution.seconds_to_come_up:
                is_late = execution.seconds_to_come_up.pop() > late
                self._width = self._width * narrowing if is_late else self._width + 0.5 * (load < _FULL_LOAD)
            is_ignored = any(0 < each.created_at < now - late for each in [*execution.copies.values()])
            if is_ignored and now > self._narrowed + late and not self.environment.restarts.is_under_way:
                self._width, self._narrowed = self._width * 0.7, now
        if load > _FULL_LOAD and self._width > _ENOUGH_FOR_A_FULL_MACHINE and now > self._narrowed + _NARROWING_SECONDS:
            self._width, self._narrowed = self._width - 1, now
        self._width = min(max(self._width, self._least), _MOST_AT_ONCE)


def _holds_a_watch(job: Job) -> bool:
    """That holds up the events of every copy."""
    return any(isinstance(each, Inject) and each.fault.startswith("hold") for each in job.scenario.steps)
