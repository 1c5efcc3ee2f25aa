"""How much a run of `check` has tested: what was left out and why, and which fields reach which children."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kubeproof_reports.results import Reach, SpecResult


class Gap(NamedTuple):
    why: str
    specs: list[SpecResult]


def not_judged(rules: list[SpecResult]) -> list[Gap]:
    """One for each reason, with the commonest first."""
    by_reason = defaultdict[str, list[SpecResult]](list)
    for spec in rules:
        if spec.outcome == "skipped" and not spec.findings:
            by_reason[spec.reason or "no reason was given"].append(spec)
    return sorted((Gap(*each) for each in by_reason.items()), key=lambda gap: -len(gap.specs))


def barely_tried(rules: list[SpecResult]) -> list[SpecResult]:
    return [spec for spec in rules if spec.cases and spec.cases.is_barely_tried]


class Field(NamedTuple):
    name: str
    is_tried: bool
    children: list[str]


class Block(NamedTuple):
    """The fields below one of the spec's own, or else those of the spec's own that have none."""

    name: str
    fields: list[Field]

    @property
    def tried(self) -> int:
        return sum(each.is_tried for each in self.fields)


def blocks_of(reach: Reach) -> Iterator[Block]:
    fields = [Field(name, True, children) for name, children in reach.children.items()]
    fields += [Field(name, False, []) for name in reach.untried_fields]
    by_block = defaultdict[str, list[Field]](list)
    for each in sorted(fields):
        by_block[".".join(each.name.split(".")[:-1][:2]).partition("[")[0]].append(each)
    return (Block(*each) for each in sorted(by_block.items()))
