"""One of the streams that share a connection."""

import asyncio
from collections.abc import Awaitable, Callable

_MOST_WAITING = 16  # Neither protocol has flow control here, so a full channel holds the connection up.


class Channel:
    def __init__(
        self, send: Callable[[bytes], Awaitable[None]], end: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self.send = send
        self._end = end
        self._incoming: asyncio.Queue[bytes] = asyncio.Queue(_MOST_WAITING)
        self._is_wanted = True

    async def receive(self) -> bytes:
        """Empty at its end."""
        return await self._incoming.get()

    async def deliver(self, data: bytes) -> None:
        if self._is_wanted:
            await self._incoming.put(data)

    def discard(self) -> None:
        """Whatever else comes in on it."""
        self._is_wanted = False
        while not self._incoming.empty():
            self._incoming.get_nowait()

    async def end(self) -> None:
        """Of what is sent."""
        if end := self._end:
            self._end = None
            await end()
