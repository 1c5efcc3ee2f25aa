"""The sample goes, in every way that a user can make it."""

from kubeproof.api import is_terminating, name_of, namespace_of, uid_of
from kubeproof.check.kinds import HOLD_DATA, finalizers_of, is_workload, owners_of
from kubeproof.check.rule import (
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    need_children,
    need_own_namespace,
    unless_equal,
)
from kubeproof.check.scenario import (
    MAIN,
    REFERENCE,
    Add,
    Await,
    Create,
    Delete,
    DeleteAll,
    Expect,
    Remove,
    Settle,
    Step,
    deleted,
    usual,
)
from kubeproof.check.trace import Snapshot, Trace
from kubeproof.check.waits import held_objects, is_its_own

_SLOWLY = "foreground with a slow dependent"
_SLOW = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "slow-to-go", "finalizers": ["example.com/slow"]},
}
_GONE = Expect(label="gone", eventually=True)
_COLLECTED = Await(until="collected")
AS_AN_ORDINARY_DELETION: tuple[Step, ...] = (
    Expect(label="gone", eventually=True),
    _COLLECTED,
    Expect(label="left", eventually=True, is_last_if_met=True),
    Remove(),
    *usual(REFERENCE),
    *deleted(REFERENCE),
    Settle(copy=REFERENCE),
    Expect(label="left"),
)
"""What follows an unusual deletion. If it leaves something, an ordinary one shows whether that is usual."""


def unless_gone(trace: Trace, title: str, instance: str) -> Violations:
    if trace.now.sample is not None:
        made = dict.fromkeys(each.resource for each in trace.requests() if each.code == 201 and each.is_write)
        finalizers = finalizers_of(trace.now.sample)
        if finalizers == ["foregroundDeletion"] and not (made or held_objects(trace.now)):
            seen = "Kubernetes is still collecting its dependents"
            raise NotJudged(f"{seen}; raise --timeout-scale", may_pass=True)
        seen = f"it keeps the finalizer {', '.join(finalizers)}"
        seen += f"; the operator created {', '.join(made)}" if made else ""
        yield Violation(title, instance, "the sample is gone", seen, may_need_operand=True)


def leftovers(trace: Trace, copy: Snapshot) -> Violations:
    remaining = {uid_of(obj): obj for obj in (*copy.children, *copy.claims) if is_its_own(copy, obj)}
    for obj in remaining.values():
        is_going = is_terminating(obj) and obj["kind"] in HOLD_DATA
        if is_going or any(each["uid"] in remaining for each in owners_of(obj)):
            continue
        title, held_by = trace.title_of(obj, copy), ", ".join(finalizers_of(obj)) if is_terminating(obj) else ""
        must = is_workload(obj) or obj["kind"] == "Service" or namespace_of(obj) is None
        seen = f"it stays, held by {held_by}" if held_by else "it stays, and has no owner reference to the sample"
        heading = "data outlives the sample" if obj["kind"] in HOLD_DATA else "a child outlives the sample"
        yield Violation(heading, title, f"{title} is gone", seen, not must, may_need_operand=bool(held_by))


def unusual_leftovers(trace: Trace) -> Violations:
    reference = trace.last.copies.get(REFERENCE)
    usual_ones = {each.instance for each in leftovers(trace, reference)} if reference else set()
    found = (each for each in leftovers(trace, trace.last.copies[MAIN]) if each.instance not in usual_ones)
    # Claims that any deletion leaves are not worth a further copy.
    claims = {trace.title_of(obj, trace.baseline.second) for obj in trace.baseline.second.claims if not owners_of(obj)}
    return (each for each in found if each.instance not in claims)


def _deletion_cases(subject: Subject) -> Cases:
    yield Case("background", (*usual(), Delete(), _GONE))
    yield Case("foreground", (*usual(), Delete(propagation="Foreground"), _GONE))
    # A real pod takes a while to stop. By the second deletion the operator's cache surely knows of the sample's.
    held_up = (Add(manifest=_SLOW, is_dependent=True), Delete(propagation="Foreground"), Settle())
    again = (Expect(label="replaced", is_last_if_met=True), DeleteAll(what="children"), Settle())
    yield Case(_SLOWLY, (*usual(), *held_up, *again, Expect(label="replaced")))


def _judge_deletion(trace: Trace) -> Violations:
    way = trace.scenario.name
    if trace.label == "gone":
        yield from unless_gone(trace, f"a deletion in the {way} does not finish", way)
        return
    if trace.now.sample is None:
        raise NotJudged("the deletion could not be held up, as Kubernetes did not wait for a dependent")
    created = (trace.title_of(each.object) for each in trace.changes() if not (each.previous or each.is_deletion))
    if title := next((each for each in created if (each, 0) in trace.baseline.state), None):
        seen = f"it created {title} again, and once more after that was deleted too"
        yield Violation("it replaces the children of a deleted sample", way, "no new child", seen, is_advice=True)


OP_08 = Rule(
    "OP-08",
    "deletion_finishes",
    "deletion",
    "Deleting the sample MUST finish, in the background and in the foreground.",
    "Argo CD deletes in the foreground by default. A resource that stays Terminating holds up its whole namespace.",
    _deletion_cases,
    _judge_deletion,
)


def _leftover_cases(subject: Subject) -> Cases:
    need_children(subject)
    yield Case(subject.sample.file, (*usual(), Delete(), Await(until="gone"), _COLLECTED, Expect(eventually=True)))


OP_09 = Rule(
    "OP-09",
    "nothing_outlives_the_sample",
    "deletion",
    "A workload, a Service or a cluster-scoped child MUST NOT outlive the sample, and other children SHOULD NOT.",
    "What is left goes on costing money or granting access, and no resource says any longer why it is there.",
    _leftover_cases,
    lambda trace: leftovers(trace, trace.now),
)


def _judge_missed_deletion(trace: Trace) -> Violations:
    if trace.label == "gone":
        return unless_gone(trace, "a deletion while it was down does not finish", trace.scenario.sample.kind)
    return unusual_leftovers(trace)


OP_10 = Rule(
    "OP-10",
    "a_deletion_is_not_missed",
    "deletion",
    "A sample that is deleted while the operator is down MUST be cleaned up once it is back.",
    "An operator that cleans up only on a delete event, with no finalizer or owner reference, never hears of it.",
    lambda subject: [Case(subject.sample.file, (*usual(), Delete(while_stopped=True), *AS_AN_ORDINARY_DELETION))],
    _judge_missed_deletion,
    needs=(Need.RESTARTS,),
)


def _namespace_cases(subject: Subject) -> Cases:
    need_own_namespace(subject)
    start = (*usual(), DeleteAll(what="namespace"))
    end = (Delete(), _GONE, Await(until="emptying"), Expect(label="held", eventually=True))
    # Kubernetes empties a namespace only after 5 s, and until then the order is ours to choose.
    yield Case("first", (*start, *end))
    yield Case("last", (*start, DeleteAll(what="contents"), Settle(), *end))


def _judge_namespace(trace: Trace) -> Violations:
    if trace.label == "gone":
        yield from unless_gone(trace, "its namespace cannot be deleted", f"with the sample {trace.scenario.name}")
        return
    for obj in held_objects(trace.now)[:1]:
        seen = f"{obj['kind']}/{name_of(obj)} keeps {', '.join(finalizers_of(obj))}"
        yield Violation("a child's finalizer holds up its namespace", trace.title_of(obj), "it goes", seen, False, True)


OP_11 = Rule(
    "OP-11",
    "its_namespace_can_be_deleted",
    "deletion",
    "Deleting the sample's namespace MUST finish, in whichever order its contents go.",
    "A finalizer that needs a Secret or a child, or must create something, leaves the namespace Terminating for ever.",
    _namespace_cases,
    _judge_namespace,
)


def _reuse_cases(subject: Subject) -> Cases:
    again = (Create(), Await(until="acted on", is_required=False), Expect(eventually=True))
    yield Case("at once", (*usual(), Delete(), Await(until="gone"), *again))
    yield Case("after a while", (*usual(), *deleted(), *again))


def _judge_reuse(trace: Trace) -> Violations:
    kept = {child.title for child in trace.state(trace.before(Create)).values() if child.object["kind"] in HOLD_DATA}
    found = trace.differences_from(trace.baseline.state)
    telling = (each for each in found if not (each.child.title in kept and "ownerReferences" in (each.path or ())))
    return unless_equal("a sample made again differs from a fresh one", trace.scenario.name, telling)


OP_12 = Rule(
    "OP-12",
    "the_name_can_be_used_again",
    "deletion",
    "A sample that is deleted and made again under the same name MUST reach the same state as a fresh one.",
    "Deleting and applying again is every user's first remedy. An operator that remembers by name takes the new "
    "resource for the old one.",
    _reuse_cases,
    _judge_reuse,
)
