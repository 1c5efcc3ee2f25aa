"""What the rules' files share."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from typing import TypeAlias, TypeVar

import pytest

from kubeproof import Object
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.edits import Edit, Edits
from kubeproof_e2e.operator.samples import Sample
from kubeproof_e2e.operator.state import Child
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.trial import Case, Trial
from kubeproof_e2e.operator.verdicts import NotJudged, Violation

T = TypeVar("T")
Violations: TypeAlias = Iterator[Violation]
# A rule may stop or crash the operator, and takes all that the operator does for its own doing.
MARKS = [pytest.mark.serial, pytest.mark.slow]


def for_children(
    rule: RuleTester, run: Callable[[str, Trial], Violations], where: Callable[[Child], object] = bool
) -> list[Case]:
    """A case for each child of each sample, which is given the child's title."""
    baselines = rule.bench.baselines.items()
    titles = ((sample, each.title) for sample, known in baselines for each in known.state.values() if where(each))
    return [Case(sample, title, partial(run, title)) for sample, title in dict.fromkeys(titles)]


def for_edits(
    rule: RuleTester, run: Callable[[Edit, Trial], Violations], choose: Callable[[Edits], Iterable[Edit]]
) -> list[Case]:
    """The samples take turns."""
    cases = (
        [Case(each, edit.name, partial(run, edit)) for edit in edits_of(rule, each, choose)] for each in rule.samples
    )
    return in_turns(cases)


def edits_of(rule: RuleTester, sample: Sample, choose: Callable[[Edits], Iterable[Edit]]) -> list[Edit]:
    edits = Edits(sample.manifest, sample.schema, rule.bench.kube.workload_image, rule.seed)
    return [each for each in choose(edits) if not rule.bench.dialect.excludes(each.name.partition(" ")[0])]


def fields_in_schemas(rule: RuleTester) -> int:
    return sum(len(Edits(each.manifest, each.schema, "", 0).fields) for each in rule.samples)


def in_turns(groups: Iterable[list[T]]) -> list[T]:
    return [each for turn in zip_longest(*groups) for each in turn if each is not None]


def shuffled(items: Iterable[T], seed: float) -> list[T]:
    listed = list(items)
    return random.Random(seed).sample(listed, len(listed))


def child_of(copy: Copy, title: str) -> Object:
    if (child := copy.state().get((title, 0))) is None:
        raise NotJudged(f"a fresh copy of the sample had no {title}")
    return child.object


def needs_requests(rule: RuleTester) -> None:
    if not rule.bench.recorder.sees_requests:
        pytest.skip("the operator's requests can be seen only where it runs as a process or as local pods")


def needs_restarts(rule: RuleTester) -> None:
    if not rule.bench.kube.operator.can_be_stopped:
        pytest.skip("it takes a restart, and kubeproof cannot stop this operator")
