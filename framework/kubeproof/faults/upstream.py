"""The proxy's side towards the API server: the operator's requests, under the credentials that it is to have."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Literal, TypeAlias, cast

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from kubeproof.api import Connection
from kubeproof.faults.connect import connect
from kubeproof.faults.events import failure_status
from kubeproof.faults.write_limit import WriteLimit

Socket: TypeAlias = "aiohttp.ClientWebSocketResponse[Literal[False]]"
_NOT_PASSED_ON = {"authorization", "connection", "content-length", "host", "keep-alive", "transfer-encoding"}


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON)


def wants_websocket(incoming: web.BaseRequest) -> bool:
    headers = incoming.headers
    return headers.get("Upgrade", "").lower() == "websocket" and "upgrade" in headers.get("Connection", "").lower()


def offered_protocols(incoming: web.BaseRequest) -> list[str]:
    return incoming.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()


class Upstream:
    def __init__(self, connection: Connection, *, passes_credentials: bool = False) -> None:
        self._connection = connection
        self._passes_credentials = passes_credentials
        self._tls = connection.tls
        self._name = connection.server_name
        self._write_limit = WriteLimit()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(sock_connect=5),
            proxy=connection.http_proxy,
            middlewares=[_hiding_proxy_password] if connection.http_proxy else [],
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def send(
        self, incoming: web.BaseRequest, body: bytes, query: dict[str, str] | None = None
    ) -> aiohttp.ClientResponse:
        """A `query` takes the place of the request's own."""
        headers = self._headers(incoming)
        is_write = incoming.method != "GET"
        if is_write:  # Its answer is read on the way.
            headers.popall("Accept-Encoding", None)
        async with self._write_limit.place() if is_write else nullcontext():
            return await self._session.request(
                incoming.method,
                self._url(incoming).with_query(query) if query else self._url(incoming),
                data=body or None,
                headers=headers,
                allow_redirects=False,
                server_hostname=self._name,
            )

    async def watch(self, incoming: web.BaseRequest) -> "aiohttp.ClientResponse | Socket":
        """By the operator's own transport, and never compressed, so that the proxy can tell its events apart."""
        headers = CIMultiDict(
            (name, value)
            for name, value in incoming.headers.items()
            if not name.lower().startswith(("upgrade", "sec-websocket-"))
        )
        headers["Accept-Encoding"] = "identity"
        plain = incoming.clone(headers=headers)
        if not wants_websocket(incoming):
            return await self.send(plain, b"")
        try:
            return await self._session.ws_connect(
                self._url(plain),
                headers=self._headers(plain),
                protocols=offered_protocols(incoming),
                server_hostname=self._name,
                max_msg_size=0,
                decode_text=False,
            )
        except aiohttp.WSServerHandshakeError as refusal:
            # The library drops the Status that says why, so ask for it again.
            answer = await self.send(plain, b"")
            if answer.status == refusal.status:
                return answer
            answer.close()
            raise

    async def tunnel(self, incoming: web.BaseRequest) -> None:
        """Pass bytes both ways until either side closes, as exec and port-forward need."""
        url, near = self._url(incoming), incoming.transport
        assert near
        closed = asyncio.Event()
        headers = [*self._headers(incoming).items(), ("Host", url.raw_authority), ("Connection", "Upgrade")]
        far = await connect(_Pipe(near, closed), url, self._connection.http_proxy, self._tls, self._name)
        near.set_protocol(_Pipe(far, closed))
        head = [f"{incoming.method} {url.raw_path_qs} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
        far.write("\r\n".join([*head, "", ""]).encode())
        try:
            await closed.wait()
        finally:
            near.set_protocol(cast(asyncio.Protocol, incoming.protocol))  # First: closed twice, it would take none.
            far.close()
            near.close()

    async def close(self) -> None:
        await self._session.close()

    def _url(self, incoming: web.BaseRequest) -> URL:
        return URL(self._connection.server.rstrip("/") + incoming.rel_url.raw_path_qs, encoded=True)

    def _headers(self, incoming: web.BaseRequest) -> CIMultiDict[str]:
        headers = end_to_end(incoming.headers)
        own = incoming.headers.get("Authorization") if self._passes_credentials else None
        if authorization := own or self._connection.authorization():
            headers["Authorization"] = authorization
        if impersonation := self._connection.impersonation:
            asked = _impersonation(headers.items())
            if not asked:
                headers.extend(impersonation)
            elif asked != _impersonation(impersonation):
                # A request is made as one user. Dropping either would grant rights that the other withholds.
                why = f"the run's kubeconfig impersonates {impersonation[0][1]}, so no request may ask otherwise"
                raise web.HTTPForbidden(text=json.dumps(failure_status(403, why)), content_type="application/json")
        return headers


async def _hiding_proxy_password(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except aiohttp.ClientHttpProxyError as error:  # It quotes the proxy's whole URL.
        raise aiohttp.ClientConnectionError(f"the proxy answered {error.status} {error.message}") from None


def _impersonation(headers: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(name.lower(), value) for name, value in headers if name.lower().startswith("impersonate-")}


class _Pipe(asyncio.Protocol):
    def __init__(self, other: asyncio.Transport, closed: asyncio.Event) -> None:
        self._other = other
        self._closed = closed

    def data_received(self, data: bytes) -> None:
        self._other.write(data)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()

    def connection_lost(self, _: Exception | None) -> None:
        self._closed.set()
