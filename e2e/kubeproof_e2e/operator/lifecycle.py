"""Putting the operator through a sample's whole life, for the rules that only look on."""

import contextlib

from kubeproof import ApiError
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.edits import Edit, Edits
from kubeproof_e2e.operator.rules import edits_of
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial

_USUAL_FIELDS = ("replicas", "resources", "size", "image")


def usual_edits(rule: RuleTester, sample: Sample) -> list[Edit]:
    """Those that users make most, in an order that no seed changes."""
    edits = edits_of(rule, sample, Edits.valid)
    ranked = (
        (each.name.count("."), rank, each.name, each)
        for each in edits
        for rank, field in enumerate(_USUAL_FIELDS)
        if each.name.lower().endswith(field)
    )
    return [each for *_, each in sorted(ranked, key=lambda entry: entry[:3])]


def live_through(rule: RuleTester, trial: Trial, copy: Copy | None = None) -> Copy:
    """A start of the operator, and then a creation, an edit and a deletion."""
    if trial.kube.operator.can_be_stopped:
        trial.together(trial.bench.stop_and_start)
        trial.steps.restart()
    copy = trial.create(copy=copy)
    trial.bench.await_baseline(copy)
    trial.steps.settle(copy)
    for edit in usual_edits(rule, trial.sample)[:1]:
        with contextlib.suppress(ApiError):
            trial.edit(copy, edit.manifest)
            trial.steps.add(None, "kube.quiet(3)")
            copy.settle()
    trial.delete(copy, copy.object)
    copy.until(lambda: not copy.now(), trial.patience)
    copy.touched = trial.began
    return copy
