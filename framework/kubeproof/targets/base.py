"""What every way of running an operator offers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kubeproof.api import Client
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.targets.installer import Installer
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables


@dataclass(frozen=True)
class Installation:
    """Where, and from what, an operator is run."""

    target: Target
    setup: EnvironmentSetup
    cluster: Cluster
    client: Client
    installer: Installer
    variables: Variables
    builds: set[str | None] = field(default_factory=set)
    """The digest of each build that has run; None for one that is not known."""

    @property
    def digest(self) -> str | None:
        """None unless one known build has served all along."""
        builds = list(self.builds)
        return builds[0] if len(builds) == 1 else None

    @property
    def log(self) -> Path:
        return self.setup.folder / "operator.log"


class Runner(Protocol):
    fixed_configuration: str | None
    """Set if kubeproof can neither stop the operator nor change how it runs."""

    def install(self) -> None: ...

    def start(self, configuration: str) -> None:
        """Returns once the operator is ready."""

    def stop(self) -> None:
        """Returns once the operator does nothing more. Harmless if it is not running."""
