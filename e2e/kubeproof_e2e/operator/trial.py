"""One try of one case: the steps that a rule is written in, each of which is also noted for the reproduction."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from kubeproof import ApiError, Object
from kubeproof_e2e.operator.batch import Batch
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.edits import merge_patch
from kubeproof_e2e.operator.reproduction import Reproduction, check_of
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.state import Difference, State
from kubeproof_e2e.operator.verdicts import Delay, NeedsToBeAlone, NotJudged, Violation
from kubeproof_e2e.operator.workbench import Workbench

_SHOWN_DIFFERENCES = 3


class Trial:
    def __init__(self, bench: Workbench, batch: Batch, sample: Sample, *, awaits_resync: bool = False) -> None:
        self.kube = bench.kube
        self.sample = sample
        self.baseline = bench.baselines[sample]
        self.patience = bench.patience(sample)
        self.is_alone = batch.size == 1
        self.steps = Reproduction(sample)
        self.copies: list[Copy] = []
        self.began = time.time()
        self.bench = bench
        self._batch = batch
        self._awaits_resync = awaits_resync

    def copy(self, namespace: str | None = None, *, beside: bool = True) -> Copy:
        """With what the sample needs beside it, but not yet the sample."""
        copy = self.bench.new_copy(self.sample, namespace)
        copy.is_alone = self.is_alone and not self.copies
        for each in self.copies:
            each.is_alone = False
        self.copies.append(copy)
        if beside:
            copy.add_beside()
        return copy

    def create(self, manifest: Object | None = None, copy: Copy | None = None) -> Copy:
        copy = copy or self.copy()
        copy.create(manifest or self.sample.manifest)
        self.steps.create(copy)
        return copy

    def settled(self, *, noted: bool = True) -> Copy:
        """A copy of the sample that has come to what a fresh one does. If it is `noted`, the reproduction has it."""
        if not self.baseline.settles:
            raise NotJudged("the sample never settles; see OP-02")
        copy = self.copy()
        copy.create(self.sample.manifest)
        if not self.bench.await_baseline(copy):
            if not self.is_alone:
                raise NeedsToBeAlone
            seen = copy.differences_from(self.baseline.state)
            what = seen[0].side(wanted=False) if seen else "the operator did not act on one"
            raise NotJudged(f"fresh copies of the sample do not all reach the same state: {what}")
        if noted:
            self.steps.create(copy)
            self.steps.settle(copy)
        return copy

    def fresh(self, manifest: Object) -> Copy:
        """For comparison, so no step of the reproduction. The server may refuse it."""
        copy = self.copy()
        copy.create(manifest)
        if copy.until(copy.was_acted_on, self.patience):
            copy.until(lambda: len(copy.state()) >= len(self.baseline.state), self.patience / 2)
            copy.settle()
        return copy

    def make_way(self, copy: Copy) -> None:
        """Remove it now, so that the next copy is alone."""
        self.bench.remove([copy], self.patience)
        self.copies.remove(copy)

    def edit(self, copy: Copy, manifest: Object) -> None:
        patch = merge_patch(copy.placed(copy.manifest), copy.placed(manifest))
        copy.patch(copy.object, patch)
        self.steps.patch(copy, copy.object, merge_patch(copy.manifest, manifest))
        copy.manifest = manifest

    def patch(self, copy: Copy, obj: Object, patch: Object | list[Object]) -> Object:
        try:
            patched = copy.patch(obj, patch)
        except ApiError as error:
            raise NotJudged(f"the server refuses the change: {error.message}") from None
        self.steps.patch(copy, obj, patch)
        return patched

    def delete(self, copy: Copy, obj: Object, propagation: str = "Background") -> None:
        try:
            copy.delete(obj, propagation)
        except ApiError as error:
            raise NotJudged(f"the server refuses the deletion: {error.message}") from None
        self.steps.delete(copy, obj, propagation)

    def restart(self, copy: Copy) -> None:
        """Returns once the operator has had another look at the copy. Trials side by side share one restart."""
        if not self.kube.operator.can_be_stopped:
            raise NotJudged("it takes a restart, and kubeproof cannot stop this operator")
        copy.touch()
        self._batch.together(lambda: self.bench.restart(self.sample))
        copy.settle(None if self.baseline.allows_neighbours else self.patience)
        self.steps.restart()

    def together(self, action: Callable[[], object]) -> object:
        return self._batch.together(action)

    def unless_it_comes(
        self, copy: Copy, holds: Callable[[], object], violation: Callable[[], Violation]
    ) -> Iterator[Violation]:
        """Wait for the operator to make it hold. If it does not, find out whether its resync or a restart does."""
        since = copy.touched
        if copy.until(holds, self.patience):
            return
        found = replace(violation(), copy=copy, may_be_for_operand=copy.cannot_reach_operand(since))
        self.steps.freeze(copy.requests(since), copy.log(since))
        if self._awaits_resync and copy.wait(holds, self.bench.resync - (time.time() - since)):
            seen = f"{found.seen}\nIt was put right after {time.time() - since:.0f} s."
            yield replace(found, seen=seen, delay=Delay.RESYNC, is_advice=True)
            return
        seen = f"{found.seen}\nWaited {time.time() - since:.0f} s."
        if not self.kube.operator.can_be_stopped:
            yield replace(found, seen=seen, delay=None if self._awaits_resync else Delay.RESTART)
            return
        self._batch.together(lambda: self.bench.restart(self.sample))
        if copy.until(holds, self.baseline.quiet if self.baseline.allows_neighbours else self.patience):
            yield replace(found, seen=f"{seen} A restart of the operator then put it right.", delay=Delay.RESTART)
        else:
            yield replace(found, seen=f"{seen} A restart of the operator did not help.", delay=Delay.NEVER)

    def unless_it_reaches(
        self,
        copy: Copy,
        wanted: Callable[[], State],
        title: str,
        instance: str,
        ignore: Callable[[Difference], bool] = lambda _: False,
    ) -> Iterator[Violation]:
        def differences() -> list[Difference]:
            return [each for each in copy.differences_from(wanted()) if not (ignore(each) or each.may_be_a_note)]

        return self.unless_it_comes(copy, lambda: not differences(), lambda: differing(title, instance, differences()))


@dataclass(frozen=True)
class Case:
    sample: Sample
    name: str
    """A replay selects it by this."""
    run: Callable[[Trial], Iterable[Violation]]


def differing(title: str, instance: str, differences: list[Difference], *, is_advice: bool = False) -> Violation:
    shown, more = differences[:_SHOWN_DIFFERENCES], len(differences) - _SHOWN_DIFFERENCES
    wanted, seen = ([each.side(wanted=side) for each in shown] for side in (True, False))
    seen += [f"and {more} more differences"] if more > 0 else []
    if check := check_of(differences):
        check = f"kube.quiet(5)\n{check}"  # What was there before the last step must not satisfy it.
    return Violation(title, instance, "\n".join(wanted), "\n".join(seen), check, is_advice)
