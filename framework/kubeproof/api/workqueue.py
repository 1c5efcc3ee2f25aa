"""A queue of keys for level-triggered work."""

import heapq
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

_FIRST_BACKOFF = 0.01
_LONGEST_BACKOFF = 10.0


class WorkQueue(Generic[K]):
    """Calls `work` once for any number of waiting requests for a key, and never for one key in two threads.

    `work` returns the seconds after which it wants the key again, or None. If it raises, `on_error` is told
    and the key comes back after a pause that doubles with each failure in a row.
    """

    def __init__(self, work: Callable[[K], float | None], on_error: Callable[[K, Exception], None]) -> None:
        self._work = work
        self._on_error = on_error
        self._changed = threading.Condition()
        self._ready: deque[K] = deque()
        self._wanted: set[K] = set()
        self._working: set[K] = set()
        self._timers: list[tuple[float, int, K]] = []
        self._due: dict[K, float] = {}
        self._tiebreak = itertools.count()
        self._failures: dict[K, int] = {}
        self._threads: list[threading.Thread] = []
        self._stopped = False

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: K, after: float = 0) -> None:
        with self._changed:
            due = time.monotonic() + after
            if after <= 0:
                self._want(key)
            elif due < self._due.get(key, float("inf")):
                self._due[key] = due
                heapq.heappush(self._timers, (due, next(self._tiebreak), key))
                self._changed.notify_all()

    def start(self, workers: int) -> None:
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def stop(self, timeout: float = 5) -> None:
        """Take no more keys, and let the work in hand finish."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _want(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._working:
                self._ready.append(key)
                self._changed.notify()

    def _take(self) -> K | None:
        with self._changed:
            while not self._stopped:
                while self._timers and self._timers[0][0] <= time.monotonic():
                    due, _, key = heapq.heappop(self._timers)
                    if self._due.get(key) == due:
                        del self._due[key]
                        self._want(key)
                if self._ready:
                    key = self._ready.popleft()
                    self._wanted.remove(key)
                    self._working.add(key)
                    return key
                self._changed.wait(min(self._timers[0][0] - time.monotonic(), 3600) if self._timers else None)
            return None

    def _serve(self) -> None:
        while (key := self._take()) is not None:
            try:
                again = self._work(key)
                self._failures.pop(key, None)
            except Exception as error:
                self._on_error(key, error)
                failures = self._failures[key] = self._failures.get(key, 0) + 1
                again = min(_FIRST_BACKOFF * 2 ** min(failures - 1, 20), _LONGEST_BACKOFF)
            with self._changed:
                self._working.remove(key)
                if key in self._wanted:
                    self._ready.append(key)
                    self._changed.notify()
            if again is not None:
                self.add(key, after=again)
