"""Answering one request of the operator's: from the API server, or with a fault."""

import asyncio
import contextlib
import hmac
import json
from http import HTTPStatus

import aiohttp
from aiohttp import web

from kubeproof.faults.injection import Injection
from kubeproof.faults.request import Request
from kubeproof.faults.tap import Tap, Taps
from kubeproof.faults.upstream import Upstream, end_to_end
from kubeproof.faults.watches import Watches

_REASONS = {401: "Unauthorized", 409: "Conflict", 410: "Expired", 429: "TooManyRequests", 504: "Timeout"}
_STREAMED = ("log", "proxy")


class Relay:
    def __init__(self, token: str, upstream: Upstream, taps: Taps, watches: Watches) -> None:
        self._authorization = f"Bearer {token}".encode()
        self._upstream = upstream
        self._taps = taps
        self._watches = watches

    async def answer(self, incoming: web.BaseRequest) -> web.StreamResponse:
        given = incoming.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._authorization):
            return _refusal(401, "this proxy takes only the credentials in the operator's kubeconfig")
        request = Request.of(incoming.method, incoming.rel_url.raw_path_qs, await incoming.content.read())
        tap = self._taps.owner(request) or Tap(exclusive=False)
        try:
            if "Upgrade" in incoming.headers:
                tap.ledger.note(request, 101)
                await self._upstream.tunnel(incoming)
                return _hang_up(incoming)
            if not request.is_work:
                return await self._pass_on(incoming, request, tap)
            for injection in tap.injections:
                await injection.may_write.wait()
            # A write is followed to its end even if the operator dies, since it may be committed all the same.
            with tap.writing():
                return await asyncio.shield(self._pass_on(incoming, request, tap))
        except (aiohttp.ClientError, OSError) as error:
            return _refusal(502, f"kubeproof's proxy cannot reach the API server: {error}")

    async def _pass_on(self, incoming: web.BaseRequest, request: Request, tap: Tap) -> web.StreamResponse:
        if self._watches.has_expired(request):
            tap.ledger.note(request, 410)
            event = {"type": "ERROR", "object": _status(410, "too old resource version (injected by kubeproof)")}
            return web.Response(text=json.dumps(event) + "\n", content_type="application/json")
        waiting: list[Injection] = []
        status, body, is_lost = 502, b"", False
        try:
            for injection in [each for each in tap.injections if each.awaits(request)]:
                if code := await injection.before(request):
                    status = code
                    return _refusal(code, f"{HTTPStatus(code).phrase} (injected by kubeproof)")
                waiting.append(injection)
            await self._watches.let_through()
            answer = await self._upstream.send(incoming, request.body)
            is_stream = request.verb == "watch" or (request.resource.endswith(_STREAMED) and not request.is_work)
            body = b"" if is_stream else await answer.read()
            status = answer.status
        finally:
            tap.ledger.note(request, status, body)
            for injection in waiting:
                is_lost |= await injection.after(status)
        async with answer:
            await self._watches.let_through()
            if is_lost:
                return _hang_up(incoming)
            if is_stream:
                return await self._stream(incoming, request, answer)
            return web.Response(status=status, headers=end_to_end(answer.headers), body=body)

    async def _stream(
        self, incoming: web.BaseRequest, request: Request, answer: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        """The bytes go on as they come, so their encoding does not matter."""
        response = web.StreamResponse(status=answer.status, headers=end_to_end(answer.headers))
        await response.prepare(incoming)

        def cut() -> None:
            _hang_up(incoming)

        is_watch = request.verb == "watch" and answer.ok
        try:
            with self._watches.streaming(request, cut) if is_watch else contextlib.nullcontext():
                async for events in answer.content.iter_any():
                    await self._watches.let_through(request.resource)
                    await response.write(events)
                    self._taps.note_events(request.resource, events)
        except (aiohttp.ClientError, OSError):
            cut()
        return response


def _hang_up(incoming: web.BaseRequest) -> web.StreamResponse:
    if incoming.transport:
        incoming.transport.abort()
    return web.Response()


def _status(code: int, message: str) -> dict[str, object]:
    outcome = {"status": "Failure", "code": code, "reason": _REASONS.get(code, "InternalError"), "message": message}
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, **outcome}


def _refusal(code: int, message: str) -> web.Response:
    """In JSON, which clients of protobuf accept too: they choose their decoder by the answer's Content-Type."""
    return web.json_response(_status(code, message), status=code, headers={"Retry-After": "1"} if code == 429 else {})
