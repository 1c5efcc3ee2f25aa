"""Others delete and edit children, and label the sample."""

from collections.abc import Callable, Sequence
from typing import cast

from kubeproof.api import Object, dig
from kubeproof.check.generation.cases import edits_named, fresh, variant_asked_for, with_variant
from kubeproof.check.generation.edits import Edit as FieldEdit
from kubeproof.check.kinds import ROLL_OUT, is_finished, is_workload, selected_by, template_of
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
    unless_equal,
)
from kubeproof.check.rules.variants import shown_parts
from kubeproof.check.scenario import Await, Delete, Edit, Expect, Restart, Settle, Step, Tamper, usual
from kubeproof.check.trace import Trace

_KEY, _RESTARTED_AT = "example.com/owner", "kubectl.kubernetes.io/restartedAt"
_MARKED = {"metadata": {"labels": {_KEY: "team-a"}, "annotations": {_KEY: "team-a"}}}
_ROLLOUT = {"spec": {"template": {"metadata": {"annotations": {_RESTARTED_AT: "2026-01-01T00:00:00Z"}}}}}


def children_of(subject: Subject, where: Callable[[Object], object], if_none: str) -> dict[str, Object]:
    """By title."""
    need_children(subject)
    found = {child.title: child.object for child in reversed(subject.baseline.state.values()) if where(child.object)}
    if not found:
        raise NotJudged(if_none)
    return dict(reversed(found.items()))


def _twice(*disturbance: Step, start: tuple[Step, ...] = usual()) -> tuple[Step, ...]:
    """The first time, a reconcile that was still queued may put it right by chance."""
    return *start, *disturbance, Expect(eventually=True), Settle(times=2), *disturbance, Expect(eventually=True)


def _deletion_in_variant(subject: Subject, title: str, edits: Sequence[FieldEdit]) -> Case:
    steps = _twice(Delete(child=title), Await(until="child gone"), start=fresh(subject, subject.survey.patch(edits)))
    return Case(with_variant(title, [each.name for each in edits]), steps, case=title)


def _deletions_in_variant(subject: Subject, trace: Trace) -> Cases:
    """Of the children that the sample does not have."""
    if edits := edits_named(subject, [each.name for each in shown_parts(trace)]):
        known = {obj["kind"] for obj in trace.baseline.second.children}
        for (title, _), child in trace.state().items():
            is_one_more = child.object["kind"] in ("Pod", "PersistentVolumeClaim") and child.object["kind"] in known
            if (title, 0) not in trace.baseline.state and child.object["kind"] != "Namespace" and not is_one_more:
                yield _deletion_in_variant(subject, title, edits)


def _deletion_cases(subject: Subject) -> Cases:
    if asked := variant_asked_for(subject):
        yield _deletion_in_variant(subject, *asked)
    for title in children_of(subject, lambda obj: obj["kind"] != "Namespace", "its only children are namespaces"):
        yield Case(title, _twice(Delete(child=title), Await(until="child gone")))


def _judge_return(trace: Trace) -> Violations:
    title, before = cast(Delete, trace.latest(Delete).step).child, trace.state(trace.before(Delete))
    if title and not all(key in trace.state() for key in before if key[0] == title):
        child = before[title, 0].object
        must = (is_workload(child) or child["kind"] in ("Service", "ConfigMap")) and not is_finished(child)
        yield Violation("a deleted child does not come back", title, f"a new {title}", "none", not must, True)


OP_04 = Rule(
    "OP-04",
    "a_deleted_child_comes_back",
    "drift",
    "A deleted workload, Service or ConfigMap MUST come back, and any other child SHOULD.",
    "Otherwise one slip with kubectl takes the operand down, while its resource still looks healthy.",
    _deletion_cases,
    _judge_return,
    explore=_deletions_in_variant,
    builds_on="OP-34",
    share=3,  # What it finds must wait for a resync.
    of="children",
)


def _tampering(obj: Object) -> list[Object]:
    """A JSON patch of a field that matters."""
    if obj["kind"] in ROLL_OUT and template_of(obj):
        path, value = "/spec/template/spec/containers/0/image", "example.com/tampered:1"
    elif obj["kind"] == "Service" and (selector := dig(obj, "spec", "selector")):
        path, value = f"/spec/selector/{min(selector).replace('/', '~1')}", "tampered"
    elif obj["kind"] == "ConfigMap" and obj.get("data") and not obj.get("immutable"):
        path, value = f"/data/{min(obj['data'])}", "tampered"
    else:
        return []
    return [{"op": "replace", "path": path, "value": value}]


def _tampering_cases(subject: Subject) -> Cases:
    for title, obj in children_of(subject, _tampering, "it has no workload, Service or ConfigMap to edit").items():
        yield Case(title, _twice(Tamper(child=title, patch=_tampering(obj))))


def _judge_restoring(trace: Trace) -> Violations:
    title = cast(Tamper, trace.latest(Tamper).step).child
    found = (each for each in trace.differences_from(trace.state(trace.before(Tamper))) if each.child.title == title)
    return unless_equal("an edited field is not restored", title, found)


OP_05 = Rule(
    "OP-05",
    "an_edited_child_is_restored",
    "drift",
    "A field that the operator set on a child SHOULD be restored after someone edits it.",
    "Otherwise the resource no longer says what runs, and the edit is lost at some later and surprising moment.",
    _tampering_cases,
    _judge_restoring,
    of="children",
)


def _marking_cases(subject: Subject) -> Cases:
    marks = [
        Tamper(child=title, patch=_MARKED | _ROLLOUT if obj["kind"] in ROLL_OUT and is_workload(obj) else _MARKED)
        for title, obj in children_of(subject, bool, "").items()
    ]
    yield Case(subject.sample.file, (*usual(), *marks, Settle(), Restart(), Settle(), Expect()))


def _judge_marks(trace: Trace) -> Violations:
    for number, record in enumerate(trace.records):
        if not isinstance(step := record.step, Tamper):
            continue
        marked = trace.state(trace.records[number - 1].copies[step.copy])[step.child, 0].object
        successor = trace.state().get((step.child, 0))
        obj = trace.now.now(marked) or (successor.object if successor else {})
        if lost := [name for name in ("labels", "annotations") if _KEY not in dig(obj, "metadata", name, default={})]:
            seen = f"{_KEY} is gone from its {' and '.join(lost)}"
            yield Violation("it removes others' labels or annotations", step.child, f"{_KEY} stays", seen)
        elif "spec" in step.patch and not dig(template_of(obj), "metadata", "annotations", _RESTARTED_AT):
            wanted = f"{_RESTARTED_AT} stays on its pod template"
            seen = "it is gone, so the pods restart twice or not at all"
            yield Violation("it undoes `kubectl rollout restart`", step.child, wanted, seen)


OP_06 = Rule(
    "OP-06",
    "others_labels_stay",
    "drift",
    "Labels and annotations that others put on a child SHOULD stay.",
    "Service meshes, cloud controllers and `kubectl rollout restart` all work by them, and fight an operator that "
    "takes them off.",
    _marking_cases,
    _judge_marks,
    needs=(Need.RESTARTS,),
)


def _labelling_cases(subject: Subject) -> Cases:
    # Many an operator looks only at changes of the spec, and so sees the label at its next start.
    look = (Restart(), Settle()) if Need.RESTARTS in subject.can else ()
    yield Case(subject.sample.file, (*usual(), Edit(patch=_MARKED), Settle(), *look, Expect(eventually=True)))


def _judge_labelling(trace: Trace) -> Violations:
    since, before = trace.latest(Edit).began, trace.before(Edit)
    refused_anyway = {each.message for each in trace.refused_writes(0) if each.at < since}
    if refused := [each for each in trace.refused_writes(since) if each.message not in refused_anyway]:
        instance, seen = f"{refused[0].verb} {refused[0].resource}", str(refused[0])
        yield Violation("a new label makes the server refuse its writes", instance, "no refusal", seen)
        return
    if trace.now.sample is None:
        raise NotJudged("the sample went away by itself")
    now = trace.state()
    for key, child in trace.state(before).items():
        if key not in now:
            yield Violation("a new label costs it a child", child.title, "it stays", "it is gone", False, True)
        elif selected_by(child.object, before.pods) and not selected_by(now[key].object, trace.now.pods):
            title = "a new label cuts a Service off"
            yield Violation(title, child.title, "it selects pods", "it selects none", may_need_operand=True)


OP_07 = Rule(
    "OP-07",
    "a_label_on_the_sample_does_no_harm",
    "drift",
    "A new label or annotation on the sample MUST leave it working.",
    "Helm, Argo CD and cost tools label everything. An operator that copies such a label into a selector is refused by "
    "the server from then on, and applies no further edit.",
    _labelling_cases,
    _judge_labelling,
)
