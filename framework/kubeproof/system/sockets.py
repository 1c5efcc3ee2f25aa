"""Passing connections on, with a thread for each."""

import contextlib
import socket
import threading
from collections.abc import Callable


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Until the listener is shut down."""

    def handle_and_close(connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            handle(connection)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=handle_and_close, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, name="accept", daemon=True).start()


def shut(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)  # Ends the thread that waits on it.
    listener.close()


def splice(near: socket.socket, far: socket.socket) -> None:
    """Copy both ways until both have ended, and close `far`."""

    def copy(source: socket.socket, destination: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                destination.sendall(data)
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_WR)

    with far:
        for each in (near, far):
            each.settimeout(None)
            if each.family != socket.AF_UNIX:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=copy, args=(far, near), daemon=True)
        back.start()
        copy(near, far)
        back.join()
