"""A scenario is a value: a sample, and the steps that are taken with copies of it.

A step names a copy by a label, and a child by its title, so the same scenario runs in any environment and on any build.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Discriminator

from kubeproof.api import Object, name_of, namespace_of
from kubeproof.check.dialect import Data

MAIN, OTHER, REFERENCE, SECOND_REFERENCE = "main", "other", "reference", "second reference"
"""The labels of copies. A reference only shows what is wanted, so it is no step towards a bug."""
BETWEEN_PARTS = ", "
"""In a scenario's name."""
_NAMED_PARTS = 6
_FIRST_TO_TRY = ("OP-18", "OP-19", "OP-20", "OP-33", "OP-34")


@dataclass(frozen=True)
class Sample:
    file: str
    """Its file's name."""
    manifest: Object
    """Of the custom resource."""
    beside: tuple[Object, ...] = ()

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def name(self) -> str:
        return name_of(self.manifest)

    @property
    def namespace(self) -> str | None:
        """The one that the file names."""
        return namespace_of(self.manifest)


@dataclass(frozen=True, kw_only=True)
class _Step:
    __pydantic_config__ = ConfigDict(extra="forbid")
    copy: str = MAIN


@dataclass(frozen=True, kw_only=True)
class Create(_Step):
    """The sample, after what stands beside it unless that exists."""

    do: Literal["create"] = "create"
    patch: Object = field(default_factory=dict)
    with_beside: bool = True
    is_optional: bool = False
    """If it is refused, the scenario goes on without this copy."""


@dataclass(frozen=True, kw_only=True)
class CreateBeside(_Step):
    do: Literal["create beside"] = "create beside"


@dataclass(frozen=True, kw_only=True)
class Add(_Step):
    """Some other object. `<namespace>` in its name stands for the copy's."""

    do: Literal["add"] = "add"
    manifest: Object
    is_dependent: bool = False
    """It gets the sample as an owner whose deletion it blocks."""


Suppliable: TypeAlias = Literal["Secret", "ConfigMap", "ServiceAccount", "PersistentVolumeClaim"]


@dataclass(frozen=True, kw_only=True)
class Supply(_Step):
    """An object that the spec refers to, with made-up values. If it exists, these keys get new ones."""

    do: Literal["supply"] = "supply"
    kind: Suppliable
    name: str
    keys: tuple[str, ...] = ()
    revision: int = 1
    """Copies that get the same revision get the same values."""


@dataclass(frozen=True, kw_only=True)
class DeleteBeside(_Step):
    do: Literal["delete beside"] = "delete beside"
    kind: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Edit(_Step):
    do: Literal["edit"] = "edit"
    patch: Object
    may_be_refused: bool = False
    """A deliberate refusal keeps the rule."""
    is_optional: bool = False
    """The scenario goes on if it is refused."""


@dataclass(frozen=True, kw_only=True)
class DryRun(_Step):
    """Ask the server whether it would take this edit of the sample, or without one its deletion."""

    do: Literal["dry run"] = "dry run"
    patch: Object | None = None


@dataclass(frozen=True, kw_only=True)
class Tamper(_Step):
    do: Literal["tamper"] = "tamper"
    child: str
    patch: Object | list[Object]


@dataclass(frozen=True, kw_only=True)
class Delete(_Step):
    """A child, or else the sample."""

    do: Literal["delete"] = "delete"
    child: str | None = None
    propagation: Literal["Background", "Foreground"] = "Background"
    while_stopped: bool = False
    is_optional: bool = False


@dataclass(frozen=True, kw_only=True)
class DeleteAll(_Step):
    """`contents` are the built-in objects of its namespace, and `children` those that are not yet being deleted."""

    do: Literal["delete all"] = "delete all"
    what: Literal["namespace", "contents", "children", "pods"]


@dataclass(frozen=True, kw_only=True)
class LabelNamespace(_Step):
    do: Literal["label namespace"] = "label namespace"
    labels: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Kill(_Step):
    """A member is a ready pod, and is known by its place among the others' names. Without one, all pods are lost."""

    do: Literal["kill"] = "kill"
    member: int | None = None


@dataclass(frozen=True, kw_only=True)
class CutOff(_Step):
    """From all other pods, for long enough that they notice."""

    do: Literal["cut off"] = "cut off"
    member: int


@dataclass(frozen=True, kw_only=True)
class Drain(_Step):
    """The member's node, which then comes back."""

    do: Literal["drain"] = "drain"
    member: int


@dataclass(frozen=True, kw_only=True)
class Write(_Step):
    """Note what is on the volumes, and store new values if there are commands for that."""

    do: Literal["write"] = "write"
    data: Data | None = None
    count: int = 8
    """So that each shard of an operand is likely to get one."""


@dataclass(frozen=True, kw_only=True)
class Read(_Step):
    """Look for what the latest `Write` left."""

    do: Literal["read"] = "read"


Until: TypeAlias = Literal[
    "acted on",
    "usual",
    "changed",
    "gone",
    "child gone",
    "collected",
    "refused",
    "ready",
    "no pod ready",
    "emptying",
    "stuck",
    "up",
    "disrupted",
]


@dataclass(frozen=True, kw_only=True)
class Await(_Step):
    do: Literal["await"] = "await"
    until: Until
    is_required: bool = True
    """Without it the case cannot be judged."""


@dataclass(frozen=True, kw_only=True)
class Settle(_Step):
    do: Literal["settle"] = "settle"
    times: float = 1
    """How many of the operator's longest pauses must pass without a change."""


@dataclass(frozen=True, kw_only=True)
class Observe(_Step):
    """Leave it alone for long enough to see a slow loop."""

    do: Literal["observe"] = "observe"


@dataclass(frozen=True, kw_only=True)
class Expect(_Step):
    """The scenario's rule judges the trace so far. A violation ends the scenario."""

    do: Literal["expect"] = "expect"
    label: str = ""
    """For a rule that looks more than once."""
    eventually: bool = False
    """The operator is given time to make it hold."""
    is_last_if_met: bool = False
    """The other way round: the steps after it only serve to examine a violation."""


@dataclass(frozen=True, kw_only=True)
class Remove(_Step):
    """Take the copy away, to make room for the next."""

    do: Literal["remove"] = "remove"


@dataclass(frozen=True, kw_only=True)
class Restart(_Step):
    do: Literal["restart"] = "restart"


@dataclass(frozen=True, kw_only=True)
class Rewind(_Step):
    """Restart the operator onto the cluster as it was just after the latest such step, as a lagging server shows it.

    After a deletion only the operator's own kinds lag, as any kind may. On older children its writes are refused.
    """

    do: Literal["rewind"] = "rewind"
    to: Literal["edit", "delete"]


@dataclass(frozen=True, kw_only=True)
class Inject(_Step):
    """A fault, as `--fault` takes it, which must strike during the step."""

    do: Literal["inject"] = "inject"
    fault: str
    during: Annotated[Create | Edit | Delete, Discriminator("do")]


@dataclass(frozen=True, kw_only=True)
class CheckService(_Step):
    """See that the operator still acts on a further copy."""

    do: Literal["check service"] = "check service"


@dataclass(frozen=True, kw_only=True)
class ReviewAccess(_Step):
    """Read the operator's roles, and ask the server about the rights that the copy's owner references need."""

    do: Literal["review access"] = "review access"


@dataclass(frozen=True, kw_only=True)
class AddReplica(_Step):
    do: Literal["add replica"] = "add replica"


@dataclass(frozen=True, kw_only=True)
class KillLeader(_Step):
    do: Literal["kill leader"] = "kill leader"


@dataclass(frozen=True, kw_only=True)
class Install(_Step):
    do: Literal["install"] = "install"
    release: Literal["previous", "current"]


Action: TypeAlias = (
    Create | CreateBeside | Add | Supply | Edit | Tamper | Delete | DeleteBeside | DeleteAll | LabelNamespace
)
OnOperator: TypeAlias = Restart | Rewind | Inject | AddReplica | KillLeader | Install
Disruption: TypeAlias = Kill | CutOff | Drain
_Look: TypeAlias = Await | Settle | Observe | Expect | CheckService | ReviewAccess | DryRun | Write | Read
Step: TypeAlias = Annotated[Action | OnOperator | Disruption | Remove | _Look, Discriminator("do")]


@dataclass(frozen=True)
class Part:
    """One of several things that a scenario does at once, and that it could do without."""

    name: str
    path: tuple[str | int, ...] = ()
    """Of the field that it edits."""
    must_show: bool = False
    """Its value has a meaning only in a child."""


@dataclass(frozen=True)
class Scenario:
    rule: str
    """Whose case it is. The rules that only look judge its trace too."""
    name: str
    """A replay selects it by this."""
    sample: Sample
    steps: tuple[Step, ...]
    is_case: bool = True
    """False for one that only finds out which cases there are."""
    parts: tuple[Part, ...] = ()
    case: str | None = None
    """The one that it stands for, if that is neither its name nor each of its parts."""

    @property
    def key(self) -> str:
        return f"{self.rule} {self.name} of {self.sample.file}"

    @property
    def part_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.parts)

    @property
    def cases(self) -> tuple[str, ...]:
        return (self.case,) if self.case else self.part_names or (self.name,)

    @property
    def title(self) -> str:
        """Its name, unless that is too long to read."""
        names = self.part_names
        return f"{names[0]} and {len(names) - 1} more" if len(names) > _NAMED_PARTS else self.name

    @property
    def needs_operator_alone(self) -> bool:
        """One that begins with a restart wants an operator that has seen nothing else. All copies share nodes."""
        is_anew = self.steps[:1] == (Restart(),)
        return is_anew or any(isinstance(step, AddReplica | Install | Rewind | Drain) for step in self.steps)

    @property
    def is_an_upgrade(self) -> bool:
        return any(isinstance(step, Install) for step in self.steps)

    @property
    def most_copies(self) -> int:
        """At once, unless something goes wrong."""
        present, most = set[str](), 1
        for step in self.steps:
            present = present - {step.copy} if isinstance(step, Remove) else present | {step.copy}
            most = max(most, len(present))
            if isinstance(step, Expect) and step.is_last_if_met:
                break
        return most

    @property
    def may_crash(self) -> bool:
        """It gives the operator a spec that no earlier scenario has."""
        return self.rule in _FIRST_TO_TRY

    @property
    def fails_a_request(self) -> bool:
        return any(isinstance(step, Inject) and step.fault.startswith("lost-reply") for step in self.steps)

    @property
    def disturbs_operator(self) -> bool:
        return any(
            isinstance(step, OnOperator) or (isinstance(step, Delete) and step.while_stopped) for step in self.steps
        )


def usual(copy: str = MAIN) -> tuple[Step, ...]:
    """A fresh copy that has come to what the sample always does."""
    return Create(copy=copy), Await(copy=copy, until="usual")


def deleted(copy: str = MAIN) -> tuple[Step, ...]:
    return Delete(copy=copy), Await(copy=copy, until="gone"), Await(copy=copy, until="collected", is_required=False)
