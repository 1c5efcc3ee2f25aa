"""Judging what follows a sample's deletion."""

from collections.abc import Iterator

from kubeproof import Object, dig, is_terminating, name_of
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import HOLD_DATA, is_workload, namespace_of, owners_of
from kubeproof_e2e.operator.reproduction import selection_of
from kubeproof_e2e.operator.state import Child
from kubeproof_e2e.operator.trial import Trial
from kubeproof_e2e.operator.verdicts import Violation


def unless_it_goes(trial: Trial, copy: Copy, title: str, instance: str) -> Iterator[Violation]:
    def violation() -> Violation:
        finalizers = dig(copy.now(), "metadata", "finalizers", default=[])
        made = dict.fromkeys(
            f"{each.resource}" for each in copy.requests(copy.touched) if each.code == 201 and each.is_write
        )
        seen = f"it keeps the finalizer {', '.join(finalizers)}" + (
            f"; the operator created {', '.join(made)}" if made else ""
        )
        return Violation(title, instance, "the sample is gone", seen, "kube.eventually(sample, timeout=60).gone()")

    def awaits_kubernetes() -> bool:
        """Its collector may be slow, and real pods have their grace periods."""
        finalizers = dig(copy.now(), "metadata", "finalizers", default=[])
        return "foregroundDeletion" in finalizers and not any(
            each.code == 201 and each.is_write for each in copy.requests(copy.touched)
        )

    if not copy.until(lambda: not copy.now(), trial.baseline.quiet):
        copy.wait(lambda: not awaits_kubernetes(), _collection_seconds(trial))
    return trial.unless_it_comes(copy, lambda: not copy.now(), violation)


def await_collection(trial: Trial, copy: Copy) -> None:
    """Of all that has an owner."""
    copy.wait(lambda: not any(map(owners_of, copy.children())) and not copy.pods(), trial.baseline.quiet)
    copy.wait(lambda: not any(_is_garbage(copy, obj) for obj in copy.children()), _collection_seconds(trial))


def leftovers(trial: Trial, copy: Copy) -> Iterator[Violation]:
    def left() -> list[Object]:
        claims = [obj for obj in copy.objects() if obj["kind"] == "PersistentVolumeClaim" and obj not in copy.made]
        children = [obj for obj in copy.children() if obj not in claims]
        # What bears no sign of the sample may serve all samples.
        is_own = (
            namespace_of(obj) == copy.namespace or copy.is_named_in(obj) or name_of(copy.object) in name_of(obj)
            for obj in children
        )
        return [*(obj for obj, own in zip(children, is_own, strict=True) if own), *claims]

    await_collection(trial, copy)
    if not copy.until(lambda: not left(), trial.baseline.quiet) and any(obj["kind"] not in HOLD_DATA for obj in left()):
        copy.until(lambda: not left(), trial.patience)
    remaining = left()
    uids = {obj["metadata"]["uid"] for obj in remaining}
    for obj in remaining:
        if any(each["uid"] in uids for each in owners_of(obj)) or (is_terminating(obj) and obj["kind"] in HOLD_DATA):
            continue
        title = copy.title_of(obj)
        must = is_workload(obj) or obj["kind"] == "Service" or namespace_of(obj) is None
        finalizers = ", ".join(dig(obj, "metadata", "finalizers", default=[])) if is_terminating(obj) else ""
        seen = f"it stays, held by {finalizers}" if finalizers else "it stays, and has no owner reference to the sample"
        check = f"kube.eventually({selection_of(Child(title, obj, {}))}, timeout=60).count(0)"
        heading = "data outlives the sample" if obj["kind"] in HOLD_DATA else "a child outlives the sample"
        is_held_up = must and copy.cannot_reach_operand(copy.touched) and bool(finalizers)
        yield Violation(heading, title, f"{title} is gone", seen, check, not must, copy, may_be_for_operand=is_held_up)


def _is_garbage(copy: Copy, obj: Object) -> bool:
    present = {each["metadata"]["uid"] for each in (*copy.objects(), *copy.made) if copy.current(each)}
    is_held = is_terminating(obj) and obj["metadata"].get("finalizers")
    return bool(owners_of(obj)) and not is_held and not any(each["uid"] in present for each in owners_of(obj))


def _collection_seconds(trial: Trial) -> float:
    """Only on the local cluster does the collector know each kind from the start."""
    return trial.kube.seconds("garbage_collection" if trial.kube.real_containers else "reaction")
