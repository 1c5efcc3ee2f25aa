"""What a kubeconfig says about one context. A field that kubeproof could not honour is refused by name."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from kubeproof.api.documents import read_documents
from kubeproof.api.objects import Object, dig
from kubeproof.errors import BadInput

_POD_CREDENTIALS = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_CLUSTER_FIELDS: dict[str, type] = {
    **dict.fromkeys(["server", "tls-server-name", "certificate-authority", "certificate-authority-data"], str),
    "proxy-url": str,
    "insecure-skip-tls-verify": bool,
    "disable-compression": bool,
    "extensions": list,
}
_USER_FIELDS: dict[str, type] = {
    **dict.fromkeys(["client-certificate", "client-certificate-data", "client-key", "client-key-data"], str),
    **dict.fromkeys(["token", "tokenFile", "username", "password", "as", "as-uid"], str),
    "as-groups": list,
    "as-user-extra": dict,
    "auth-provider": dict,
    "exec": dict,
    "extensions": list,
}
_EXEC_FIELDS: dict[str, type] = {
    **dict.fromkeys(["command", "apiVersion", "installHint", "interactiveMode"], str),
    "args": list,
    "env": list,
    "provideClusterInfo": bool,
}
_TYPE_NAMES = {str: "text", bool: "true or false", list: "a list", dict: "a mapping"}
_AUTH_PROVIDERS = ("oidc", "gcp")  # The client library goes on without credentials for any other.


class Context(NamedTuple):
    cluster: Object
    user: Object
    namespace: str | None


def read_configs(files: Sequence[Path]) -> dict[Path, Any]:
    """Files that are missing or empty are passed over."""
    return {file: config for file in files if file.exists() for config in read_documents(file)}


def context_in(configs: dict[Path, Any], name: str | None = None) -> Context:
    """A context, by default the current one, with absolute paths and no empty fields.

    As in kubectl, the first file to set a name or `current-context` wins; the client library takes the last.
    """
    where = ", ".join(map(str, configs))
    current = (dig(config, "current-context") for config in configs.values())
    name = name or next(filter(None, current), None)
    if not name:
        raise BadInput(f"{where}: no current-context is set; name one with --context")

    def entry(section: str, name: str | None) -> tuple[Any, Path]:
        known = [(file, each) for file, config in configs.items() for each in dig(config, f"{section}s", default=[])]
        for file, each in known:
            if dig(each, "name") == name:
                return dig(each, section, default={}), file.absolute().parent
        names = ", ".join(str(dig(each, "name")) for _, each in known) or "none"
        raise BadInput(f"{where}: there is no {section} {name!r}; there are: {names}")

    chosen, _ = entry("context", name)
    cluster_name, user_name = dig(chosen, "cluster"), dig(chosen, "user")
    cluster = _cluster(*entry("cluster", cluster_name), f"{where}: the cluster {cluster_name!r}")
    user = _user(*entry("user", user_name), f"{where}: the user {user_name!r}") if user_name else {}
    return Context(cluster, user, dig(chosen, "namespace"))


def pod_context() -> Context | None:
    """That of the pod in which this runs, if any."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not (_POD_CREDENTIALS / "token").exists():
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(_POD_CREDENTIALS / "ca.crt")}
    return Context(cluster, {"tokenFile": str(_POD_CREDENTIALS / "token")}, namespace=None)


def impersonation(user: Object) -> list[tuple[str, str]]:
    """The headers that make a request that of the user in `as`."""
    headers = [("Impersonate-User", user["as"])] if "as" in user else []
    headers += [("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


def _cluster(entry: object, folder: Path, who: str) -> Object:
    cluster = _fields(entry, _CLUSTER_FIELDS, folder, who)
    if "server" not in cluster:
        raise BadInput(f"{who} has no server")
    for field in ("server", "proxy-url"):
        if not cluster.get(field, "https://").startswith(("https://", "http://")):
            raise BadInput(f"{who}: {field} must start with https:// or http://")
    _at_most_one(cluster, who, "certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify")
    return cluster


def _user(entry: object, folder: Path, who: str) -> Object:
    user = _fields(entry, _USER_FIELDS, folder, who)
    _at_most_one(user, who, "client-certificate", "client-certificate-data")
    _at_most_one(user, who, "client-key", "client-key-data")
    _at_most_one(
        user, who, "token" if "token" in user else "tokenFile", "username" if "username" in user else "password"
    )
    _at_most_one(user, who, "exec", "auth-provider")
    given = {field.removesuffix("-data") for field in user}
    needs = {"client-certificate": "client-key", "client-key": "client-certificate"}
    for field, needed in (needs | dict.fromkeys(["as-uid", "as-groups", "as-user-extra"], "as")).items():
        if field in given and needed not in given:
            raise BadInput(f"{who}: {field} needs `{needed}` beside it")
    if not all(isinstance(values, list) for values in user.get("as-user-extra", {}).values()):
        raise BadInput(f"{who}: as-user-extra must hold a list for each key")
    if not all(isinstance(value, str) and value.isprintable() for _, value in impersonation(user)):
        raise BadInput(f"{who}: as, as-uid, as-groups and as-user-extra take only text, of one line")
    if "auth-provider" in user and (provider := user["auth-provider"].get("name")) not in _AUTH_PROVIDERS:
        raise BadInput(f"{who}: the auth-provider {provider!r} is not supported; use an exec plugin")
    if "exec" in user:
        user["exec"] = plugin = _fields(user["exec"], _EXEC_FIELDS, folder, f"{who}: exec")
        if plugin.get("interactiveMode") == "Always":
            raise BadInput(f"{who}: exec: interactiveMode is Always, and kubeproof gives a plugin no terminal")
        if "/" in plugin.get("command", ""):
            plugin["command"] = str(folder / plugin["command"])
    return user


def _fields(entry: object, types: dict[str, type], folder: Path, who: str) -> Object:
    if not isinstance(entry, dict):
        raise BadInput(f"{who} must be a mapping")
    given = {field: value for field, value in entry.items() if value}
    for field, value in given.items():  # The value may be a secret.
        if field not in types:
            raise BadInput(f"{who}: {field} is not a field that kubeproof knows; it knows {', '.join(sorted(types))}")
        if not isinstance(value, types[field]):
            raise BadInput(f"{who}: {field} must be {_TYPE_NAMES[types[field]]}")
    return given | {field: str(folder / given[field]) for field in _PATH_FIELDS if field in given}


def _at_most_one(entry: Object, who: str, *fields: str) -> None:
    if len(given := [field for field in fields if field in entry]) > 1:
        raise BadInput(f"{who}: {' and '.join(given)} cannot be used together")
