"""The environments that one run of the engine has to itself."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeAlias

from kubeproof.check.execution.environment import Environment, Shared
from kubeproof.supervisor.client import Reservation

Opening: TypeAlias = "Future[Environment | None]"
"""None if the pool has no room, or the run has ended."""


class Environments:
    def __init__(self, reserve: Callable[[int, Path | None], Reservation | None], shared: Shared) -> None:
        self._reserve = reserve
        self._shared = shared
        self._open: list[Environment] = []
        self._count = 0
        self._lock = threading.Lock()

    def open(self, release: Path | None = None) -> Opening:
        """It has its place in the pool at once, and starts in the background. `release` is another build."""
        opening: Opening = Future()
        reservation, self._count = self._reserve(self._count, release), self._count + 1

        def begin() -> None:
            try:
                opening.set_result(self._begin(reservation) if reservation else None)
            except Exception as error:
                opening.set_exception(error)

        threading.Thread(target=begin, name="environments", daemon=True).start()
        return opening

    def close(self) -> None:
        self._shared.stopping.set()
        with self._lock:
            environments, self._open = self._open, []
        for each in environments:
            each.close()

    def _begin(self, reservation: Reservation) -> Environment | None:
        try:
            environment = Environment(reservation, self._shared)
        except Exception:
            reservation.release()
            raise
        with self._lock:
            if not self._shared.stopping.is_set():
                self._open.append(environment)
                return environment
        environment.close()
        return None
