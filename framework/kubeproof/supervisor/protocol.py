"""What travels over the supervisor's socket. A request's answer is a value, or an exception to raise."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof.faults.write_lock import WriteLock
from kubeproof.supervisor.pool import Need
from kubeproof.system.processes import Identity

if TYPE_CHECKING:
    from kubeproof.targets.inference import Controller
    from kubeproof_reports.results import Coverage

DESCRIBE = "describe"
"""Answered with Facts, once everything is up."""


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
    controller: "Controller | None" = None
    """If the operator is a Deployment or a StatefulSet."""
    why_chosen: str = ""
    """Of the install's workloads, if there are several."""
    alternatives: "tuple[Controller, ...]" = ()
    """Those that could just as well be the operator, until one is seen to act."""
    service_account: tuple[str, str] | None = None
    """Its namespace and name, unless the operator runs with kubeproof's own permissions."""


@dataclass(frozen=True)
class Facts:
    """What the specs run on."""

    cluster: str
    kubernetes: str
    kubeconfig: Path
    simulator: str
    real_containers: bool
    disposable: bool
    is_shared: bool
    """It does not end with the run, so other people may have objects in it."""
    operator: OperatorFacts | None


@dataclass(frozen=True)
class WorkerId:
    run: str
    owner: Identity
    name: str
    keeps_operator: bool = False
    """As the run's setting."""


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
    beside: str | None = None
    """The token of a reservation of this worker's, whose place this one shares."""


@dataclass(frozen=True)
class Call:
    """Follows Reserve, and names a method of `ServedReservation`, or `release`."""

    method: str
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Finish:
    """Answered with a RunSummary."""

    run: str
    export_logs_to: Path | None
    """The run's --out."""
    only_operators: bool = False
    """The cluster's own logs are left out."""
    write_coverage_to: Path | None = None
    """The run's --out, too."""


@dataclass(frozen=True)
class RunSummary:
    facts: Facts | None = None
    kept_specs: int = 0
    error: str | None = None
    coverage: "Coverage | str | None" = None
    """Or why there is none, though it was asked for."""


@dataclass(frozen=True)
class Notice:
    """Sent unasked to the specs that it concerns."""

    error: Exception
