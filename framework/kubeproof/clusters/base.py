"""What every kind of cluster offers."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.api import Client
from kubeproof.nodes.kubelet import SimulatedKubelet
from kubeproof.nodes.withheld import Withheld
from kubeproof.settings import Settings


@dataclass(frozen=True)
class EnvironmentSetup:
    """What the supervisor lends to the cluster and the operator that it starts."""

    name: str
    settings: Settings
    folder: Path
    """Private to this user, and removed at the end."""
    children: Path
    """The registry for child processes."""
    exits: ExitStack
    """Unwound at the end, also after a start that failed."""
    on_error: Callable[[Exception], None]
    withheld: Withheld = field(default_factory=Withheld)
    is_kept: bool = False
    """By `cluster up`."""
    is_for_own_suites: bool = False
    """Only kubeproof's conformance suites will run, so it is known what the specs read."""

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def is_shared(self, cluster: "Cluster") -> bool:
        """Whether the cluster outlives the run, so that other people may have objects in it."""
        return self.is_kept or not cluster.disposable


class Cluster:
    """The defaults are those of a cluster that runs its own controllers and keeps its own logs."""

    kind: str
    disposable: bool
    """Whether it ends with its supervisor, so that nothing in it needs removing."""
    real_containers = True
    node_grace_seconds = 40  # 50 since Kubernetes 1.32.
    """How long a node may go without a heartbeat."""
    host_address: str | None = None
    """Where the API server can reach this machine, if that is known."""
    kubelet: SimulatedKubelet
    """Set by the environment, once the API answers."""

    @abstractmethod
    def start(self) -> Client:
        """Make the API answer, and write the setup's kubeconfig."""

    def start_controllers(self, client: Client, *, with_endpoints: bool = True) -> None:
        """Called once the operator's CRDs are in. A cluster may leave out the controller of v1 Endpoints if told so."""

    def await_controllers(self, client: Client) -> None:
        """Called once the operator has started, so that the two starts overlap."""

    @abstractmethod
    def load_image(self, image: str) -> None:
        """Make an image of the local container engine available to the nodes."""

    def export_logs(self, destination: Path) -> None: ...
