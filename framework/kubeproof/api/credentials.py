"""A kubeconfig's context as the client library's configuration, with kubectl's rules where the library has others."""

import contextlib
import ipaddress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

import urllib3

from kubeproof.api.kubeconfig import Context
from kubeproof.api.objects import Object
from kubeproof.errors import BadInput, ClusterError

_OWN_CREDENTIALS = {"token", "tokenFile", "username", "password", "client-certificate", "client-certificate-data"}


def configure(configuration: Any, context: Context | None) -> None:
    """With no context, by the credentials of this pod."""
    from kubernetes import config

    if context is None:
        config.load_incluster_config(configuration)
    else:
        _load(configuration, context.cluster, dict(context.user))
    configuration.proxy = proxy = _proxy(configuration.host, context.cluster if context else {})
    configuration.no_proxy = ""
    configuration.proxy_headers = proxy_headers(proxy) if proxy else None


def proxy_headers(proxy: str) -> dict[str, str]:
    """The credentials in a proxy's URL, which urllib3 passes over."""
    url = urlsplit(proxy)
    if url.username is None:
        return {}
    return urllib3.make_headers(proxy_basic_auth=f"{unquote(url.username)}:{unquote(url.password or '')}")


def _load(configuration: Any, cluster: Object, user: Object) -> None:
    from kubernetes import config

    if user.keys() & _OWN_CREDENTIALS:
        user.pop("exec", None)
    if user.keys() & {"username", "password"}:
        user = {"username": "", "password": ""} | user
    token_file = user.pop("tokenFile", None)
    whole = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }
    config.load_kube_config_from_dict(whole, client_configuration=configuration, persist_config=False)
    if token_file:
        _follow_token_file(configuration, Path(token_file))
    # The library logs why, and would go on as nobody.
    if "exec" in user and not configuration.api_key and not configuration.cert_file:
        hint = user["exec"].get("installHint", "")
        raise ClusterError(f"the exec plugin {user['exec'].get('command')} gave no credentials\n{hint}".strip())
    if "auth-provider" in user and not configuration.api_key:
        raise ClusterError(f"the auth-provider {user['auth-provider']['name']} gave no credentials")


def _follow_token_file(configuration: Any, file: Path) -> None:
    """The library reads it once, with its last newline. A projected token is replaced while the run goes on."""

    def read(_: object = None) -> None:
        with contextlib.suppress(OSError, UnicodeError):  # The last token serves meanwhile.
            if len(words := file.read_text(encoding="ascii").split()) == 1:
                configuration.api_key["BearerToken"] = f"Bearer {words[0]}"

    read()
    if not configuration.api_key:
        raise BadInput(f"the tokenFile {file} {'does not hold one token' if file.exists() else 'does not exist'}")
    configuration.refresh_api_key_hook = read


def _proxy(server: str, cluster: Object) -> str | None:
    """`proxy-url` always holds. The environment's proxy is not for loopback, nor for the hosts in NO_PROXY."""
    from kubernetes.client.rest import should_bypass_proxies

    if "proxy-url" in cluster:
        return str(cluster["proxy-url"])
    url, proxies = urlsplit(server), getproxies_environment()
    proxy = proxies.get(url.scheme)
    if not proxy or _is_loopback(url.hostname or "") or should_bypass_proxies(server, proxies.get("no", "")):
        return None
    if "://" in proxy and not proxy.startswith(("http://", "https://")):
        raise BadInput(f"{url.scheme.upper()}_PROXY must start with https:// or http:// to be used for {server}")
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
