"""Authenticated HTTP to one API server, with the retries that are safe."""

import importlib
import json
import math
import os
import ssl
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from kubeproof.api.credentials import configure
from kubeproof.api.errors import ApiError, Unreachable, refusal
from kubeproof.api.kubeconfig import Context, context_in, impersonation, read_configs
from kubeproof.errors import BadInput

_ATTEMPTS = 8
_RETRY_SECONDS = 60
# The library renews a token minutes before it expires, and spends a fifth of a request's CPU on each look at it.
_TOKEN_CHECK_SECONDS = 1
_TIMEOUT = urllib3.Timeout(connect=5, read=70)  # The server itself gives up on a request after 60 s.
# A failed connect sent nothing, so any verb may try again; a lost reply is safe to repeat only for a read.
_TRANSPORT_RETRIES = urllib3.Retry(
    total=None,
    connect=1,
    read=1,
    other=0,
    redirect=False,
    allowed_methods=["GET"],
    respect_retry_after_header=False,
)


class _Pool:
    """Adds impersonation, which the client library does not know. Its own headers cannot repeat a name either."""

    def __init__(self, pool: urllib3.PoolManager, impersonation: list[tuple[str, str]]) -> None:
        self._pool = pool
        # http.client encodes as Latin-1, and the server reads UTF-8.
        self._impersonation = [(name, value.encode().decode("latin-1")) for name, value in impersonation]

    def request(self, method: str, url: str, *, headers: Mapping[str, str], **options: Any) -> urllib3.BaseHTTPResponse:
        every = urllib3.HTTPHeaderDict([*headers.items(), *self._impersonation]) if self._impersonation else headers
        return self._pool.request(method, url, headers=every, **options)

    def clear(self) -> None:
        self._pool.clear()


class Connection:
    def __init__(self, kubeconfig: Path | str | None) -> None:
        """Connect by a kubeconfig's current context, or with None by the credentials of this pod."""
        self._kubeconfig = kubeconfig
        self._credentials_lock = threading.Lock()
        self._load()

    @staticmethod
    def prepare() -> None:
        """Import the client library now, and not at the first connection."""
        importlib.import_module("kubernetes")

    def _load(self) -> None:
        # The library takes half a second to import, which commands that never connect should not pay.
        from kubernetes import client, config
        from kubernetes.client.rest import RESTClientObject

        configuration = client.Configuration()
        configuration.connection_pool_maxsize = 64
        context = self._context()
        try:
            configure(configuration, context)
        except (config.ConfigException, ValueError) as error:
            raise BadInput(f"cannot use {self._kubeconfig or 'the credentials of this pod'}: {error}") from None
        self.configuration = configuration
        self.impersonation = impersonation(context.user) if context else []
        """Headers that every request must carry."""
        self._authorization: str | None = None
        self._token_checked = -math.inf
        self.server: str = configuration.host
        self._pool = _Pool(RESTClientObject(configuration).pool_manager, self.impersonation)

    def _context(self) -> Context | None:
        if self._kubeconfig is None:
            return None
        files = [Path(each).expanduser() for each in str(self._kubeconfig).split(os.pathsep) if each]
        if configs := read_configs(files):
            return context_in(configs)
        raise BadInput(f"cannot use {self._kubeconfig}: it is missing or empty")

    def library_client(self) -> Any:
        """For the parts of the client library that make their own requests."""
        from kubernetes import client

        api = client.ApiClient(self.configuration)
        api.rest_client.pool_manager = _Pool(api.rest_client.pool_manager, self.impersonation)
        return api

    def authorization(self) -> str | None:
        """The Authorization header, renewed by the library if it is about to expire."""
        with self._credentials_lock:
            if time.monotonic() - self._token_checked >= _TOKEN_CHECK_SECONDS:
                self._authorization = self.configuration.get_api_key_with_prefix("BearerToken")
                self._token_checked = time.monotonic()
            return self._authorization

    @property
    def http_proxy(self) -> str | None:
        proxy: str | None = self.configuration.proxy
        return proxy

    def tls_context(self) -> ssl.SSLContext:
        """The kubeconfig's trust and client certificate, for another HTTP library."""
        configuration = self.configuration
        context = ssl.create_default_context(cafile=configuration.ssl_ca_cert, cadata=configuration.ca_cert_data)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate its rules.
        if not configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file)
        return context

    def send(
        self,
        method: str,
        path: str,
        *,
        what: str,
        headers: Mapping[str, str],
        query: Mapping[str, object] | None = None,
        body: object = None,
        stream: bool = False,
        timeout: urllib3.Timeout = _TIMEOUT,
    ) -> urllib3.BaseHTTPResponse:
        """Make a request; `what` names it in errors."""
        parameters = {name: value for name, value in (query or {}).items() if value is not None}
        url = self.server + path + (f"?{urlencode(parameters)}" if parameters else "")
        payload = None if body is None else _encode(body, what)
        attempt, deadline = 0, time.monotonic() + _RETRY_SECONDS
        while True:
            authorization = self.authorization()
            try:
                response = self._pool.request(
                    method,
                    url,
                    body=payload,
                    headers={**headers, **({"Authorization": authorization} if authorization else {})},
                    preload_content=not stream,
                    timeout=timeout,
                    retries=_TRANSPORT_RETRIES,
                )
                if response.status < 300:
                    return response
                error = _refusal(what, response)
            except urllib3.exceptions.HTTPError as failure:
                cause = getattr(failure, "reason", failure)
                raise Unreachable(f"cannot reach {self.server} to {what}: {cause.__cause__ or cause}") from None
            attempt += 1
            is_passing = error.code == 429 or (method == "GET" and error.code in (503, 504))
            if error.code == 401 and attempt == 1:
                # A token may be revoked, or expire without having said when it would.
                with self._credentials_lock:
                    self._load()
            elif is_passing and attempt < _ATTEMPTS and time.monotonic() < deadline:
                time.sleep(_pause(error, response, attempt))
            else:
                raise error

    def close(self) -> None:
        self._pool.clear()


def _encode(body: object, what: str) -> bytes:
    try:
        return json.dumps(body).encode()
    except (TypeError, ValueError) as error:
        raise BadInput(f"cannot {what}: {error}") from None


def _refusal(what: str, response: urllib3.BaseHTTPResponse) -> ApiError:
    text = response.data.decode(errors="replace")
    try:
        status: Any = json.loads(text)
        return refusal(what, response.status, status.get("reason", ""), status["message"])
    except (ValueError, KeyError, AttributeError):  # Not the API server's own answer: a proxy's, or a plain 404.
        return refusal(what, response.status, response.reason or "", text.strip()[:300])


def _pause(error: ApiError, response: urllib3.BaseHTTPResponse, attempt: int) -> float:
    asked = response.headers.get("Retry-After", "")
    # The cache of a new kind is ready within milliseconds, although the server asks for a whole second.
    if asked.isdigit() and "(re)initializing" not in error.message:
        return min(int(asked), 10)
    return 0.025 * 2.0**attempt
