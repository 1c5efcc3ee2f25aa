"""What every way of running an operator offers."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeAlias, TypeVar

from kubeproof.api import Client, Object
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.errors import BadInput
from kubeproof.faults.proxy import Proxy
from kubeproof.targets.coverage.collector import Collector
from kubeproof.targets.inference import Controller
from kubeproof.targets.schema import Named
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables

Section = TypeVar("Section")
AnyRunner: TypeAlias = "Runner[Any]"


class Runner(ABC, Generic[Section]):
    """Runs a target in one environment, as any number of processes or pods."""

    fixed_configuration: str | None = None
    """Set if kubeproof can neither stop the operator nor change how it runs."""
    proxy: Proxy | None = None
    """Set by `install` if the operator's requests pass through one, so that faults can be injected."""
    can_be_copied = False
    """Whether several can run at once, on a local cluster each."""
    can_measure_coverage = False
    coverage: Collector | None = None
    """Set before `install` if that is to be measured."""
    controller: Controller | None = None
    """Set by `install` if the operator is a Deployment or a StatefulSet."""
    why_chosen = ""
    """Of the install's workloads, if there are several."""
    alternatives: tuple[Controller, ...] = ()
    """Those that could just as well be the operator, until one is seen to act."""
    service_account: Named | None = None
    """Set by `install` if the operator runs under one."""

    def __init__(
        self, section: Section, target: Target, setup: EnvironmentSetup, cluster: Cluster, client: Client
    ) -> None:
        self.setup = setup
        self.cluster = cluster
        self.client = client
        self.seconds = setup.settings.timeouts.seconds
        self.use(target, section)
        self.log = setup.folder / "operator.log"
        """Each of the operator's processes and containers appends to it."""
        self.builds: set[str | None] = set()
        """The digest of each build that has run; None for one that is not known."""

    @property
    def is_shared(self) -> bool:
        return self.setup.is_shared(self.cluster)

    def use(self, target: Target, section: Section) -> None:
        self.target = target
        self.section = section
        """Its part of the target file's `run`."""
        self.variables = Variables(target, self.setup.settings.timeouts)
        self.variables.given |= self.own_variables()

    def own_variables(self) -> dict[str, str]:
        """What the target file may use with this way of running only."""
        return {}

    @abstractmethod
    def check(self, *, is_cluster_up: bool) -> None:
        """Raise what would stop `install` or `start`, as far as that can be told without changing anything."""

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def start(self, configuration: str) -> None:
        """Returns once all of the operator is ready."""

    @abstractmethod
    def stop(self) -> None:
        """Returns once the operator does nothing more. Harmless if it is not running."""

    def kill(self) -> bool:
        """As `stop`, but with no time to shut down. False if this runner cannot do that."""
        return False

    def has_exited(self) -> bool:
        """Whether a part of the operator has ended that nothing but `start` would bring back."""
        return False

    def is_current(self) -> bool:
        """Whether a start would be known to run the same build as the earlier ones."""
        return False

    def forget_builds(self) -> None:
        self.builds.clear()

    def replace(self, target: Target, *, is_upgrade: bool) -> None:
        """Put another target in this one's place, as an upgrade or as a first install. The next `start` runs it."""
        raise BadInput("only an operator that runs as pods can be upgraded")

    def switch_to(self, controller: Controller) -> None:
        """One of the alternatives. Call it while the operator is stopped."""
        raise BadInput("only an operator that runs as pods has other workloads")

    def kill_leader(self) -> Object:
        raise BadInput("only pods on the local cluster have a leader that can be killed")

    def why_stuck(self, pod: Object) -> str | None:
        """What one of its pods waits for, where that is known better than from the pod's status."""
        return None

    def last_words(self, pod: Object) -> str:
        """Lines about the containers of a pod that is not ready."""
        return ""
