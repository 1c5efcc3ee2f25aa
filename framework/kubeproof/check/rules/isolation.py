"""A sample is not alone in its cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from kubeproof.api import Object, dig, name_of, namespace_of, uid_of
from kubeproof.check.generation.cases import edits_named, fresh, sibling_of, variant_asked_for, with_variant
from kubeproof.check.kinds import owners_of, selected_by, texts_in
from kubeproof.check.rule import (
    Case,
    Cases,
    Need,
    NotJudged,
    Rule,
    Subject,
    Violation,
    Violations,
    differing,
    need_children,
    need_own_namespace,
    unless_equal,
)
from kubeproof.check.rules.drift import children_of
from kubeproof.check.scenario import (
    MAIN,
    OTHER,
    REFERENCE,
    SECOND_REFERENCE,
    Add,
    Await,
    CheckService,
    Create,
    Delete,
    Expect,
    Remove,
    Restart,
    Settle,
    deleted,
    usual,
)
from kubeproof.check.state import Child, differences
from kubeproof.check.trace import Trace

_THEIRS: dict[str, Object] = {
    "ConfigMap": {"data": {"theirs": "kept"}},
    "Secret": {"data": {"theirs": "e30="}},
    "Service": {"spec": {"selector": {"app": "theirs"}, "ports": [{"port": 1234}]}},
}
_AFTER_ANOTHER = "after another"
_IN_TURNS = 3  # Writes of one child. One may be how a child that is shared on purpose learns of the second sample.


def _sibling_cases(subject: Subject) -> Cases:
    need_children(subject)
    if subject.baseline.keeps_name:
        raise NotJudged("the operator takes this sample only under its own name")
    second = (Add(manifest=sibling_of(subject)), Settle(times=2), Expect(label="both"))
    yield Case(subject.sample.file, (*usual(), *second, *deleted(), Settle(), Expect(label="second", eventually=True)))


def _judge_siblings(trace: Trace) -> Violations:
    """To share a child is no fault until harm is seen."""
    first, sibling = trace.before(Add), cast(Add, trace.latest(Add).step).manifest
    both = next(each for each in trace.records if getattr(each.step, "label", "") == "both").copies[MAIN]
    old = {uid_of(obj) for obj in (*first.children, *first.pods)}
    new, asked_for = [obj for obj in both.children if uid_of(obj) not in old], {*texts_in(sibling.get("spec"))}
    second = next((obj for obj in both.added if obj["kind"] == sibling["kind"] and obj not in first.added), None)
    if not (new or dig(second, "status") or dig(second, "metadata", "finalizers")):
        raise NotJudged("the operator did not act on a second sample in the namespace")
    lacking = Counter(obj["kind"] for obj in first.children) - Counter(obj["kind"] for obj in new)
    own_name = name_of(first.written)
    shared = [obj for obj in first.children if lacking[obj["kind"]] and own_name not in name_of(obj)]
    shared = [obj for obj in shared if name_of(obj) not in asked_for]
    if trace.label == "second":
        for title in (trace.title_of(obj) for obj in shared):
            if (title, 0) not in trace.state():
                seen = "both used it, and it went with the first"
                yield Violation("two samples share a child", title, "the second still has it", seen)
        return
    writes = Counter(uid_of(each.object) for each in trace.changes() if each.is_structural)
    for obj in (obj for obj in first.children if writes[uid_of(obj)] >= _IN_TURNS and obj in shared):
        seen = f"it was rewritten {writes[uid_of(obj)]} times"
        yield Violation("two samples rewrite a child in turns", trace.title_of(obj), "one for each", seen)
    titles = {child.title for child in trace.state(first).values() if own_name in child.title}
    kept = replace(both, children=[obj for obj in both.children if uid_of(obj) in old])
    changed = differences(trace.state(first), trace.state(kept), trace.baseline.masks)
    if disturbed := [each for each in changed if each.child.title in titles and not each.may_be_a_note]:
        yield differing("a second sample changes the first one's children", disturbed[0].child.title, disturbed)
    new_pods = [pod for pod in both.pods if uid_of(pod) not in old and name_of(sibling) in str(pod["metadata"])]
    for services, others in ((first.children, new_pods), (new, first.pods)):
        for service in (obj for obj in services if obj not in shared and name_of(obj) not in asked_for):
            if not (strays := selected_by(both.now(service) or service, others)):
                continue
            selector = service["spec"]["selector"]
            if not {*selector.values()} <= asked_for or name_of(sibling) in selector.values():
                seen = f"its selector {selector} also takes the other's pod {name_of(strays[0])}"
                yield Violation("a Service selects the pods of both", trace.title_of(service), "only its own", seen)


OP_13 = Rule(
    "OP-13",
    "two_samples_in_a_namespace",
    "isolation",
    "Two samples in one namespace MUST NOT share a child, and a Service MUST NOT select the pods of both.",
    "Otherwise clients of one reach the other, or deleting one breaks the other.",
    _sibling_cases,
    _judge_siblings,
)


def _namesake_cases(subject: Subject) -> Cases:
    if asked := variant_asked_for(subject):
        yield from after_another(subject, [[each.name for each in asked[1]]])
        return
    need_own_namespace(subject)
    need_children(subject)
    created = (Create(copy=OTHER), Expect(copy=OTHER, eventually=True), Settle(copy=OTHER), Expect(label="creating"))
    yield Case(subject.sample.file, (*usual(), *created, *deleted(OTHER), Settle(), Expect(label="deleting")))


def after_another(subject: Subject, variants: Iterable[Sequence[str]]) -> Cases:
    """Each variant is the names of some edits. Two copies follow it, as one may resemble it by chance."""
    for names in variants if Need.RESTARTS in subject.can else ():
        other = fresh(subject, subject.survey.patch(edits_named(subject, names)), OTHER)
        before = (Restart(), *usual(REFERENCE), Remove(copy=REFERENCE), *other, Remove(copy=OTHER))
        first, second = (
            (Create(copy=each), Await(copy=each, until="acted on"), Settle(copy=each))
            for each in (SECOND_REFERENCE, MAIN)
        )
        steps = (*before, *first, Remove(copy=SECOND_REFERENCE), *second, Expect(label=_AFTER_ANOTHER))
        yield Case(with_variant(_AFTER_ANOTHER, names), steps)


def _judge_after_another(trace: Trace) -> Violations:
    masks = trace.baseline.first_masks
    wanted = trace.baseline.second.state(masks)
    changed = {label: differences(wanted, each.state(masks), masks) for label, each in trace.last.copies.items()}
    if changed[REFERENCE]:
        raise NotJudged("fresh copies of the sample differ even just after a restart")
    others = [[(each.field, each.seen) for each in changed[label]] for label in (OTHER, SECOND_REFERENCE)]
    if kept := [each for each in changed[MAIN] if all((each.field, each.seen) in other for other in others)]:
        shown = differing("it gives a resource what an earlier one asked for", kept[0].child.title, kept)
        yield replace(shown, may_need_operand=False)


def _judge_namesakes(trace: Trace) -> Violations:
    if trace.label == _AFTER_ANOTHER:
        yield from _judge_after_another(trace)
        return
    if not trace.label:
        found = (each for each in trace.differences_from(trace.baseline.state) if _is_inside(each.child))
        title = "a namesake in another namespace does not get its children"
        yield from unless_equal(title, trace.scenario.sample.kind, found)
        return
    position = trace.records.index(created := trace.latest(Create, OTHER))
    before = trace.state(trace.records[position - 1].copies[MAIN])
    gone = {uid_of(each.object) for each in trace.changes(created.began) if each.is_deletion}
    exact = replace(trace.baseline.masks, fields={})
    changed = [each for each in differences(before, trace.state(), exact) if each.path or each.wanted]
    if lost := [child for child in before.values() if uid_of(child.object) in gone]:
        yield Violation(f"{trace.label} its namesake deletes a child", lost[0].title, "it stays", "it was deleted")
    elif changed := [each for each in changed if not each.may_be_a_note]:
        title = f"{trace.label} its namesake changes its children"
        yield replace(differing(title, changed[0].child.title, changed), may_need_operand=False)


def _is_inside(child: Child) -> bool:
    return namespace_of(child.object) is not None


OP_14 = Rule(
    "OP-14",
    "namesakes_in_two_namespaces",
    "isolation",
    "Samples of one name in two namespaces MUST leave each other's children alone, also when one is deleted.",
    "Teams give their resources the same names. An operator that keys on the name alone lets one team break another.",
    _namesake_cases,
    _judge_namesakes,
)


def _squatting_cases(subject: Subject) -> Cases:
    none = "no ConfigMap, Secret or Service of its namespace has a fixed name"
    home = subject.baseline.second.namespace
    inside = children_of(subject, lambda obj: obj["kind"] in _THEIRS and namespace_of(obj) == home, none)
    titles = [title for title, obj in inside.items() if obj["apiVersion"] == "v1" and "*" not in title]
    if not (titles := [title for title in titles if "uid>" not in title]):
        raise NotJudged(none)
    for title in titles:
        kind, _, name = title.partition("/")
        theirs = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": "theirs"}}}
        created = (Create(), Await(until="acted on", is_required=False), CheckService(), Settle(), Expect())
        gone = (Delete(), Await(until="gone", is_required=False), Settle(), Expect(label="deleted"))
        yield Case(title, (Add(manifest=theirs | _THEIRS[kind]), *created, *gone))


def _judge_squatting(trace: Trace) -> Violations:
    theirs, title = trace.latest(Add).copies[MAIN].added[-1], trace.scenario.name
    now, [field] = trace.now.now(theirs), _THEIRS[theirs["kind"]]
    if trace.label == "deleted":
        if now is None:
            yield Violation("it deletes someone else's object", title, "it stays", "it went with the sample")
        return
    if now is None:
        seen = "it was deleted"
    elif owners_of(now):
        seen = "the sample now owns it"
    elif now.get(field) != theirs.get(field):
        seen = f"its {field} changed"
    else:
        return
    yield Violation("it takes over someone else's object", title, "it stays as it was", seen)


OP_15 = Rule(
    "OP-15",
    "others_objects_are_left_alone",
    "isolation",
    "Someone else's object that has a child's name SHOULD be neither taken over nor deleted with the sample.",
    "Whoever may create the resource could otherwise overwrite or delete objects that they have no right to.",
    _squatting_cases,
    _judge_squatting,
    of="children",
)
