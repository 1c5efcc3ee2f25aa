"""An HTTPS server on loopback that can stand in front of an API server, with an event loop in a thread of its own."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import uvloop
from aiohttp import web

from kubeproof.faults.upstream import Upstream
from kubeproof.system import certificates

T = TypeVar("T")
Handler: TypeAlias = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
_LONGEST_HEADER = 2**20  # As in the API server.


class LoopbackServer:
    def __init__(self, folder: Path, certificate: certificates.Certificate | None = None) -> None:
        # client-go sends its token only over TLS.
        (certificate or certificates.issue("127.0.0.1")).write(folder)
        self.authority = folder / "ca.crt"
        self.loop = uvloop.new_event_loop()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        threading.Thread(target=self.loop.run_forever, name="proxy", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """From another thread."""
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    async def listen(self, handler: Handler, listener: socket.socket | None = None) -> str:
        """On loopback, unless a socket is given. Returns the URL."""
        limits: dict[str, Any] = {"max_line_size": _LONGEST_HEADER, "max_field_size": _LONGEST_HEADER}
        server = web.Server(handler, handler_cancellation=True, access_log=None, auto_decompress=False, **limits)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        listener = listener or socket.create_server(("127.0.0.1", 0))
        await web.SockSite(self._runner, listener, ssl_context=self._tls, backlog=4096).start()
        return "https://{}:{}".format(*listener.getsockname())

    def close(self, *upstreams: Upstream) -> None:
        self.run(self._runner.cleanup())
        for upstream in upstreams:
            self.run(upstream.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
