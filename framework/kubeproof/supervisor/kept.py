"""Clusters that outlive a run: by `cluster up`, or for the sake of failed specs."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from kubeproof.clusters.kubeconfig import kubeconfig_files
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.system.console import say

BY_CLUSTER_UP = "cluster up"
FOR_FAILED_SPECS = "--keep-failed"
_SHAPING_OPTIONS = ("kubernetes_version", "assets", "node_image", "cluster_name", "context", "run_as")


@dataclass(frozen=True)
class KeptCluster:
    folder: RunFolder
    reason: str
    cluster: str

    @property
    def kubeconfig(self) -> Path:
        return self.folder.path / "kubeconfig"

    @property
    def settings(self) -> Settings:
        return Settings(**self.folder.read("settings"))

    @property
    def target(self) -> str | None:
        return self.settings.target

    @property
    def is_outdated(self) -> bool:
        """Whether its target file now describes another operator than the one that its supervisor runs."""
        try:
            return self.folder.read("target") not in (None, target_fingerprint(self.target))
        except BadInput:
            return True

    def suits(self, wanted: Settings) -> bool:
        if wanted.cluster == "existing":
            named = kubeconfig_files(wanted.kubeconfig)[0].resolve() == self.kubeconfig.resolve()
        else:
            named = wanted.cluster in ("auto", self.cluster) and self.cluster != "existing"
        options = [name for name in _SHAPING_OPTIONS if self.target or name != "run_as"]
        same = all(getattr(wanted, name) in (None, getattr(self.settings, name)) for name in options)
        is_unmeasured = wanted.coverage and self.target is not None  # Its operator was started without that.
        return named and same and not is_unmeasured and (self.target is None or wanted.target in (None, self.target))

    def borrowed_by(self, wanted: Settings) -> Settings:
        """The settings under which a run brings an operator of its own to this cluster."""
        if self.cluster == "kind":
            name = self.settings.cluster_name or f"kubeproof-{self.folder.run}"
            return replace(wanted, cluster="kind", cluster_name=name, kubeconfig=None)
        host = wanted.webhook_host or ("127.0.0.1" if self.cluster == "local" else None)
        existing = replace(wanted, cluster="existing", kubeconfig=str(self.kubeconfig), context=None)
        return replace(existing, kubernetes_version=None, webhook_host=host)


def target_fingerprint(path: str | None) -> str | None:
    """Of all but the claims, which each run reads for itself."""
    if path is None:
        return None
    from kubeproof.targets.target import load_target  # Slow to import, and most kept clusters have no target.

    return hashlib.sha256(load_target(Path(path)).file.model_dump_json(exclude={"suites"}).encode()).hexdigest()


def keep(folder: RunFolder, reason: str, cluster: str) -> None:
    folder.write("kept", {"reason": reason, "cluster": cluster})


def kept_clusters() -> list[KeptCluster]:
    return [
        KeptCluster(folder, record["reason"], record["cluster"])
        for folder in RunFolder.all()
        if (record := folder.read("kept")) and folder.living("supervisor")
    ]


def kept_cluster_for(wanted: Settings) -> KeptCluster | None:
    kept = next((kept for kept in kept_clusters() if kept.reason == BY_CLUSTER_UP and kept.suits(wanted)), None)
    if kept and kept.is_outdated:
        say(f"{kept.target} has changed since `kubeproof cluster up`; run `kubeproof cluster down` and `up` again")
        # An operator that is started by hand is the one meant, whatever the file now says.
        return kept if kept.settings.run_as == "manual" else None
    return kept
