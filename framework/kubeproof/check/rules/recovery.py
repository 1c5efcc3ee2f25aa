"""A running operand comes back: after an edit, after the loss of members, and when its nodes are drained."""

from collections.abc import Iterator
from dataclasses import replace

from kubeproof.api import dig, uid_of
from kubeproof.check.following import unedited
from kubeproof.check.generation.cases import between, fresh
from kubeproof.check.generation.planned import PlannedEdit, planned_edits, restarting_edits
from kubeproof.check.members import claims_left_behind, member_at, members_of
from kubeproof.check.readiness import pods_that_cannot_run, why_not_up, why_pods_are_not_ready
from kubeproof.check.rule import (
    OPERANDS,
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Untried,
    Violation,
    Violations,
    need_members,
)
from kubeproof.check.scenario import (
    MAIN,
    REFERENCE,
    Await,
    CutOff,
    Drain,
    Edit,
    Expect,
    Kill,
    Read,
    Remove,
    Settle,
    Step,
    Write,
    usual,
)
from kubeproof.check.status import complaints
from kubeproof.check.trace import Trace
from kubeproof.check.waits import why_not_whole
from kubeproof.check.workability import require_success, why_unworkable

NO_EDITS = "the schema has no number of members, and no field that would restart them; name one under `values`"
_MOST_DRAINS, _MOST_LOSSES = 3, 6
_VALUES_TO_SEE_IT_WORK = 4
_AS_BEFORE = "it is up, as before"
_UP = Await(until="up", is_required=False)


def once_it_is_back(step: Write | Read) -> tuple[Step, ...]:
    """An operator may notice only late that something is wrong, so it is waited for again."""
    return Settle(), _UP, step, _UP


def edited(subject: Subject, edit: PlannedEdit) -> tuple[Step, ...]:
    """From a copy that is up and holds values, to one that has had time to come back."""
    start = (*fresh(subject, edit.start), Await(until="up")) if edit.start else usual()
    patch = between(subject, edit.start, edit.end)
    return *start, Write(data=subject.dialect.data), Edit(patch=patch), Settle(), *once_it_is_back(Read())


def drains(subject: Subject) -> dict[str, tuple[Step, ...]]:
    """By name. An upgrade of the cluster drains one node after another."""
    count = min(len(members_of(subject.baseline.second)), _MOST_DRAINS)
    return {"one node": _drained(subject, 1)} | (
        {"one node after another": _drained(subject, count)} if count > 1 else {}
    )


def _drained(subject: Subject, count: int) -> tuple[Step, ...]:
    each = [(Settle(), _UP, Expect(), Drain(member=place), Expect(label="drained")) for place in range(count)]
    in_turn = [step for steps in each for step in steps][3:]
    return *usual(), Write(data=subject.dialect.data), *in_turn, *once_it_is_back(Read())


def require_pods_that_can_run(trace: Trace) -> None:
    if obstacle := next(pods_that_cannot_run(trace), None):
        raise NotJudged(str(obstacle))


def _edit_cases(subject: Subject) -> Cases:
    need_members(subject)
    if not (edits := planned_edits(subject)):
        raise NotJudged(NO_EDITS)
    for each in edits:
        # A value with which no pod can ever be ready is the user's fault, or kubeproof's.
        reference = (Remove(), *fresh(subject, each.end, REFERENCE), Expect(copy=REFERENCE), Expect())
        yield Case(each.name, (*edited(subject, each), Expect(is_last_if_met=True), *reference))


def _unready_in_silence(trace: Trace, instance: str) -> Violations:
    """Of the main copy, after its edit."""
    why = why_not_up(trace)
    if why and not complaints(trace, unedited(trace).status, trace.latest(Edit, MAIN).began):
        what = "after an edit a pod is not ready" if why_pods_are_not_ready(trace) else "an edit never finishes"
        yield Violation(f"{what}, and the status does not say why", instance, "it is up, or the status says why", why)


def _judge_edit(trace: Trace) -> Violations:
    if trace.last.step.copy == REFERENCE:
        require_success(trace, trace.baseline.second.status)
        return
    require_pods_that_can_run(trace)
    if not trace.latest(Await, MAIN).is_met:
        yield from _unready_in_silence(trace, trace.scenario.name)
    is_untouched = {*map(uid_of, unedited(trace).pods)} == {*map(uid_of, trace.now.pods)}
    if is_untouched and not why_not_up(trace) and not trace.differences_from(trace.state(unedited(trace))):
        raise NotJudged("the edit changed no pod and no other child; see OP-16")


def _look_at_edits(trace: Trace) -> Violations:
    """OP-16 compares only the children, which may all be right while their pods are not ready."""
    has_ended = isinstance(trace.last.step, Expect) and trace.last.step.copy == MAIN and not trace.cut_short
    is_of_one_edit = trace.scenario.rule == "OP-16" and len(trace.scenario.parts) == 1
    if trace.baseline.has_real_pods and is_of_one_edit and has_ended and REFERENCE in trace.last.copies:
        progress = (each.at for each in trace.changes() if each.is_structural)
        has_waited = trace.last.ended - max(progress, default=trace.since) > trace.baseline.recovery
        if has_waited and not (why_unworkable(trace, REFERENCE) or any(pods_that_cannot_run(trace))):
            yield from _unready_in_silence(trace, trace.scenario.name)


OP_40 = Rule(
    "OP-40",
    "pods_are_ready_after_an_edit",
    OPERANDS,
    "After an accepted edit every pod MUST become ready again, or the status MUST say why not.",
    "The children can all be right while the operand is not, as with a new member that nobody lets in.",
    _edit_cases,
    _judge_edit,
    _look_at_edits,
    of="edits",
)


def _loss_cases(subject: Subject) -> Cases:
    need_members(subject)
    count, write = (
        len(members_of(subject.baseline.second)),
        Write(data=subject.dialect.data, count=_VALUES_TO_SEE_IT_WORK),
    )
    losses: dict[str, Kill | CutOff] = {"all pods are lost": Kill()} if count > 1 else {}
    losses = {"member 0 is lost": Kill(member=0)} | losses | {"member 0 is cut off": CutOff(member=0)}
    for name, loss in losses.items():
        yield _if_possible(subject, loss, Case(name, (*usual(), write, loss, *once_it_is_back(write), Expect())))
    if count > 1:  # Which of them leads is not known, and a copy of its own for each would take far longer.
        each = ((Kill(member=x), *once_it_is_back(write), Expect()) for x in reversed(range(min(count, _MOST_LOSSES))))
        yield Case("one member after another is lost", (*usual(), write, *(step for steps in each for step in steps)))
    for edit in restarting_edits(subject)[:1] if count > 1 else ():
        begun = (*usual(), write, Edit(patch=edit.end), Await(until="disrupted"))
        steps = (*usual(), Edit(patch=edit.end), Settle(), Await(until="up"))
        undisturbed = (Remove(), *(replace(each, copy=REFERENCE) for each in steps), Expect())
        for how, loss in (("lost", Kill(member=0)), ("cut off", CutOff(member=0))):
            rest = (loss, *once_it_is_back(write), Expect(is_last_if_met=True), *undisturbed)
            yield _if_possible(subject, loss, Case(f"a member is {how} in an edit of {edit.name}", (*begun, *rest)))


def _if_possible(subject: Subject, loss: Step, case: Case) -> Case | Untried:
    return Untried(Need.CUTS.value, case.name) if isinstance(loss, CutOff) and Need.CUTS not in subject.can else case


def _judge_loss(trace: Trace) -> Violations:
    require_pods_that_can_run(trace)
    name, losses = trace.scenario.name, (each for each in trace.records if isinstance(each.step, Kill | CutOff))
    loss = next(losses).step
    what = "a cut in the network" if isinstance(loss, CutOff) else "the loss of one pod"
    what = "the loss of all pods" if loss == Kill() else what
    what += " in an edit" * any(isinstance(each.step, Edit) for each in trace.records)
    first, *_, last = (each for each in trace.records if isinstance(each.step, Write))
    before, waited = first.copies[MAIN], f"{last.began - trace.latest(type(loss)).ended:.0f} s later"
    if not trace.latest(Await, MAIN).is_met and (why := why_not_whole(trace)):
        yield Violation(f"it is not up again after {what}", name, _AS_BEFORE, f"{waited}, {why}")
    elif first.contents and last.contents and first.contents.takes_values and last.contents.missing:
        seen = f"{waited}, {len(last.contents.missing)} of the new values are refused: {last.contents.words}"
        yield Violation(f"it looks up after {what}, and does not work", name, "it takes values, as before", seen)
    elif lost := claims_left_behind(before, trace.now):
        seen = f"{trace.title_of(lost[0])} is {'no longer used' if trace.now.now(lost[0]) else 'gone'}"
        yield Violation(f"it comes back on other volumes after {what}", name, "the same claims", seen)


OP_41 = Rule(
    "OP-41",
    "it_is_up_again_after_a_loss",
    OPERANDS,
    "After the loss of any one pod, or of all at once, the sample MUST be up again on the same volumes.",
    "Pods are lost every day, and all of them in each power cut. Bringing them back is what an operator is for.",
    _loss_cases,
    _judge_loss,
    of="losses",
)


def _drain_cases(subject: Subject) -> Cases:
    need_members(subject)
    yield from (Case(f"a drain of {name}", (*steps, Expect())) for name, steps in drains(subject).items())
    for edit in restarting_edits(subject)[:1]:
        begun = (*usual(), Edit(patch=edit.end), Await(until="disrupted"))
        yield Case(f"a drain in an edit of {edit.name}", (*begun, Drain(member=0), Expect(label="drained")))


def _judge_drain(trace: Trace) -> Violations:
    require_pods_that_can_run(trace)
    if not (trace.label or trace.latest(Await).is_met) and (why := why_not_whole(trace)):
        seen = f"{trace.last.ended - trace.latest(Drain).ended:.0f} s later, {why}"
        yield Violation("it is not up again after a drain", trace.scenario.name, _AS_BEFORE, seen, rule="OP-41")
    if trace.latest(Drain).is_met:
        return
    member = member_at(trace.before(Drain), getattr(trace.latest(Drain).step, "member", 0))
    node = dig(member, "spec", "nodeName")
    left = [pod for pod in (*trace.now.pods, *trace.now.leaving) if pod["spec"].get("nodeName") == node]
    seen = f"after {trace.latest(Drain).ended - trace.latest(Drain).began:.0f} s, it still has "
    seen += "\n".join([", ".join(map(trace.title_of, left)), *_closed_budgets(trace)])
    title = "a pod takes very long to stop" if all(pod in trace.now.leaving for pod in left) else "a drain hangs"
    yield Violation(title, trace.scenario.name, "the node is empty", seen)


def _closed_budgets(trace: Trace) -> Iterator[str]:
    for obj in trace.now.children:
        if obj["kind"] == "PodDisruptionBudget" and not dig(obj, "status", "disruptionsAllowed"):
            wanted, healthy = (dig(obj, "status", each) for each in ("desiredHealthy", "currentHealthy"))
            yield f"{trace.title_of(obj)} needs {wanted} healthy pods, and has {healthy}"


OP_44 = Rule(
    "OP-44",
    "a_node_can_be_drained",
    OPERANDS,
    "A drain of a node SHOULD finish.",
    "A budget that never allows an eviction holds up every upgrade of the cluster.",
    _drain_cases,
    _judge_drain,
    needs=(Need.NODES,),
    of="drains",
)
