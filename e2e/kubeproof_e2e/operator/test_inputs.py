"""Inputs that are odd, that cannot work, or that come too early."""

import contextlib
from collections.abc import Iterator
from itertools import islice

import pytest

from kubeproof import ApiError, conformance
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.editing import complaints
from kubeproof_e2e.operator.edits import Edit, Edits
from kubeproof_e2e.operator.logs import panic_in
from kubeproof_e2e.operator.rules import MARKS, Violations, for_edits
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial
from kubeproof_e2e.operator.verdicts import NeedsToBeAlone, NotJudged, Violation

pytestmark = MARKS
_UNWORKABLE_INPUTS = 8
_NONE_UNWORKABLE = "the schema has no field that is known to take what Kubernetes refuses"
_NO_PANIC = "kube.quiet(5)\nassert {!r} not in kube.operator.log()"


@pytest.mark.open_ended
@conformance("OP-18", feature=Feature.INPUTS)
def test_no_input_crashes_it(rule: RuleTester) -> None:
    """An input that the schema and webhooks accept MUST NOT make the operator exit, panic, or stop serving others.

    One operator serves every namespace, so anyone who may create a resource could stop it for all.
    """

    def run(edit: Edit, trial: Trial) -> Violations:
        copy = trial.copy()
        try:
            trial.create(edit.manifest, copy)
        except ApiError as error:
            if not (cause := panic_in(error.message)):
                if "failed calling webhook" in error.message:
                    raise
                raise NotJudged("the server refused the input") from None
            yield Violation(f"its webhook panics: {cause}", edit.name, "an answer", error.message)
            return
        copy.until(copy.was_acted_on, trial.baseline.quiet)
        copy.settle()
        if not (trial.bench.exits or any(map(panic_in, copy.log(copy.began)))):  # Its finalizer reads the spec too.
            trial.steps.add("# wait until the operator has settled", "kube.quiet(3)")
            with contextlib.suppress(NotJudged):
                trial.delete(copy, copy.object)
                copy.until(lambda: trial.bench.exits or not copy.now(), trial.patience)
        serves = trial.together(lambda: bool(trial.bench.exits) or trial.bench.serves(trial.sample))
        panics = [each for each in trial.bench.recorder.log(trial.began) if panic_in(each)]
        if own := [each for each in panics if each in copy.log(copy.began)]:
            trial.steps.freeze(copy.requests(copy.began), own[:1])
            cause = str(panic_in(own[0]))
            check = _NO_PANIC.format(cause.partition(" at ")[0])
            yield Violation(f"it panics: {cause}", edit.name, "an error at worst", cause, check)
        elif not trial.is_alone and (not serves or not all(map(trial.bench.recorder.is_of_a_rule, panics))):
            trial.bench.is_stuck |= not serves
            raise NeedsToBeAlone
        elif not serves:
            trial.bench.is_stuck = True
            yield Violation("it stops serving other samples", edit.name, "a further sample is acted on", "it is not")

    rule.judge_cases(for_edits(rule, run, Edits.odd), of="odd inputs")


def _unworkable(edits: Edits) -> Iterator[Edit]:
    """Not by the seed, as these rules' verdicts must not depend on it."""
    return islice(sorted(edits.unworkable(), key=lambda each: (each.name.count("."), each.name)), _UNWORKABLE_INPUTS)


def _failing(trial: Trial, edit: Edit) -> Copy:
    try:
        copy = trial.create(edit.manifest)
    except ApiError:
        raise NotJudged("the server refused each such input, which is as it should be") from None
    copy.until(lambda: copy.refused_writes(copy.began), trial.patience)
    if not copy.refused_writes(copy.began):
        raise NotJudged("no input was seen to get a write of the operator's refused")
    return copy


@conformance("OP-19", feature=Feature.INPUTS)
def test_failure_is_reported(rule: RuleTester) -> None:
    """An accepted input that cannot be carried out SHOULD be reported in the status or in an event.

    The resource's owner usually may not read the operator's log, and sees only that nothing happens.
    """

    def run(edit: Edit, trial: Trial) -> Violations:
        copy = _failing(trial, edit)
        if not copy.until(lambda: complaints(copy, copy.began, trial.baseline.status), trial.patience):
            seen = f"neither; the operator was told: {copy.refused_writes(copy.began)[0]}"
            yield Violation("it fails only in its log", edit.name, "a status or a warning event that says why", seen)

    rule.judge_cases(for_edits(rule, run, _unworkable), if_none=_NONE_UNWORKABLE)


@conformance("OP-20", feature=Feature.INPUTS)
def test_a_correction_recovers(rule: RuleTester) -> None:
    """Correcting an input that could not be carried out MUST recover, with no restart.

    Otherwise one typing mistake can be mended only by deleting the resource, and its data with it.
    """

    def run(edit: Edit, trial: Trial) -> Violations:
        copy = _failing(trial, edit)
        copy.settle()
        trial.steps.add("# wait until the operator has failed at it", "kube.quiet(5)")
        try:
            trial.edit(copy, trial.sample.manifest)
        except ApiError:
            raise NotJudged("the server refused the correction") from None
        # Whether children that already exist follow an edit is for OP-16 and OP-17 to say.
        yield from trial.unless_it_reaches(
            copy,
            lambda: trial.baseline.state,
            "a corrected input does not recover",
            edit.name,
            ignore=lambda each: bool(each.path or each.seen),
        )

    rule.judge_cases(for_edits(rule, run, _unworkable), if_none=_NONE_UNWORKABLE)


@conformance("OP-21", feature=Feature.INPUTS)
def test_the_order_of_creation_does_not_matter(rule: RuleTester) -> None:
    """A sample that is created before the objects beside it MUST reach the same state once they exist.

    Helm, Kustomize and secret operators give no guarantee of the order in which things appear.
    """

    def run(trial: Trial) -> Violations:
        if not trial.sample.beside:
            raise NotJudged("the sample has no other objects beside it")
        try:
            copy = trial.create(copy=trial.copy(beside=False))
        except ApiError as error:
            raise NotJudged(f"it is refused without them: {error.message}") from None
        copy.until(copy.was_acted_on, trial.baseline.quiet)
        copy.settle()
        trial.steps.add("# wait until the operator has looked at it", "kube.quiet(3)")
        copy.add_beside()
        trial.steps.create_beside(copy)
        title = "a sample that came first does not catch up"
        yield from trial.unless_it_reaches(copy, lambda: trial.baseline.state, title, trial.sample.kind.name)

    rule.judge(run)
