"""The steps that take members away: kills, cuts in the network, and drains. And the wait for their return."""

import time
from collections.abc import Callable

from kubeproof.api import ApiError, Object, reference, uid_of
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.kinds import is_finished, owners_of
from kubeproof.check.members import are_members_ready, member_at
from kubeproof.check.rule import Need, NotJudged
from kubeproof.check.scenario import CutOff, Disruption, Drain, Kill
from kubeproof.check.trace import Baseline
from kubeproof.clusters.eviction import REFUSED_BY_A_BUDGET, send_eviction
from kubeproof.errors import BadInput

_CUT_SHARE = 1 / 3  # Of the time for a recovery. That is 20 s, which outlasts the usual failure detectors.
_EVICTION_SECONDS = 1  # Nothing tells when a budget that is not the copy's child would allow one.


class Disruptions:
    def __init__(self, environment: Environment, copy: Copy, baseline: Baseline, waiter: Waiter) -> None:
        self._environment = environment
        self._client = environment.client
        self._copy = copy
        self._baseline = baseline
        self._waiter = waiter

    def cause(self, step: Disruption) -> bool:
        """False for a drain that does not finish."""
        self._copy.touched = time.time()
        match step:
            case Kill():
                self._kill(self._copy.snapshot().pods if step.member is None else [self._member(step.member)])
            case CutOff():
                self._cut_off(self._member(step.member))
            case Drain():
                return self._drain(self._member(step.member)["spec"]["nodeName"])
        return True

    def await_recovery(self, is_up: Callable[[], object]) -> bool:
        """What comes back once it is prompted may have a slow timer or none, and that cannot be told apart."""
        waiter, baseline = self._waiter, self._baseline
        if self._copy.may_be_hurried:
            return waiter.while_it_progresses(waiter.or_prompting(is_up), baseline.recovery)
        if waiter.while_it_progresses(is_up, baseline.recovery + baseline.patience):
            return True
        is_operators_turn = are_members_ready(self._copy.snapshot())
        if is_operators_turn and waiter.at_most(waiter.or_prompting(is_up), baseline.recovery / 4):
            raise NotJudged("it came up only once the operator was prompted; to wait longer, raise --timeout pod_start")
        return False

    def _member(self, place: int) -> Object:
        if (member := member_at(self._copy.snapshot(), place)) is None:
            raise NotJudged("no member was ready")
        return member

    def _kill(self, pods: list[Object]) -> None:
        if self._environment.facts.is_shared and not all(map(self._copy.is_proved_ours, pods)):
            raise NotJudged("its pods cannot be proved to be the sample's; use a cluster that ends with the run")
        for pod in pods:
            self._client.delete(pod, force=True)
        self._waiter.catch_up()

    def _cut_off(self, member: Object) -> None:
        reservation = self._environment.reservation
        if Need.CUTS not in self._environment.can:
            raise NotJudged(Need.CUTS.value)
        try:
            reservation.cut_off(member)
        except BadInput:
            raise NotJudged("the member was gone before it could be cut off") from None
        try:
            self._waiter.at_most(lambda: False, _CUT_SHARE * self._baseline.recovery)
        finally:
            reservation.reconnect(member)
            self._copy.touched = time.time()

    def _drain(self, name: str) -> bool:
        """As kubectl does, it leaves the pods of DaemonSets."""
        if Need.NODES not in self._environment.can:
            raise NotJudged(Need.NODES.value)
        node, copy, asked = reference("v1", "Node", name), self._copy, 0.0
        there = (pod for pod in copy.snapshot().pods if pod["spec"].get("nodeName") == name and not is_finished(pod))
        pods = [pod for pod in there if all(each["kind"] != "DaemonSet" for each in owners_of(pod))]

        def is_empty() -> bool:
            nonlocal asked
            if time.time() > asked + _EVICTION_SECONDS:
                asked = time.time()
                staying = {*map(uid_of, copy.snapshot().pods)}
                for pod in (each for each in pods if uid_of(each) in staying):
                    self._evict(pod)
            return not any(uid_of(pod) in copy.objects for pod in pods)

        self._client.patch(node, {"spec": {"unschedulable": True}})
        try:
            return self._waiter.while_it_progresses(is_empty, self._baseline.recovery)
        finally:
            self._client.patch(node, {"spec": {"unschedulable": None}})

    def _evict(self, pod: Object) -> None:
        try:
            send_eviction(self._client, pod)
        except ApiError as error:
            # 500 is the answer if several budgets select the pod, and 404 or 409 if it is gone.
            if error.code not in (REFUSED_BY_A_BUDGET, 500, 404, 409) and "denied the request" not in error.message:
                raise
