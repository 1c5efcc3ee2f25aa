"""The proxy as the supervisor handles it: a server on loopback, with an event loop in a thread of its own."""

import asyncio
import secrets
import ssl
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, Self, TypeVar

from aiohttp import web

from kubeproof.api import Connection
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.gate import Gate
from kubeproof.faults.injection import Injection, Victim
from kubeproof.faults.relay import Relay
from kubeproof.faults.tap import Taps
from kubeproof.faults.traffic import Traffic
from kubeproof.faults.watch_upstream import WatchUpstream
from kubeproof.faults.watches import Watches
from kubeproof.system import certificates

T = TypeVar("T")
_LONGEST_HEADER = 2**20  # As in the API server.


class Proxy:
    """A spec is known by its token. Each method returns once the proxy has done what it asks."""

    def __init__(self, connection: Connection, folder: Path) -> None:
        self.token = secrets.token_urlsafe(32)
        self.gate = Gate(folder / "gate")
        self.url = ""
        self.taps = Taps()
        self._connection = connection
        self._watches = Watches()
        self._loop = asyncio.new_event_loop()
        # client-go sends its token only over TLS.
        certificates.issue("127.0.0.1").write(folder)
        self.authority = folder / "ca.crt"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        self.gate.path.touch()

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True).start()
        self._run(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def admit(self, spec: str, exclusive: bool) -> None:
        self._loop.call_soon_threadsafe(self.taps.open, spec, exclusive)

    def dismiss(self, spec: str) -> None:
        async def dismiss() -> None:
            try:
                for injection in self.taps[spec].injections:
                    await injection.lift(0)
            finally:
                self.taps.close(spec)

        self._run(dismiss())

    def arm(self, spec: str, fault: Fault, victim: Victim) -> int:
        """Returns the number by which to lift it."""

        async def arm() -> int:
            injections = self.taps[spec].injections
            injections.append(Injection(fault, victim, self.gate, self._watches))
            await injections[-1].arm()
            return len(injections) - 1

        return self._run(arm())

    def lift(self, spec: str, number: int, patience: float) -> Firing:
        return self._run(self.taps[spec].injections[number].lift(patience))

    def has_struck(self, spec: str) -> bool:
        return any(injection.firing.at for injection in self.taps[spec].injections)

    def traffic(self, spec: str, quiet: float, patience: float, at_least: dict[str, int]) -> Traffic:
        async def traffic() -> Traffic:
            return await self.taps[spec].settled(quiet, patience, at_least)

        return self._run(traffic())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self) -> None:
        self._upstream = WatchUpstream(self._connection)
        relay = Relay(self.token, self._upstream, self.taps, self._watches)
        limits: dict[str, Any] = {"max_line_size": _LONGEST_HEADER, "max_field_size": _LONGEST_HEADER}
        server = web.Server(relay.answer, handler_cancellation=True, access_log=None, auto_decompress=False, **limits)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls, backlog=4096).start()
        self.url = f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _close(self) -> None:
        await self._runner.cleanup()
        await self._upstream.close()
