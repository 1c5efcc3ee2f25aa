"""The operator does its work, and then leaves things alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kubeproof.api import dig, is_terminating, uid_of
from kubeproof.check.generation.cases import fresh, of_edits
from kubeproof.check.kinds import is_custom, is_finished, template_of
from kubeproof.check.members import members_of
from kubeproof.check.readiness import failed_connection, obstacles, restlessness
from kubeproof.check.rule import (
    Breakdown,
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    need_children,
)
from kubeproof.check.rules.variants import shown_parts
from kubeproof.check.scenario import Await, Create, Expect, Observe, Restart, Settle, usual
from kubeproof.check.state import changed_fields, dotted
from kubeproof.check.trace import Trace
from kubeproof.check.waits import was_acted_on


def _settling_cases(subject: Subject) -> Cases:
    """Other copies with real pods are prompted on their way up, so this one shows that they need not be."""
    is_awaited = (
        subject.baseline.has_real_pods and members_of(subject.baseline.second) and not subject.baseline.why_not_up
    )
    up = (Await(until="up"),) if is_awaited else ()
    yield Case(subject.sample.file, (Create(), Await(until="acted on", is_required=False), Settle(), *up, Expect()))


def _judge_settling(trace: Trace) -> Violations:
    kind = trace.scenario.sample.kind
    if not was_acted_on(trace):
        if trace.baseline.waits_for_operand:
            raise NotJudged("the operator may still be waiting for another copy's simulated pods")
        yield Violation("it does not act on every copy of the sample", kind, "a child, a status or an event", "none")
    elif not trace.latest(Settle).is_met:
        yield Violation("it never settles", kind, "an end to the changes", restlessness(trace).cause)
    elif trace.baseline.why_not_up:
        raise NotJudged("it settles, but the sample is not up; see the first lines")
    elif trace.baseline.has_real_pods and (obstacle := next(obstacles(trace), None)):
        raise NotJudged(f"it settles, but this copy is not up: {obstacle}")


OP_01 = Rule(
    "OP-01",
    "it_acts_and_settles",
    "settling",
    "The operator MUST act on the sample, and settle.",
    "Every other rule starts from a settled sample, and so does every user.",
    _settling_cases,
    _judge_settling,
)


def _idle_cases(subject: Subject) -> Cases:
    start = (*usual(), Settle()) if subject.baseline.settles else (Create(), Await(until="acted on"))
    yield Case(subject.sample.file, (*start, Observe(), Expect()))


_idle_variant = of_edits(lambda subject, edits: (*fresh(subject, subject.survey.patch(edits)), Observe(), Expect()))


def _idle_variants(subject: Subject, trace: Trace) -> Cases:
    return filter(None, [_idle_variant(subject, [each.name for each in shown_parts(trace)])])


def _break_down_idleness(trace: Trace, violations: Sequence[Violation], why_not: str | None) -> Breakdown:
    """Advice is mostly the same for every spec, and is not worth the search for a field."""
    has_held = not why_not and all(each.is_advice for each in violations)
    return Breakdown(held=frozenset(trace.scenario.part_names if has_held else ()))


def repeated_changes(trace: Trace, since: float) -> Counter[tuple[str, str, bool]]:
    """By object, its first changed field, and whether only times changed."""
    own, counts = {trace.now.uid, *trace.history.child_uids}, Counter[tuple[str, str, bool]]()
    for each in trace.changes(since):
        if uid_of(each.object) in own and (each.is_structural or is_custom(each.object) or each.is_only_of_times):
            fields = changed_fields(each.previous, each.object) if each.previous and not each.is_deletion else None
            field = "as a whole" if fields is None else next(map(dotted, fields), "in its order")
            if is_custom(each.object) or not field.startswith("status"):
                counts[trace.title_of(each.object), field, each.is_only_of_times] += 1
    return counts


def repeated_writes(trace: Trace, since: float) -> Counter[str]:
    writes = (each for each in trace.requests(since) if each.is_write and 200 <= each.code < 300)
    return Counter(f"{each.verb} {each.resource}" + (f" {each.name}" if each.name else "") for each in writes)


def _changing(trace: Trace, since: float, more_than: int) -> Violations:
    seconds = trace.last.ended - since
    for (title, field, is_time), count in repeated_changes(trace, since).items():
        if count > more_than:
            heading = "it keeps rewriting a time" if is_time else "it keeps changing a settled object"
            seen = f"{title} {field} changed {count} times in {seconds:.1f} s"
            yield Violation(heading, title, "no change", seen, is_time, may_need_operand=field.startswith("status"))


def _judge_idleness(trace: Trace) -> Violations:
    since = trace.latest(Observe).began
    yield from _changing(trace, since, more_than=1)
    if repeated_changes(trace, since) or failed_connection(trace, since):
        return
    for request, count in repeated_writes(trace, since).items():
        if count > 1:
            seen = f"{count} times `{request}` in {trace.last.ended - since:.1f} s"
            instance = request.replace(trace.now.namespace, "<namespace>")
            yield Violation("it keeps sending writes that change nothing", instance, "no write", seen, is_advice=True)


def _look_for_loops(trace: Trace) -> Violations:
    """A copy that never settled in another rule's scenario, as with an option on."""
    if trace.scenario.rule == "OP-02" or not trace.baseline.settles:
        return
    for number, record in enumerate(trace.records, 1):
        if isinstance(record.step, Settle) and not record.is_met:
            yield from _changing(replace(trace, records=trace.records[:number]), record.began, more_than=3)
            return


OP_02 = Rule(
    "OP-02",
    "it_is_idle_once_settled",
    "settling",
    "The operator MUST NOT keep changing a settled sample or its children.",
    "Each needless write costs etcd a revision and wakes every watcher, and it grows with the number of resources.",
    _idle_cases,
    _judge_idleness,
    _look_for_loops,
    _idle_variants,
    builds_on="OP-34",
    combine=_idle_variant,
    break_down=_break_down_idleness,
    of="samples and edits",
)


def _restart_cases(subject: Subject) -> Cases:
    need_children(subject)
    yield Case(subject.sample.file, (*usual(), Restart(), Settle(), Expect()))


def _judge_restart(trace: Trace) -> Violations:
    before = trace.before(Restart)
    for old in {uid_of(obj): obj for obj in (*before.children, *before.claims) if not is_terminating(obj)}.values():
        title, now = trace.title_of(old), trace.now.now(old)
        states = [each.object for each in trace.changes() if uid_of(each.object) == uid_of(old)]
        templates = (template_of(each) for each in states if template_of(each) != template_of(old))
        if now is None or is_terminating(now):
            if not is_finished(old):
                yield Violation("a restart deletes a child", title, "it stays", "it was deleted")
        elif template := next(templates, None):
            fields = ", ".join(map(dotted, changed_fields(template_of(old) or {}, template)[:3])) or "an order"
            seen = f"in its pod template, {fields} changed, so its pods restart"
            yield Violation("a restart changes a pod template", title, "the same template", seen)
        elif old["kind"] == "Secret":
            keys = [key for key, value in dig(old, "data", default={}).items() if dig(now, "data", key) != value]
            if keys:
                seen = f"another value under {', '.join(keys)}"
                yield Violation("a restart makes a Secret anew", title, "the same values", seen)


OP_03 = Rule(
    "OP-03",
    "a_restart_disturbs_nothing",
    "settling",
    "A restart of the operator MUST NOT delete a child, change a pod template or make a Secret anew.",
    "Operators restart at every upgrade and node drain. Their operands must not, and passwords must stay valid.",
    _restart_cases,
    _judge_restart,
    needs=(Need.RESTARTS,),
)
