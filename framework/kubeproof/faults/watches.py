"""The operator's open watches, and holding back, cutting and expiring them."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from kubeproof.faults.request import Request


@dataclass(eq=False)
class Hold:
    resource: str | None
    on_held: Callable[[], None]
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Watches:
    def __init__(self) -> None:
        self._open: dict[Callable[[], object], Request] = {}
        """By the function that cuts each."""
        self._closing = asyncio.Event()
        self._holds: list[Hold] = []
        self._expired: dict[Hashable, str | None] = {}
        """By scope, the version that was refused; None until the watch tries to resume."""
        self._awaited: dict[Hashable, asyncio.Event] = {}

    @contextlib.contextmanager
    def streaming(self, request: Request, cut: Callable[[], object]) -> Iterator[None]:
        self._open[cut] = request
        if awaited := self._awaited.pop(request.scope, None):
            awaited.set()
        try:
            yield
        finally:
            self._open.pop(cut, None)
            self._closing.set()

    def open_now(self) -> set[Hashable]:
        return {*self._open}

    async def await_closed(self, watches: set[Hashable], seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while watches & self.open_now():
                    self._closing.clear()
                    await self._closing.wait()
        return not watches & self.open_now()

    @contextlib.contextmanager
    def holding(self, resource: str | None, on_held: Callable[[], None]) -> Iterator[None]:
        """Hold back one resource's events; with None, all traffic."""
        self._holds.append(hold := Hold(resource, on_held))
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold.over.set()

    def holds_on(self, resource: str | None) -> list[Hold]:
        return [hold for hold in self._holds if hold.resource in (None, resource)]

    async def let_through(self, resource: str | None = None) -> None:
        """Wait until an event of this resource, or with None any other message, may pass."""
        while holds := self.holds_on(resource):
            await holds[0].over.wait()

    def cut(self, resource: str, *, expire: bool) -> list[Hashable]:
        scopes: list[Hashable] = []
        for cut, request in list(self._open.items()):
            if request.resource == resource:
                del self._open[cut]
                scopes.append(request.scope)
                cut()
        self._expired.update(dict.fromkeys(scopes if expire else ()))
        return scopes

    def has_expired(self, request: Request) -> bool:
        """Whether this resumes an expired watch. It stays so until the operator starts afresh."""
        if request.verb not in ("get", "list", "watch") or request.scope not in self._expired:
            return False
        version = request.query.get("resourceVersion")
        # Another version than the refused one has come from some other read.
        if request.resumes and self._expired[request.scope] in (None, version):
            self._expired[request.scope] = version
            return True
        if request.verb != "get" or self._expired[request.scope]:
            del self._expired[request.scope]
        return False

    async def await_return(self, scopes: list[Hashable], seconds: float) -> None:
        returns = [self._awaited.setdefault(scope, asyncio.Event()) for scope in scopes]
        with contextlib.suppress(TimeoutError):  # The spec's checks judge an operator that never watches again.
            async with asyncio.timeout(seconds):
                for each in returns:
                    await each.wait()
