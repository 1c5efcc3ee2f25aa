"""The operator under test: installed once, then started, switched between configurations, stopped and killed."""

import contextlib
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace

from kubeproof import labels
from kubeproof.api import ApiError, Client
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.errors import ClusterError, KubeproofError, OperatorExited
from kubeproof.supervisor import heartbeat
from kubeproof.supervisor.protocol import OperatorFacts
from kubeproof.targets.base import Installation
from kubeproof.targets.choice import choose_runner
from kubeproof.targets.installer import Installer
from kubeproof.targets.process import ProcessRunner
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target
from kubeproof.targets.variables import Variables


class Operator:
    def __init__(self, target: Target, setup: EnvironmentSetup, cluster: Cluster, client: Client) -> None:
        self._configuration: str | None = None
        self._switching = threading.Lock()
        variables = Variables(target, setup.settings.timeouts)
        self._installation = installation = Installation(
            target, setup, cluster, client, Installer(client, setup), variables
        )
        run_as, self._runner = choose_runner(installation)
        if run_as != "installed":
            self._refuse_rival()
        installation.log.touch()
        self._runner.install()
        self.proxy = self._runner.proxy if isinstance(self._runner, ProcessRunner) else None
        if run_as == "process" or not cluster.disposable:
            setup.exits.callback(self._runner.stop)
        version = variables.expand(target.file.implementation.version)
        write_lock = self.proxy.write_lock if self.proxy else None
        self.facts = OperatorFacts(
            target.path,
            target.name,
            version,
            run_as,
            installation.log,
            self._runner.fixed_configuration,
            write_lock=write_lock,
        )

    def run(self, configuration: str | None) -> None:
        with self._switching:
            configuration = self._runner.fixed_configuration or configuration or DEFAULT_CONFIGURATION
            has_exited = isinstance(self._runner, ProcessRunner) and self._runner.has_exited
            if configuration != self._configuration or has_exited:
                self._stop()
                self._runner.start(configuration)
                self._configuration = configuration

    def stop(self) -> None:
        with self._switching:
            self._stop()

    def crash_operator(self, on_killed: Callable[[], object]) -> None:
        with self._switching:
            configuration, runner = self._configuration, self._runner
            if configuration is None or not isinstance(runner, ProcessRunner):
                return
            self._configuration = None
            runner.kill()
            on_killed()
            try:
                runner.start(configuration)
            except KubeproofError as error:
                self._installation.setup.on_error(OperatorExited(f"after the kill, {error}"))
            else:
                self._configuration = configuration

    def touch(self, path: str) -> None:
        client, mark = self._installation.client, {"metadata": {"annotations": {labels.BARRIER: secrets.token_hex(4)}}}
        with contextlib.suppress(ApiError):  # It is gone, or a webhook guards it.
            client.call("PATCH", path, what="annotate", body=mark, content_type="application/merge-patch+json")

    def forget_builds(self) -> None:
        self._installation.builds.clear()

    def facts_with_digest(self) -> OperatorFacts:
        """Which build was tested is known only at a run's end."""
        return replace(self.facts, digest=self._installation.digest)

    def _stop(self) -> None:
        self._configuration = None
        self._runner.stop()

    def _refuse_rival(self) -> None:
        name, own = self._installation.target.name, self._installation.setup.name
        for run, lease in heartbeat.heartbeats(self._installation.client).items():
            if run != own and heartbeat.is_beating(lease) and heartbeat.operator_of(lease) == name:
                raise ClusterError(
                    f"the run {run} is running {name} on this cluster, and two would fight over every object; "
                    "if that run is dead, `kubeproof clean` removes what it left"
                )
