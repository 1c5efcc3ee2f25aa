"""Trials that run side by side share each restart of the operator, which must not fall into any other's midst."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field


@dataclass
class Wish:
    is_kill: bool = False
    while_stopped: Callable[[], object] | None = None
    at: float = field(default_factory=time.time)
    done: Future[None] = field(default_factory=Future)


class Restarts:
    def __init__(self, restart: Callable[[list[Wish]], None]) -> None:
        self.running = 0
        """How many trials there are."""
        self.waiting: list[Wish] = []
        self.is_under_way = False
        self._restart = restart
        self._lock = threading.Lock()

    def enter(self) -> bool:
        """False during a restart."""
        with self._lock:
            self.running += not self.is_under_way
            return not self.is_under_way

    def leave(self) -> None:
        with self._lock:
            self.running -= 1
        self._restart_if_all_wait()

    def join(self, wish: Wish) -> None:
        """Returns after the restart, which comes once every trial has either asked for one or ended."""
        with self._lock:
            self.waiting.append(wish)
        self._restart_if_all_wait()
        wish.done.result()

    def _restart_if_all_wait(self) -> None:
        with self._lock:
            if not self.waiting or len(self.waiting) < self.running or self.is_under_way:
                return
            wishes, self.waiting, self.is_under_way = self.waiting, [], True
        error = None
        try:
            self._restart(wishes)
        except Exception as raised:
            error = raised
        self.is_under_way = False
        for wish in wishes:
            if error:
                wish.done.set_exception(error)
            else:
                wish.done.set_result(None)
