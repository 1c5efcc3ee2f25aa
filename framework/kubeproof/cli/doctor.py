"""`kubeproof doctor`: checks what the given options would need, and mentions the rest. It changes nothing."""

import shutil
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from kubeproof.api import Client, Connection
from kubeproof.clusters.existing import check_permissions
from kubeproof.clusters.kind import why_not_kind
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.clusters.local import server_version
from kubeproof.errors import EnvironmentFault, KubeproofError
from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import kept_clusters
from kubeproof.system import binaries
from kubeproof.system.processes import run
from kubeproof.system.scratch import scratch_shortage
from kubeproof.targets.target import load_target, locate_target
from kubeproof.targets.variables import parameter_value


def main(arguments: Namespace) -> int:
    settings = Settings.parsed(arguments)
    checks: list[tuple[str, Callable[[Settings], str], bool]] = [
        ("scratch space", _scratch_space, True),
        ("local cluster", _local_cluster, settings.cluster in ("local", "auto")),
        ("kind", _kind, settings.cluster == "kind"),
        ("target", _target, True),
        ("earlier runs", _earlier_runs, False),
    ]
    if settings.cluster == "existing":
        checks.append(("existing cluster", _existing_cluster, True))
    healthy = True
    for name, check, is_needed in checks:
        try:
            print(f"ok       {name}: {check(settings)}")
        except KubeproofError as error:
            print(f"{'MISSING' if is_needed else 'note':8} {name}: {error}")
            healthy = healthy and not is_needed
    return 0 if healthy else 3


def _scratch_space(_: Settings) -> str:
    folder = tempfile.gettempdir()
    if shortage := scratch_shortage():
        raise EnvironmentFault(shortage)
    return f"{folder} has {shutil.disk_usage(folder).free >> 20} MiB free"


def _local_cluster(settings: Settings) -> str:
    folder = binaries.control_plane(settings.kubernetes_version, settings.assets, fetch=False)
    if folder:
        return f"{run([folder / 'kube-apiserver', '--version']).decode().strip()} in {folder}"
    binaries.require_writable_cache()
    cache = binaries.cache_folder()
    return f"the first run will fetch it from conda-forge into {cache}; without a network, use --assets"


def _kind(settings: Settings) -> str:
    if obstacle := why_not_kind():
        raise EnvironmentFault(f"{obstacle}. Mend that to use kind; --cluster local needs neither Docker nor the extra")
    found = binaries.find_tool("kind", settings.assets)
    return f"Docker answers, and kind {f'is {found}' if found else 'will be fetched from conda-forge'}"


def _target(settings: Settings) -> str:
    target = load_target(locate_target(settings.target or "bundled"))
    for name in target.file.parameters:
        parameter_value(target, name)
    return f"{target.name} claims {', '.join(target.file.suites) or 'no suite'}"


def _earlier_runs(_: Settings) -> str:
    if abandoned := [folder.run for folder in RunFolder.all() if folder.is_abandoned()]:
        raise EnvironmentFault(f"{', '.join(abandoned)} died and left files or processes; run `kubeproof clean`")
    return (
        "; ".join(f"a {kept.cluster} cluster is kept by {kept.reason}" for kept in kept_clusters()) or "nothing is left"
    )


def _existing_cluster(settings: Settings) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write_kubeconfig(Path(scratch, "kubeconfig"), *chosen_entries(settings.kubeconfig, settings.context))
        client = Client(Connection(Path(scratch, "kubeconfig")))
        check_permissions(client)
        return f"Kubernetes {server_version(client)} at {client.connection.server}, with the permissions needed"
