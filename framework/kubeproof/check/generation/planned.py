"""The edits that the users of a running operand make most: scaling, and those that restart its members."""

import re
from itertools import zip_longest
from typing import NamedTuple

from kubeproof.api import Object
from kubeproof.check.generation import core_types
from kubeproof.check.generation.edits import Change
from kubeproof.check.generation.fields import Field
from kubeproof.check.patches import merge_patch
from kubeproof.check.rule import Subject

_COUNT = re.compile(r"(replicas|size|count|shards|instances|members|nodes|workers)$", re.IGNORECASE)
_RESTARTS = (r"\.resources$", r"(pod|template).*annotations$", r"\.env$", r"\.tolerations$", "image$", r"\.version$")
_MOST_OF_A_SORT = 3


class PlannedEdit(NamedTuple):
    name: str
    start: Object
    end: Object
    """Both are patches of the sample."""
    adds_members: bool = False
    removes_members: bool = False


def _scalings(subject: Subject) -> list[PlannedEdit]:
    """Down from one more is always a size that the operator supports, and one fewer may not be."""
    fields = [each for each in _plain_fields(subject) if _is_a_count(each)][:_MOST_OF_A_SORT]
    more, fewer = ([(each.name, _with(subject, each, each.usual + step)) for each in fields] for step in (1, -1))
    return [
        *(PlannedEdit(f"{name} shrinks again", patch, {}, removes_members=True) for name, patch in more if patch),
        *(PlannedEdit(f"{name} grows", {}, patch, adds_members=True) for name, patch in more if patch),
        *(PlannedEdit(f"{name} shrinks", {}, patch, removes_members=True) for name, patch in fewer if patch),
    ]


def restarting_edits(subject: Subject) -> list[PlannedEdit]:
    """The maintainer's own values come first, as they may be an upgrade."""
    fields = [each for each in _plain_fields(subject) if not (core_types.is_storage(each) or _is_a_count(each))]
    own = [each.name for each in fields if each.name in subject.dialect.values]
    alike = ([each.name for each in fields if re.search(sign, each.name, re.IGNORECASE)] for sign in _RESTARTS)
    names = dict.fromkeys([*own, *[names[0] for names in alike if names][:_MOST_OF_A_SORT]])
    return [PlannedEdit(x.name, {}, subject.survey.patch([x])) for x in map(subject.survey.edit, names) if x]


def planned_edits(subject: Subject) -> list[PlannedEdit]:
    """A rollout and a scaling at once get in each other's way, and a push to Git often has both."""
    restarts, sizes = restarting_edits(subject), _scalings(subject)
    both = [
        size._replace(name=f"{size.name} in an edit of {restart.name}", end=restart.end)
        for size in sizes
        for restart in restarts[:1]
        if size.start
    ]
    return [each for turn in zip_longest(restarts, sizes, both) for each in turn if each]


def _plain_fields(subject: Subject) -> list[Field]:
    """Those that the sample sets come first, and then the nearest."""
    edits = (each for each in subject.survey.edits.valid.values() if each.name == each.field.name and not each.options)
    wanted = (each.field for each in edits if subject.survey.is_wanted(each.field) and not each.is_option)
    return sorted(wanted, key=lambda each: (each.current is None, each.absent_parents, len(each.path), each.name))


def _is_a_count(field: Field) -> bool:
    is_set = field.current is not None or (field.key == "replicas" and not field.absent_parents)
    return is_set and type(field.usual) is int and bool(_COUNT.search(field.key))


def _with(subject: Subject, field: Field, value: int) -> Object | None:
    edits = subject.survey.edits
    manifest = edits.applied([Change(field, value)]) if value >= max(field.schema.get("minimum", 1), 1) else None
    return merge_patch(edits.manifest, manifest) if manifest else None
