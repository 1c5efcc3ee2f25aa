"""Passing a watch's events on to the operator, over HTTP or WebSocket, whenever no fault holds them back."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web

from kubeproof.faults.attribution import TrafficBySpec
from kubeproof.faults.events import JSON, PROTOBUF, expiry_event, is_change, whole_events
from kubeproof.faults.request import Request
from kubeproof.faults.upstream import Socket, end_to_end, offered_protocols, wants_websocket
from kubeproof.faults.watches import Watches

_READ_AHEAD = 256  # Chunks or messages. Beyond them a slow operator slows the server, as it would without a proxy.


class Streams:
    def __init__(self, by_spec: TrafficBySpec, watches: Watches) -> None:
        self._by_spec = by_spec
        self._watches = watches

    async def over_http(
        self, incoming: web.BaseRequest, request: Request, answer: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=answer.status, headers=end_to_end(answer.headers))
        await response.prepare(incoming)
        batches = whole_events(answer.content.iter_any(), answer.content_type)
        await self._pass_on(incoming, request, batches, lambda events: response.write(b"".join(events)))
        return response

    async def over_websocket(self, incoming: web.BaseRequest, request: Request, far: Socket) -> web.StreamResponse:
        near = web.WebSocketResponse(protocols=[far.protocol] if far.protocol else [], compress=False)
        await near.prepare(incoming)

        async def pass_on() -> None:
            await self._pass_on(incoming, request, _messages(far), partial(_send, near))
            await near.close()

        passing = asyncio.create_task(pass_on())
        try:
            async for _ in near:  # Reading answers the operator's pings, and ends when either side closes.
                pass
            await near.close()
        finally:
            passing.cancel()
        return near

    async def _pass_on(
        self,
        incoming: web.BaseRequest,
        request: Request,
        batches: AsyncIterator[list[bytes]],
        send: Callable[[list[bytes]], Awaitable[None]],
    ) -> None:
        resource = request.resource
        backlog = asyncio.Queue[list[bytes] | None](_READ_AHEAD)  # Last comes [], or None if the server broke off.

        async def read() -> None:
            """Goes on during a hold, to see whether a change is waiting behind a bookmark."""
            try:
                async for events in batches:
                    self._note_if_held(resource, events)
                    await backlog.put(events)
            except (aiohttp.ClientError, OSError):
                await backlog.put(None)
            else:
                await backlog.put([])

        reading = asyncio.create_task(read())
        try:
            with self._watches.streaming(request, partial(hang_up, incoming)):
                while events := await backlog.get():
                    self._note_if_held(resource, events)
                    await self._watches.let_through(resource)
                    await send(events)
                    self._by_spec.note_events(resource, events)
            if events is None:
                hang_up(incoming)
        except (aiohttp.ClientError, OSError):
            hang_up(incoming)
        finally:
            reading.cancel()

    def _note_if_held(self, resource: str, events: list[bytes]) -> None:
        """A bookmark, or what an earlier spec left behind, may come late without the operator being any worse off."""
        for hold in self._watches.holds_on(resource):
            if any(is_change(event) and not self._by_spec.is_left_over(event) for event in events):
                hold.on_held()


async def expired(incoming: web.BaseRequest) -> web.StreamResponse:
    """The answer to a watch that resumes from a version that the server no longer has."""
    content_type = PROTOBUF if incoming.headers.get("Accept", "").startswith(PROTOBUF) else JSON
    if not wants_websocket(incoming):
        headers = {"Content-Type": content_type + ";stream=watch" * (content_type == PROTOBUF)}
        return web.Response(body=expiry_event(content_type, with_length=True), headers=headers)
    near = web.WebSocketResponse(protocols=offered_protocols(incoming), compress=False)
    await near.prepare(incoming)
    await _send(near, [expiry_event(content_type, with_length=False)])
    await near.close()
    return near


def hang_up(incoming: web.BaseRequest) -> web.StreamResponse:
    if incoming.transport:
        incoming.transport.abort()
    return web.Response()


async def _messages(far: Socket) -> AsyncIterator[list[bytes]]:
    while (message := await far.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        yield [message.data]
    if message.type != aiohttp.WSMsgType.CLOSE:
        raise ConnectionResetError


async def _send(near: web.WebSocketResponse, events: list[bytes]) -> None:
    for event in events:
        await near.send_frame(event, aiohttp.WSMsgType.TEXT if event.startswith(b"{") else aiohttp.WSMsgType.BINARY)
