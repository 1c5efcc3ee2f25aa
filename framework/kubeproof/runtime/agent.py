"""Runs in a user and a network namespace of its own, and does there what the supervisor cannot do from outside.

Each connection makes one request, and what it made lasts as long as the connection. The first connection is the
supervisor's hold on the agent itself, so nothing outlives the supervisor.
"""

import contextlib
import ctypes
import itertools
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Listener
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, TypeAlias

from pyroute2 import IPRoute

Peer: TypeAlias = "Connection[Any, Any]"
_GATEWAY = "169.254.1.1"
_LOOPBACK = 1
_CLONE_NEWNET = 0x40000000
_PATIENCE = 120


class Agent:
    def __init__(self) -> None:
        self._namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        self._numbers = itertools.count()
        self._pods: dict[str, ThreadPoolExecutor] = {}
        """A thread in each pod's network namespace, which the processes that it starts inherit."""
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        with IPRoute() as network:
            network.link("set", index=_LOOPBACK, state="up")
            # Every address but a pod's is this namespace's own: we can listen at any, and the rest refuse at once.
            network.route("add", dst="0.0.0.0/0", oif=_LOOPBACK, type="local", scope="host", table=254)

    def serve(self, peer: Peer) -> None:
        with peer, contextlib.suppress(EOFError, ConnectionError):
            request, *arguments = peer.recv()
            try:
                getattr(self, request)(peer, *arguments)
            except (EOFError, ConnectionError):
                raise
            except Exception as error:
                peer.send(OSError(f"{type(error).__name__}: {error}"))

    def socket(self, peer: Peer, kind: int) -> None:
        with socket.socket(type=kind) as made:
            peer.send(None)
            send_handle(peer, made.fileno(), 0)

    def pod(self, peer: Peer, uid: str, address: str) -> None:
        link = f"pod{next(self._numbers)}"
        with ThreadPoolExecutor(1) as inside:
            inside.submit(self._enter_new_namespace, link, address).result()
            with IPRoute() as network:
                [index] = network.link_lookup(ifname=link)
                network.addr("add", index=index, address=_GATEWAY, prefixlen=32)
                network.link("set", index=index, state="up")
                network.route("replace", dst=f"{address}/32", oif=index, scope="link")
            self._pods[uid] = inside
            try:
                peer.send(None)
                peer.recv()
            finally:
                del self._pods[uid]

    def process(self, peer: Peer, uid: str, program: str, options: list[str], command: list[str]) -> None:
        """Answers with the pid, and later with the exit status. `options` reach bubblewrap unseen by `ps`."""
        with os.fdopen(recv_handle(peer), "wb") as output, os.fdopen(os.memfd_create("options"), "w+b") as hidden:
            hidden.write(b"".join(os.fsencode(each) + b"\0" for each in options))
            hidden.seek(0)
            line = [program, *(("--args", str(hidden.fileno())) if options else ()), *command]
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            # bubblewrap stays as the container's first process, whose variables the program can read.
            env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
            start = self._pods[uid].submit(
                lambda: subprocess.Popen(line, pass_fds=[hidden.fileno()], env=env, **streams)
            )
            process = start.result()
        peer.send(process.pid)
        peer.send(process.wait())

    def _enter_new_namespace(self, link: str, address: str) -> None:
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):  # os.unshare came with Python 3.12.
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")  # As containerd 2 does.
        with IPRoute() as network:
            network.link("add", ifname="eth0", kind="veth", peer={"ifname": link, "net_ns_fd": self._namespace})
            [index] = network.link_lookup(ifname="eth0")
            network.addr("add", index=index, address=address, prefixlen=32)
            for each in (_LOOPBACK, index):
                network.link("set", index=each, state="up")
            network.route("add", dst=f"{_GATEWAY}/32", oif=index, scope="link")
            network.route("add", dst="0.0.0.0/0", gateway=_GATEWAY)


def main(address: str) -> None:
    agent, listener = Agent(), Listener(address, "AF_UNIX", backlog=128)
    unclaimed = threading.Timer(_PATIENCE, os._exit, [1])
    unclaimed.start()
    hold = listener.accept()
    unclaimed.cancel()

    def accept() -> None:
        while True:
            threading.Thread(target=agent.serve, args=(listener.accept(),), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    hold.poll(None)
    os._exit(0)  # Every container dies with its parent.


if __name__ == "__main__":
    main(sys.argv[1])
