"""The sample is edited, one field of its schema at a time."""

from collections.abc import Callable

import pytest

from kubeproof import ApiError, conformance, dig, name_of
from kubeproof_e2e.operator import Feature
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.editing import complaints, has_failed, unless_it_follows
from kubeproof_e2e.operator.edits import Edit, Edits
from kubeproof_e2e.operator.rules import MARKS, Violations, fields_in_schemas, for_edits
from kubeproof_e2e.operator.state import Masks, State, differences, in_own_terms
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Trial
from kubeproof_e2e.operator.verdicts import NotJudged

pytestmark = [*MARKS, pytest.mark.open_ended]
_NO_EFFECT = "the field changed no child"
_CANNOT_WORK = "the operator could not carry out the edited spec"
_NO_FIELDS = "the schema has no field for which another value is known"


@conformance("OP-16", feature=Feature.EDITS)
def test_an_edit_is_applied(rule: RuleTester) -> None:
    """An edit MUST reach the same state as a fresh resource with the edited spec, or be refused or reported.

    Otherwise the resource says one thing and the cluster does another, and the user is not told.
    """

    def run(edit: Edit, trial: Trial) -> Violations:
        fresh = _fresh(trial, edit)
        if not fresh.differences_from(trial.baseline.state):
            raise NotJudged(_NO_EFFECT)
        wanted, masks = _reference(trial, edit, fresh)
        copy = trial.settled()
        usual = dig(copy.now(), "status")
        try:
            trial.edit(copy, edit.manifest)
        except ApiError:
            return
        yield from unless_it_follows(trial, copy, trial.baseline.state, wanted, masks, "an edit", edit.name, usual)

    _judge(rule, run)


def _fresh(trial: Trial, edit: Edit) -> Copy:
    try:
        fresh = trial.fresh(edit.manifest)
    except ApiError:
        raise NotJudged("the server refused the value") from None
    if has_failed(fresh, trial.baseline.status):
        raise NotJudged(_CANNOT_WORK)
    return fresh


def _reference(trial: Trial, edit: Edit, fresh: Copy) -> tuple[State | Copy, Masks]:
    """The edit may bring generated values of its own, so a trial that is to confirm a violation makes two copies."""
    masks = trial.baseline.masks
    if not trial.is_alone:
        return fresh, masks
    first, names = fresh.frozen(), _names(fresh)
    trial.make_way(fresh)
    second = _fresh(trial, edit)
    masks = masks.with_names_of(names, _names(second))
    masks = masks.with_fields_of(first(masks), state := second.state(masks))
    trial.make_way(second)
    if not differences(trial.baseline.state, state, masks):
        raise NotJudged(_NO_EFFECT)
    return state, masks


def _names(copy: Copy) -> list[tuple[str, str]]:
    return [(obj["kind"], in_own_terms(name_of(obj), copy.own_texts())) for obj in copy.children()]


@conformance("OP-17", feature=Feature.EDITS)
def test_an_edit_can_be_undone(rule: RuleTester) -> None:
    """Undoing an edit, also by removing the field, MUST reach the same state as a fresh sample.

    A rollback in Git is the usual answer to a bad change. It fails in silence if the operator only ever adds.
    """

    def run(edit: Edit, trial: Trial) -> Violations:
        copy = trial.settled()
        usual = dig(copy.now(), "status")
        try:
            trial.edit(copy, edit.manifest)
        except ApiError:
            raise NotJudged("the server refused the edit") from None
        copy.until(lambda: copy.differences_from(trial.baseline.state), 2 * trial.baseline.quiet)
        copy.settle()
        if not copy.differences_from(trial.baseline.state):
            raise NotJudged(_NO_EFFECT)
        if copy.refused_writes(copy.touched) or complaints(copy, copy.touched, usual):
            raise NotJudged(_CANNOT_WORK)
        earlier: State = {}
        if trial.baseline.allows_neighbours and any(
            each.may_be_a_note for each in copy.differences_from(trial.baseline.state)
        ):
            earlier = (fresh := _fresh(trial, edit)).state()
            trial.make_way(fresh)
        trial.steps.add("# wait until the operator has applied it", "kube.quiet(5)")
        try:
            trial.edit(copy, trial.sample.manifest)
        except ApiError:
            return
        state, masks = trial.baseline.state, trial.baseline.masks
        yield from unless_it_follows(trial, copy, earlier, state, masks, "the undoing of an edit", edit.name, usual)

    _judge(rule, run)


def _judge(rule: RuleTester, run: Callable[[Edit, Trial], Violations]) -> None:
    cases = for_edits(rule, run, Edits.valid)
    rule.judge_cases(cases, of="fields of the schema", total=fields_in_schemas(rule), if_none=_NO_FIELDS)
