"""Bringing up the cluster, the simulated kubelet and the operator, in the order that each needs."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof import labels
from kubeproof.api.access import is_allowed
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.clusters.choice import choose_cluster
from kubeproof.clusters.local import LocalCluster, server_version
from kubeproof.errors import ClusterError, KubeproofError
from kubeproof.nodes.kubelet import SimulatedKubelet
from kubeproof.runtime.usage import Usage
from kubeproof.supervisor import heartbeat, leftovers
from kubeproof.supervisor.protocol import Facts
from kubeproof.supervisor.secrecy import Secrecy, secrets_of
from kubeproof.system.processes import poll
from kubeproof.system.redaction.finding import Secret

if TYPE_CHECKING:
    from kubeproof.runtime.runtime import Runtime
    from kubeproof.supervisor.operator import Operator
    from kubeproof.targets.inference import Controller


class Environment:
    """All that it starts is undone by the setup's exit stack."""

    def __init__(self, setup: EnvironmentSetup, secrecy: Secrecy, release: Path | None = None) -> None:
        self.has_other_build = release is not None
        """It has at some time been reserved for another build than the target's own."""
        self._release = self._untouched = release
        self._installing = threading.Lock()
        self._setup = setup
        self._secrecy = secrecy
        self._controllers_are_up = False
        self._awaiting = threading.Lock()
        self.operator: Operator | None = None
        target = first = None
        if setup.settings.target:
            # Here, as they take half a second to import, which a cluster without an operator need not wait.
            from kubeproof.supervisor import operator
            from kubeproof.targets.target import load_release, load_target

            target = load_target(Path(setup.settings.target))
            first = load_release(release, target) if release else target
            secrecy.known.add(each for one in (target, first) for each in secrets_of(one))

        self.cluster = choose_cluster(setup)
        self.is_shared = setup.is_shared(self.cluster)
        self.client = self.cluster.start()
        self.heartbeats = setup.exits.enter_context(heartbeat.Heartbeats(self.client))
        self.heartbeats.begin(setup.name, target.name if target else "")
        self.withheld = setup.withheld
        self.kubelet = SimulatedKubelet(self.client, setup.name, self.cluster.node_grace_seconds, self.withheld)
        self.cluster.kubelet = setup.exits.enter_context(self.kubelet)
        self._remove_at_exit(f"{labels.RUN}={setup.name}")
        if target and first:
            with secrecy.installing(self.client):
                self.operator = operator.Operator(target, first, setup, self.cluster, self.client)
        self.proxy = self.operator.proxy if self.operator else None
        tokens = (self.proxy and self.proxy.token, (self.client.connection.authorization() or "").partition(" ")[2])
        secrecy.known.add(Secret(token, True) for token in tokens if token)
        secrecy.watch(self.client, setup.exits, everywhere=not self.is_shared)
        # Unwound first, while the operator is still there to remove its finalizers.
        self._remove_at_exit(f"{labels.RUN}={setup.name},{labels.SPEC}")
        self.cluster.start_controllers(self.client, with_endpoints=self._may_endpoints_be_read())
        self.can_be_copied = bool(self.cluster.kind == "local" and self.operator and self.operator.can_be_copied)
        self.facts = Facts(
            self.cluster.kind,
            server_version(self.client),
            setup.kubeconfig,
            setup.name,
            self.cluster.real_containers,
            self.cluster.disposable,
            self.is_shared,
            self.operator.facts if self.operator else None,
        )

    def run_operator(self, configuration: str | None = None) -> None:
        if self.operator:
            self.operator.run(configuration)
        with self._awaiting:
            if not self._controllers_are_up:
                self.cluster.await_controllers(self.client)
                self._controllers_are_up = True

    def runtime(self) -> "Runtime":
        """Of a local cluster."""
        assert isinstance(self.cluster, LocalCluster)
        runtime = self.cluster.launch_runtime(self.client, self._setup.folder / "pods.log")
        with self._awaiting:
            runtime.await_launch(self._setup.settings.timeouts.seconds("cluster_start"))
        return runtime

    def operand_usage(self) -> Usage:
        runtime = self.cluster.runtime if isinstance(self.cluster, LocalCluster) else None
        return runtime.usage() if runtime else Usage()

    def switch_operator(self, controller: "Controller") -> None:
        assert self.operator
        if controller != self.operator.facts.controller:
            self.operator.switch_to(controller)
            self.facts = replace(self.facts, operator=self.operator.facts)

    def install(self, path: Path | None, *, is_upgrade: bool) -> None:
        from kubeproof.targets.target import load_release

        assert self.operator
        is_there, self._untouched = path is not None and path == self._untouched and not is_upgrade, None
        if is_there:  # The environment has started with it.
            return
        target = load_release(path, self.operator.target) if path else self.operator.target
        self._secrecy.known.add(secrets_of(target))
        with self._secrecy.installing(self.client):
            self.operator.replace(target, is_upgrade=is_upgrade)

    def use_build(self, release: Path | None) -> None:
        """For a reservation that begins."""
        with self._installing:
            if release != self._release:
                self.install(release, is_upgrade=False)
                self._release, self.has_other_build = release, True

    def undo_upgrade(self) -> None:
        try:
            if self.operator and self.operator.is_replaced:
                self.install(None, is_upgrade=False)
        except KubeproofError as error:  # No later spec may take another version for the target.
            self._setup.on_error(ClusterError(f"the operator cannot be put back after a spec's upgrade: {error}"))

    def await_server(self) -> None:
        """Without this, every spec that is left would fail in the seconds that a restart of the API server takes."""
        if self.cluster.kind == "local":  # Its parts are our children, and are missed at once.
            return
        errors: list[KubeproofError] = []

        def answers() -> bool:
            try:
                self.client.call("GET", "/api/v1/namespaces", what="list namespaces", query={"limit": 1})
            except KubeproofError as error:
                errors.append(error)
                return False
            return True

        seconds = self._setup.settings.timeouts.seconds("cluster_start")
        if not poll(answers, seconds, every=0.25):
            raise ClusterError(f"the API server has not answered for {seconds:g} s: {errors[-1]}")

    def _may_endpoints_be_read(self) -> bool:
        """Those of v1, which cost over a thousand requests in a run of the suites. These read only EndpointSlices."""
        operator = self.operator.facts if self.operator else None
        if self.is_shared or not (self._setup.is_for_own_suites and operator and operator.run_as == "process"):
            return True
        if operator.service_account is None:
            return True
        reads = ({"resource": "endpoints", "verb": verb} for verb in ("get", "list", "watch"))
        return any(is_allowed(self.client, *operator.service_account, each) for each in reads)

    def _remove_at_exit(self, selector: str) -> None:
        def remove() -> None:
            found = leftovers.sort_out(self.client, leftovers.find_objects(self.client, labels=selector))
            if left := [*leftovers.remove(self.client, found.own, self._setup.settings.timeouts), *found.spared]:
                raise ClusterError("\n".join(left))

        if not self.cluster.disposable:
            self._setup.exits.callback(remove)
