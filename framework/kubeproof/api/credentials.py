"""What a kubeconfig's context means for a connection, by kubectl's rules: whom to trust, who we are, and the proxy."""

import base64
import contextlib
import ipaddress
import ssl
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

import urllib3

from kubeproof.api.objects import Object
from kubeproof.errors import BadInput, ClusterError

Authorization: TypeAlias = Callable[[], str | None]
"""Returns the header, renewed if need be."""

_OWN_CREDENTIALS = {"token", "tokenFile", "username", "password", "client-certificate", "client-certificate-data"}


def credentials(cluster: Object, user: Object) -> tuple[ssl.SSLContext, Authorization]:
    if "auth-provider" in user or ("exec" in user and not user.keys() & _OWN_CREDENTIALS):
        return _from_plugin(cluster, user)
    header = f"Bearer {user['token']}" if "token" in user else None
    if user.keys() & {"username", "password"}:
        pair = f"{user.get('username', '')}:{user.get('password', '')}"
        header = urllib3.make_headers(basic_auth=pair)["authorization"]
    authorization = _following(Path(user["tokenFile"]), header) if "tokenFile" in user else lambda: header
    return _tls(cluster, user), authorization


def proxy_for(cluster: Object) -> str | None:
    """`proxy-url` always holds. The environment's proxy is not for loopback, nor for the hosts in NO_PROXY."""
    if "proxy-url" in cluster:
        return str(cluster["proxy-url"])
    server = cluster["server"]
    url, proxies = urlsplit(server), getproxies_environment()
    proxy = proxies.get(url.scheme)
    if not proxy or _is_loopback(url.hostname or ""):
        return None
    from kubernetes.client.rest import should_bypass_proxies

    if should_bypass_proxies(server, proxies.get("no", "")):
        return None
    if "://" in proxy and not proxy.startswith(("http://", "https://")):
        raise BadInput(f"{url.scheme.upper()}_PROXY must start with https:// or http:// to be used for {server}")
    return proxy if "://" in proxy else f"http://{proxy}"


def proxy_headers(proxy: str) -> dict[str, str]:
    """The credentials in a proxy's URL, which urllib3 passes over."""
    url = urlsplit(proxy)
    if url.username is None:
        return {}
    return urllib3.make_headers(proxy_basic_auth=f"{unquote(url.username)}:{unquote(url.password or '')}")


def _from_plugin(cluster: Object, user: Object) -> tuple[ssl.SSLContext, Authorization]:
    # The library takes a third of a second to import, which only those who need it should pay.
    from kubernetes import client, config

    whole = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }
    loaded = client.Configuration()
    try:
        config.load_kube_config_from_dict(whole, client_configuration=loaded, persist_config=False)
    except config.ConfigException as error:
        raise ValueError(error) from None
    # The library logs why, and would go on as nobody.
    if "exec" in user and not loaded.api_key and not loaded.cert_file:
        hint = user["exec"].get("installHint", "")
        raise ClusterError(f"the exec plugin {user['exec'].get('command')} gave no credentials\n{hint}".strip())
    if "auth-provider" in user and not loaded.api_key:
        raise ClusterError(f"the auth-provider {user['auth-provider']['name']} gave no credentials")
    certificate = {"client-certificate": loaded.cert_file, "client-key": loaded.key_file} if loaded.cert_file else {}
    return _tls(cluster, certificate), lambda: loaded.get_api_key_with_prefix("BearerToken")


def _following(file: Path, header: str | None) -> Authorization:
    """A projected token is replaced while the run goes on."""

    def read() -> str | None:
        nonlocal header
        with contextlib.suppress(OSError, UnicodeError):  # The last token serves meanwhile.
            if len(words := file.read_text(encoding="ascii").split()) == 1:
                header = f"Bearer {words[0]}"
        return header

    if not read():
        raise BadInput(f"the tokenFile {file} {'does not hold one token' if file.exists() else 'does not exist'}")
    return read


def _tls(cluster: Object, user: Object) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=_pem(cluster, "certificate-authority"))
    if certificate := _pem(user, "client-certificate"):
        with tempfile.NamedTemporaryFile("w") as file:  # The ssl module reads keys only from files.
            print(certificate, _pem(user, "client-key"), sep="\n", file=file, flush=True)
            context.load_cert_chain(file.name, password="")  # Never ask the terminal.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate its rules.
    context.hostname_checks_common_name = False  # As in Go.
    if cluster.get("insecure-skip-tls-verify"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _pem(entry: Object, field: str) -> str | None:
    if not entry.keys() & {field, f"{field}-data"}:
        return None
    content = Path(entry[field]).read_bytes() if field in entry else base64.b64decode(entry[f"{field}-data"])
    if b"-----BEGIN" not in content:
        raise ValueError(f"its {field} is not in PEM format")
    return content.decode("ascii", errors="ignore")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
