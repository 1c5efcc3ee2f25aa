"""What a rule is: the scenarios that put it to the test, and a pure function that judges a trace."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

from kubeproof.api import Object
from kubeproof.check.dialect import Dialect
from kubeproof.check.scenario import Sample, Scenario, Step
from kubeproof.check.state import Difference
from kubeproof.check.trace import Baseline, Trace

_SHOWN_DIFFERENCES = 3
NO_CHILDREN = "the sample has no children"


class Need(Enum):
    """What an environment must be able to do. The value says why a rule is not judged in one that cannot."""

    REQUESTS = "the operator's requests can be seen only where it runs as a process or as local pods"
    RESTARTS = "it takes a restart, and kubeproof cannot stop this operator; let kubeproof install it"
    ACCOUNT = "the operator runs under no ServiceAccount of its own; name one in the target file"
    REPLICAS = "it needs the operator to run as pods on the local cluster"
    PREVIOUS = "name the previous release with --upgrade-from"


class NotJudged(Exception):
    """The rule could not be put to the test. The message says why, and what would help."""

    def __init__(self, why: str, *, may_pass: bool = False) -> None:
        """With `may_pass`, it is worth waiting for that reason to go away."""
        super().__init__(why)
        self.may_pass = may_pass


@dataclass(frozen=True)
class Violation:
    title: str
    """Violations with one title are one finding."""
    instance: str
    wanted: str
    seen: str
    is_advice: bool = False
    may_need_operand: bool = False
    """What is missing may take an operand that answers."""
    requests: tuple[str, ...] = ()
    log: tuple[str, ...] = ()
    """These two are its evidence, where the rule knows that better than "all since the last step"."""


Violations: TypeAlias = Iterator[Violation]


@dataclass(frozen=True)
class Untried:
    """In place of a case for which no scenario can be made."""

    why: str


@dataclass(frozen=True)
class Subject:
    """All that scenarios are made from."""

    sample: Sample
    baseline: Baseline
    schema: Object
    dialect: Dialect
    image: str = ""
    """One that the nodes can run."""
    seed: str = ""
    can: frozenset[Need] = frozenset()
    is_first: bool = True
    """Of the run's samples. A rule that is about the operator itself needs only one."""


@dataclass(frozen=True)
class Case:
    name: str
    steps: tuple[Step, ...]
    is_case: bool = True


Cases: TypeAlias = Iterable[Case | Untried]


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Rule:
    id: str
    name: str
    feature: str
    requirement: str
    why: str
    cases: Callable[[Subject], Cases]
    """May raise NotJudged."""
    judge: Callable[[Trace], Iterable[Violation]] = _nothing
    """Given the trace of one of its own scenarios, up to an Expect. May raise NotJudged."""
    look: Callable[[Trace], Iterable[Violation]] = _nothing
    """Given the whole trace of any rule's scenario."""
    explore: Callable[[Subject, Trace], Cases] = _nothing
    """The further cases that the trace of a scenario which is no case has shown."""
    needs: tuple[Need, ...] = ()
    of: str = field(default="cases", kw_only=True)
    """What its cases are."""

    @property
    def is_advice(self) -> bool:
        return "MUST" not in self.requirement

    def scenario(self, sample: Sample, case: Case) -> Scenario:
        return Scenario(self.id, case.name, sample, case.steps, case.is_case)


def one_case(*steps: Step) -> Callable[[Subject], Cases]:
    return lambda subject: [Case(subject.sample.file, steps)]


def need_children(subject: Subject) -> None:
    if not subject.baseline.state:
        raise NotJudged(NO_CHILDREN)


def need_own_namespace(subject: Subject) -> None:
    if not subject.baseline.has_own_namespace:
        raise NotJudged("the sample is cluster-scoped, or the operator serves only one namespace")


def differing(title: str, instance: str, found: list[Difference], *, is_advice: bool = False) -> Violation:
    shown, more = found[:_SHOWN_DIFFERENCES], len(found) - _SHOWN_DIFFERENCES
    wanted, seen = ([each.side(wanted=side) for each in shown] for side in (True, False))
    if more > 0:
        seen.append(f"and {more} more differences")
    return Violation(title, instance, "\n".join(wanted), "\n".join(seen), is_advice, may_need_operand=True)


def unless_equal(title: str, instance: str, found: Iterable[Difference]) -> Violations:
    if telling := [each for each in found if not each.may_be_a_note]:
        yield differing(title, instance, telling)
