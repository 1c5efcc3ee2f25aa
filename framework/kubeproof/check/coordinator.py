"""The one owner of a run's queue, budget and findings. It hands scenarios to the pool's environments."""

import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace

import psutil

from kubeproof.api import Object
from kubeproof.check.borrowing import borrowed, can_borrow, is_slow
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Disturbed, Stopped
from kubeproof.check.execution.interpreter import Escalation, Execution
from kubeproof.check.execution.room import Room
from kubeproof.check.execution.workload import Workload
from kubeproof.check.judging import Purpose, Trial, judge
from kubeproof.check.partner import Partner
from kubeproof.check.patches import includes
from kubeproof.check.planning import NEXT_OF_ITS_RULE, TO_CONFIRM, TO_SHRINK, Job, Plan, rank_of_the_next
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Await, Create, Edit, Scenario
from kubeproof.check.trace import Trace
from kubeproof.check.triage import Triage, triage
from kubeproof.errors import KubeproofError

_TICK_SECONDS = 0.2  # The room in an environment changes without an event.
_LAST_CONFIRMATIONS = 0.05  # Of the budget, in which no further case is begun.
_BEFORE_A_RESYNC = 60  # Seconds, to empty an environment and confirm what is then to wait for one.
_LOAD_SECONDS = 2
_MOST_OVERTAKEN = 2  # Ranks, by a job that suits an environment better.
_SHORTEST_TRIAL = 5
_LONGEST_GATHERING = 75
_ESCALATIONS: dict[Purpose, Escalation] = {"first": None, "confirm": "restart", "resync": "resync", "compare": None}


class Coordinator:
    def __init__(
        self,
        rules: list[str],
        plan: Plan,
        dialect: Dialect,
        budget: float,
        deadline: float,
        kinds: int,
        partner: Partner,
    ) -> None:
        self.trials: list[Trial] = []
        self.error: Exception | None = None
        """What has ended the run early."""
        self.queue: list[Job] = []
        self._rules = rules
        self._plan = plan
        self._dialect = dialect
        self._budget = budget
        self._deadline = deadline
        self._room = Room(lambda: self._workloads[0].environment.reservation.memory_for_operands())
        self._last_start = deadline - max(_LAST_CONFIRMATIONS * budget, 1.6 * dialect.patience)
        self._kinds = kinds
        self._partner = partner
        self._found = Triage()
        self._end = deadline
        """Later than the deadline while it is open whether a violation is new in this build."""
        self._changed = threading.Condition()
        self._workloads: list[Workload] = []
        self._titles: set[tuple[str, str]] = set()
        self._load = 0.0
        self._has_news = False
        self._last_triage = 0.0
        self._last_confirmation = time.time()

    def add_environment(self, workload: Workload) -> None:
        with self._changed:
            self._workloads.append(workload)
            self._changed.notify()

    @property
    def waiting_to_be_alone(self) -> int:
        return sum(each.is_alone and each.purpose == "confirm" for each in self.queue)

    def triage(self) -> Triage:
        return triage(self._partner.to_triage(self.trials[:]), self._dialect, has_several_kinds=self._kinds > 1)

    def run(self, jobs: list[Job], on_tick: Callable[[Triage | None], None]) -> None:
        """Until all is tried, or the time is up. `on_tick` is given the findings whenever they may have changed."""
        self.queue = sorted(jobs, key=lambda job: (job.rank, job.is_alone, job.needs_restart, -job.seconds))
        while not self.error and self._goes_on():
            self._load += _TICK_SECONDS / _LOAD_SECONDS * (psutil.cpu_percent() - self._load)
            with self._changed:
                is_idle = not any(each.running or each.next_alone for each in self._workloads)
                self._has_news |= self._partner.take_news()
                found = self._retry_suspicions(at_once=is_idle)
                self._add_comparisons()
                self.queue = [job for job in self.queue if self._has_time_for(job) or self._can_borrow(job)]
                for workload in sorted(self._workloads, key=lambda each: each.with_operands):  # They take turns.
                    self._fill(workload)
                is_busy = any(each.running or each.next_alone or each.is_recovering for each in self._workloads)
            on_tick(found)
            with self._changed:
                if not (is_busy or self.queue or self._has_news or self._partner.is_waited_for):
                    return
                self._changed.wait(_TICK_SECONDS)

    def await_trials(self, seconds: float) -> None:
        """Once they have been told to stop."""
        with self._changed:
            self._changed.wait_for(lambda: not any(each.running for each in self._workloads), seconds)

    def _goes_on(self) -> bool:
        with self._changed:
            if time.time() >= self._deadline - _SHORTEST_TRIAL and self._has_news:
                self._found = self.triage()
            self._end = self._partner.end(self._deadline, self._found)
        return time.time() < self._end

    def _add_comparisons(self) -> None:
        started = (job for each in self._workloads for job in (*each.running, each.next_alone) if job)
        under_way = {job.scenario.key for job in started}
        waiting = {job.scenario.key: job for job in self.queue if job.purpose == "compare"}
        for job in (each for each in self._partner.jobs() if each.scenario.key not in under_way):
            if (known := waiting.get(job.scenario.key)) is None:
                self.queue.append(job)
            elif job.rank < known.rank:
                self.queue[self.queue.index(known)] = replace(known, rank=job.rank)
        self.queue.sort(key=lambda job: job.rank)

    def _retry_suspicions(self, *, at_once: bool) -> Triage | None:
        if not self._has_news or not (at_once or time.time() > self._last_triage + 1):
            return None
        self._has_news, self._last_triage, found = False, time.time(), self.triage()
        self._found, self._end = found, self._partner.end(self._deadline, found)
        started = [job for each in self._workloads for job in (*each.running, each.next_alone) if job]
        under_way = {job.scenario.key for job in started}
        self.queue = [job for job in self.queue if job.purpose in ("first", "compare")]
        for retrial in sorted(found.retrials, key=lambda each: not each.is_alone):
            if retrial.scenario.key not in under_way:
                under_way.add(retrial.scenario.key)
                baseline = self._plan.baseline_of(retrial.scenario)
                self.queue.append(Job(retrial.scenario, baseline, TO_CONFIRM, retrial.purpose, retrial.is_alone))
        for each in map(self._plan.smaller_job, found.smaller):
            if isinstance(each, Job):
                self.queue.append(each)
            elif each:
                self._take_in(each)
        self.queue.sort(key=lambda job: job.rank)
        return found

    def _has_time_for(self, job: Job) -> bool:
        if job.purpose == "resync":
            return time.time() + self._resync + 2 * job.baseline.patience < self._end
        if job.baseline.has_real_pods and time.time() + job.seconds / 2 > self._end:
            return False
        is_about_a_suspicion = job.purpose != "first" or job.rank == TO_SHRINK
        if self._end > self._deadline and is_about_a_suspicion and job.rank <= TO_SHRINK:
            return True
        return time.time() < (self._deadline - _SHORTEST_TRIAL if job.rank <= TO_CONFIRM else self._last_start)

    @property
    def _resync(self) -> float:
        return self._workloads[0].environment.seconds(self._dialect.resync)

    def _fill(self, workload: Workload) -> None:
        environment = workload.environment
        self.error = self.error or environment.error or environment.reservation.error
        workload.adapt(self._load)
        if environment.is_disturbed or environment.has_another_install or workload.is_recovering:
            if not (workload.running or workload.is_recovering):
                workload.is_recovering = True
                threading.Thread(target=self._recover, args=[workload], daemon=True).start()
            return
        workload.note_waits()
        while workload.has_room and (job := self._choose(workload)):
            if not (job.is_alone or self._has_room_for(job)):
                break
            if job.is_alone:
                workload.next_alone = job
                workload.note_waits()
            elif not self._start(workload, job):
                return
            self.queue.remove(job)
        alone = None if workload.running else workload.next_alone
        if alone and self._has_room_for(alone) and self._start(workload, alone):
            workload.next_alone = None

    def _has_room_for(self, job: Job) -> bool:
        """One that has an environment waiting empty for it goes first."""
        running = [each for workload in self._workloads for each in workload.running]
        waiting = [each.next_alone for each in self._workloads if each.next_alone and not each.running]
        return self._room.admits(job, running if job in waiting else [*running, *waiting], self._load)

    def _choose(self, workload: Workload) -> Job | None:
        """Restarts and trials that must be alone leave an environment idle for a while, so the first is spared them."""
        waits = bool(workload.running) and not (workload.with_operands or self._is_time_to_confirm())
        due = (job for job in self.queue if not (waits and job.is_alone and job.purpose == "confirm"))
        possible = (job for job in due if workload.can_take(job) and not self._can_borrow(job))
        is_first, has_others = workload is self._workloads[0], len(self._workloads) > 1
        fallback: Job | None = None
        for job in possible:
            if not has_others:
                return job
            if fallback and job.rank > fallback.rank + _MOST_OVERTAKEN:
                break
            is_urgent = job.rank <= NEXT_OF_ITS_RULE and not job.is_alone
            if job.purpose == "resync" and not is_first and not job.needs_restart:
                continue
            if is_urgent or is_first != (job.is_alone or job.needs_restart):
                return job
            if not (job.is_alone and workload.running and len(self._workloads) > 1):
                fallback = fallback or job
        return fallback

    def _can_borrow(self, job: Job) -> bool:
        started = (each for workload in self._workloads for each in (*workload.running, workload.next_alone) if each)
        return _may_borrow(job) and any(can_borrow(job.scenario, each.scenario) for each in started)

    def _lend(self, trace: Trace) -> None:
        for job in [*filter(_may_borrow, self.queue)]:
            if trial := borrowed(job.scenario, trace, self._rules):
                self.queue.remove(job)
                self._take_in(trial)
                if trial.why_not_judged:
                    self._bring_forward(job.scenario.rule)

    def _is_time_to_confirm(self) -> bool:
        """Emptying an environment costs as much as a confirmation, so they are gathered and run one after another."""
        pause = min(self._budget / 4, _LONGEST_GATHERING / len(self._workloads) ** 2)
        last_for_a_resync = self._deadline - self._resync - _BEFORE_A_RESYNC
        is_last_chance = self._last_confirmation < last_for_a_resync < time.time()
        return is_last_chance or time.time() > min(self._last_confirmation + pause, self._deadline - pause)

    def _start(self, workload: Workload, job: Job) -> bool:
        if not workload.environment.restarts.enter():
            return False
        if job.is_alone and job.purpose == "confirm":
            self._last_confirmation = time.time()
        rule, baseline = RULES[job.scenario.rule], self._plan.baseline_of(job.scenario)
        execution = Execution(workload.environment, job.scenario, baseline, rule, is_alone=job.is_alone)
        workload.running[job] = execution
        self._room.note_start()
        self._partner.note_start(job)
        threading.Thread(target=self._try, args=[workload, job, execution], daemon=True).start()
        return True

    def _try(self, workload: Workload, job: Job, execution: Execution) -> None:
        environment, began = workload.environment, time.time()
        trial: Trial | None = None
        further: list[Job] = []
        try:
            trace = execution.run(_ESCALATIONS[job.purpose], self._resync)
            trial = judge(trace, self._rules, job.purpose)
            if _was_held_up(trace) and trace.last.step == Await(copy=trace.last.step.copy, until="usual"):
                self._plan.note_unsteady(trace)
            is_outdated = self._plan.baseline_of(job.scenario) is not trace.baseline
            may_be_misblamed = bool(trace.exits) and not job.scenario.may_crash
            has_second_chance = not (job.is_alone or job.was_held_up)
            if (_was_held_up(trace) and (is_outdated or has_second_chance)) or (may_be_misblamed and has_second_chance):
                further = [replace(job, was_held_up=True)]
                trial = replace(trial, purpose="confirm") if trial.seen else None
            elif job.purpose == "first":
                further = self._plan.further_jobs(trace)
            further += self._plan.jobs_for_strays()
            self._note_misfit(trace)
        except Disturbed:
            further = [
                replace(job, attempts=job.attempts + 1, wants_to_be_alone=job.wants_to_be_alone or job.attempts > 5)
            ]
        except Stopped:
            pass
        except Exception as error:
            if not (environment.shared.stopping.is_set() or environment.error or environment.reservation.error):
                text = str(error) if isinstance(error, KubeproofError) else "".join(traceback.format_exception(error))
                trial = Trial(job.scenario, job.purpose, is_alone=job.is_alone, error=text)
        environment.restarts.leave()
        with self._changed:
            if trial:
                self._take_in(replace(trial, began=began, seconds=time.time() - began))
            if trial and trial.trace and trial.purpose == "first":
                self._lend(trial.trace)
            if trial and trial.trace and trial.trace.exits and trial.scenario.rule == "OP-18":
                self._spare_the_same_exit(trial.scenario)
            if trial and trial.why_not_judged:
                self._bring_forward(job.scenario.rule)
            for again in self._plan.misjudged_jobs():
                self.trials = [each for each in self.trials if each.scenario.key != again.scenario.key]
                further.append(again)
            self.queue = sorted([*self.queue, *further], key=lambda each: each.rank)
            del workload.running[job]
            self._changed.notify_all()

    def _take_in(self, trial: Trial) -> None:
        self._partner.note_trial(trial)
        titles = {(each.rule, f"{each.violation.title} {each.violation.is_advice}") for each in trial.seen}
        is_telling = titles - self._titles or any(
            each.is_own or each.rule == trial.scenario.rule for each in trial.seen
        )
        self._titles |= titles
        self.trials.append(trial if is_telling or trial.purpose != "first" else replace(trial, trace=None))
        is_news = trial.seen or trial.purpose != "first" or trial.held_without_operand or trial.scenario.parts
        self._has_news = self._has_news or bool(is_news)

    def _spare_the_same_exit(self, scenario: Scenario) -> None:
        """Each exit costs all the trials that run beside it."""
        fatal = _first_patch(scenario)
        for job in self.queue[:] if len(scenario.parts) == 1 and fatal else ():
            own, is_alike = _first_patch(job.scenario), job.scenario.sample is scenario.sample
            if is_alike and job.scenario.rule == scenario.rule and own != fatal and includes(own, fatal):
                self.queue.remove(job)
                self._plan.give_up(job.scenario, f"it has `{scenario.name}` in it, at which the operator exits")

    def _bring_forward(self, rule: str) -> None:
        """The next case of a rule that has yet to be judged at all."""
        if all(each.why_not_judged for each in self.trials if each.scenario.rule == rule and each.scenario.is_case):
            for job in [each for each in self.queue if each.scenario.rule == rule][:1]:
                self.queue[self.queue.index(job)] = replace(job, rank=min(job.rank, rank_of_the_next(job)))

    def _note_misfit(self, trace: Trace) -> None:
        refusal, is_written = trace.last.refusal, isinstance(trace.last.step, Create | Edit)
        if refusal and is_written and refusal.code in (400, 422) and self._plan.is_stored(trace.scenario):
            name = f"{trace.scenario.rule} {trace.scenario.name}"
            self._plan.notes.append(f"the stored finding {name} no longer fits the schema: {refusal.message}")

    def _recover(self, workload: Workload) -> None:
        try:
            workload.environment.recover()
        except Stopped:
            pass
        except Exception as error:
            self.error = self.error or error
        with self._changed:
            workload.is_recovering = False
            self._changed.notify_all()


def _may_borrow(job: Job) -> bool:
    return job.purpose == "first" and is_slow(job.scenario, job.baseline)


def _first_patch(scenario: Scenario) -> Object:
    return next((each.patch for each in scenario.steps if isinstance(each, Create)), {})


def _was_held_up(trace: Trace) -> bool:
    """Other trials may have kept a copy from getting as far as a lone one does."""
    step = trace.last.step
    return isinstance(step, Await) and step.until in ("usual", "acted on") and not trace.cut_short
