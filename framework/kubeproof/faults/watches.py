"""The operator's open watches, and holding back, cutting and expiring them."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from kubeproof.faults.request import Request


@dataclass(eq=False)
class _Hold:
    resource: str | None
    on_held: Callable[[], None]
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Watches:
    def __init__(self) -> None:
        self._open: dict[Callable[[], None], Request] = {}
        """By the function that cuts each."""
        self._holds: list[_Hold] = []
        self._expired: set[Hashable] = set()
        self._awaited: dict[Hashable, asyncio.Event] = {}

    @contextlib.contextmanager
    def streaming(self, request: Request, cut: Callable[[], None]) -> Iterator[None]:
        self._open[cut] = request
        if awaited := self._awaited.pop(request.scope, None):
            awaited.set()
        try:
            yield
        finally:
            self._open.pop(cut, None)

    @contextlib.contextmanager
    def holding(self, resource: str | None, on_held: Callable[[], None]) -> Iterator[None]:
        """Hold back one resource's events; with None, all traffic."""
        self._holds.append(hold := _Hold(resource, on_held))
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold.over.set()

    async def let_through(self, resource: str | None = None) -> None:
        """Wait until an event of this resource, or with None any other message, may pass."""
        while hold := next((each for each in self._holds if each.resource in (None, resource)), None):
            hold.on_held()
            await hold.over.wait()

    def cut(self, resource: str, *, expire: bool) -> list[Hashable]:
        scopes: list[Hashable] = []
        for cut, request in list(self._open.items()):
            if request.resource == resource:
                del self._open[cut]
                scopes.append(request.scope)
                cut()
        self._expired.update(scopes if expire else ())
        return scopes

    def has_expired(self, request: Request) -> bool:
        """Whether this resumes an expired watch. It stays so until the operator starts afresh."""
        if request.verb == "list" or (request.verb == "watch" and not request.resumes):
            self._expired.discard(request.scope)
        return request.verb == "watch" and request.scope in self._expired

    async def await_return(self, scopes: list[Hashable], seconds: float) -> None:
        returns = [self._awaited.setdefault(scope, asyncio.Event()) for scope in scopes]
        with contextlib.suppress(TimeoutError):  # The spec's checks judge an operator that never watches again.
            async with asyncio.timeout(seconds):
                for each in returns:
                    await each.wait()
