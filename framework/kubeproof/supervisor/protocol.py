"""What travels over the supervisor's socket. A request's answer is a value, or an exception to raise."""

from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.faults.fault import Fault
from kubeproof.faults.write_lock import WriteLock
from kubeproof.supervisor.pool import Need
from kubeproof.system.processes import Identity


@dataclass(frozen=True)
class OperatorFacts:
    target: Path
    name: str
    version: str | None
    run_as: str
    log: Path
    fixed_configuration: str | None
    digest: str | None = None
    """Of the binary or image that runs."""
    write_lock: WriteLock | None = None
    """Set if it runs behind the proxy."""


@dataclass(frozen=True)
class Facts:
    """What the specs run on."""

    cluster: str
    kubernetes: str
    kubeconfig: Path
    simulator: str
    real_containers: bool
    disposable: bool
    operator: OperatorFacts | None


@dataclass(frozen=True)
class Describe:
    """Answered with Facts, once everything is up."""


@dataclass(frozen=True)
class WorkerId:
    run: str
    owner: Identity
    name: str


@dataclass(frozen=True)
class Choose:
    """Answered with one of the needs, whose environment is kept for the worker until its next Choose, or with None."""

    worker: WorkerId
    needs: list[Need]
    backlog: float = 0


@dataclass(frozen=True)
class Reserve:
    """The worker's place lasts as long as the connection, so one that crashes frees it."""

    worker: WorkerId
    need: Need
    backlog: float


@dataclass(frozen=True)
class Begin:
    """Follows Reserve. Answered with Facts, once the environment is ready for the spec with this token."""

    token: str


@dataclass(frozen=True)
class SetOperator:
    running: bool


@dataclass(frozen=True)
class Arm:
    """Answered with the fault's number."""

    fault: Fault


@dataclass(frozen=True)
class Disarm:
    """Answered with a Firing, once the fault has passed. One that is not yet due is waited for this long."""

    number: int
    patience: float


@dataclass(frozen=True)
class ReadTraffic:
    """Answered with Traffic, once the operator has reached these counts and fallen quiet, or patience is out."""

    quiet: float = 0
    patience: float = 0
    at_least: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Release:
    keep: bool
    """The spec has left its objects for someone to look at."""


@dataclass(frozen=True)
class Finish:
    """Answered with a RunSummary."""

    run: str
    export_logs_to: Path | None


@dataclass(frozen=True)
class RunSummary:
    facts: Facts | None = None
    kept_specs: int = 0
    error: str | None = None


@dataclass(frozen=True)
class Notice:
    """Sent unasked to the specs that it concerns."""

    error: Exception
