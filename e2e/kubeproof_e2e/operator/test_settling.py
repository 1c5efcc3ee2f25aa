"""The operator does its work, and then leaves things alone."""

import time
from collections import Counter

from kubeproof import conformance, dig, uid_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import is_custom, template_of
from kubeproof_e2e.operator.pictures import owners_in
from kubeproof_e2e.operator.rules import MARKS, Violations, needs_restarts
from kubeproof_e2e.operator.state import changed_fields, dotted
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

pytestmark = MARKS
_STAYS = """\
before = kube.get({finding})
kube.quiet({seconds:g})
assert kube.get(before)["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]"""


@conformance("OP-01", feature=Feature.SETTLING)
def test_it_acts_and_settles(rule: RuleTester) -> None:
    """The operator MUST act on the sample, and settle.

    Every other rule starts from a settled sample, and so does every user.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.create()
        if not copy.until(copy.was_acted_on, 2 * trial.patience):
            yield Violation(
                "it does not act on every copy of the sample",
                trial.sample.kind.name,
                "a child, a status or an event",
                "none",
            )
        elif not copy.settle():
            changed = Counter(copy.title_of(each.object) for each in copy.changes(copy.touched) if each.is_structural)
            seen = f"{', '.join(title for title, _ in changed.most_common(3))} kept changing"
            yield Violation("it never settles", trial.sample.kind.name, "an end to the changes", seen)
        trial.kube.note_children(owners_in(copy))

    rule.judge(run)


@conformance("OP-02", feature=Feature.SETTLING)
def test_it_is_idle_once_settled(rule: RuleTester) -> None:
    """The operator MUST NOT keep changing a settled sample or its children.

    Each needless write costs etcd a revision and wakes every watcher, and it grows with the number of resources.
    """

    def run(trial: Trial) -> Violations:
        copy = trial.settled() if trial.baseline.settles else trial.create()
        copy.settle()
        copy.touch()
        window = 2 * trial.patience
        copy.wait(lambda: max(_changes(copy).values(), default=0) > 5, window)
        if _changes(copy) or _writes(copy):  # One may be a late step, or the first of a slow loop.
            copy.wait(lambda: max([*_changes(copy).values(), *_writes(copy).values()]) > 2, window)
        seconds, changes = time.time() - copy.touched, _changes(copy)
        repeated = {key: count for key, count in changes.items() if count > 1}
        for (title, field, is_time), count in repeated.items():
            objects = [copy.object, *copy.children()]
            obj = next((each for each in objects if copy.title_of(each) == title), None)
            check = _STAYS.format(finding=trial.steps.finding(copy, obj), seconds=2 * window) if obj else None
            seen = f"{title} {field} changed {count} times in {seconds:.1f} s"
            title_ = "it keeps rewriting a time" if is_time else "it keeps changing a settled object"
            is_waiting = field.startswith("status") and copy.cannot_reach_operand(copy.touched)
            yield Violation(title_, title, "no change", seen, check, is_advice=is_time, may_be_for_operand=is_waiting)
        for request, count in _writes(copy).items() if not changes else ():
            if count > 1 and not copy.cannot_reach_operand(copy.touched):
                seen = f"{count} times `{request}` in {seconds:.1f} s"
                yield Violation(
                    "it keeps sending writes that change nothing", request, "no write", seen, is_advice=True
                )

    rule.judge(run)


def _changes(copy: Copy) -> Counter[tuple[str, str, bool]]:
    """By object, its first changed field, and whether only times changed."""
    own, counts = {uid_of(obj) for obj in (copy.object, *copy.children())}, Counter[tuple[str, str, bool]]()
    for each in copy.changes(copy.touched):
        is_child = uid_of(each.object) in own or copy.was_made_by_operator(each.object)
        if is_child and (each.is_structural or is_custom(each.object) or each.is_only_of_times):
            fields = changed_fields(each.previous, each.object) if each.previous and not each.is_deletion else None
            field = "as a whole" if fields is None else next(map(dotted, fields), "in its order")
            if is_custom(each.object) or not field.startswith("status"):
                counts[copy.title_of(each.object), field, each.is_only_of_times] += 1
    return counts


def _writes(copy: Copy) -> Counter[str]:
    writes = (each for each in copy.requests(copy.touched) if each.is_write and each.code != 101)
    return Counter(f"{each.verb} {each.resource}" + (f" {each.name}" if each.name else "") for each in writes)


@conformance("OP-03", feature=Feature.SETTLING)
def test_a_restart_disturbs_nothing(rule: RuleTester) -> None:
    """A restart of the operator MUST NOT delete a child, change a pod template or make a Secret anew.

    Operators restart at every upgrade and node drain. Their operands must not, and passwords must stay valid.
    """
    needs_restarts(rule)

    def run(trial: Trial) -> Violations:
        copy = trial.settled()
        if not (before := [*copy.state().values()]):
            raise NotJudged("the sample has no children")
        for number, child in enumerate(before):
            trial.steps.add(None, f"before_{number} = {trial.steps.finding(copy, child.object)}")
        trial.restart(copy)
        for number, child in enumerate(before):
            old, now, earlier = child.object, copy.current(child.object), f"before_{number}"
            states = [each.object for each in copy.changes(copy.touched) if uid_of(each.object) == uid_of(old)]
            templates = (template_of(each) for each in states if template_of(each) != template_of(old))
            if now is None or dig(now, "metadata", "deletionTimestamp"):
                check = f'assert kube.get({earlier})["metadata"]["uid"] == {earlier}["metadata"]["uid"]'
                yield Violation("a restart deletes a child", child.title, "it stays", "it was deleted", check)
            elif template := next(templates, None):
                fields = ", ".join(map(dotted, changed_fields(template_of(old) or {}, template)[:3])) or "an order"
                check = f'assert kube.get({earlier})["metadata"]["generation"] == {earlier}["metadata"]["generation"]'
                seen = f"in its pod template, {fields} changed, so its pods restart"
                yield Violation("a restart changes a pod template", child.title, "the same template", seen, check)
            elif old["kind"] == "Secret" and now.get("data") != old.get("data"):
                keys = [key for key, value in dig(old, "data", default={}).items() if dig(now, "data", key) != value]
                if keys:
                    check = f'assert kube.get({earlier})["data"] == {earlier}["data"]'
                    seen = f"another value under {', '.join(keys)}"
                    yield Violation("a restart makes a Secret anew", child.title, "the same values", seen, check)

    rule.judge(run)
