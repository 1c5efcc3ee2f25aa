"""What the top of a report says: what is wrong, and which of a sample's children it is about."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kubeproof_reports.results import Child, Finding, SpecResult
from kubeproof_reports.screen import gist_of, has_own_failure

_DEEPEST = 8


def anchor_of(spec_id: str, finding: int = 0) -> str:
    """The same in every run, so that a link outlasts the order of the specs."""
    plain = re.sub(r"[^\w.-]+", "-", spec_id, flags=re.ASCII)
    if plain != spec_id:
        plain = f"{plain[-60:]}-{hashlib.sha256(spec_id.encode(errors='replace')).hexdigest()[:8]}"
    return f"finding-{finding}-{plain}" if finding else f"spec-{plain}"


@dataclass(frozen=True)
class Problem:
    kind: str
    id: str
    text: str
    anchor: str
    finding: Finding | None = None


def problems_of(specs: list[SpecResult]) -> Iterator[Problem]:
    for spec in specs:
        for number, each in enumerate(spec.findings, 1):
            yield Problem(each.kind, each.id, each.title, anchor_of(spec.id, number), each)
        if has_own_failure(spec):
            faults = spec.failure.faults[:1] if spec.failure else []
            yield Problem(spec.outcome, spec.id, " ".join([*faults, gist_of(spec)]), anchor_of(spec.id))


@dataclass(frozen=True)
class Node:
    name: str
    problems: list[Problem]
    children: list["Node"]


def trees_of(specs: list[SpecResult], problems: list[Problem]) -> list[Node]:
    """One for each sample."""
    owned: defaultdict[str | None, list[Child]] = defaultdict(list)
    for each in (child for spec in specs for child in spec.children):
        owned[each.owner].append(each)
    about: defaultdict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        if found := problem.finding:
            for word in {*re.split(r"[\s,;]+", " ".join([found.id, found.title, *found.instances, found.seen]))}:
                about[word].append(problem)

    def nodes(owner: str | None, depth: int) -> list[Node]:
        children = owned.pop(owner, []) if depth < _DEEPEST else []
        return [Node(each.name, about[each.name], nodes(each.name, depth + 1)) for each in children]

    return nodes(None, 0)
