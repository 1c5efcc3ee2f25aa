"""Letting a burst of the operator's writes through a few at a time.

Over HTTP/1.1 each request under way needs a connection, and hundreds of TLS handshakes at once stall the API server
until its calls to webhooks time out.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class WriteLimit:
    def __init__(self, places: int = 32, seconds: float = 1) -> None:
        """A slow write gives up its place, as it may be waiting for a webhook that has a write of its own to make."""
        self._places = asyncio.Semaphore(places)
        self._seconds = seconds

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        await self._places.acquire()
        is_held = True

        def leave() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._places.release()

        timer = asyncio.get_running_loop().call_later(self._seconds, leave)
        try:
            yield
        finally:
            timer.cancel()
            leave()
