"""Answering one request of the operator's: from the API server, or with a fault."""

import asyncio
import hmac
from http import HTTPStatus

import aiohttp
from aiohttp import web

from kubeproof.faults.attribution import SpecTraffic, TrafficBySpec
from kubeproof.faults.events import failure_status
from kubeproof.faults.fault import AFTER_COMMIT
from kubeproof.faults.injection import Injection
from kubeproof.faults.older_view import OlderView
from kubeproof.faults.request import Request
from kubeproof.faults.streams import Streams, expired, hang_up
from kubeproof.faults.upstream import Socket, Upstream, end_to_end
from kubeproof.faults.watches import Watches

_STREAMED = ("log", "proxy")


class Relay:
    def __init__(
        self, token: str | None, upstream: Upstream, by_spec: TrafficBySpec, watches: Watches, older_view: OlderView
    ) -> None:
        self._older_view = older_view
        self._authorization = f"Bearer {token}".encode() if token else None
        self._upstream = upstream
        self._by_spec = by_spec
        self._watches = watches
        self._streams = Streams(by_spec, watches)

    async def answer(self, incoming: web.BaseRequest) -> web.StreamResponse:
        given = incoming.headers.get("Authorization", "").encode(errors="replace")
        if self._authorization and not hmac.compare_digest(given, self._authorization):
            return _refusal(401, "this proxy takes only the credentials in the operator's kubeconfig")
        request = Request.of(incoming.method, incoming.rel_url.raw_path_qs, await incoming.content.read())
        spec = self._by_spec.owner(request) or SpecTraffic(alone=False)
        try:
            if "Upgrade" in incoming.headers and request.verb != "watch":
                return await self._tunnel(incoming, request, spec)
            if not request.is_work:
                return await self._pass_on(incoming, request, spec)
            for injection in spec.injections:
                if injection.fences(request):
                    return _injected(503)
                await injection.may_write.wait()
            # A write is followed to its end even if the operator dies, since it may be committed all the same.
            with spec.writing():
                return await asyncio.shield(self._pass_on(incoming, request, spec))
        except aiohttp.WSServerHandshakeError as error:
            return _refusal(error.status, "the API server refused the WebSocket handshake")
        except (aiohttp.ClientError, OSError) as error:
            return _refusal(502, f"kubeproof's proxy cannot reach the API server: {error}")

    async def _tunnel(self, incoming: web.BaseRequest, request: Request, spec: SpecTraffic) -> web.StreamResponse:
        """What happens inside is not seen, so a fault that follows a commit cannot strike here."""
        for injection in spec.injections:
            if injection.fault.kind not in AFTER_COMMIT and injection.awaits(request):
                if code := await injection.before(request):
                    spec.log.note(request, code)
                    return _injected(code)
                await injection.after(101)
        await self._watches.let_through()
        spec.log.note(request, 101)
        self._by_spec.journal.note(request, 101, incoming.remote or "")
        await self._upstream.tunnel(incoming)
        return hang_up(incoming)

    async def _pass_on(self, incoming: web.BaseRequest, request: Request, spec: SpecTraffic) -> web.StreamResponse:
        if self._watches.has_expired(request):
            spec.log.note(request, 410)
            return await expired(incoming)
        waiting: list[Injection] = []
        status, body, is_lost, warnings = 502, b"", False, list[str]()
        is_watch, source = request.verb == "watch", incoming.remote or ""
        is_stream = request.resource.endswith(_STREAMED) and not request.is_work
        answer: aiohttp.ClientResponse | Socket
        try:
            for injection in [each for each in spec.injections if each.awaits(request)]:
                if code := await injection.before(request):
                    status = code
                    return _injected(code)
                waiting.append(injection)
            await self._watches.let_through()
            query = await self._older_view.query_for(request)
            if is_watch:
                answer = await self._upstream.watch(incoming)
            else:
                answer = await self._upstream.send(incoming, request.body, query)
            if isinstance(answer, aiohttp.ClientResponse):
                body = b"" if is_stream or (is_watch and answer.ok) else await answer.read()
                status, warnings = answer.status, answer.headers.getall("Warning", [])
            else:
                status = 101
        finally:
            spec.log.note(request, status, body)
            self._by_spec.journal.note(request, status, source, body, warnings)
            for injection in waiting:
                is_lost |= await injection.after(status)
        async with answer:
            await self._watches.let_through()
            if is_lost:
                return hang_up(incoming)
            if not isinstance(answer, aiohttp.ClientResponse):
                return await self._streams.over_websocket(incoming, request, answer)
            if is_watch and answer.ok:
                return await self._streams.over_http(incoming, request, answer)
            if is_stream:
                return await self._stream(incoming, answer)
            return web.Response(status=status, headers=end_to_end(answer.headers), body=body)

    async def _stream(self, incoming: web.BaseRequest, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        """The bytes go on as they come, so their encoding does not matter."""
        response = web.StreamResponse(status=answer.status, headers=end_to_end(answer.headers))
        await response.prepare(incoming)
        try:
            async for chunk in answer.content.iter_any():
                await self._watches.let_through()
                await response.write(chunk)
        except (aiohttp.ClientError, OSError):
            hang_up(incoming)
        return response


def _injected(code: int) -> web.Response:
    return _refusal(code, f"{HTTPStatus(code).phrase} (injected by kubeproof)")


def _refusal(code: int, message: str) -> web.Response:
    """In JSON, which clients of protobuf accept too: they choose their decoder by the answer's Content-Type."""
    headers = {"Retry-After": "1"} if code == 429 else {}
    return web.json_response(failure_status(code, message), status=code, headers=headers)
