"""Writing the run's own kubeconfig, and finding the user's."""

import base64
import os
from pathlib import Path

from kubeproof.api import Object, dig
from kubeproof.api.documents import read_documents, to_yaml
from kubeproof.errors import BadInput

_POD_CREDENTIALS = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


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


def chosen_entries(named: str | None, context: str | None = None) -> tuple[Object, Object]:
    """The cluster and the user of a context, with absolute paths.

    As in kubectl, the first file to set a name or `current-context` wins; the client library takes the last.
    """
    candidates = kubeconfig_files(named)
    configs = {file: config for file in candidates if file.exists() for config in read_documents(file)}
    if not configs:
        if not named and "KUBERNETES_SERVICE_HOST" in os.environ and (_POD_CREDENTIALS / "token").exists():
            return _pod_entries()
        raise BadInput(f"no kubeconfig found; looked for {', '.join(map(str, candidates))}, and this is not a pod")
    where = ", ".join(map(str, configs))
    current = (dig(config, "current-context") for config in configs.values())
    context = context or next(filter(None, current), None)
    if not context:
        raise BadInput(f"{where}: no current-context is set; name one with --context")

    def entry(section: str, name: str | None) -> Object:
        known = [(file, each) for file, config in configs.items() for each in dig(config, f"{section}s", default=[])]
        for file, each in known:
            if dig(each, "name") == name:
                return _anchored(dig(each, section, default={}), file.parent)
        names = ", ".join(str(dig(each, "name")) for _, each in known) or "none"
        raise BadInput(f"{where}: there is no {section} {name!r}; there are: {names}")

    chosen = entry("context", context)
    cluster = entry("cluster", chosen.get("cluster"))
    if not cluster.get("server"):
        raise BadInput(f"{where}: the cluster {chosen.get('cluster')!r} has no server")
    return cluster, entry("user", chosen["user"]) if chosen.get("user") else {}


def _anchored(entry: Object, folder: Path) -> Object:
    entry = entry | {field: str(folder / entry[field]) for field in _PATH_FIELDS if entry.get(field)}
    if "/" in dig(entry, "exec", "command", default=""):
        entry["exec"] = entry["exec"] | {"command": str(folder / entry["exec"]["command"])}
    return entry


def _pod_entries() -> tuple[Object, Object]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(_POD_CREDENTIALS / "ca.crt")}
    return cluster, {"tokenFile": str(_POD_CREDENTIALS / "token")}
