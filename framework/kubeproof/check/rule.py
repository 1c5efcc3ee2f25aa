"""What a rule is: the scenarios that put it to the test, and a pure function that judges a trace."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

from kubeproof.check.dialect import Dialect
from kubeproof.check.generation.survey import Survey
from kubeproof.check.members import members_of
from kubeproof.check.scenario import BETWEEN_PARTS, Part, Sample, Scenario, Step
from kubeproof.check.state import Difference
from kubeproof.check.trace import Baseline, Trace

_SHOWN_DIFFERENCES = 3
NO_CHILDREN = "the sample has no children"
OPERANDS = "operands"
"""The feature of the rules that need real pods."""


class Need(Enum):
    """What an environment must be able to do. The value says why a rule is not judged in one that cannot."""

    REQUESTS = "the operator's requests can be seen only where it runs as a process or as local pods"
    RESTARTS = "it takes a restart, and kubeproof cannot stop this operator; let kubeproof install it"
    ACCOUNT = "the operator runs under no ServiceAccount of its own; name one in the target file"
    REPLICAS = "it needs the operator to run as pods on the local cluster"
    NODES = "it takes a cluster that ends with the run, and has several nodes"
    CUTS = "only the local cluster can cut a pod off"
    PREVIOUS = "name the previous release with --upgrade-from or --against"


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
    rule: str | None = None
    """The simpler rule that it breaks, if the scenario has shrunk to a case of that one."""


Violations: TypeAlias = Iterator[Violation]


@dataclass(frozen=True)
class Untried:
    """In place of a case for which no scenario can be made."""

    why: str | None
    """None while its scenario may yet come of another's trace."""
    name: str | None = None


@dataclass(frozen=True)
class Subject:
    """All that scenarios are made from."""

    sample: Sample
    baseline: Baseline
    survey: Survey
    dialect: Dialect
    seed: str = ""
    can: frozenset[Need] = frozenset()
    is_first: bool = True
    """Of the run's samples. A rule that is about the operator itself needs only one."""
    earlier: "Subject | None" = None
    """The same on the build that the run is against."""


@dataclass(frozen=True)
class Case:
    name: str
    steps: tuple[Step, ...]
    is_case: bool = True
    parts: tuple[Part, ...] = ()
    case: str | None = None
    """These three are as in a scenario."""


def case_of_parts(parts: Iterable[Part], steps: tuple[Step, ...], case: str | None = None) -> Case:
    parts = tuple(parts)
    return Case(BETWEEN_PARTS.join(each.name for each in parts), steps, parts=parts, case=case)


@dataclass(frozen=True)
class Breakdown:
    """What the trace of a scenario with several parts says of each. Those that it leaves out are tried again."""

    held: frozenset[str] = frozenset()
    not_judged: Mapping[str, str] = field(default_factory=dict)
    """With the reason, which a trial of the part alone would give too."""
    suspects: Sequence[tuple[str, ...]] = ()
    """Each is enough, by the look of it, to go wrong as the whole did."""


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
    """The further cases that a trace has shown there are."""
    builds_on: str | None = field(default=None, kw_only=True)
    """The rule whose traces it explores. Without one, they are those of its own scenarios that are no case."""
    combine: Callable[[Subject, Sequence[str]], Case | None] | None = field(default=None, kw_only=True)
    """The case with the parts of these names, for a rule whose scenarios have parts."""
    break_down: Callable[[Trace, Sequence[Violation], str | None], Breakdown] | None = field(default=None, kw_only=True)
    """Given such a scenario's trace, its violations, and why it was not judged."""
    share: float = field(default=1, kw_only=True)
    """How many of its cases are begun for each one of an ordinary rule."""
    needs: tuple[Need, ...] = ()
    of: str = field(default="cases", kw_only=True)
    """What its cases are."""

    @property
    def is_advice(self) -> bool:
        return "MUST" not in self.requirement

    def scenario(self, sample: Sample, case: Case) -> Scenario:
        return Scenario(self.id, case.name, sample, case.steps, case.is_case, case.parts, case.case)


def one_case(*steps: Step) -> Callable[[Subject], Cases]:
    return lambda subject: [Case(subject.sample.file, steps)]


def need_children(subject: Subject) -> None:
    if not subject.baseline.state:
        raise NotJudged(NO_CHILDREN)


def need_members(subject: Subject) -> None:
    baseline = subject.baseline
    if not baseline.has_real_pods:
        raise NotJudged(f"it needs pods that really run. {baseline.why_simulated}")
    if baseline.why_not_up:
        raise NotJudged("the sample is not up; see the first lines")
    if not members_of(baseline.second):
        raise NotJudged("the sample has no pods that become ready")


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
