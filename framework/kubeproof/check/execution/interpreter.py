"""The one interpreter of scenarios."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Literal, TypeAlias

from kubeproof.api import ApiError
from kubeproof.check import logs
from kubeproof.check import scenario as steps
from kubeproof.check.execution import operator_steps
from kubeproof.check.execution.actions import Actions
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.data import Values
from kubeproof.check.execution.disruptions import Disruptions
from kubeproof.check.execution.environment import Disturbed, Environment
from kubeproof.check.execution.restarts import Wish
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.rule import Need, NotJudged, Rule
from kubeproof.check.rules.settling import repeated_changes, repeated_writes
from kubeproof.check.scenario import Action, Scenario, Step
from kubeproof.check.status import is_at_work
from kubeproof.check.trace import Access, Baseline, Contents, Healing, History, Record, Refusal, Snapshot, Trace
from kubeproof.check.waits import WAITS, was_acted_on
from kubeproof.check.workability import has_lost_a_workload
from kubeproof.errors import OperatorExited

Escalation: TypeAlias = Literal["restart", "resync"] | None
"""What is tried when an expectation stays unmet, to tell a missing watch from a missing step."""
_SLOW = 4  # Times the patience, for as long as the status says that work goes on.


class Execution:
    """One run of a scenario."""

    def __init__(
        self, environment: Environment, scenario: Scenario, baseline: Baseline, rule: Rule, *, is_alone: bool
    ) -> None:
        self.is_parked = False
        """It only waits for time to pass, and takes no room."""
        self.seconds_to_come_up: list[float] = []
        self.began = time.time()
        self.baseline = baseline
        self.copies: dict[str, Copy] = {}
        self._environment = environment
        self._scenario = scenario
        self._rule = rule
        self._is_alone = is_alone
        self._records: list[Record] = []
        self._removed: dict[str, Snapshot] = {}
        self._refused: set[str] = set()
        self._access: Access | None = None
        self._healing: tuple[Healing | None, float] = None, 0
        self._failover_until = 0.0
        self._must_restore = False
        self._values: dict[str, Values] = {}
        self._contents: Contents | None = None
        self._last_words: list[str] = []

    def run(self, escalation: Escalation = None, resync: float = 0) -> Trace:
        """Raises Disturbed if another trial has brought the operator down."""
        cut_short = None
        try:
            try:
                for step in self._scenario.steps:
                    if not self.take(step):
                        break
                if escalation and isinstance(step, steps.Expect) and step.eventually and not self._records[-1].is_met:
                    self._escalate(step, escalation, resync)
                self._note_last_words(step.copy)
                self._await_an_exit(is_confirming=escalation is not None)
            except NotJudged as reason:
                cut_short = str(reason)
            except OperatorExited as error:
                self._environment.exits.append(str(error))
                raise Disturbed from None
            finally:
                self.clean_up()
        except Disturbed:
            cut_short = "the operator went down; see OP-18"
        return self._conclude(cut_short)

    def take(self, step: Step) -> bool:
        """Whether the scenario goes on."""
        self._environment.raise_if_broken()
        if self._environment.is_disturbed:
            raise Disturbed
        if step.copy in self._refused:
            return True
        began, refusal, is_met = time.time(), None, True
        if isinstance(step, Action | steps.OnOperator | steps.Disruption):
            for label, copy in self.copies.items():
                copy.may_be_hurried &= label != step.copy and not isinstance(step, steps.OnOperator)
        try:
            is_met = self._do(step, began)
        except ApiError as error:
            if not isinstance(step, Action | steps.Inject | steps.DryRun):
                raise
            refusal = Refusal(error.code, error.message)
            if "failed calling webhook" in error.message:  # A webhook is gone some moments before its pod says so.
                self.waiter(step.copy).at_most(lambda: False, self.baseline.quiet)
        except OperatorExited as error:
            if step != steps.Install(release="current"):
                raise
            refusal = Refusal(0, str(error))
        self._records.append(replace(self._record(step, began, is_met, refusal), contents=self._contents))
        self._contents = None
        if isinstance(step, steps.Create) and not refusal:
            self.copies[step.copy].may_be_hurried = self._scenario.rule != "OP-01" or not self._scenario.is_case
        match step:
            case steps.Expect():
                return is_met != step.is_last_if_met
            case steps.Await():
                return is_met or not step.is_required
            case steps.Inject():
                return is_met and not refusal
            case steps.Create(is_optional=True):
                self._refused |= {step.copy} if refusal else set()
                return True
            case steps.Edit(is_optional=True) | steps.Delete(is_optional=True) | steps.DryRun() | steps.Install():
                return True
        return refusal is None

    def trace(self, under_way: Record | None = None) -> Trace:
        return Trace(
            self._scenario,
            self.baseline,
            [*self._records, *filter(None, [under_way])],
            {label: copy.history() for label, copy in self.copies.items()},
            self._environment.operator_pods.copy(),
            self._access,
            is_alone=self._is_alone,
        )

    def view(self, step: Step, began: float) -> Trace:
        """As it would be if the step ended now."""
        return self.trace(self._record(step, began))

    def waiter(self, label: str) -> Waiter:
        return Waiter(self._environment, self._copy(label), self.baseline, is_alone=self._is_alone)

    def clean_up(self) -> None:
        for label in reversed([*self.copies]):
            self._remove(label)
        if self._must_restore and not self._environment.shared.stopping.is_set():
            self._must_restore = False
            if self._scenario.is_an_upgrade:  # Its verdict need not wait for that.
                self._environment.has_another_install = True
            elif not self._environment.is_disturbed:
                self._environment.restarts.join(Wish())

    def _note_last_words(self, label: str) -> None:
        if self.baseline.has_real_pods and label in self.copies and label not in self._removed:
            self._last_words += self._environment.operands.last_words(self.copies[label])

    def _await_an_exit(self, *, is_confirming: bool) -> None:
        """Its pod tells of one only later, when the next trial would be blamed."""
        if is_confirming and self._is_alone and self._scenario.may_crash:
            self._environment.prove_service(max(each.touched for each in self.copies.values()))
        for label, copy in self.copies.items():
            if self._is_alone and any(logs.panic_in(each.text) for each in copy.log[-20:]):
                self.waiter(label).at_most(lambda: False, 2 * self.baseline.quiet)

    def _copy(self, label: str) -> Copy:
        if label not in self.copies:
            for other in self.copies.values():
                other.is_alone = False
            self.copies[label] = self._environment.new_copy(
                self._scenario.sample, self.baseline, is_alone=self._is_alone
            )
        return self.copies[label]

    def _record(self, step: Step, began: float, is_met: bool = True, refusal: Refusal | None = None) -> Record:
        snapshots = {label: self._removed.get(label) or copy.snapshot() for label, copy in self.copies.items()}
        return Record(step, began, time.time(), snapshots, is_met, refusal)

    def _do(self, step: Step, began: float) -> bool:
        environment, baseline = self._environment, self.baseline
        match step:
            case steps.Await():
                return self._await(step, began)
            case steps.Settle():
                return self._settle(step, began)
            case steps.Observe():
                self._observe(step, began)
            case steps.Expect():
                return self._expect(step, began)
            case steps.Kill() | steps.CutOff() | steps.Drain():
                return self._disruptions(step.copy).cause(step)
            case steps.Write():
                values = self._values[step.copy] = Values(
                    environment, self._copy(step.copy), baseline, self.waiter(step.copy)
                )
                self._contents = values.write(step.data, step.count)
            case steps.Read():
                self._contents = self._values[step.copy].read()
            case steps.Remove():
                self._note_last_words(step.copy)
                self._remove(step.copy)
            case steps.Restart():
                environment.restarts.join(Wish())
                if not baseline.allows_neighbours:  # No further copy has shown that it has had its look.
                    self.waiter(step.copy).settle(baseline.patience)
            case steps.Rewind():
                return operator_steps.rewind(environment, self.view(step, began), step)
            case steps.Inject():
                copy, waiter, act = self._copy(step.copy), self.waiter(step.copy), lambda: self._act(step.during)
                return operator_steps.inject(environment, copy, waiter, step.fault, act, baseline.patience)
            case steps.CheckService():
                environment.prove_service(self._copy(step.copy).touched)
            case steps.ReviewAccess():
                self._access = operator_steps.review_access(environment, self.view(step, began))
            case steps.AddReplica():
                self._must_restore = True
                operator_steps.add_replica(environment, self.waiter(step.copy), baseline.patience)
            case steps.KillLeader():
                self._failover_until = time.time() + operator_steps.kill_leader(environment)
            case steps.Install():
                self._install(step)
            case steps.DryRun():
                operator_steps.dry_run(environment, self._copy(step.copy), step.patch)
            case steps.Create() | steps.Edit() if step.patch:
                self._write_new_spec(step)
            case _:
                self._act(step)
        return True

    def _disruptions(self, label: str) -> Disruptions:
        return Disruptions(self._environment, self._copy(label), self.baseline, self.waiter(label))

    def _write_new_spec(self, step: steps.Create | steps.Edit) -> None:
        environment, copy, waiter = self._environment, self._copy(step.copy), self.waiter(step.copy)
        copy.is_varied = True
        is_risky = self._scenario.may_crash and environment.shared.has_exited.is_set()
        if self._is_alone or not (is_risky and Need.REQUESTS in environment.can):
            self._act(step)
            return
        waiter.at_most(lambda: environment.turns.take(copy), math.inf, every=0)
        with environment.turns.held():
            since = time.time()
            self._act(step)
            waiter.at_most(lambda: environment.turns.has_survived(copy, since), self.baseline.patience, every=0.1)

    def _act(self, step: Action) -> None:
        waiter = self.waiter(step.copy)
        actions, refusals = Actions(self._environment, self._copy(step.copy), self.baseline, waiter), list[ApiError]()

        def is_accepted() -> bool:
            try:
                actions.send(step)
            except ApiError as error:
                refusals.append(error)
                return False
            return True

        if isinstance(step, steps.Delete) and step.while_stopped:
            self._environment.restarts.join(Wish(while_stopped=is_accepted))
            if refusals:
                raise NotJudged(f"it cannot be deleted while the operator is down: {refusals[0].message}")
        elif not waiter.at_most(is_accepted, self._failover_until - time.time()):  # Its webhook may be on the dead pod.
            raise refusals[-1]
        actions.await_record()

    def _install(self, step: steps.Install) -> None:
        environment = self._environment
        if environment.operator.run_as != "pods":
            raise NotJudged(f"the operator is run as {environment.operator.run_as}, and an upgrade needs --run-as pods")
        self._must_restore = True
        if step.release == "previous":
            environment.reservation.install(environment.shared.previous, is_upgrade=False)
        else:
            environment.reservation.install(None, is_upgrade=True)
        environment.client.discovery.forget()
        for copy in (each for each in self.copies.values() if each.written):
            copy.touched = time.time()
            try:
                environment.client.get(copy.written)
            except ApiError as error:
                raise OperatorExited(f"the stored sample cannot be read: {error.message}") from None
        if self.copies:
            environment.prove_service(time.time(), after_a_start=True)

    def _settle(self, step: steps.Settle, began: float) -> bool:
        """An operator that replaces a workload for an edit may pause while that is gone."""
        waiter, quiet = self.waiter(step.copy), step.times * self.baseline.quiet
        own = [each.step for each in self._records if each.step.copy == step.copy]
        latest = next((each for each in reversed(own) if not isinstance(each, steps.Await)), None)
        # The many copies of an upgrade wait side by side.
        fellows = takewhile(lambda x: isinstance(x.step, steps.Settle), reversed(self._records))
        since = min((each.began for each in fellows if self._scenario.is_an_upgrade), default=None)
        is_still = waiter.settle(quiet, since)
        if not (is_still and isinstance(latest, steps.Edit)):
            return is_still

        def lacks_a_workload() -> bool:
            trace = self.view(step, began)
            return has_lost_a_workload(trace.before(steps.Edit, step.copy), trace.now)

        is_back = lacks_a_workload() and waiter.until(lambda: not lacks_a_workload(), self.baseline.patience)
        return waiter.settle(quiet) if is_back else True

    def _await(self, step: steps.Await, began: float) -> bool:
        waiter, baseline = self.waiter(step.copy), self.baseline

        def is_over() -> object:
            return WAITS[step.until].is_over(self.view(step, began))

        if baseline.has_real_pods and step.until in ("usual", "acted on") and not self._failover_until:
            # The operator may be waiting, within a reconcile, for the members of an earlier copy.
            waiter.at_most(lambda: was_acted_on(self.view(step, began)), baseline.recovery)
        match step.until:
            case "usual":
                if not self._patiently(step, is_over, 2 * baseline.patience):
                    return False
                self.seconds_to_come_up.append(time.time() - began)
                waiter.settle(baseline.quiet / 2)
                return waiter.until(is_over, baseline.patience)
            case "up":
                has_given_up = any(each.step == step and not each.is_met for each in self._records[-2:])
                return bool(is_over()) if has_given_up else self._disruptions(step.copy).await_recovery(is_over)
            case "collected" | "emptying":
                # The collector learns of a kind that the operator has registered only at its next discovery.
                return waiter.at_most(is_over, self._environment.seconds("garbage_collection"))
            case "acted on" if self._failover_until:
                return waiter.at_most(is_over, self._failover_until - time.time())
            case "changed":
                return self._patiently(step, is_over, 2 * baseline.quiet)
        return self._patiently(step, is_over, baseline.patience if step.is_required else 2 * baseline.quiet)

    def _patiently(self, step: Step, holds: Callable[[], object], quiet: float) -> bool:
        copy, waiter = self._copy(step.copy), self.waiter(step.copy)

        def is_slow() -> bool:
            return is_at_work(copy.snapshot(), self.baseline.second)

        if waiter.until(holds, quiet):
            return True
        if not is_slow():
            return False
        self._park(lambda: waiter.at_most(lambda: holds() or not is_slow(), (_SLOW - 1) * self.baseline.patience))
        return waiter.until(holds, self.baseline.quiet)

    def _holds(self, step: steps.Expect, began: float) -> bool:
        try:
            return not any(self._rule.judge(self.view(step, began)))
        except NotJudged as reason:
            if reason.may_pass:
                return False
            raise

    def _expect(self, step: steps.Expect, began: float) -> bool:
        waiter = self.waiter(step.copy)
        last = [each for each in self._records if each.step.copy == step.copy][-1]
        has_waited = isinstance(last.step, steps.Expect) and last.step.eventually and not last.is_met

        def holds() -> bool:
            return self._holds(step, began)

        if step.eventually and has_waited and waiter.until(holds, self.baseline.quiet):
            return True
        if step.eventually and not has_waited and self._patiently(step, holds, self.baseline.patience):
            return True
        if step.copy not in self._removed:  # Nothing more is recorded of one that is.
            waiter.catch_up()
        return self._holds(step, began)

    def _observe(self, step: steps.Observe, began: float) -> None:
        def most() -> int:
            trace = self.view(step, began)
            return max([*repeated_changes(trace, began).values(), *repeated_writes(trace, began).values()], default=0)

        waiter, window = self.waiter(step.copy), 2 * self.baseline.patience
        self._park(lambda: waiter.at_most(lambda: most() > 5, window))
        if most():  # One may be a late step, or the first of a slow loop.
            self._park(lambda: waiter.at_most(lambda: most() > 2, window))

    def _escalate(self, step: steps.Expect, escalation: Escalation, resync: float) -> None:
        waiter, began, since = self.waiter(step.copy), self._records[-1].began, self.trace().since

        known = self.trace().histories

        def holds() -> bool:
            """A warning that a restart brings about puts nothing right."""
            trace = self.view(step, began)
            histories = {label: replace(each, events=known[label].events) for label, each in trace.histories.items()}
            try:
                return not any(self._rule.judge(replace(trace, histories=histories)))
            except NotJudged:
                return False

        if escalation == "resync":
            if self._park(lambda: waiter.at_most(holds, since + resync - time.time())):
                self._healing = "resync", time.time() - since
            return
        if Need.RESTARTS not in self._environment.can:
            self._healing = "untried", 0
            return
        self._environment.restarts.join(Wish())
        quiet = self.baseline.quiet if self.baseline.allows_neighbours else self.baseline.patience
        self._healing = "restart" if waiter.until(holds, quiet) else "never", 0

    def _park(self, wait: Callable[[], bool]) -> bool:
        self.is_parked = True
        try:
            return wait()
        finally:
            self.is_parked = False

    def _remove(self, label: str) -> None:
        if label not in self._removed:
            self._removed[label] = self.copies[label].snapshot()
            self._environment.remove(self.copies[label], self.baseline)

    def _conclude(self, cut_short: str | None) -> Trace:
        environment = self._environment
        environment.read_operator()
        is_blamed = environment.is_disturbed and (self._is_alone or environment.blamed in self.copies.values())
        if environment.is_disturbed and not is_blamed and cut_short:
            raise Disturbed
        if not self._records:
            self._records.append(self._record(self._scenario.steps[0], self.began, is_met=False))
        trace, recorder = self.trace(), environment.recorder
        others = History(
            requests=recorder.other_requests[-200:],
            log=[each for each in recorder.other_log[-200:] if self._is_alone and each.at >= self.began]
            + [each for each in recorder.last_panics if is_blamed and each.at >= self.began],
        )
        return replace(
            trace,
            histories=trace.histories | {"": others},
            exits=environment.exits[:] if is_blamed else [],
            has_stalled=is_blamed and environment.has_stalled,
            healing=self._healing[0],
            healed_after=self._healing[1],
            cut_short=cut_short,
            last_words=self._last_words,
        )
