"""The proxy as the supervisor handles it."""

import secrets
from pathlib import Path
from typing import Self

from kubeproof.api import Connection
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.gate import Gate
from kubeproof.faults.injection import Injection, Victim
from kubeproof.faults.relay import Relay
from kubeproof.faults.server import LoopbackServer
from kubeproof.faults.tap import Taps
from kubeproof.faults.traffic import Traffic
from kubeproof.faults.watch_upstream import WatchUpstream
from kubeproof.faults.watches import Watches


class Proxy:
    """A spec is known by its token. Each method returns once the proxy has done what it asks."""

    def __init__(self, connection: Connection, folder: Path) -> None:
        self.token = secrets.token_urlsafe(32)
        self.gate = Gate(folder / "gate")
        self.url = ""
        self.taps = Taps()
        self._connection = connection
        self._watches = Watches()
        self._server = LoopbackServer(folder)
        self.authority = self._server.authority
        self.gate.path.touch()

    def __enter__(self) -> Self:
        self.url = self._server.run(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close(self._upstream)

    def admit(self, spec: str, exclusive: bool) -> None:
        self._server.loop.call_soon_threadsafe(self.taps.open, spec, exclusive)

    def dismiss(self, spec: str) -> None:
        async def dismiss() -> None:
            try:
                for injection in self.taps[spec].injections:
                    await injection.lift(0)
            finally:
                self.taps.close(spec)

        self._server.run(dismiss())

    def arm(self, spec: str, fault: Fault, victim: Victim) -> int:
        """Returns the number by which to lift it."""

        async def arm() -> int:
            injections = self.taps[spec].injections
            injections.append(Injection(fault, victim, self.gate, self._watches))
            await injections[-1].arm()
            return len(injections) - 1

        return self._server.run(arm())

    def lift(self, spec: str, number: int, patience: float) -> Firing:
        return self._server.run(self.taps[spec].injections[number].lift(patience))

    def has_struck(self, spec: str) -> bool:
        return any(injection.firing.at for injection in self.taps[spec].injections)

    def traffic(self, spec: str, quiet: float, patience: float, at_least: dict[str, int]) -> Traffic:
        async def traffic() -> Traffic:
            return await self.taps[spec].settled(quiet, patience, at_least)

        return self._server.run(traffic())

    async def _listen(self) -> str:
        self._upstream = WatchUpstream(self._connection)
        return await self._server.listen(Relay(self.token, self._upstream, self.taps, self._watches).answer)
