"""Trials that run side by side, a thread each."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


class Batch:
    def __init__(self, size: int) -> None:
        self.size = self._running = size
        self._lock = threading.Lock()
        self._waiting: list[tuple[Callable[[], object], Future[object]]] = []

    def together(self, action: Callable[[], object]) -> object:
        """Once every trial that is still running has come here, the first one's action is done for them all."""
        with self._lock:
            self._waiting.append((action, done := Future[object]()))
        self._act_if_all_wait()
        return done.result()

    def leave(self) -> None:
        with self._lock:
            self._running -= 1
        self._act_if_all_wait()

    def _act_if_all_wait(self) -> None:
        with self._lock:
            if not self._waiting or len(self._waiting) < self._running:
                return
            waiting, self._waiting = self._waiting, []
        try:
            result = waiting[0][0]()
        except BaseException as error:
            for _, done in waiting:
                done.set_exception(error)
        else:
            for _, done in waiting:
                done.set_result(result)
