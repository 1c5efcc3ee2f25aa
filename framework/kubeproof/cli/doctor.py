"""`kubeproof doctor`: checks what the given options would need, and mentions the rest. It changes nothing."""

import shutil
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from kubeproof.api import Client, Connection
from kubeproof.clusters import watch_list
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.clusters.choice import check_options_apply
from kubeproof.clusters.existing import check_permissions
from kubeproof.clusters.kind import why_not_kind
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.clusters.local import check_version, server_version
from kubeproof.errors import ClusterError, KubeproofError
from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import kept_clusters
from kubeproof.supervisor.location import new_run_id
from kubeproof.system import binaries
from kubeproof.system.processes import run
from kubeproof.system.scratch import scratch_shortage
from kubeproof.targets import samples
from kubeproof.targets.choice import choose_runner
from kubeproof.targets.target import load_target, locate_target
from kubeproof.targets.variables import parameter_value


def main(arguments: Namespace) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if _Doctor(Settings.parsed(arguments), Path(scratch)).is_healthy() else 3


class _Doctor:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch
        self._why_not_kind = why_not_kind()
        self._cluster = settings.cluster
        if self._cluster == "auto":
            self._cluster = "local" if self._why_not_kind else "kind"
        self._existing: Client | None = None

    def is_healthy(self) -> bool:
        checks: list[tuple[str, Callable[[], str], bool]] = [
            ("options", self._options, True),
            ("scratch space", _scratch_space, True),
            ("local cluster", self._local_cluster, self._cluster == "local"),
            ("kind", self._kind, self._cluster == "kind"),
            *[("existing cluster", self._existing_cluster, True)] * (self._cluster == "existing"),
            # There the bundled operator needs more options, which a user's own tests do without.
            ("target", self._target, self._cluster != "existing" or self._settings.target is not None),
            ("earlier runs", _earlier_runs, False),
        ]
        healthy = True
        for name, check, is_needed in checks:
            try:
                print(f"ok       {name}: {check()}")
            except KubeproofError as error:
                print(f"{'MISSING' if is_needed else 'note':8} {name}: {error}")
                healthy = healthy and not is_needed
        return healthy

    def _options(self) -> str:
        check_options_apply(self._settings, self._cluster)
        return f"the cluster is {self._cluster}"

    def _local_cluster(self) -> str:
        version = self._settings.kubernetes_version
        folder = binaries.control_plane(version, self._settings.assets, fetch=False)
        if folder is None and self._cluster != "local":
            raise ClusterError("it is not fetched yet, and these options do not need it")
        if folder is None:
            return f"the first run will fetch {binaries.check_control_plane(version)} into {binaries.cache_folder()}"
        found = {name: ".".join(map(str, binaries.program_version(folder / name))) for name in binaries.CONTROL_PLANE}
        check_version(version, f"v{found['kube-apiserver']}", folder)
        return f"Kubernetes v{found['kube-apiserver']} with etcd {found['etcd']} in {folder}"

    def _kind(self) -> str:
        if self._why_not_kind:
            advice = "Fix that to use kind; --cluster local needs neither Docker nor the extra"
            raise ClusterError(f"{self._why_not_kind}. {advice}")
        if found := binaries.check_tool("kind", self._settings.assets):
            run([found, "get", "clusters"], seconds=60)
        return f"Docker answers, and kind {f'is {found}' if found else 'will be fetched from conda-forge'}"

    def _existing_cluster(self) -> str:
        kubeconfig = self._scratch / "kubeconfig"
        write_kubeconfig(kubeconfig, *chosen_entries(self._settings.kubeconfig, self._settings.context))
        client = Client(Connection(kubeconfig))
        check_permissions(client)
        self._existing = client
        if watch_list.has_broken_watches(client):
            raise ClusterError(watch_list.BROKEN_WATCHES)
        return f"Kubernetes {server_version(client)} at {client.connection.server}, with the permissions needed"

    def _target(self) -> str:
        target = load_target(locate_target(self._settings.target or "bundled"))
        for name in target.file.parameters:
            parameter_value(target, name)
        # As much as a runner's check asks of a cluster.
        host = None if self._cluster == "existing" else "127.0.0.1"
        cluster = SimpleNamespace(kind=self._cluster, host_address=host, real_containers=self._cluster != "local")
        setup = EnvironmentSetup("doctor", self._settings, self._scratch, self._scratch, ExitStack(), lambda _: None)
        way, runner = choose_runner(target, setup, cast(Cluster, cluster), cast(Client, self._existing))
        runner.check(is_cluster_up=self._existing is not None)
        runner.variables.expand(target.file.implementation.version)
        samples.read_samples(samples.paths_of(target))
        return f"{target.name} claims {', '.join(target.file.suites) or 'no suite'}, and would run as {way}"


def _scratch_space() -> str:
    if shortage := scratch_shortage():
        raise ClusterError(shortage)
    trial = RunFolder(new_run_id())
    trial.create()
    trial.erase()
    folder = tempfile.gettempdir()
    return f"{folder} has {shutil.disk_usage(folder).free >> 20} MiB free"


def _earlier_runs() -> str:
    if abandoned := [folder.run for folder in RunFolder.all() if folder.is_abandoned()]:
        raise ClusterError(f"{', '.join(abandoned)} died and left files or processes; run `kubeproof clean`")
    return (
        "; ".join(f"a {kept.cluster} cluster is kept by {kept.reason}" for kept in kept_clusters()) or "nothing is left"
    )
