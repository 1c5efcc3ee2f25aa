"""A Secret or a ConfigMap that the sample refers to is changed, or goes and comes back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from kubeproof.api import Object, dig, name_of, uid_of
from kubeproof.check.generation.cases import fresh, variant_asked_for, with_variant
from kubeproof.check.generation.edits import Edit
from kubeproof.check.generation.references import keys_to_change, supplies_for
from kubeproof.check.kinds import is_finished, texts_in
from kubeproof.check.rule import Case, Cases, Need, NotJudged, Rule, Subject, Violation, Violations, unless_equal
from kubeproof.check.rules.variants import working_edits
from kubeproof.check.scenario import (
    MAIN,
    REFERENCE,
    CreateBeside,
    DeleteBeside,
    Expect,
    Remove,
    Restart,
    Settle,
    Step,
    Supply,
)
from kubeproof.check.state import differences
from kubeproof.check.trace import Snapshot, Trace

_HOLD_VALUES = ("Secret", "ConfigMap")
_NONE = "the sample refers to no Secret or ConfigMap beside it, and no field was seen to take one"
_Cases = Callable[[Subject, Supply, Sequence[Edit]], Cases]


def _of_the_sample(cases: _Cases) -> Callable[[Subject], Cases]:
    def of_the_sample(subject: Subject) -> Cases:
        if asked := variant_asked_for(subject):
            yield from _of_edits(subject, asked[1], cases)
        beside = [obj for obj in subject.sample.beside if obj["kind"] in _HOLD_VALUES and not obj.get("immutable")]
        for obj in (obj for obj in beside if keys_to_change(obj)):
            yield from cases(
                subject, Supply(kind=obj["kind"], name=name_of(obj), keys=keys_to_change(obj), revision=2), []
            )
        if not beside:
            raise NotJudged(_NONE)

    return of_the_sample


def _of_variants(cases: _Cases) -> Callable[[Subject, Trace], Cases]:
    def of_variants(subject: Subject, trace: Trace) -> Cases:
        edits = (each for each in working_edits(subject, trace) if "pullsecret" not in each.name.lower())
        return (case for each in edits for case in _of_edits(subject, [each], cases))

    return of_variants


def _of_edits(subject: Subject, edits: Sequence[Edit], cases: _Cases) -> Cases:
    """For the objects that they bring, and not those of their options."""
    own = {text for edit in edits for each in edit.changes for text in texts_in(each.value)}
    for supply in supplies_for(subject.sample, subject.survey.patch(edits), MAIN):
        if supply.kind in _HOLD_VALUES and supply.name in own:
            yield from cases(subject, replace(supply, revision=2), edits)


def _name_of(supply: Supply, what: str, edits: Sequence[Edit]) -> str:
    return with_variant(f"{supply.kind}/{supply.name} {what}", [each.name for each in edits])


def _restart_cases(subject: Subject, change: Supply, edits: Sequence[Edit]) -> Cases:
    def steps(*acts: Step) -> tuple[Step, ...]:
        patch, theirs = subject.survey.patch(edits), (replace(each, copy=REFERENCE) for each in acts)
        restarted = (Settle(copy=REFERENCE), Restart(copy=REFERENCE), Settle(copy=REFERENCE), Remove(copy=REFERENCE))
        reference, main = (*fresh(subject, patch, REFERENCE), *theirs, *restarted), fresh(subject, patch)
        both = (*main, *reference) if subject.baseline.allows_neighbours else (*reference, *main)
        # A reconcile that was still queued would put it right by chance.
        return *both, Settle(times=2), *acts

    yield Case(_name_of(change, "changed", edits), (*steps(change), Expect(eventually=True)))
    if not edits:
        restored = steps(DeleteBeside(kind=change.kind, name=change.name), Settle(), CreateBeside())
        yield Case(_name_of(change, "restored", edits), (*restored, Expect(eventually=True)))


def _judge_restart(trace: Trace) -> Violations:
    reference, masks = trace.last.copies[REFERENCE], trace.baseline.masks
    act = Supply if any(getattr(each, "revision", 1) > 1 for each in trace.scenario.steps) else DeleteBeside
    # What differed between the two before the change is generated.
    masks = masks.with_fields_of(trace.state(trace.before(act, REFERENCE)), trace.state(trace.before(act, MAIN)))
    found = differences(trace.state(reference), trace.state(), masks)
    step = cast(Supply | DeleteBeside, trace.latest(act, MAIN).step)
    what = f"a {'changed' if act is Supply else 'restored'} {step.kind}"
    return unless_equal(f"{what} does not reach its children", trace.scenario.name, found)


OP_37 = Rule(
    "OP-37",
    "a_changed_reference_is_followed",
    "inputs",
    "After a referenced Secret or ConfigMap changes, the children MUST be as a restart of the operator leaves them.",
    "Otherwise a rotated password or certificate takes effect at some later moment that nobody has chosen.",
    _of_the_sample(_restart_cases),
    _judge_restart,
    explore=_of_variants(_restart_cases),
    builds_on="OP-34",
    needs=(Need.RESTARTS,),
    share=0.5,
    of="changes",
)


def _replacement_cases(subject: Subject, change: Supply, edits: Sequence[Edit]) -> Cases:
    steps = (*fresh(subject, subject.survey.patch(edits)), change, Settle(times=2), Expect(eventually=True))
    yield Case(_name_of(change, "changed", edits), steps)


def _read_at_start(pod: Object) -> Iterator[tuple[str, str, str | None]]:
    """Each kind, name and key. A kubelet keeps a mounted file up to date, unless it has a subPath."""
    volumes = {each["name"]: each for each in pod["spec"].get("volumes", [])}
    for container in pod["spec"]["containers"]:
        for kind, prefix in (("Secret", "secret"), ("ConfigMap", "configMap")):
            keys = (dig(each, "valueFrom", f"{prefix}KeyRef") for each in container.get("env", []))
            yield from ((kind, each["name"], each["key"]) for each in keys if each)
            wholes = (each.get(f"{prefix}Ref") for each in container.get("envFrom", []))
            yield from ((kind, each["name"], None) for each in wholes if each)
            for mount in (each for each in container.get("volumeMounts", []) if each.get("subPath")):
                if source := dig(volumes, mount["name"], prefix):
                    yield (
                        kind,
                        source.get("secretName") or source["name"],
                        None if "items" in source else mount["subPath"],
                    )


def _value_in(copy: Snapshot, kind: str, name: str, key: str | None) -> object:
    found = (obj for obj in (*copy.added, *copy.children) if (obj["kind"], name_of(obj)) == (kind, name))
    return dig(next(found, None), "data", *filter(None, [key]))


def _judge_replacement(trace: Trace) -> Violations:
    before, now = trace.before(Supply), trace.now
    pods = [pod for pod in before.pods if not is_finished(pod)]
    reads = [(pod, each) for pod in pods for each in _read_at_start(pod)]
    if not (changed := [(pod, each) for pod, each in reads if _value_in(before, *each) != _value_in(now, *each)]):
        raise NotJudged("no pod reads the changed value from a variable or a subPath")
    old = {uid_of(pod) for pod in now.pods}
    stale = [(pod, each) for pod, each in changed if uid_of(pod) in old]
    for pod, (kind, name, _) in stale[:1]:
        seen = f"{trace.title_of(pod)} runs on, with what {kind}/{name} held at its start"
        title = "pods run on with an old value"
        yield Violation(title, trace.scenario.name, "they are replaced", seen, may_need_operand=True)


OP_38 = Rule(
    "OP-38",
    "pods_get_a_changed_value",
    "inputs",
    "Pods that read a changed Secret or ConfigMap only at their start SHOULD be replaced.",
    "Otherwise each pod has the value of the day on which it started, and the old password is revoked under it.",
    _of_the_sample(_replacement_cases),
    _judge_replacement,
    explore=_of_variants(_replacement_cases),
    builds_on="OP-34",
    share=0.5,
    of="changes",
)
