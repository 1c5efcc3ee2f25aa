"""The inputs that rules share, each as a name and a merge patch of the sample."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from kubeproof.api import Object, dig, name_of
from kubeproof.check import scenario
from kubeproof.check.generation.edits import Edit, Edits
from kubeproof.check.patches import merge_patch, patched, replaced
from kubeproof.check.rule import Subject
from kubeproof.check.scenario import Await, Create, Delete, Settle, Step

Inputs: TypeAlias = list[tuple[str, Object]]
_USUAL_FIELDS = ("replicas", "resources", "size", "image")
_UNWORKABLE_INPUTS = 8


def edits_of(subject: Subject) -> Edits:
    return Edits(subject.sample.manifest, subject.schema, subject.image, subject.seed, subject.dialect.values)


def valid_edits(subject: Subject) -> Inputs:
    return _inputs(subject, Edits.valid)


def switches(subject: Subject) -> Inputs:
    return _inputs(subject, Edits.switches)


def odd_inputs(subject: Subject) -> Inputs:
    return _inputs(subject, Edits.odd)


def unworkable_inputs(subject: Subject) -> Inputs:
    """Not by the seed, as the verdicts on them must not depend on it."""
    return sorted(_inputs(subject, Edits.unworkable), key=lambda each: (each[0].count("."), each[0]))[
        :_UNWORKABLE_INPUTS
    ]


def usual_edits(subject: Subject) -> Inputs:
    """Those that users make most, in an order that no seed changes."""
    ranked = (
        (name.count("."), rank, name, patch)
        for name, patch in valid_edits(subject)
        for rank, field in enumerate(_USUAL_FIELDS)
        if name.lower().endswith(field)
    )
    return [(name, patch) for *_, name, patch in sorted(ranked, key=lambda each: each[:3])]


def fields_without_values(subject: Subject) -> int:
    edits = edits_of(subject)
    names = {each.name for each in edits.fields} - {each.name for each in edits.valid()}
    return sum(not subject.dialect.excludes(name) for name in names)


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


def _inputs(subject: Subject, choose: Callable[[Edits], Iterable[Edit]]) -> Inputs:
    chosen = (each for each in choose(edits_of(subject)) if not subject.dialect.excludes(each.name.partition(" ")[0]))
    return [(each.name, merge_patch(subject.sample.manifest, each.manifest)) for each in chosen]
