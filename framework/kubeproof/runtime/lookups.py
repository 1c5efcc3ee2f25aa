"""A name server that knows no name. It tells which ones a pod wanted, as many a program retries them in silence."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable

_HEADER = 12
_NO_SUCH_NAME = b"\x85\x83\x00\x01" + bytes(6)  # The flags of that answer, one question, and no records.
_REPEAT_SECONDS = 1


class Lookups:
    def __init__(self, listener: socket.socket, tell: Callable[[bytes], None]) -> None:
        self._listener = listener
        self._tell = tell
        threading.Thread(target=self._serve, name="lookups", daemon=True).start()

    def stop(self) -> None:
        with contextlib.suppress(OSError):  # It is not connected, but its reader wakes all the same.
            self._listener.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        told: dict[bytes, float] = {}
        with self._listener:
            while (received := self._listener.recvfrom(512))[1]:
                query, sender = received
                labels, end = [], _HEADER
                while end < len(query) and (length := query[end]):
                    labels.append(query[end + 1 : (end := end + 1 + length)])
                # A resolver tries each name with several endings, so the first two labels stand for them all.
                now, start = time.monotonic(), b".".join(labels[:2])
                told = {each: at for each, at in told.items() if now - at < _REPEAT_SECONDS}
                if start not in told:
                    told[start] = now
                    name = b".".join(labels).decode("latin-1")
                    self._tell(
                        f"kubeproof: the pod looked up {name!a}, which only a real cluster could resolve\n".encode()
                    )
                with contextlib.suppress(OSError):  # The pod is gone.
                    self._listener.sendto(query[:2] + _NO_SUCH_NAME + query[_HEADER : end + 5], sender)
