"""Turning --cluster into a cluster."""

from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.clusters.existing import ExistingCluster
from kubeproof.clusters.kind import KindCluster, why_not_kind
from kubeproof.clusters.local import LocalCluster
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.system.console import say

# A run that ignored one of these would test something other than what was asked for.
_ONLY_FOR = {
    "kubernetes_version": "local",
    "node_image": "kind",
    "cluster_name": "kind",
    "kubeconfig": "existing",
    "context": "existing",
}


def choose_cluster(setup: EnvironmentSetup) -> Cluster:
    kind = setup.settings.cluster
    if kind == "auto":
        problem = why_not_kind()
        kind = "local" if problem else "kind"
        say(f"using a {kind} cluster, because {problem or 'a container engine answers'}")
    check_options_apply(setup.settings, kind)
    if kind == "kind":
        return KindCluster(setup)
    return ExistingCluster(setup) if kind == "existing" else LocalCluster(setup)


def check_options_apply(settings: Settings, kind: str) -> None:
    for option, only_for in _ONLY_FOR.items():
        if getattr(settings, option) and kind != only_for:
            raise BadInput(f"--{option.replace('_', '-')} needs --cluster {only_for}, and this cluster is {kind}")
