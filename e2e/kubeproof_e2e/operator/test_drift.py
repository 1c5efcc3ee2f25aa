"""Others delete and edit children, and label the sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kubeproof import Object, condition, conformance, dig, labels_of, timestamp, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import is_custom, is_workload, template_of
from kubeproof_e2e.operator.reproduction import selection_of
from kubeproof_e2e.operator.rules import MARKS, Violations, child_of, for_children, needs_restarts
from kubeproof_e2e.operator.state import Child
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_KEY, _RESTARTED_AT = "example.com/owner", "kubectl.kubernetes.io/restartedAt"
_MARKED = {"metadata": {"labels": {_KEY: "team-a"}, "annotations": {_KEY: "team-a"}}}
_NO_CHILDREN = "the sample has no children of that sort"


@conformance("OP-04", feature=Feature.DRIFT)
def test_a_deleted_child_comes_back(rule: RuleTester) -> None:
    """A deleted workload, Service or ConfigMap MUST come back, and any other child SHOULD.

    Otherwise one slip with kubectl takes the operand down, while its resource still looks healthy.
    """

    def run(title: str, trial: Trial) -> Violations:
        return _twice(trial, partial(delete, title, trial))

    def delete(title: str, trial: Trial, copy: Copy) -> Violations:
        child, wanted = child_of(copy, title), [key for key in copy.state() if key[0] == title]
        selection = selection_of(copy.state()[title, 0])
        trial.delete(copy, child)
        copy.until(lambda: not copy.current(child), trial.patience)
        if copy.current(child):
            raise NotJudged(f"{title} cannot be deleted while it is in use")

        def violation() -> Violation:
            is_new = 'lambda obj: obj["metadata"]["uid"] != deleted["metadata"]["uid"]'
            check = f"kube.eventually({selection}).at_least({len(wanted)}, {is_new})"
            must = (is_workload(child) or child["kind"] in ("Service", "ConfigMap")) and not _is_finished(child)
            return Violation("a deleted child does not come back", title, f"a new {title}", "none", check, not must)

        yield from trial.unless_it_comes(copy, lambda: all(key in copy.state() for key in wanted), violation)

    rule.judge_cases(for_children(rule, run, lambda child: child.object["kind"] != "Namespace"), if_none=_NO_CHILDREN)


def _twice(trial: Trial, disturb: Callable[[Copy], Violations]) -> Violations:
    """The first time, a reconcile that was still queued may put it right by chance."""
    copy = trial.settled()
    if violations := [*disturb(copy)]:
        yield from violations
        return
    copy.settle(2 * trial.baseline.quiet)
    trial.steps.settle(copy)
    yield from disturb(copy)


def _is_finished(obj: Object) -> bool:
    has_ended = any(dig(condition(obj, each), "status") == "True" for each in ("Complete", "Failed"))
    return has_ended or dig(obj, "status", "phase") in ("Succeeded", "Failed")


@conformance("OP-05", feature=Feature.DRIFT)
def test_an_edited_child_is_restored(rule: RuleTester) -> None:
    """A field that the operator set on a child SHOULD be restored after someone edits it.

    Otherwise the resource no longer says what runs, and the edit is lost at some later and surprising moment.
    """

    def run(title: str, trial: Trial) -> Violations:
        return _twice(trial, partial(tamper, title, trial))

    def tamper(title: str, trial: Trial, copy: Copy) -> Violations:
        child, wanted = child_of(copy, title), copy.state()
        patched = trial.patch(copy, child, _tampering(child) or [])
        copy.wait(lambda: any(each.object == patched for each in copy.changes(copy.touched)), trial.baseline.quiet)
        copy.catch_up()
        yield from trial.unless_it_reaches(copy, lambda: wanted, "an edited field is not restored", title)

    rule.judge_cases(for_children(rule, run, lambda child: _tampering(child.object)), if_none=_NO_CHILDREN)


def _tampering(obj: Object) -> list[Object] | None:
    """A JSON patch of a field that matters."""
    if obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet") and template_of(obj):
        path, value = "/spec/template/spec/containers/0/image", "example.com/tampered:1"
    elif obj["kind"] == "Service" and (selector := dig(obj, "spec", "selector")):
        path, value = f"/spec/selector/{min(selector).replace('/', '~1')}", "tampered"
    elif obj["kind"] == "ConfigMap" and obj.get("data") and not obj.get("immutable"):
        path, value = f"/data/{min(obj['data'])}", "tampered"
    else:
        return None
    return [{"op": "replace", "path": path, "value": value}]


@conformance("OP-06", feature=Feature.DRIFT)
def test_others_labels_stay(rule: RuleTester) -> None:
    """Labels and annotations that others put on a child SHOULD stay.

    Service meshes, cloud controllers and `kubectl rollout restart` all work by them, and fight an operator that
    takes them off.
    """
    needs_restarts(rule)

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        if not (children := [*copy.state().values()]):
            raise NotJudged("the sample has no children")
        for child in children:
            trial.patch(copy, child.object, _marks_for(child))
        copy.settle()
        trial.restart(copy)
        for child in children:
            now, marks = copy.state().get((child.title, 0)), _marks_for(child)
            obj = copy.current(child.object) or (now.object if now else {})
            lost = [name for name in ("labels", "annotations") if _KEY not in dig(obj, "metadata", name, default={})]
            check = f"kube.eventually({selection_of(child)}, timeout=1).at_least(1, {{}})"
            if lost:
                seen, check = f"{_KEY} is gone from its {' and '.join(lost)}", check.format(_MARKED)
                yield Violation("it removes others' labels or annotations", child.title, f"{_KEY} stays", seen, check)
            elif "spec" in marks and not dig(template_of(obj), "metadata", "annotations", _RESTARTED_AT):
                wanted, seen = (
                    f"{_RESTARTED_AT} stays on its pod template",
                    "it is gone, so the pods restart twice or not at all",
                )
                yield Violation("it undoes `kubectl rollout restart`", child.title, wanted, seen, check.format(marks))

    rule.judge(run)


_ROLLOUT = {"spec": {"template": {"metadata": {"annotations": {_RESTARTED_AT: timestamp()}}}}}


def _marks_for(child: Child) -> Object:
    rolls_out = child.object["kind"] in ("Deployment", "StatefulSet", "DaemonSet") and not is_custom(child.object)
    return {**_MARKED, **(_ROLLOUT if rolls_out else {})}


@conformance("OP-07", feature=Feature.DRIFT)
def test_a_label_on_the_sample_does_no_harm(rule: RuleTester) -> None:
    """A new label or annotation on the sample MUST leave it working.

    Helm, Argo CD and cost tools label everything. An operator that copies such a label into a selector is refused by
    the server from then on, and applies no further edit.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        before, refused_anyway = copy.state(), {each.message for each in copy.refused_writes(copy.began)}
        serving = [child.title for child in before.values() if _selects_any(child.object, copy.pods())]
        trial.patch(copy, copy.object, _MARKED)
        since = copy.touched
        copy.settle()
        if trial.kube.operator.can_be_stopped:  # Many an operator looks only at changes of the spec.
            trial.restart(copy)
        copy.touched = since
        if refused := [each for each in copy.refused_writes(since) if each.message not in refused_anyway]:
            check = "assert not [str(each) for each in kube.operator.requests() if each.code == 422]"
            instance = f"{refused[0].verb} {refused[0].resource}"
            yield Violation(
                "a new label makes the server refuse its writes", instance, "no refusal", str(refused[0]), check
            )
            return

        def broken() -> list[Violation]:
            now, pods = copy.state(), copy.pods()
            lost = (child for key, child in before.items() if key not in now)
            idle = (each for each in now.values() if each.title in serving and not _selects_any(each.object, pods))
            return [
                *(Violation("a new label costs it a child", each.title, "it stays", "it is gone") for each in lost),
                *(
                    Violation("a new label cuts a Service off", each.title, "it selects pods", "it selects none")
                    for each in idle
                ),
            ]

        if not copy.until(lambda: not broken(), trial.patience):
            is_held_up = copy.cannot_reach_operand(since)
            yield from (replace(each, may_be_for_operand=is_held_up) for each in broken())
        elif copy.now() is None or uid_of(copy.now() or {}) != uid_of(copy.object):
            raise NotJudged("the sample went away by itself")

    rule.judge(run)


def _selects_any(obj: Object, pods: list[Object]) -> bool:
    selector = dig(obj, "spec", "selector", default={}) if obj["kind"] == "Service" else {}
    return bool(selector) and any(selector.items() <= labels_of(pod).items() for pod in pods)
