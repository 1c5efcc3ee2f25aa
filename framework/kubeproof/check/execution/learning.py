"""Getting a sample up, and finding out its baseline from two fresh copies of it."""

import math
import time
from dataclasses import replace
from itertools import pairwise
from typing import Self

from kubeproof.api import is_terminating, name_of, namespace_of, uid_of
from kubeproof.check import logs
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Disturbed, Environment
from kubeproof.check.execution.interpreter import Execution
from kubeproof.check.execution.operator_choice import writers_of
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.members import (
    are_members_ready,
    is_being_created,
    is_busy,
    is_starting,
    keeps_crashing,
    members_of,
)
from kubeproof.check.readiness import failed_connection, obstacles, pods_that_cannot_run, restlessness
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import MAIN, OTHER, Create, Remove, Sample, Scenario, Settle
from kubeproof.check.status import claims_of_readiness, is_at_work
from kubeproof.check.trace import Baseline, Snapshot, Trace
from kubeproof.check.waits import is_its_own, was_acted_on
from kubeproof.errors import BadTarget

_FIRST_QUIET = 2  # Times the timeout `quiet`, while it is not known how long this operator pauses.
_SLOW = 4  # Times the patience. Operators pause for up to 20 s between steps.
_HELD_UP = "the operator serves no second copy, and may be waiting for the simulated pods of the first"


class SampleFails(BadTarget):
    """It is refused or ignored, or it ends the operator."""

    file: str

    @classmethod
    def of(cls, sample: Sample, why: str) -> Self:
        error = cls(why)
        error.file = sample.file
        return error


class NeedsToBeAlone(Exception):
    """The sample cannot be learnt beside others."""


class NeedsOperands(Exception):
    """The operator has shown that simulated pods will not do. The message says how."""


class CannotRun(Exception):
    """The sample's real pods do not become ready. The message says why."""

    def __init__(self, why: str, *, is_our_limit: bool) -> None:
        super().__init__(why)
        self.is_our_limit = is_our_limit


def learn(environment: Environment, sample: Sample, known: Baseline, *, is_alone: bool, may_give_up: bool) -> Baseline:
    """`known` is what the target file says. With `may_give_up`, it raises NeedsOperands as soon as that shows."""
    try:
        return _Learning(environment, sample, known, is_alone, may_give_up).learn()
    except Disturbed:
        if not is_alone:
            raise NeedsToBeAlone from None
        what = environment.exits[0] if environment.exits else "the operator stops serving"
        raise SampleFails.of(sample, f"no rule can be judged, because on {sample.file} as it is, {what}") from None


def first_guess(environment: Environment, sample: Sample, dialect: Dialect, *, has_real_pods: bool) -> Baseline:
    return Baseline(
        _FIRST_QUIET * environment.seconds("quiet"),
        environment.seconds(dialect.patience),
        environment.client.resource(sample.manifest).namespaced,
        has_real_pods=has_real_pods,
        recovery=environment.seconds("pod_start") * has_real_pods,
        ready=dialect.ready,
    )


class _Learning:
    def __init__(
        self, environment: Environment, sample: Sample, known: Baseline, is_alone: bool, may_give_up: bool
    ) -> None:
        self._environment = environment
        self._sample = sample
        self._is_alone = is_alone
        self._seconds = environment.seconds
        self._known = known
        self._may_give_up = may_give_up
        self._began = time.time()

    def learn(self) -> Baseline:
        run = self._first_copy()
        try:
            return self._learn_from(run)
        except NeedsOperands:
            run.clean_up()
            raise

    def _learn_from(self, run: Execution) -> Baseline:
        recorder, has_second = self._environment.recorder, False
        if self._has_a_pause(run) and self._has_room_beside(run, MAIN):
            has_second = run.take(Create(copy=OTHER))  # Their waits then overlap.
        settles = self._come_up(run, MAIN)
        first = self._view(run, MAIN)
        if recorder.last_stray > self._began and not self._is_alone:
            run.clean_up()
            raise NeedsToBeAlone
        baseline = replace(self._timed(first, settles), first=first.now, second=first.now)
        if not settles:
            baseline = replace(baseline, why_not_up=str(restlessness(first)), has_shared_children=True)
        elif obstacle := next(obstacles(first), None):
            is_waiting = first.now.ready_pods and not baseline.has_real_pods and is_at_work(first.now, Snapshot())
            is_only_cause = not (obstacle.is_lasting or failed_connection(first, since=0))
            baseline = replace(baseline, why_not_up=str(obstacle), waits_for_operand=bool(is_waiting and is_only_cause))
        if self._may_give_up and baseline.waits_for_operand:
            raise NeedsOperands("its simulated pods are ready, and its status waits for more")
        if baseline.has_real_pods and baseline.why_not_up and not are_members_ready(first.now):
            words = self._environment.operands.last_words(run.copies[MAIN])[:1]
            baseline = replace(baseline, why_not_up=". ".join([baseline.why_not_up, *words]))
            if self._environment.operands.are_local:
                run.clean_up()
                raise CannotRun(str(baseline.why_not_up), is_our_limit=any(pods_that_cannot_run(first)))
        if settles:
            if not has_second:
                run.take(Remove())
                run.take(Create(copy=OTHER))
            second = self._follow(run, baseline)
            if self._is_held_up_by(first, run):
                if self._may_give_up:
                    raise NeedsOperands(_HELD_UP)
                baseline = replace(baseline, why_not_up=f"{_HELD_UP}. {baseline.why_simulated}", waits_for_operand=True)
            if baseline.has_real_pods and has_second:  # The first may only have been waiting for its turn.
                run.waiter(MAIN).settle(0)
                first = self._view(run, MAIN)
                baseline = replace(baseline, first=first.now)
            if baseline.has_real_pods and not baseline.why_not_up:
                baseline = replace(baseline, why_not_up=_why_behind(self._view(run, OTHER), first.now))
            is_shared = bool(_shared_children(first.now) and _shared_children(second))
            # The first may have waited for the operator to finish starting.
            timed = self._timed(first, settles, _seconds_to_act(self._view(run, OTHER)))
            baseline = replace(baseline, quiet=timed.quiet, patience=timed.patience, seconds=timed.seconds)
            baseline = replace(baseline, second=second, has_shared_children=is_shared, recovery=timed.recovery)
        self._give_up_if_it_dials(run)
        baseline = replace(baseline, memory=self._environment.operands.memory_of_each())
        errors = (each.text for copy in run.copies.values() for each in copy.log if logs.is_error(each.text))
        warnings = (each.object for each in first.history.events if each.object.get("type") == "Warning")
        usual = {*map(logs.gist_of, (*errors, *(each.get("message", "") for each in warnings)))}
        kinds = [f"{each.api_version}/{each.kind}" for each in [*recorder.watched.values()]]
        baseline = replace(baseline, writers=writers_of(self._environment, self._sample, first.history.requests))
        run.clean_up()
        dials, requests = failed_connection(first, since=0) is not None, len(first.history.requests)
        return replace(baseline, usual_errors=sorted(usual), dials_operand=dials, kinds=kinds, requests=requests)

    def _first_copy(self) -> Execution:
        """An operator may serve only one namespace, or only one name."""
        operator, sample, refusal = self._environment.operator, self._sample, None
        own = [each.namespace for each in (operator.controller, *operator.alternatives) if each]
        named = dict.fromkeys(filter(None, [sample.namespace, *own, *(operator.service_account or ())[:1]]))
        ways = [replace(self._known, fixed_namespace=each) for each in named] if self._known.is_namespaced else []
        for way in [self._known, *(ways if self._known.is_namespaced else [replace(self._known, keeps_name=True)])]:
            if not (way.allows_neighbours or self._is_alone):
                raise NeedsToBeAlone
            scenario = Scenario("OP-01", sample.file, sample, (Create(),), is_case=False)
            run = Execution(self._environment, scenario, way, RULES["OP-01"], is_alone=self._is_alone)
            if not run.take(Create()):
                refusal = refusal or run.trace().last.refusal
            elif run.waiter(MAIN).at_most(lambda: was_acted_on(self._view(run, MAIN)), 2 * way.patience):  # noqa: B023
                self._known = way
                return run
            history = run.copies[MAIN].history()
            run.clean_up()
        if refusal:
            raise SampleFails.of(sample, f"the server refuses {sample.file}: {refusal.message}")
        recorder = self._environment.recorder
        denied = [each.message for each in (*recorder.other_requests, *history.requests) if each.code == 403]
        errors = [logs.words_of(each.text) for each in (*recorder.other_log, *history.log) if logs.is_error(each.text)]
        raise SampleFails.of(
            sample,
            f"the operator ignores {sample.file}: in {2 * self._known.patience:g} s it neither wrote to the "
            f"{sample.kind}, nor created anything, nor sent an event. Check that it serves this kind, and that the "
            "sample has any label or class that it selects by"
            + (f". It was refused: {denied[-1]}" if denied else f". Its last error: {errors[-1]}" if errors else ""),
        )

    def _view(self, run: Execution, label: str) -> Trace:
        return run.view(Settle(copy=label), self._began)

    def _give_up_if_it_dials(self, run: Execution) -> None:
        if self._may_give_up and (words := failed_connection(self._view(run, MAIN), since=0)):
            raise NeedsOperands(f"the operator talks to its pods ({words})")

    def _is_held_up_by(self, first: Trace, run: Execution) -> bool:
        """An operator may wait within a reconcile for its pods to say something, such as which of them leads."""
        is_open = first.now.pods and not (self._known.has_real_pods or _has_its_word(first.now, self._known))
        return bool(is_open) and not was_acted_on(self._view(run, OTHER))

    def _has_a_pause(self, run: Execution) -> bool:
        """Real pods take so long that the second copy cannot wait for the first one's."""
        waiter = Waiter(self._environment, run.copies[MAIN], replace(self._known, has_real_pods=False), is_alone=True)
        return (waiter if self._known.has_real_pods else run.waiter(MAIN)).settle(self._known.quiet / 4)

    def _has_room_beside(self, run: Execution, label: str) -> bool:
        return self._known.allows_neighbours and not _shared_children(self._view(run, label).now)

    def _come_up(self, run: Execution, label: str) -> bool:
        """Wait until it is up, or plainly will not be. False if it never settles."""
        waiter, known = run.waiter(label), self._known

        def is_surely_up() -> bool:
            """One that has no running pods and no status may only be between two steps."""
            self._give_up_if_it_dials(run)
            trace = self._view(run, label)
            pods = members_of(trace.now) if known.has_real_pods else trace.now.pods
            return bool(pods or _has_its_word(trace.now, known)) and not any(obstacles(trace))

        def is_stuck() -> bool:
            return any(each.is_lasting for each in obstacles(self._view(run, label)))

        while waiter.settle(known.quiet):
            if is_surely_up():
                return True
            copy, pods = run.copies[label], self._view(run, label).now.pods
            if any(pods_that_cannot_run(self._view(run, label))):
                return True
            rested = copy.progressed if known.has_real_pods else copy.restructured
            may_start = known.has_real_pods and any(not keeps_crashing(pod) for pod in pods)
            longest = self._seconds("pod_start") if may_start else _SLOW * known.patience - known.quiet

            def has_moved(rested: float = rested) -> bool:
                if known.has_real_pods:
                    waiter.prompt()
                return (copy.progressed if known.has_real_pods else copy.restructured) > rested or is_surely_up()  # noqa: B023

            is_resting = not waiter.at_most(has_moved, known.patience - known.quiet)
            if is_resting and is_stuck() and not may_start:
                return True
            is_pulling = known.has_real_pods and any(map(is_being_created, pods))
            if is_resting and not waiter.at_most(has_moved, longest - known.patience) and not is_pulling:
                return True
            allowed = self._seconds("pod_start") + _SLOW * (known.patience + known.recovery)
            if time.time() > self._began + allowed:
                return is_surely_up() or known.has_real_pods
        self._give_up_if_it_dials(run)
        return False

    def _timed(self, trace: Trace, settles: bool, seconds_to_act: float = math.inf) -> Baseline:
        created = trace.records[0].ended + max(_seconds_to_act(trace) - seconds_to_act, 0)
        times = sorted({created, *(each.at for each in trace.changes(created) if uid_of(each.object) != trace.now.uid)})
        own = (each for each in trace.changes(created) if each.is_structural or uid_of(each.object) == trace.now.uid)
        steps = sorted({created, *(each.at for each in own if each.previous or uid_of(each.object) != trace.now.uid)})
        structural = sorted({*steps[:2], *(each.at for each in trace.changes(created) if each.is_structural)})
        pause = max((later - earlier for earlier, later in pairwise(structural)), default=0)
        if self._known.has_real_pods:
            pause = max(_pause_with_pods_at_rest(trace, created), self._known.quiet / 1.3)
            times = sorted({*times, *steps})  # Its status tells when they have found each other.
        quiet, seconds = max(self._seconds("quiet"), 1.3 * pause), min(times[-1] - times[0], self._seconds("pod_start"))
        if not settles:
            quiet, seconds = self._known.quiet, 0
        patience = max(self._known.patience, 1.5 * quiet, seconds / 4 * self._known.has_real_pods)
        timed = replace(self._known, quiet=quiet, patience=patience, seconds=seconds, settles=settles)
        return replace(timed, recovery=max(timed.recovery, 1.5 * seconds * timed.has_real_pods))

    def _follow(self, run: Execution, baseline: Baseline) -> Snapshot:
        """The second copy, once it has got as far as the first."""
        first, copy = baseline.first, run.copies[OTHER]

        def says_ready(snapshot: Snapshot) -> bool:
            return bool(claims_of_readiness(snapshot.status, baseline.ready))

        def is_as_far() -> bool:
            now = self._view(run, OTHER)
            # The first may have been given what the operator made once, for all samples or for itself.
            has_all = _own_children(now.now) >= _own_children(first) and now.now.ready_pods >= first.ready_pods
            has_all = has_all and not (baseline.has_real_pods and is_busy(now.now, baseline))
            says_as_much = bool(now.now.status) >= bool(first.status) and says_ready(now.now) >= says_ready(first)
            return has_all and was_acted_on(now) and says_as_much

        run.baseline = baseline
        waiter = run.waiter(OTHER)
        if baseline.has_real_pods:
            waiter.while_it_progresses(waiter.or_prompting(is_as_far), baseline.recovery)
        else:
            waiter.until(is_as_far, 2 * baseline.patience)
        if copy.restructured > time.time() - baseline.quiet:
            waiter.settle(baseline.quiet)
        return copy.snapshot()


def _why_behind(second: Trace, first: Snapshot) -> str | None:
    """All later copies are held against the second, so that must be up too."""
    present, wanted = len(members_of(second.now)), len(members_of(first))
    if present >= wanted:
        return None
    why = next(obstacles(second), "If it only needs longer, raise --timeout pod_start")
    return f"a second copy has {present} of the first one's {wanted} members: {why}"


def _pause_with_pods_at_rest(trace: Trace, since: float) -> float:
    """The longest before a step of the operator's. While a pod starts or stops, it is known that more is to come."""
    busy, last, longest = set[str](), since, 0.0
    for each in trace.changes(since):
        obj = each.object
        if each.is_structural:
            longest = max(longest, 0 if busy else each.at - last)
        last = each.at if each.is_structural or obj["kind"] == "Pod" else last
        is_busy = obj["kind"] == "Pod" and not each.is_deletion and (is_starting(obj) or is_terminating(obj))
        busy = busy | {uid_of(obj)} if is_busy else busy - {uid_of(obj)}
    return longest


def _seconds_to_act(trace: Trace) -> float:
    """From the copy's creation to the first change that can only be the operator's."""
    created, now = trace.latest(Create, trace.last.step.copy).ended, trace.now
    own = {now.uid, *(uid_of(obj) for obj in now.children if is_its_own(now, obj))}
    changes = (each for each in trace.changes(created) if uid_of(each.object) in own)
    return next((each.at for each in changes if each.previous or uid_of(each.object) != now.uid), created) - created


def _has_its_word(copy: Snapshot, known: Baseline) -> bool:
    return bool(claims_of_readiness(copy.status, known.ready) or "observedGeneration" in copy.status)


def _own_children(copy: Snapshot) -> int:
    return sum(is_its_own(copy, obj) for obj in copy.children)


def _shared_children(copy: Snapshot) -> list[str]:
    """Those outside its namespace whose names do not tell one copy's from another's."""
    outside = (obj for obj in copy.children if namespace_of(obj) != copy.namespace)
    names = (f"{namespace_of(obj)}/{name_of(obj)}" for obj in outside if not obj["metadata"].get("generateName"))
    return [each for each in names if copy.namespace not in each and copy.uid not in each]
