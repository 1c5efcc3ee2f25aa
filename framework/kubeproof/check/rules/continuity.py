"""Through a planned change, a running operand keeps its data and goes on serving."""

from kubeproof.api import Object, uid_of
from kubeproof.check import downtime
from kubeproof.check.generation.planned import PlannedEdit, planned_edits
from kubeproof.check.members import by_role, claims_in_use, claims_left_behind, has_lost_a_member, members_of
from kubeproof.check.readiness import why_not_up
from kubeproof.check.rule import (
    OPERANDS,
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    need_members,
)
from kubeproof.check.rules.recovery import NO_EDITS, drains, edited, once_it_is_back, require_pods_that_can_run
from kubeproof.check.scenario import MAIN, Await, Create, Drain, Edit, Expect, Install, Read, Settle, Write
from kubeproof.check.trace import Contents, Snapshot, Trace

_GIVE_COMMANDS = "give commands that write and read a value, as `data` in the dialect"
_FEWEST_FILES = 3  # Fewer may all be replaced in the ordinary course of things, each by a rename.


def _cases_of(subject: Subject, edits: list[PlannedEdit]) -> Cases:
    yield from (Case(each.name, (*edited(subject, each), Expect())) for each in edits)
    for name, steps in drains(subject).items() if Need.NODES in subject.can else ():
        yield Case(f"a drain of {name}", (*(each for each in steps if not isinstance(each, Expect)), Expect()))
    if {Need.PREVIOUS, Need.RESTARTS} <= subject.can:
        earlier = (Install(release="previous"), Create(), Await(until="acted on"), Settle(), Await(until="up"))
        upgrade = (Write(data=subject.dialect.data), Install(release="current"), Settle(), *once_it_is_back(Read()))
        yield Case("an upgrade of the operator", (*earlier, *upgrade, Expect()))
    if not edits:
        raise NotJudged(NO_EDITS)


def _change_in(trace: Trace) -> str:
    """Scaling and restarts go wrong for different reasons, so they make different findings."""
    if any(isinstance(each.step, Drain) for each in trace.records):
        return "a drain"
    if not any(isinstance(each.step, Edit) for each in trace.records):
        return "an upgrade"
    before, after = (len(members_of(each)) for each in (trace.latest(Write).copies[MAIN], trace.now))
    return "scaling" if before != after else "an edit"


def _require_it_back(trace: Trace) -> None:
    if why := why_not_up(trace):
        raise NotJudged(f"it did not come up after the change, as {why}; see OP-40")


def _data_cases(subject: Subject) -> Cases:
    need_members(subject)
    if not (subject.dialect.data or claims_in_use(subject.baseline.second)):
        raise NotJudged(f"its pods have no claims; {_GIVE_COMMANDS}")
    # Only a value shows whether a member's data was moved off before it went.
    yield from _cases_of(subject, [x for x in planned_edits(subject) if subject.dialect.data or not x.removes_members])


def _judge_data(trace: Trace) -> Violations:
    write, name = trace.latest(Write), trace.scenario.name
    written, read = (each.contents or Contents() for each in (write, trace.latest(Read)))
    before, change = write.copies[MAIN], _change_in(trace)
    require_pods_that_can_run(trace)
    if written.missing and not written.values:
        raise NotJudged(f"the commands under `data` store no value: {written.words}")
    _require_it_back(trace)
    if {*map(uid_of, before.pods)} == {*map(uid_of, trace.now.pods)} and change != "an upgrade":
        raise NotJudged("the change touched no pod")
    if read.missing and not read.takes_values:
        raise NotJudged(f"the commands under `data` no longer work after the change: {read.words}")
    if read.missing:
        seen = f"{len(read.missing)} of {len(written.values)} cannot, on any member: {read.words}"
        yield Violation(f"{change} loses data", name, "each value that was written can be read", seen)
    elif not written.values:
        yield from _lost_volumes(trace, before, written, read)


def _lost_volumes(trace: Trace, before: Snapshot, written: Contents, read: Contents) -> Violations:
    """A member that starts empty may copy from another, so only the loss of all at once is sure."""
    claims, replaced = claims_in_use(before), claims_left_behind(before, trace.now)
    emptied = [each for each in claims if each not in replaced and _was_emptied(each, written, read)]
    if not claims or len(members_of(trace.now)) < len(members_of(before)):
        raise NotJudged(f"only a value would show whether the data is still there; {_GIVE_COMMANDS}")
    if lost := replaced or emptied:
        since, how = trace.latest(Write).ended, "replaces" if replaced else "empties"
        were_all_down = not any(downtime.fewest_members(trace, before, since, x) for x in by_role(members_of(before)))
        is_sure = were_all_down and len(replaced) + len(emptied) == len(claims)
        seen = f"{', '.join(map(trace.title_of, lost))} held data, and no pod has that any more"
        seen += "" if is_sure else f"\nThe members may have copied it from each other. To find out, {_GIVE_COMMANDS}."
        title = f"{_change_in(trace)} {how} {'all its volumes' if is_sure else 'volumes'}"
        yield Violation(title, trace.scenario.name, "the same claims, with their files", seen, is_advice=not is_sure)


def _was_emptied(claim: Object, written: Contents, read: Contents) -> bool:
    before, after = (each.entries.get(uid_of(claim), {}) for each in (written, read))
    is_telling = any(before.values()) or len(before) >= _FEWEST_FILES or not after
    return bool(before) and is_telling and before.keys().isdisjoint(after)


OP_42 = Rule(
    "OP-42",
    "a_planned_change_keeps_the_data",
    OPERANDS,
    "What was written before an edit, scaling, a drain or an upgrade MUST be there to read after it.",
    "Nobody takes a backup before changing a number.",
    _data_cases,
    _judge_data,
    of="changes",
)


def _serving_cases(subject: Subject) -> Cases:
    need_members(subject)
    if all(len(each) == 1 for each in by_role(members_of(subject.baseline.second)).values()):
        raise NotJudged("the sample has no two members that run the same image")
    yield from _cases_of(subject, [each for each in planned_edits(subject) if not each.adds_members])


def _judge_serving(trace: Trace) -> Violations:
    write, name, change = trace.latest(Write), trace.scenario.name, _change_in(trace)
    before, since = write.copies[MAIN], write.ended
    require_pods_that_can_run(trace)
    _require_it_back(trace)
    if not has_lost_a_member(before, trace.now) and change != "an upgrade":
        raise NotJudged("the change took no member down")
    after = by_role(members_of(trace.now))
    for role, members in by_role(members_of(before)).items() if change != "a drain" else ():
        wanted = min(len(members), len(after.get(role, [])))
        if (fewest := downtime.fewest_members(trace, before, since, role)) < wanted - 1:
            seen = f"only {fewest} of the {wanted} pods of {role} were up at one moment"
            yield Violation(f"{change} takes several members down at once", name, "one at a time", seen)
    failover = trace.baseline.recovery / 2
    for service in _lasting_services(trace, before):
        if (seconds := downtime.longest_outage(trace, before, since, service)) > failover:
            seen = f"{trace.title_of(service)} had no endpoint for {seconds:.0f} s"
            yield Violation(
                f"{change} leaves a Service without an endpoint", name, f"for {failover:.0f} s at most", seen
            )


def _lasting_services(trace: Trace, before: Snapshot) -> list[Object]:
    """Those that have an endpoint before and after."""
    present = {*map(trace.title_of, trace.now.children)}
    services = (obj for obj in before.children if obj["kind"] == "Service" and trace.title_of(obj) in present)
    return [
        each
        for each in services
        if downtime.has_endpoint(each, before.pods) and downtime.has_endpoint(each, trace.now.pods)
    ]


OP_43 = Rule(
    "OP-43",
    "a_planned_change_keeps_it_serving",
    OPERANDS,
    "A planned change SHOULD take down one member at a time, and SHOULD NOT leave a Service without an endpoint for "
    "longer than a failover takes.",
    "Users pay for several members so that a routine change is no outage.",
    _serving_cases,
    _judge_serving,
    of="changes",
)
