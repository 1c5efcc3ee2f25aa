"""An armed fault: when it is due, and what it then does. All of it runs in the proxy's event loop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Protocol

from kubeproof.faults.fault import AFTER_COMMIT, ON_WATCHES, REFUSALS, SILENCE, WRITES, Fault, Firing
from kubeproof.faults.request import Request
from kubeproof.faults.watches import Watches
from kubeproof.faults.write_lock import WriteLock
from kubeproof.system.console import say

_RETURN_SECONDS = 10  # For a watch to come back. client-go waits up to 1.6 s before it lists again.
_ABSORB_SECONDS = 0.05  # For the operator to take in what was held back; nothing tells when it has.
_CLOSE_SECONDS = 3  # For the connections of a killed process to close.
_REFUSED = {"409": 409, "429": 429, "500": 500, "timeout": 504}


class OperatorControl(Protocol):
    """What only the supervisor can do. These block, so they are called in a thread."""

    def crash_operator(self, on_killed: Callable[[], object]) -> None:
        """Kill the operator, if it runs, and return once it is ready again."""

    def touch(self, path: str) -> None:
        """Change an object harmlessly, as another writer might."""


class Injection:
    def __init__(
        self, fault: Fault, operator: OperatorControl, write_lock: WriteLock, watches: Watches, scope: str | None = None
    ) -> None:
        """With a `scope`, only requests that mention it count, and whoever armed a kill carries it out."""
        self._scope = None if scope is None else scope.encode()
        self.fault = fault
        self.may_write = asyncio.Event()
        """Cleared while the operator is about to be killed."""
        self.may_write.set()
        self._operator = operator
        self._write_lock = write_lock
        self._watches = watches
        self._under_way = 0
        self._committed = 0
        self._silences = 0
        self._due = asyncio.Event()
        self._disarmed = asyncio.Event()
        self._effect: asyncio.Task[None] | None = None
        self._fired_at: float | None = None
        self._ended = 0.0

    @property
    def firing(self) -> Firing:
        return Firing(self.fault, self._fired_at, self._ended or time.time())

    async def arm(self) -> None:
        if self.fault.verb is None:
            await self._begin().wait()

    def awaits(self, request: Request) -> bool:
        fault = self.fault
        if self._due.is_set() or self._disarmed.is_set():
            return False
        if fault.resource not in (None, request.resource) or not self._is_in_scope(request):
            return False
        if fault.verb == "write":
            return request.verb in WRITES if fault.resource else request.is_work
        return request.verb == fault.verb or (fault.verb == "list" and request.is_streamed_list)

    def fences(self, request: Request) -> bool:
        """Between a scoped kill's moment and the kill itself, the operator must get no further write through."""
        is_due = self._scope is not None and self.fault.kind == "kill" and self._due.is_set()
        return is_due and not self._disarmed.is_set() and self._is_in_scope(request)

    async def before(self, request: Request) -> int | None:
        """For each request that it awaits. Returns the status to answer with in the server's place, if any."""
        self._under_way += 1
        if self.fault.kind in AFTER_COMMIT or self._committed + self._under_way < self.fault.nth:
            return None
        if self.fault.kind not in REFUSALS:
            await self._begin().wait()
            return None
        self._due.set()
        self._fire()
        # A conflict with no other writer behind it would be a lie: an operator may wait for that writer's event.
        if self.fault.kind == "409" and request.object_path:
            await asyncio.to_thread(self._operator.touch, request.object_path)
        if self.fault.kind == "timeout":
            await asyncio.sleep(self.fault.seconds or 1)
        self._ended = time.time()
        return _REFUSED[self.fault.kind]

    async def after(self, status: int) -> bool:
        """For each request that `before` let through. Returns whether its reply is lost."""
        self._under_way -= 1
        self._committed += status < 300
        if self.fault.kind not in AFTER_COMMIT or self._committed != self.fault.nth or self._due.is_set():
            return False
        if self.fault.kind == "kill" and self._scope is None:
            await self._begin().wait()
            return self._fired_at is not None
        self._due.set()
        self._ended = self._fire()
        return True

    def note_silence(self) -> None:
        self._silences += 1
        if self.fault.verb == SILENCE and self._silences == self.fault.nth and not self._disarmed.is_set():
            self._begin()

    async def disarm(self, timeout: float) -> Firing:
        """Wait this long for it to be due, and then until it has passed."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._due.wait(), timeout)
        self._disarmed.set()
        if self._effect:
            await self._effect
        return self.firing

    def _is_in_scope(self, request: Request) -> bool:
        return self._scope is None or self._scope in request.path.encode() or self._scope in request.body

    def _fire(self) -> float:
        self._fired_at = self._fired_at or time.time()
        return self._fired_at

    def _begin(self) -> asyncio.Event:
        """Start the effect. The event is set once it is in force."""
        self._due.set()
        if self.fault.kind == "kill":
            self.may_write.clear()
        in_force = asyncio.Event()
        self._effect = asyncio.create_task(self._take_effect(in_force))
        return in_force

    async def _take_effect(self, in_force: asyncio.Event) -> None:
        try:
            async with self._spec_waiting():
                if self.fault.kind == "kill":
                    await self._kill(in_force)
                elif self.fault.kind in ON_WATCHES:
                    await self._disturb_watch(in_force)
                else:
                    self._fire()
                    is_pause = self.fault.kind == "pause"
                    with self._watches.holding(None, lambda: None) if is_pause else contextlib.nullcontext():
                        in_force.set()
                        await asyncio.sleep(self.fault.seconds or 0)
        finally:
            self._ended = time.time()
            self.may_write.set()
            in_force.set()

    @contextlib.asynccontextmanager
    async def _spec_waiting(self) -> AsyncIterator[None]:
        """Webhooks fail closed during a restart. And no operator can keep the order of writes to different kinds
        if one of its watches lags, so only writes to that watch's own kind go on."""
        if self.fault.is_open_ended or self._scope is not None:  # Whoever armed it would wait for itself.
            yield
            return
        with await asyncio.to_thread(self._write_lock.close, self.fault.watch):
            yield

    async def _kill(self, in_force: asyncio.Event) -> None:
        def killed() -> None:
            self._fire()
            self.may_write.set()
            in_force.set()

        loop, watches = asyncio.get_running_loop(), self._watches.open_now()
        await asyncio.to_thread(self._operator.crash_operator, lambda: loop.call_soon_threadsafe(killed))
        # Such as `docker run`, whose container lives on.
        if self._fired_at and not await self._watches.await_closed(watches, _CLOSE_SECONDS):
            say("the kill ended only the command that launches the operator, whose watches are still open")
            self._fired_at = None

    async def _disturb_watch(self, in_force: asyncio.Event) -> None:
        fault, watches = self.fault, self._watches
        assert fault.watch
        began = time.time()

        def fire() -> None:
            self._fired_at = began

        with watches.holding(fault.watch, fire if fault.kind == "hold" else lambda: None):
            in_force.set()
            if fault.kind != "cut":
                await (asyncio.sleep(fault.seconds) if fault.seconds else self._disarmed.wait())
            scopes = [] if fault.kind == "hold" else watches.cut(fault.watch, expire=fault.kind == "expire")
        if scopes:
            fire()
            await watches.await_return(scopes, _RETURN_SECONDS)
        await asyncio.sleep(_ABSORB_SECONDS)
