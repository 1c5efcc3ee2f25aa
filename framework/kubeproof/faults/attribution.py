"""Telling which spec a request is for. All of it runs in the proxy's event loop."""

import asyncio
import contextlib
import re
from collections import OrderedDict
from collections.abc import Iterator

from kubeproof.faults.fault import SILENCE_SECONDS
from kubeproof.faults.injection import Injection
from kubeproof.faults.journal import Journal
from kubeproof.faults.request import Request
from kubeproof.faults.traffic import RequestLog, Traffic

_TOKEN = re.compile(rb"[0-9a-f]{12}")
_TOKENS_REMEMBERED = 4096


class SpecTraffic:
    """One spec's share of the traffic, and its faults."""

    def __init__(self, alone: bool) -> None:
        self.alone = alone
        self.log = RequestLog()
        self.injections: list[Injection] = []
        self._writing = 0
        self._wrote = asyncio.Event()
        self._silences = 0
        self._is_silent = False
        self._countdown: asyncio.TimerHandle | None = None

    def note_event(self, resource: str) -> None:
        self.log.watched.add(resource)
        if self._countdown:
            self._start_countdown()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        if self._is_silent:  # No event prompted this write, so a timer did.
            self.log.timers.append(self._silences)
        self._is_silent = False
        self._writing += 1
        try:
            yield
        finally:
            self._writing -= 1
            self._wrote.set()
            self._start_countdown()

    async def settled(self, quiet: float, timeout: float, at_least: dict[str, int]) -> Traffic:
        """The traffic, once the operator has reached these counts and then written nothing for a while."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while True:
                    self._wrote.clear()
                    is_busy = self._writing or any(self.log.counts[key] < count for key, count in at_least.items())
                    await asyncio.wait_for(self._wrote.wait(), None if is_busy else quiet)
        return self.log.traffic()

    def _start_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
        self._is_silent = False
        self._countdown = asyncio.get_running_loop().call_later(SILENCE_SECONDS, self._note_silence)

    def _note_silence(self) -> None:
        if not self._writing:
            self._silences += 1
            self._is_silent = True
            for injection in self.injections:
                injection.note_silence()


class TrafficBySpec:
    def __init__(self) -> None:
        self.journal = Journal()
        """Of all requests, whichever spec they are for."""
        self._is_starting = False
        self._open: dict[bytes, SpecTraffic] = {}
        self._closed: OrderedDict[bytes, None] = OrderedDict()

    def __getitem__(self, token: str) -> SpecTraffic:
        return self._open[token.encode()]

    @contextlib.contextmanager
    def operator_starting(self) -> Iterator[None]:
        self._is_starting = True
        try:
            yield
        finally:
            self._is_starting = False

    def open(self, token: str, alone: bool, module: str | None = None) -> None:
        """Until the spec ends, it also has the requests for its module's objects."""
        self._open[token.encode()] = SpecTraffic(alone)
        if module:
            self._open[module.encode()] = self[token]

    def close(self, token: str) -> None:
        ended = self._open.pop(token.encode())
        self._open |= {module: SpecTraffic(False) for module, traffic in self._open.items() if traffic is ended}
        self._closed[token.encode()] = None
        if len(self._closed) > _TOKENS_REMEMBERED:
            self._closed.popitem(last=False)

    def owner(self, request: Request) -> SpecTraffic | None:
        """A spec's token is in the name of its namespaces and nodes, and in a label on all that it creates.

        A request that bears none belongs to a spec that has the operator to itself, unless the operator is starting.
        """
        for text in (f"{request.path} {request.query}".encode(), request.body):
            for token in _TOKEN.findall(text):
                if token in self._open or token in self._closed:
                    return self._open.get(token)
        return None if self._is_starting else next((spec for spec in self._open.values() if spec.alone), None)

    def note_events(self, resource: str, events: list[bytes]) -> None:
        for token, spec in self._open.items():
            if any(token in event for event in events):
                spec.note_event(resource)

    def is_left_over(self, event: bytes) -> bool:
        """Whether it is about an object of a spec that has ended."""
        is_current = any(token in event for token in self._open)
        return not is_current and any(token in self._closed for token in _TOKEN.findall(event))
