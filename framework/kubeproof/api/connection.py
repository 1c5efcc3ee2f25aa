"""Authenticated HTTP to one API server, with the retries that are safe."""

import json
import math
import os
import re
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from kubeproof.api.credentials import credentials, proxy_for, proxy_headers
from kubeproof.api.errors import ApiError, Unreachable, refusal
from kubeproof.api.kubeconfig import Context, context_in, impersonation, pod_context, read_configs
from kubeproof.errors import BadInput

_PAIR = re.compile(r"\\\\|(\\ud[89ab]\w\w\\ud[c-f]\w\w)")
_ATTEMPTS = 8
_LARGEST_BODY = 3 * 2**20
_RETRY_SECONDS = 60
# A token is renewed minutes before it expires, and each look at it can cost a fifth of a request's CPU.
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


class Connection:
    def __init__(self, kubeconfig: Path | str | None) -> None:
        """Connect by a kubeconfig's current context, or with None by the credentials of this pod."""
        self._kubeconfig = kubeconfig
        self._credentials_lock = threading.Lock()
        self._load()

    def _load(self) -> None:
        cluster, user, _ = self._context()
        try:
            self.tls, self._renew = credentials(cluster, user)
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot use {self._kubeconfig or 'the credentials of this pod'}: {error}") from None
        self.server: str = cluster["server"].rstrip("/")
        self.server_name: str | None = cluster.get("tls-server-name")
        """The name to expect in the server's certificate, if that is not its host's."""
        self.http_proxy = proxy = proxy_for(cluster)
        self.impersonation = impersonation(user)
        """Headers that every request must carry."""
        self._authorization: str | None = None
        self._token_checked = -math.inf
        options: dict[str, Any] = {"maxsize": 64, "ssl_context": self.tls, "server_hostname": self.server_name}
        self._pool = (
            urllib3.ProxyManager(proxy, proxy_headers=proxy_headers(proxy), proxy_ssl_context=self.tls, **options)
            if proxy
            else urllib3.PoolManager(**options)
        )

    def _context(self) -> Context:
        if self._kubeconfig is None:
            if context := pod_context():
                return context
            raise BadInput("cannot use the credentials of this pod: it has no ServiceAccount token")
        files = [Path(each).expanduser() for each in str(self._kubeconfig).split(os.pathsep) if each]
        if configs := read_configs(files):
            return context_in(configs)
        raise BadInput(f"cannot use {self._kubeconfig}: it is missing or empty")

    def library_client(self) -> Any:
        """For the parts of the client library that make their own requests."""
        from kubernetes import client

        api = client.ApiClient(client.Configuration(host=self.server))
        api.rest_client.pool_manager = self
        return api

    def authorization(self) -> str | None:
        """The Authorization header, renewed if it is about to expire."""
        with self._credentials_lock:
            if time.monotonic() - self._token_checked >= _TOKEN_CHECK_SECONDS:
                self._authorization = self._renew()
                self._token_checked = time.monotonic()
            return self._authorization

    def request(self, method: str, url: str, *, headers: Mapping[str, str], **options: Any) -> urllib3.BaseHTTPResponse:
        """What the client library calls in place of its own pool."""
        return self._pool.request(method, url, headers=self._identified(headers), **options)

    def _identified(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        if authorization := self.authorization():
            headers = {**headers, "Authorization": authorization}
        # A name may repeat. http.client encodes as Latin-1, and the server reads UTF-8.
        more = [(name, value.encode().decode("latin-1")) for name, value in self.impersonation]
        return urllib3.HTTPHeaderDict([*headers.items(), *more]) if more else headers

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
            try:
                response = self._pool.urlopen(
                    method,
                    url,
                    body=payload,
                    headers=self._identified(headers),
                    preload_content=not stream,
                    timeout=timeout,
                    retries=_TRANSPORT_RETRIES,
                )
                if response.status < 300:
                    return response
                error = _refusal(what, response)
            except urllib3.exceptions.HTTPError as failure:
                cause = getattr(failure, "reason", failure)
                is_connected = not isinstance(cause, urllib3.exceptions.ConnectTimeoutError)
                if is_connected and payload and len(payload) > _LARGEST_BODY:  # It hangs up before it has read it all.
                    said = f"the request has {len(payload):,} bytes, and the server's limit is {_LARGEST_BODY:,}"
                    raise refusal(what, 413, "RequestEntityTooLarge", said) from None
                raise Unreachable(f"cannot reach {self.server} to {what}: {cause.__cause__ or cause}") from None
            attempt += 1
            is_overloaded = (
                error.code == 429 and "disruption budget" not in error.message
            )  # That is an eviction's answer.
            is_transient = is_overloaded or (method == "GET" and error.code in (503, 504))
            if error.code == 401 and attempt == 1:
                # A token may be revoked, or expire without having said when it would.
                with self._credentials_lock:
                    self._load()
            elif is_transient and attempt < _ATTEMPTS and time.monotonic() < deadline:
                time.sleep(_pause(error, response, attempt))
            else:
                raise error

    def close(self) -> None:
        self._pool.clear()


def _encode(body: object, what: str) -> bytes:
    try:
        text = json.dumps(body)
    except (TypeError, ValueError) as error:
        raise BadInput(f"cannot {what}: {error}") from None
    # The server reads an apply as YAML, which has no surrogate pairs.
    return _PAIR.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text).encode()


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
