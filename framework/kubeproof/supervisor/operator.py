"""The operator under test: installed once, then started, switched between configurations, stopped and killed."""

import contextlib
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace

from kubeproof import labels
from kubeproof.api import ApiError, Client, Object
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.clusters.ownership import Ownership
from kubeproof.errors import BadInput, ClusterError, KubeproofError, OperatorExited
from kubeproof.supervisor import heartbeat
from kubeproof.supervisor.protocol import OperatorFacts
from kubeproof.targets.choice import choose_runner
from kubeproof.targets.coverage.collector import Collector
from kubeproof.targets.inference import Controller
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target


class Operator:
    def __init__(
        self, target: Target, first: Target, setup: EnvironmentSetup, cluster: Cluster, client: Client
    ) -> None:
        """`first` is what it starts with, which may be another build."""
        self._configuration: str | None = None
        self._switching = threading.Lock()
        run_as, runner = choose_runner(first, setup, cluster, client)
        self._runner = runner
        self.target = target
        self.is_replaced = first is not target
        """By an upgrade, of which something may be left even after one to the run's own target."""
        if run_as != "installed":
            self._refuse_second_copy()
        if wanted := target.file.coverage or setup.settings.coverage:
            if not runner.can_measure_coverage:
                raise BadInput("coverage is measured only where the operator runs as a process or as local pods")
            runner.coverage = Collector(setup.folder / "coverage", wanted if isinstance(wanted, list) else [])
        self.coverage = runner.coverage
        runner.log.touch()
        runner.install()
        self.proxy, self.can_be_copied = runner.proxy, runner.can_be_copied
        version = runner.variables.expand(first.file.implementation.version)
        write_lock = self.proxy.write_lock if self.proxy else None
        self.facts = OperatorFacts(
            target.path,
            target.name,
            version,
            run_as,
            runner.log,
            runner.fixed_configuration,
            write_lock=write_lock,
        )
        self._note_workload()

    def run(self, configuration: str | None) -> None:
        with self._switching:
            configuration = self._runner.fixed_configuration or configuration or DEFAULT_CONFIGURATION
            if configuration != self._configuration or self._runner.has_exited():
                self._stop()
                self._start(configuration)

    def stop(self) -> None:
        with self._switching:
            self._stop()

    def kill(self) -> None:
        with self._switching:
            self._configuration = None
            if not self._runner.kill():
                self._runner.stop()

    def replace(self, target: Target, *, is_upgrade: bool) -> None:
        with self._switching:
            configuration, self._configuration = self._configuration, None
            self.is_replaced = is_upgrade or target is not self.target
            self._runner.replace(target, is_upgrade=is_upgrade)
            if configuration:
                self._start(configuration)

    def switch_to(self, controller: Controller) -> None:
        with self._switching:
            configuration = self._configuration
            self._stop()
            self._runner.switch_to(controller)
            self._note_workload()
            if configuration:
                self._start(configuration)

    def kill_leader(self) -> Object:
        with self._switching:
            return self._runner.kill_leader()

    def crash_operator(self, on_killed: Callable[[], object]) -> None:
        with self._switching:
            configuration = self._configuration
            if configuration is None or not self._runner.kill():
                return
            self._configuration = None
            on_killed()
            try:
                self._start(configuration)
            except KubeproofError as error:
                self._runner.setup.on_error(OperatorExited(f"after the kill, {error}"))

    def touch(self, path: str) -> None:
        client, mark = self._runner.client, {"metadata": {"annotations": {labels.BARRIER: secrets.token_hex(4)}}}
        with contextlib.suppress(ApiError):  # It is gone, or a webhook guards it.
            if self._runner.is_shared and not Ownership(client).proves(client.call("GET", path, what="read")):
                return
            client.call("PATCH", path, what="annotate", body=mark, content_type="application/merge-patch+json")

    def is_current(self) -> bool:
        return self._runner.is_current()

    def forget_builds(self) -> None:
        self._runner.forget_builds()

    def facts_with_digest(self, copies: "list[Operator]") -> OperatorFacts:
        """Which build was tested is known only at a run's end, and only if one known build has served all along."""
        builds = list({build for copy in copies for build in copy._runner.builds})
        return replace(self.facts, digest=builds[0] if len(builds) == 1 else None)

    def _note_workload(self) -> None:
        runner, account = self._runner, self._runner.service_account
        self.facts = replace(
            self.facts,
            controller=runner.controller,
            why_chosen=runner.why_chosen,
            alternatives=runner.alternatives,
            service_account=(account.namespace, account.name) if account else None,
        )

    def _start(self, configuration: str) -> None:
        with self.proxy.by_spec.operator_starting() if self.proxy else contextlib.nullcontext():
            self._runner.start(configuration)
        if self.coverage and self._runner.target is self.target:
            self.coverage.require_signs(self._runner.seconds("reaction"))
        self._configuration = configuration

    def _stop(self) -> None:
        self._configuration = None
        self._runner.stop()

    def _refuse_second_copy(self) -> None:
        name, own = self._runner.target.name, self._runner.setup.name
        for run, lease in heartbeat.heartbeats(self._runner.client).items():
            if run != own and heartbeat.is_beating(lease) and heartbeat.operator_of(lease) == name:
                raise ClusterError(
                    f"the run {run} is running {name} on this cluster, and two would fight over every object; "
                    "if that run is dead, `kubeproof clean` removes what it left"
                )
