"""The operator meets faults, loses its leader, and is upgraded."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import pytest

from kubeproof import ApiError, ExpectationFailed, KubeproofError, OperatorRequest, conformance, dig, name_of, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.deleting import leftovers, unless_it_goes
from kubeproof_e2e.operator.edits import Edit
from kubeproof_e2e.operator.kinds import HOLD_DATA, namespace_of, template_of
from kubeproof_e2e.operator.lifecycle import usual_edits
from kubeproof_e2e.operator.rules import MARKS, Violations, in_turns, needs_requests, needs_restarts, shuffled
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.state import State
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_HOLD_SECONDS = 1.5
_TITLES = {"kill": "a kill", "lost-reply": "a lost reply", "hold": "a stale watch"}


@dataclass
class _CleanRun:
    writes: dict[str, list[OperatorRequest]] = field(default_factory=dict)
    """By phase."""
    watched: set[str] = field(default_factory=set)
    edit: Edit | None = None
    edited: State = field(default_factory=dict)
    left: set[str] = field(default_factory=set)


@pytest.mark.open_ended
@conformance("OP-29", feature=Feature.RESILIENCE)
def test_faults_change_nothing(rule: RuleTester) -> None:
    """After a kill, a lost reply or a stale watch at any write, the operator MUST reach the same state as without.

    All three are routine in production. An operator that takes two writes for one is then stuck between them.
    """
    needs_requests(rule)
    needs_restarts(rule)
    groups = []
    for sample in rule.samples:
        rule.attempt(sample, partial(_run_clean, rule, clean := _CleanRun()))
        for phase, writes in clean.writes.items():
            for kind in _TITLES:
                faults = shuffled(_faults(kind, writes, clean.watched), rule.seed)
                groups.append([_case(sample, clean, phase, fault) for fault in faults])
    rule.judge_cases(in_turns(groups), alone=True, of="faults", if_none="the operator wrote nothing")


def _run_clean(rule: RuleTester, clean: _CleanRun, trial: Trial) -> Violations:
    def writes(copy: Copy) -> list[OperatorRequest]:
        return [each for each in copy.requests(copy.touched) if each.is_write and 200 <= each.code < 300]

    trial.bench.stop_and_start()
    copy = trial.settled()
    clean.writes["create"] = [each for each in writes(copy) if each.namespace in (copy.namespace, None)]
    clean.watched = {each.resource for each in trial.bench.recorder.requests(trial.began) if each.verb == "watch"}
    for edit in usual_edits(rule, trial.sample)[:3]:
        try:
            trial.edit(copy, edit.manifest)
        except ApiError:
            continue
        copy.settle(2 * trial.baseline.quiet)
        if copy.differences_from(trial.baseline.state):
            clean.edit, clean.edited, clean.writes["edit"] = edit, copy.state(), writes(copy)
            break
    trial.make_way(copy)
    copy = trial.settled()
    copy.delete(copy.object)
    if copy.until(lambda: not copy.now(), trial.patience):
        clean.left, clean.writes["delete"] = {each.instance for each in leftovers(trial, copy)}, writes(copy)
    yield from ()


def _faults(kind: str, writes: list[OperatorRequest], watched: set[str]) -> Iterator[str]:
    """How often an object is updated varies from run to run, so only the first updates are sure to come."""
    for (verb, resource), count in Counter((each.verb, each.resource) for each in writes).items():
        for nth in range(1, 1 + min(count, 6 if verb in ("create", "delete") else max(count // 2, 1), 6)):
            if kind != "hold":
                yield f"{kind} at {verb} {resource} {nth}"
            elif (plural := resource.partition("/")[0]) in watched and (verb == "create" or "/" in resource):
                yield f"hold {plural} at {verb} {resource} {nth} for {_HOLD_SECONDS}"


def _case(sample: Sample, clean: _CleanRun, phase: str, fault: str) -> Case:
    name, title = (
        f"{fault}, in {phase}",
        f"after {_TITLES[fault.partition(' ')[0]]} in a {phase}".replace("a edit", "an edit"),
    )

    def under_fault(trial: Trial, copy: Copy, act: Callable[[], object]) -> None:
        """The reproduction gets the act's own steps within the fault's block."""
        trial.steps.add(f"# during the next command, inject: {fault}", None)
        with trial.steps.within(f"with kube.fault({fault!r}):"):
            try:
                with trial.kube.fault(fault, timeout=trial.kube.unscaled(trial.patience)):
                    act()
            except ExpectationFailed:
                raise NotJudged("the fault did not fire") from None
        copy.until(copy.was_acted_on, trial.patience)

    def run(trial: Trial) -> Violations:
        copy = trial.copy() if phase == "create" else trial.settled()
        if phase == "delete":
            under_fault(trial, copy, lambda: trial.delete(copy, copy.object))
            stuck = [*unless_it_goes(trial, copy, f"{title}, the deletion does not finish", name)]
            left = (each for each in leftovers(trial, copy) if each.instance not in clean.left)
            yield from stuck or [replace(each, title=f"{title}, {each.title}", instance=name) for each in left][:1]
            return
        edit, wanted = (clean.edit, clean.edited) if phase == "edit" else (None, trial.baseline.state)
        under_fault(trial, copy, lambda: trial.edit(copy, edit.manifest) if edit else trial.create(copy=copy))
        copy.until(lambda: all(each.may_be_a_note for each in copy.differences_from(wanted)), trial.patience)
        copy.settle()  # A duplicate may come late.
        yield from trial.unless_it_reaches(copy, lambda: wanted, f"{title}, the children differ", name)

    return Case(sample, name, run)


@conformance("OP-30", feature=Feature.RESILIENCE)
def test_one_leader_writes_and_another_takes_over(rule: RuleTester) -> None:
    """With leader election and two replicas, only one MUST write, and the other MUST take over when that one dies.

    Two writers undo each other's work, and a standby that never takes over is no standby.
    """
    kube, deployment = rule.bench.kube, rule.bench.kube.operator.deployment
    if not (deployment and rule.bench.recorder.sees_requests):
        pytest.skip("it needs the operator to run as pods on the local cluster")

    def electors(trial: Trial) -> set[str]:
        return {each.source for each in trial.bench.recorder.requests(trial.began) if each.resource == "leases"}

    def run(trial: Trial) -> Violations:
        try:
            yield from with_two_replicas(trial)
        finally:
            trial.bench.stop_and_start()

    def with_two_replicas(trial: Trial) -> Violations:
        copy = trial.copy()
        trial.bench.stop_and_start()
        if not copy.wait(lambda: electors(trial), trial.patience):
            raise NotJudged("the operator elects no leader by a Lease")
        scale = {"spec": {"replicas": 2}}
        kube.request("PATCH", deployment, "scale", body=scale)
        trial.steps.add(
            f"kubectl -n {namespace_of(deployment)} scale deployment {name_of(deployment)} --replicas=2", None
        )
        trial.began = copy.touched = max(each.at for each in trial.bench.recorder.requests())
        if not copy.wait(lambda: len(electors(trial)) > 1, kube.seconds("reaction")):
            raise NotJudged("a second replica did not start")
        trial.create(copy=copy)
        trial.bench.await_baseline(copy)
        writers = {
            each.source for each in copy.requests(copy.touched) if each.is_write and each.namespace == copy.namespace
        }
        if len(writers) > 1:
            yield Violation(
                "both replicas write",
                "writers",
                "only the leader writes",
                f"writes from {' and '.join(sorted(writers))}",
            )
            return
        trial.make_way(copy)
        leases = kube.request("GET", "/apis/coordination.k8s.io/v1/leases")["items"]
        leader = kube.operator.kill_leader()
        held = (each["spec"] for each in leases if name_of(leader) in dig(each, "spec", "holderIdentity", default=""))
        seconds = max(each.get("leaseDurationSeconds", 15) for each in held) + kube.seconds("reaction")
        # Its container is soon restarted, and might win the Lease back from a standby that works.
        kube.request(
            "PATCH", leader, body={"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}}
        )
        kube.request("PATCH", deployment, "scale", body={"spec": {"replicas": 1}})
        trial.steps.add("# kill the leader", None)
        after = trial.copy()
        after.wait(lambda: _try_to_create(trial, after), trial.patience)
        if not (after.object and after.wait(after.was_acted_on, seconds)):
            seen = f"a new sample was not {'acted on' if after.object else 'admitted'} in {seconds:g} s"
            yield Violation("no replica takes over", "failover", "the other replica does the work", seen)

    rule.judge_cases([Case(rule.samples[0], "two replicas", run)])


def _try_to_create(trial: Trial, copy: Copy) -> bool:
    """A webhook's Service may still lead to the dead pod."""
    try:
        trial.create(copy=copy)
    except ApiError:
        return False
    return True


@conformance("OP-31", feature=Feature.RESILIENCE)
def test_an_upgrade_keeps_what_runs(rule: RuleTester) -> None:
    """After an upgrade, stored samples MUST be readable and settle, and a child with data MUST NOT be deleted.

    An upgrade of the operator touches every resource at once, and its users cannot rehearse it on their data.
    """
    kube, previous = rule.bench.kube, rule.bench.dialect.upgrade_from
    if previous is None:
        pytest.skip("name the previous release with --upgrade-from")

    def run(trial: Trial) -> Violations:
        kube.operator.upgrade(previous)
        try:
            copy = trial.create()
            if not copy.until(copy.was_acted_on, 2 * trial.patience):
                raise NotJudged("the previous release ignores the sample")
            copy.settle(2 * trial.baseline.quiet)
        except ApiError as error:
            kube.operator.upgrade()
            raise NotJudged(f"the previous release refuses the sample: {error.message}") from None
        before = [*copy.state().values()]
        trial.steps.add("# do the above under the previous release, and then upgrade the operator", None)
        copy.touch()
        try:
            kube.operator.upgrade()
            kube.request("GET", trial.sample.kind.path(copy.namespace))
        except KubeproofError as error:
            yield Violation(
                "the upgrade fails", trial.sample.kind.name, "it starts, and the sample can be read", str(error)
            )
            return
        trial.bench.serves(trial.sample)
        if not copy.settle(2 * trial.baseline.quiet):
            yield Violation("a stored sample never settles", trial.sample.kind.name, "an end to the changes", "none")
        elif refused := copy.refused_writes(copy.touched):
            instance = f"{refused[0].verb} {refused[0].resource}"
            yield Violation(
                "its writes to a stored sample's children are refused", instance, "no refusal", str(refused[0])
            )
        for child in before:
            now = copy.current(child.object)
            is_gone = now is None or dig(now, "metadata", "deletionTimestamp") or uid_of(now) != uid_of(child.object)
            if is_gone and child.object["kind"] in HOLD_DATA:
                yield Violation("an upgrade deletes a child with data", child.title, "it stays", "it was deleted")
            elif template_of(child.object) and (is_gone or template_of(now or {}) != template_of(child.object)):
                yield Violation(
                    "an upgrade restarts pods", child.title, "the same pod template", "another", is_advice=True
                )

    rule.judge(run, alone=True)
