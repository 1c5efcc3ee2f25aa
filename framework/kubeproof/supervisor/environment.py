"""Bringing up the cluster, the simulated kubelet and the operator, in the order that each needs."""

import contextlib
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kubeproof import labels
from kubeproof.api import ApiError
from kubeproof.clusters.base import Site
from kubeproof.clusters.choice import choose_cluster
from kubeproof.clusters.local import server_version
from kubeproof.errors import EnvironmentFault, KubeproofError, OperatorExited
from kubeproof.faults.proxy import Proxy
from kubeproof.nodes.kubelet import SimulatedKubelet
from kubeproof.supervisor import heartbeat, leftovers
from kubeproof.supervisor.protocol import Facts, OperatorFacts
from kubeproof.system.processes import poll
from kubeproof.targets.base import Runner, Stage
from kubeproof.targets.choice import choose_runner
from kubeproof.targets.installer import Installer
from kubeproof.targets.process import ProcessRunner
from kubeproof.targets.target import DEFAULT_CONFIGURATION, Target, load_target
from kubeproof.targets.variables import Variables


class Environment:
    """All that it starts is undone by the site's exit stack."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._runner: Runner | None = None
        self._stage: Stage | None = None
        self._configuration: str | None = None
        self.proxy: Proxy | None = None
        self._controllers_are_up = False
        self._switching = threading.Lock()
        target = load_target(Path(site.settings.target)) if site.settings.target else None

        self.cluster = choose_cluster(site)
        self.client = self.cluster.start()
        self.heartbeats = site.exits.enter_context(heartbeat.Heartbeats(self.client))
        self.heartbeats.begin(site.name, target.name if target else "")
        site.exits.enter_context(SimulatedKubelet(self.client, site.name))
        if not self.cluster.disposable:
            site.exits.callback(leftovers.remove_stranded_pods, self.client, [site.name])
        self._remove_at_exit(f"{labels.RUN}={site.name}")
        operator = self._install(target) if target else None
        # Unwound first, while the operator is still there to lift its finalizers.
        self._remove_at_exit(f"{labels.RUN}={site.name},{labels.SPEC}")
        self.cluster.start_controllers(self.client)
        self.facts = Facts(
            self.cluster.kind,
            server_version(self.client),
            site.kubeconfig,
            site.name,
            self.cluster.real_containers,
            self.cluster.disposable,
            operator,
        )

    def run_operator(self, configuration: str = DEFAULT_CONFIGURATION) -> None:
        with self._switching:
            if self._runner:
                configuration = self._runner.fixed_configuration or configuration
                has_exited = isinstance(self._runner, ProcessRunner) and self._runner.has_exited
                if configuration != self._configuration or has_exited:
                    self._stop()
                    self._runner.start(configuration)
                    self._configuration = configuration
            if not self._controllers_are_up:
                self.cluster.await_controllers(self.client)
                self._controllers_are_up = True

    def await_server(self) -> None:
        """Without this, every spec that is left would fail in the seconds that a restart of the API server takes."""
        if self.cluster.kind == "local":  # Its parts are our children, and are missed at once.
            return
        troubles: list[KubeproofError] = []

        def answers() -> bool:
            try:
                self.client.call("GET", "/api/v1/namespaces", what="list namespaces", query={"limit": 1})
            except KubeproofError as error:
                troubles.append(error)
                return False
            return True

        seconds = self._site.settings.timeouts.seconds("cluster_start")
        if not poll(answers, seconds, every=0.25):
            raise EnvironmentFault(f"the API server has not answered for {seconds:g} s: {troubles[-1]}")

    def stop_operator(self) -> None:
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
                self._site.on_fault(OperatorExited(f"after the kill, {error}"))
            else:
                self._configuration = configuration

    def touch(self, path: str) -> None:
        mark = {"metadata": {"annotations": {labels.BARRIER: secrets.token_hex(4)}}}
        with contextlib.suppress(ApiError):  # It is gone, or a webhook guards it.
            self.client.call("PATCH", path, what="annotate", body=mark, content_type="application/merge-patch+json")

    def forget_builds(self) -> None:
        if self._stage:
            self._stage.builds.clear()

    def facts_with_digest(self) -> Facts:
        """Which build was tested is known only at a run's end."""
        if self._stage is None or self.facts.operator is None:
            return self.facts
        return replace(self.facts, operator=replace(self.facts.operator, digest=self._stage.digest))

    def _stop(self) -> None:
        if self._runner:
            self._configuration = None
            self._runner.stop()

    def _install(self, target: Target) -> OperatorFacts:
        site = self._site
        variables = Variables(target, site.settings.timeouts)
        self._stage = stage = Stage(target, site, self.cluster, self.client, Installer(self.client, site), variables)
        run_as, runner = choose_runner(stage)
        if run_as != "installed":
            self._refuse_rival(target)
        stage.log.touch()
        runner.install()
        self._runner = runner
        self.proxy = runner.proxy if isinstance(runner, ProcessRunner) else None
        if run_as == "process" or not self.cluster.disposable:
            site.exits.callback(runner.stop)
        version = stage.variables.expand(target.file.implementation.version)
        gate = self.proxy.gate if self.proxy else None
        return OperatorFacts(
            target.path, target.name, version, run_as, stage.log, runner.fixed_configuration, gate=gate
        )

    def _refuse_rival(self, target: Target) -> None:
        for run, lease in heartbeat.heartbeats(self.client).items():
            if run != self._site.name and heartbeat.is_beating(lease) and heartbeat.operator_of(lease) == target.name:
                raise EnvironmentFault(
                    f"the run {run} is running {target.name} on this cluster, and two would fight over every object; "
                    "if that run is dead, `kubeproof clean` removes what it left"
                )

    def _remove_at_exit(self, selector: str) -> None:
        def remove() -> None:
            leftovers.remove(
                self.client, leftovers.find_objects(self.client, labels=selector), self._site.settings.timeouts
            )

        if not self.cluster.disposable:
            self._site.exits.callback(remove)
