"""The proxy as the supervisor handles it."""

import secrets
from pathlib import Path
from socket import socket
from typing import Self

from kubeproof.api import Connection
from kubeproof.faults.attribution import TrafficBySpec
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.injection import Injection, OperatorControl
from kubeproof.faults.journal import OperatorRequest
from kubeproof.faults.older_view import OlderView
from kubeproof.faults.relay import Relay
from kubeproof.faults.server import LoopbackServer
from kubeproof.faults.traffic import Traffic
from kubeproof.faults.upstream import Upstream
from kubeproof.faults.watches import Watches
from kubeproof.faults.write_lock import WriteLock
from kubeproof.system.certificates import Certificate


class Proxy:
    """A spec is known by its token. Each method returns once the proxy has done what it asks."""

    def __init__(
        self, connection: Connection, folder: Path, among_pods: tuple[socket, Certificate] | None = None
    ) -> None:
        """Among pods it stands in for the API server at that socket, and passes on their own credentials."""
        self._listener = among_pods[0] if among_pods else None
        self.token = None if among_pods else secrets.token_urlsafe(32)
        self.write_lock = WriteLock(folder / "write_lock")
        self.url = ""
        self.by_spec = TrafficBySpec()
        self.older_view = OlderView()
        self._connection = connection
        self._watches = Watches()
        self._server = LoopbackServer(folder, among_pods[1] if among_pods else None)
        self.authority = self._server.authority
        self.write_lock.path.touch()

    def __enter__(self) -> Self:
        self.url = self._server.run(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close(self._upstream)

    def begin_spec(self, spec: str, alone: bool, module: str | None = None) -> None:
        self._server.loop.call_soon_threadsafe(self.by_spec.open, spec, alone, module)

    def end_spec(self, spec: str) -> None:
        async def end_spec() -> None:
            try:
                for injection in self.by_spec[spec].injections:
                    await injection.disarm(0)
            finally:
                self.by_spec.close(spec)

        self._server.run(end_spec())

    def arm(self, spec: str, fault: Fault, operator: OperatorControl, scope: str | None = None) -> int:
        """Returns the number by which to disarm it."""

        async def arm() -> int:
            injections = self.by_spec[spec].injections
            injections.append(Injection(fault, operator, self.write_lock, self._watches, scope))
            await injections[-1].arm()
            return len(injections) - 1

        return self._server.run(arm())

    def disarm(self, spec: str, number: int, timeout: float) -> Firing:
        return self._server.run(self.by_spec[spec].injections[number].disarm(timeout))

    def has_struck(self, spec: str, number: int) -> bool:
        return self.by_spec[spec].injections[number].firing.at is not None

    def has_fired(self, spec: str) -> bool:
        return any(injection.firing.at for injection in self.by_spec[spec].injections)

    def traffic(self, spec: str, quiet: float, timeout: float, at_least: dict[str, int]) -> Traffic:
        async def traffic() -> Traffic:
            return await self.by_spec[spec].settled(quiet, timeout, at_least)

        return self._server.run(traffic())

    def requests(self, position: int) -> tuple[list[OperatorRequest], int]:
        async def requests() -> tuple[list[OperatorRequest], int]:
            return self.by_spec.journal.since(position)

        return self._server.run(requests())

    async def _listen(self) -> str:
        self._upstream = Upstream(self._connection, passes_credentials=self.token is None)
        relay = Relay(self.token, self._upstream, self.by_spec, self._watches, self.older_view)
        return await self._server.listen(relay.answer, self._listener)
