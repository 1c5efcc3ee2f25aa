"""The inputs and the steps that rules share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kubeproof.api import Object, dig, name_of
from kubeproof.check import scenario
from kubeproof.check.generation import core_types
from kubeproof.check.generation.edits import Change, Edit
from kubeproof.check.generation.fields import Field
from kubeproof.check.generation.references import supplies_for
from kubeproof.check.patches import merge_patch, patched, replaced
from kubeproof.check.rule import Case, Cases, Subject, Untried, case_of_parts
from kubeproof.check.scenario import BETWEEN_PARTS, MAIN, Await, Create, Delete, Settle, Step, usual

_UNWORKABLE_INPUTS = 8
_NO_VALUE = "no other value is known for the field; give one under `values`"
WITH = ", with "


class Input(NamedTuple):
    name: str
    patch: Object
    """Of the sample."""


def fresh(subject: Subject, patch: Object, copy: str = MAIN) -> tuple[Step, ...]:
    """A fresh copy that has come to whatever its spec does. It gets the objects that the patch refers to."""
    if not patch and subject.baseline.settles:
        return usual(copy)
    created = (Create(copy=copy, patch=patch), Await(copy=copy, until="acted on"), Settle(copy=copy))
    return *supplies_for(subject.sample, patch, copy), *created


def before_edits(subject: Subject, edits: Sequence[Edit]) -> Object:
    """The patch of the sample that turns on the options which they need."""
    return subject.survey.patch(subject.survey.options_of(edits))


def ready_for(subject: Subject, edits: Sequence[Edit]) -> tuple[Step, ...]:
    """A fresh copy with those options on, beside the objects that the edits will refer to."""
    start = fresh(subject, before_edits(subject, edits))
    later = supplies_for(subject.sample, subject.survey.patch(edits), MAIN)
    supplies = {each.name: each for each in (*start, *later) if isinstance(each, scenario.Supply)}
    return *supplies.values(), *(each for each in start if not isinstance(each, scenario.Supply))


def between(subject: Subject, before: Object, after: Object) -> Object:
    """The patch that leads from one patch of the sample to another. The spec stays, with the defaults in it."""
    one, other = (patched(subject.sample.manifest, each) for each in (before, after))
    return merge_patch(one, {"spec": {}} | other if "spec" in one else other)


def of_edits(
    steps: Callable[[Subject, Sequence[Edit]], Iterable[Step]],
) -> Callable[[Subject, Sequence[str]], Case | None]:
    """For a rule's `combine`."""

    def combine(subject: Subject, names: Sequence[str]) -> Case | None:
        edits = edits_named(subject, names)
        return case_of_parts((each.part for each in edits), tuple(steps(subject, edits))) if edits else None

    return combine


def edits_named(subject: Subject, names: Sequence[str]) -> list[Edit]:
    """Empty unless the server accepts each."""
    edits = [*filter(None, map(subject.survey.edit, names))]
    return edits if len(edits) == len(names) else []


def every_field(subject: Subject) -> Cases:
    """For a rule that gets its scenarios once each group of edits has been seen to work."""
    survey = subject.survey
    planned = survey.planned()
    yield from (Untried(None, each.name) for each in planned)
    edited = {each.field.counts_as for each in planned}
    leaves = (each for each in survey.edits.fields if each.is_leaf and survey.is_wanted(each) and survey.is_mine(each))
    yield from (Untried(_NO_VALUE, name) for name in {each.counts_as for each in leaves} - edited)


def with_variant(name: str, edits: Sequence[str]) -> str:
    """The name of a case on another spec than the sample's."""
    return f"{name}{WITH}{BETWEEN_PARTS.join(edits)}" if edits else name


def variant_asked_for(subject: Subject) -> tuple[str, list[Edit]] | None:
    """The other way round, in a replay."""
    name, _, rest = (subject.dialect.only or "").partition(WITH)
    edits = edits_named(subject, rest.split(BETWEEN_PARTS)) if rest else []
    return (name, edits) if edits else None


def unworkable_inputs(subject: Subject) -> list[Input]:
    return [*_inputs(subject, core_types.unworkable)][:_UNWORKABLE_INPUTS]


def unstartable_inputs(subject: Subject) -> list[Input]:
    return [*_inputs(subject, core_types.unstartable)]


def usual_edits(subject: Subject) -> list[Input]:
    return [Input(each.name, subject.survey.patch([each])) for each in subject.survey.usual()]


def growth(subject: Subject) -> Input | None:
    """The edit that asks for larger claims."""
    edits = (each for each in subject.survey.usual() if subject.baseline.second.claims)
    return next((Input(x.name, subject.survey.patch([x])) for x in edits if core_types.is_storage(x.field)), None)


def whole_life(subject: Subject) -> tuple[Step, ...]:
    """A creation, an edit and a deletion, however they go, for the rules that only look on."""
    created = (Create(), Await(until="acted on"), Settle())
    edits = [scenario.Edit(patch=patch, is_optional=True) for _, patch in usual_edits(subject)[:1]]
    edited = [step for edit in edits for step in (edit, Settle())] if subject.baseline.settles else []
    return *created, *edited, Delete(), Await(until="gone", is_required=False)


def sibling_of(subject: Subject) -> Object:
    """A second sample for the same namespace."""
    sample = subject.sample
    sibling: Object = replaced(sample.manifest, sample.name, f"{sample.name}-b")
    if any(name_of(obj) == sample.name for obj in sample.beside):  # That serves both.
        sibling = sample.manifest | {"metadata": sibling["metadata"]}
    for path in (each.split(".") for each in subject.dialect.identity):
        if (value := dig(sample.manifest, *path)) is not None:
            patch: Any = value + 1 if isinstance(value, int) else f"{value}-b"
            patch = next(iter(subject.dialect.values.get(".".join(path), [])), patch)
            for step in reversed(path):
                patch = {step: patch}
            sibling = patched(sibling, patch)
    return sibling


def _inputs(subject: Subject, value_for: Callable[[Field], Any]) -> Iterator[Input]:
    """The nearest fields first, and not by the seed, as the verdicts on them must not depend on it."""
    edits = subject.survey.edits
    plain = (each.field for each in edits.valid.values() if each.name == each.field.name and not each.options)
    for field in sorted(plain, key=lambda each: (each.absent_parents, len(each.path), each.name)):
        value = value_for(field) if subject.survey.is_wanted(field) else None
        if value is not None and (manifest := edits.applied([Change(field, value)])):
            yield Input(field.name, merge_patch(edits.manifest, manifest))
