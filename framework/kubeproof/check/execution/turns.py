"""Once the operator has exited, new specs reach it one at a time, so that the next exit has one suspect."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from kubeproof.check.execution.copies import Copy

_STILL_SECONDS = 0.2  # Between two requests of one reconcile.
_EXIT_SHOWS_WITHIN = 0.7


class Turns:
    def __init__(self, last_request: Callable[[], float]) -> None:
        self.holder: Copy | None = None
        self._last_request = last_request
        self._lock = threading.Lock()

    def take(self, copy: Copy) -> bool:
        """False if it is another's for now."""
        if is_free := self._lock.acquire(timeout=_STILL_SECONDS):
            self.holder = copy
        return is_free

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """After `take`. A turn that ends with an exception stays the suspect."""
        try:
            yield
            self.holder = None
        finally:
            self._lock.release()

    def has_survived(self, copy: Copy, since: float) -> bool:
        """Whether the operator has been through the copy since then, and has outlived that."""
        last = copy.requests[-1].at if copy.requests else 0
        return last > since and (
            self._last_request() > last + _STILL_SECONDS or time.time() > last + _EXIT_SHOWS_WITHIN
        )
