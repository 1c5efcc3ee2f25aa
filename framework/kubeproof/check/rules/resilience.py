"""The operator meets faults, and loses its leader."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from typing import cast

from kubeproof.check.following import claims_that_stay_smaller
from kubeproof.check.generation.cases import growth, usual_edits
from kubeproof.check.rule import Case, Cases, Need, NotJudged, Rule, Subject, Violation, Violations, unless_equal
from kubeproof.check.rules.deletion import AS_AN_ORDINARY_DELETION, unless_gone, unusual_leftovers
from kubeproof.check.scenario import (
    OTHER,
    REFERENCE,
    AddReplica,
    Await,
    Create,
    Delete,
    Edit,
    Expect,
    Inject,
    KillLeader,
    Remove,
    Settle,
    Step,
    deleted,
    usual,
)
from kubeproof.check.trace import Trace
from kubeproof.check.waits import was_acted_on
from kubeproof.check.workability import has_lost_a_workload
from kubeproof.faults.fault import Fault
from kubeproof.faults.journal import OperatorRequest
from kubeproof.faults.plan import faults_for
from kubeproof.faults.traffic import Traffic, Write

_HOLD_SECONDS = 1.5
_FAULTS = {"kill": "a kill", "lost-reply": "a lost reply", "hold": "a stale watch"}
_PHASES = {"create": "a create", "edit": "an edit", "delete": "a delete"}
_MOST_OF_A_KIND = 6
_GROWTH = "the growth of a claim"


def _clean_runs(subject: Subject) -> Cases:
    """They show which writes there are, at which a fault can strike."""
    yield Case("create and delete", (*usual(), *deleted(), Expect(label="clean")), is_case=False)
    yield from _clean_edit(subject, 0)
    if grown := growth(subject):  # It takes several writes that belong together.
        edited = (Edit(patch=grown.patch), Settle(times=2), Expect(label="clean"))
        yield Case(_GROWTH, (*usual(), *edited), is_case=False)


def _clean_edit(subject: Subject, number: int) -> Cases:
    for _, patch in usual_edits(subject)[:3][number : number + 1]:
        edited = (Edit(patch=patch), Await(until="changed"), Settle(times=2), Expect(label="clean"))
        yield Case(f"edit {number}", (*usual(), *edited), is_case=False)


def _fault_cases(subject: Subject, trace: Trace) -> Cases:
    is_whole = isinstance(trace.last.step, Expect)
    if trace.scenario.name.startswith("edit") and not is_whole:
        yield from _clean_edit(subject, int(trace.scenario.name.removeprefix("edit ")) + 1)
        return
    if trace.scenario.name == _GROWTH and not is_whole:
        return
    acts = [each for each in trace.records if isinstance(each.step, Create | Edit | Delete)]
    ends = [*(each.began for each in acts[1:]), trace.last.ended]
    phases = []
    for record, end in [*zip(acts, ends, strict=True)][isinstance(acts[-1].step, Edit) :]:
        act = cast(Create | Edit | Delete, record.step)
        faults = _faults_at([each for each in trace.requests(record.began) if each.at < end], subject.seed)
        phase = _GROWTH if trace.scenario.name == _GROWTH else act.do
        if (named := subject.dialect.only or "").endswith(f", in {phase}"):  # This run's writes may be fewer.
            faults = [named.rpartition(", in ")[0]]
        if is_whole or isinstance(act, Create):
            phases.append(
                [Case(f"{fault}, in {phase}", _under_fault(Inject(fault=fault, during=act))) for fault in faults]
            )
    yield from (case for turn in zip_longest(*phases) for case in turn if case)


def _faults_at(requests: list[OperatorRequest], seed: str) -> list[str]:
    done = [each for each in requests if each.is_write and 200 <= each.code < 300]
    counts = Counter((each.verb, each.resource) for each in done)
    watched = sorted({each.resource.partition("/")[0] for each in done})
    clean = Traffic(writes=[Write(each.verb, each.resource, False, each.at) for each in done], watched=watched)

    def is_worth_trying(fault: Fault) -> bool:
        """How often an object is updated varies from run to run, so only the first updates are sure to come."""
        count = counts[str(fault.verb), str(fault.resource)]
        is_sure = fault.nth <= min(count if fault.verb in ("create", "delete") else max(count // 2, 1), _MOST_OF_A_KIND)
        plural, is_subresource, _ = str(fault.resource).partition("/")
        hides_own_write = fault.watch == plural and (fault.verb == "create" or bool(is_subresource))
        return is_sure and fault.kind in _FAULTS and (fault.kind != "hold" or hides_own_write)

    faults = filter(is_worth_trying, faults_for(clean, seed, _HOLD_SECONDS))
    # What an operator has just deleted may have been its only record of the work in hand.
    return [str(each) for each in sorted(faults, key=lambda each: (each.kind, each.verb) != ("kill", "delete"))]


def _under_fault(inject: Inject) -> tuple[Step, ...]:
    # A duplicate may come late.
    outcome = (Expect(eventually=True), Settle(), Expect(eventually=True))
    if isinstance(inject.during, Create):
        return inject, *outcome
    if isinstance(inject.during, Delete):
        return *usual(), inject, *AS_AN_ORDINARY_DELETION
    edited = (replace(inject.during, copy=REFERENCE), Await(copy=REFERENCE, until="changed", is_required=False))
    reference = (*usual(REFERENCE), *edited, Settle(copy=REFERENCE, times=2), Remove(copy=REFERENCE))
    return *reference, *usual(), inject, *outcome


def _judge_fault(trace: Trace) -> Violations:
    if trace.label == "clean":
        return
    inject, name = cast(Inject, trace.latest(Inject).step), trace.scenario.name
    title = f"after {_FAULTS[inject.fault.partition(' ')[0]]} in {_PHASES[inject.during.do]}"
    if trace.label == "gone":
        yield from unless_gone(trace, f"{title}, the deletion does not finish", name)
    elif trace.label == "left":
        yield from [replace(each, title=f"{title}, {each.title}", instance=name) for each in unusual_leftovers(trace)][
            :1
        ]
    elif has_lost_a_workload(trace.baseline.second, trace.last.copies.get(REFERENCE, trace.baseline.second)):
        raise NotJudged("even without a fault, the edit had left it without one of its workloads")
    else:
        wanted = trace.state(trace.last.copies[REFERENCE]) if REFERENCE in trace.last.copies else trace.baseline.state
        yield from unless_equal(f"{title}, the children differ", name, trace.differences_from(wanted))
        small = claims_that_stay_smaller(trace, trace.last.copies.get(REFERENCE, trace.baseline.second))
        yield from [replace(each, title=f"{title}, {each.title}", instance=name) for each in small][:1]


OP_29 = Rule(
    "OP-29",
    "faults_change_nothing",
    "resilience",
    "After a kill, a lost reply or a stale watch at any write, the operator MUST reach the same state as without.",
    "All three are routine in production. An operator that takes two writes for one is then stuck between them.",
    _clean_runs,
    _judge_fault,
    explore=_fault_cases,
    needs=(Need.REQUESTS, Need.RESTARTS),
    share=0.5,
    of="faults",
)


def _replica_cases(subject: Subject) -> Cases:
    both = (
        AddReplica(),
        Create(),
        Await(until="usual", is_required=False),
        Settle(),
        Expect(label="writers"),
        Remove(),
    )
    failover = (KillLeader(), Create(copy=OTHER), Await(copy=OTHER, until="acted on", is_required=False))
    if subject.is_first:
        yield Case("two replicas", (*both, *failover, Expect(copy=OTHER, label="failover")))


def _judge_replicas(trace: Trace) -> Violations:
    if trace.label == "writers":
        writers = {each.source for each in trace.requests() if each.is_write} & trace.workloads.keys()
        if len(writers) > 1:
            seen = f"writes from {' and '.join(sorted(trace.workloads[each] for each in writers))}"
            yield Violation("both replicas write", "writers", "only the leader writes", seen)
        elif not writers:
            raise NotJudged("neither replica wrote anything for the sample, so this may not be the operator")
    elif not was_acted_on(trace):
        seen = f"a new sample was not acted on in {trace.last.ended - trace.latest(KillLeader).began:.0f} s"
        yield Violation("no replica takes over", "failover", "the other replica does the work", seen)


OP_30 = Rule(
    "OP-30",
    "one_leader_writes_and_another_takes_over",
    "resilience",
    "With leader election and two replicas, only one MUST write, and the other MUST take over when that one dies.",
    "Two writers undo each other's work, and a standby that never takes over is no standby.",
    _replica_cases,
    _judge_replicas,
    needs=(Need.REPLICAS,),
)
