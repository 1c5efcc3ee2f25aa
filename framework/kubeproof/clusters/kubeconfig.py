"""Writing the run's own kubeconfig, and finding the user's."""

import base64
import os
from pathlib import Path

from kubeproof.api import Object
from kubeproof.api.documents import to_yaml
from kubeproof.api.kubeconfig import Context, context_in, pod_context, read_configs
from kubeproof.errors import BadInput


def write_kubeconfig(path: Path, cluster: Object, user: Object) -> None:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "kubeproof",
        "contexts": [{"name": "kubeproof", "context": {"cluster": "kubeproof", "user": "kubeproof"}}],
        "clusters": [{"name": "kubeproof", "cluster": cluster}],
        "users": [{"name": "kubeproof", "user": user}],
    }
    path.touch(mode=0o600)
    path.write_text(to_yaml(config), encoding="utf-8")


def cluster_entry(server: str, authority: str) -> Object:
    return {"server": server, "certificate-authority-data": base64.b64encode(authority.encode()).decode()}


def kubeconfig_files(named: str | None) -> list[Path]:
    """Where kubectl would look."""
    listed = [named] if named else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [Path(each).expanduser().absolute() for each in listed if each]


def chosen_context(named: str | None, context: str | None = None) -> Context:
    candidates = kubeconfig_files(named)
    if configs := read_configs(candidates):
        return context_in(configs, context)
    if not named and (own := pod_context()):
        return own
    raise BadInput(f"no kubeconfig found; looked for {', '.join(map(str, candidates))}, and this is not a pod")


def chosen_entries(named: str | None, context: str | None = None) -> tuple[Object, Object]:
    """The cluster and the user of a context."""
    return chosen_context(named, context)[:2]
