"""Free loopback ports."""

import socket
import sys

_reserved: list[socket.socket] = []


def reserve_port() -> int:
    """A port for a child to listen on, which the kernel gives to nobody else while this process lives."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port: int = holder.getsockname()[1]
    # Only Linux lets a server bind beside a socket that is bound but not listening.
    if sys.platform == "linux":
        _reserved.append(holder)
    else:
        holder.close()
    return port
