"""A trace is all that happened in one run of a scenario. It is plain data, and holds no Secret's values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from kubeproof.api import Object, dig, is_terminating, name_of, uid_of
from kubeproof.check.kinds import is_ready, texts_in
from kubeproof.check.scenario import Action, Disruption, Expect, OnOperator, Scenario, Step
from kubeproof.check.state import NAMESPACE, Difference, Masks, State, differences, in_own_terms, state_of, title_of
from kubeproof.faults.journal import OperatorRequest

Healing: TypeAlias = Literal["resync", "restart", "never", "untried"]
"""What put a violation right. `never` means that a restart did not, and `untried` that there can be none."""


@dataclass(frozen=True)
class Change:
    at: float
    object: Object
    previous: Object | None
    is_deletion: bool
    is_structural: bool
    """More than the status or a time has changed."""
    is_only_of_times: bool


class LogEntry(NamedTuple):
    at: float
    """When it was first read."""
    text: str


@dataclass(frozen=True)
class Snapshot:
    """One copy of a sample at one moment."""

    namespace: str = ""
    written: Object = field(default_factory=dict)
    """The sample as kubeproof last wrote it."""
    sample: Object | None = None
    """None once it is gone."""
    added: list[Object] = field(default_factory=list)
    """What else the scenario has created, as far as it is still there."""
    children: list[Object] = field(default_factory=list)
    pods: list[Object] = field(default_factory=list)
    claims: list[Object] = field(default_factory=list)
    """Also those that its StatefulSets have brought about."""
    leaving: list[Object] = field(default_factory=list)
    """Its pods that are being deleted."""

    @property
    def uid(self) -> str:
        return uid_of(self.written) if self.written else ""

    @property
    def status(self) -> Object:
        status = dig(self.sample, "status")
        return status if isinstance(status, dict) else {}

    @property
    def ready_pods(self) -> int:
        return sum(map(is_ready, self.pods))

    @property
    def own_texts(self) -> dict[str, str]:
        return {old: new for old, new in ((self.namespace, NAMESPACE), (self.uid, "<the sample's uid>")) if old}

    @property
    def names(self) -> list[tuple[str, str]]:
        return [(obj["kind"], in_own_terms(name_of(obj), self.own_texts)) for obj in self.children]

    def state(self, masks: Masks) -> State:
        lasting = [obj for obj in self.children if not is_terminating(obj)]
        return state_of(lasting, self.own_texts, masks, {*texts_in(self.written.get("spec"))})

    def now(self, obj: Object) -> Object | None:
        every = (*self.children, *self.added, *self.claims, *self.pods)
        return next((each for each in every if uid_of(each) == uid_of(obj)), None)


def masks_between(one: Snapshot, other: Snapshot, known: Masks) -> Masks:
    """Of two fresh copies with one spec."""
    masks = known.with_names_of(one.names, other.names)
    return masks.with_fields_of(one.state(masks), other.state(masks))


@dataclass(frozen=True)
class Baseline:
    """What a sample comes to when nothing disturbs it, from two fresh copies."""

    quiet: float
    """After this long without a change, a copy has settled."""
    patience: float
    is_namespaced: bool = True
    fixed_namespace: str | None = None
    """Set if the operator acts only there."""
    keeps_name: bool = False
    """A cluster-scoped sample that the operator takes only under its own name."""
    has_shared_children: bool = False
    """Outside its namespace, and with the same name for every copy."""
    settles: bool = True
    seconds: float = 0
    """Until it had settled."""
    first: Snapshot = field(default_factory=Snapshot)
    second: Snapshot = field(default_factory=Snapshot)
    usual_errors: list[str] = field(default_factory=list)
    """Their gists."""
    dials_operand: bool = False
    why_not_up: str | None = None
    waits_for_operand: bool = False
    """Its simulated pods are ready, and its status says that it is still at work. It may do no more until then."""
    has_real_pods: bool = False
    why_simulated: str = "Operands are simulated here, so use --operands real"
    recovery: float = 0
    """How long real pods get to be up again, after the last sign of progress."""
    memory: int = 0
    """What a copy's operands take of this machine's, in bytes."""
    writers: list[tuple[str, str, str]] = field(default_factory=list)
    """Of several workloads, the kind, namespace and name of those that acted, the chief one first."""
    ready: str | None = None
    """As in the dialect."""
    kinds: list[str] = field(default_factory=list)
    """Of all that the operator was seen to create."""
    requests: int = 0
    """How many the operator sent for the first copy."""
    unsteady: tuple[Snapshot, ...] = ()
    """Later copies that came out otherwise in some fields, as the operator had seen other resources by then."""

    @cached_property
    def first_masks(self) -> Masks:
        masks = masks_between(self.first, self.second, Masks())
        names = [*map(name_of, self.second.pods)]
        return masks.with_roles_of(self.second.state(masks), names) if self.has_real_pods else masks

    @cached_property
    def masks(self) -> Masks:
        masks = self.first_masks
        for other in self.unsteady:
            masks = masks.with_fields_of(self.second.state(masks), other.state(masks))
        return masks

    @cached_property
    def state(self) -> State:
        return self.second.state(self.masks)

    @property
    def has_own_namespace(self) -> bool:
        return self.is_namespaced and self.fixed_namespace is None

    @property
    def allows_neighbours(self) -> bool:
        return not (self.keeps_name or self.fixed_namespace or self.has_shared_children)


class Refusal(NamedTuple):
    code: int
    message: str


@dataclass(frozen=True)
class Contents:
    """What a copy's operand was seen to hold."""

    entries: dict[str, dict[int, bool]] = field(default_factory=dict)
    """By a claim's uid, and then by inode: whether it is a folder."""
    values: list[str] = field(default_factory=list)
    """The keys whose values could be read."""
    missing: list[str] = field(default_factory=list)
    words: str = ""
    """What a command said of one that is missing."""
    takes_values: bool = False
    """A new one could be written and read, so the commands work."""


@dataclass(frozen=True)
class Record:
    """Of one step."""

    step: Step
    began: float
    ended: float
    copies: dict[str, Snapshot]
    """By label, at its end."""
    is_met: bool = True
    """False for a wait that ran out, and for a fault that did not strike."""
    refusal: Refusal | None = None
    contents: Contents | None = None


@dataclass(frozen=True)
class History:
    """Of one copy."""

    changes: list[Change] = field(default_factory=list)
    events: list[Change] = field(default_factory=list)
    requests: list[OperatorRequest] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)
    child_uids: list[str] = field(default_factory=list)
    """Of all that has ever been its child."""


@dataclass(frozen=True)
class Access:
    roles: list[Object]
    denied: list[tuple[str, str]]
    """Of the rights that were asked about, each with the child that needs it."""
    used: list[tuple[str, str, str]]
    """Each verb, group and resource that the operator has been allowed so far."""


@dataclass(frozen=True)
class Trace:
    scenario: Scenario
    baseline: Baseline
    records: list[Record]
    histories: dict[str, History]
    """By label. Under "" is what concerned no copy: the operator's start, and all while the scenario ran alone."""
    workloads: dict[str, str] = field(default_factory=dict)
    """The operator's own pods, by the address that their requests come from."""
    access: Access | None = None
    exits: list[str] = field(default_factory=list)
    has_stalled: bool = False
    """The operator ran on, but no longer acted on a new copy."""
    is_alone: bool = False
    healing: Healing | None = None
    healed_after: float = 0
    cut_short: str | None = None
    """Why its steps could not go on."""
    last_words: list[str] = field(default_factory=list)
    """Of the real pods that were not ready at its end."""

    @property
    def last(self) -> Record:
        return self.records[-1]

    @property
    def label(self) -> str:
        return self.last.step.label if isinstance(self.last.step, Expect) else ""

    @property
    def now(self) -> Snapshot:
        """The copy that the last step is about."""
        return self.last.copies.get(self.last.step.copy, Snapshot())

    @property
    def history(self) -> History:
        return self.histories.get(self.last.step.copy, History())

    @property
    def since(self) -> float:
        """When that copy, or the operator, was last acted on."""
        copy = self.last.step.copy
        acts = (each for each in reversed(self.records) if isinstance(each.step, Action | OnOperator | Disruption))
        return next((each.began for each in acts if each.step.copy == copy or isinstance(each.step, OnOperator)), 0)

    def of(self, label: str) -> "Trace":
        """As if its last step were about that copy."""
        return replace(self, records=[*self.records[:-1], replace(self.last, step=replace(self.last.step, copy=label))])

    def latest(self, kind: type, copy: str | None = None) -> Record:
        return self.records[self._position(kind, copy)]

    def before(self, kind: type, copy: str | None = None) -> Snapshot:
        """The copy as it was before the latest step of this kind."""
        position = self._position(kind, copy)
        earlier = self.records[position - 1].copies if position else {}
        return earlier.get(copy or self.last.step.copy, Snapshot())

    def state(self, snapshot: Snapshot | None = None) -> State:
        return (snapshot or self.now).state(self.baseline.masks)

    def differences_from(self, wanted: State) -> list[Difference]:
        return differences(wanted, self.state(), self.baseline.masks)

    def title_of(self, obj: Object, snapshot: Snapshot | None = None) -> str:
        """The same in every copy."""
        return title_of(obj, (snapshot or self.now).own_texts, self.baseline.masks)

    def changes(self, since: float | None = None) -> list[Change]:
        since = self.since if since is None else since
        return [each for each in self.history.changes if since <= each.at <= self.last.ended]

    def requests(self, since: float | None = None) -> list[OperatorRequest]:
        since = self.since if since is None else since
        return [each for each in self.history.requests if since <= each.at <= self.last.ended]

    def log(self, since: float | None = None) -> list[LogEntry]:
        since = self.since if since is None else since
        return [each for each in self.history.log if since <= each.at <= self.last.ended]

    def refused_writes(self, since: float | None = None) -> list[OperatorRequest]:
        """As wrong in themselves, so that no retry helps."""
        return [each for each in self.requests(since) if each.is_write and _is_malformed(each)]

    def _position(self, kind: type, copy: str | None) -> int:
        steps = (getattr(each.step, "during", None) for each in self.records)
        matching = (
            number
            for number, (record, during) in enumerate(zip(self.records, steps, strict=True))
            if (isinstance(record.step, kind) or isinstance(during, kind)) and copy in (None, record.step.copy)
        )
        return max(matching)


def _is_malformed(request: OperatorRequest) -> bool:
    """The server answers 500 to an apply that it cannot decode."""
    return request.code in (400, 422) or (request.code == 500 and "typed patch" in request.message)
