"""Runs as root of namespaces of its own, and does there what the supervisor cannot do from outside.

Each connection makes one request, and what it made lasts as long as the connection. The first connection is the
supervisor's hold on the agent itself. It is process 1 to every container, so none outlives it.
"""

import contextlib
import ctypes
import itertools
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Listener
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from pyroute2 import IPRoute

from kubeproof.runtime import storage
from kubeproof.runtime.command import Command
from kubeproof.runtime.launching import Launched

Peer: TypeAlias = "Connection[Any, Any]"
_GATEWAY = "169.254.1.1"
_LOOPBACK = 1
_CLONE_NEWNET = 0x40000000
_NO_SUID_DEVICES_OR_PROGRAMS = 2 | 4 | 8
_PATIENCE = 120


class _Pod(NamedTuple):
    link: str
    inside: ThreadPoolExecutor
    """A thread in its network namespace, which the processes and sockets that it makes inherit."""


class Agent:
    def __init__(self) -> None:
        # bubblewrap's own /proc has covers, with which no container could mount one.
        _call("mount", b"proc", b"/proc", b"proc", _NO_SUID_DEVICES_OR_PROGRAMS, None)
        os.umask(0o022)
        self._namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        self._numbers = itertools.count()
        self._pods: dict[str, _Pod] = {}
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

    def socket(self, peer: Peer, kind: int, inside: str | None, only_for: str | None) -> None:
        """The last two are pods' uids."""
        made = (
            self._pods[inside].inside.submit(socket.socket, type=kind).result() if inside else socket.socket(type=kind)
        )
        with made:
            if only_for:
                made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self._pods[only_for].link.encode())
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
            self._pods[uid] = _Pod(link, inside)
            try:
                peer.send(None)
                peer.recv()
            finally:
                del self._pods[uid]

    def cut(self, peer: Peer, uid: str) -> None:
        """Until the connection ends, nothing that this pod sends reaches another. It still reaches the agent."""
        switch = Path(f"/proc/sys/net/ipv4/conf/{self._pods[uid].link}/forwarding")
        switch.write_text("0")
        try:
            peer.send(None)
            peer.recv()
        finally:
            with contextlib.suppress(FileNotFoundError):  # The pod is gone.
                switch.write_text("1")

    def files(self, peer: Peer, function: str, *arguments: object) -> None:
        peer.send(getattr(storage, function)(*arguments))

    def usage(self, peer: Peer, programs: list[int], volumes: Path) -> None:
        from kubeproof.runtime.usage import usage_of  # Its start does not wait for psutil.

        peer.send(usage_of(programs, volumes))

    def process(self, peer: Peer, uid: str, command: Command) -> None:
        """Takes three streams, and later signals. Answers that it has begun, its program's pid, and its exit status."""
        streams = [recv_handle(peer) for _ in range(3)]
        try:
            launched = self._pods[uid].inside.submit(Launched, command, streams).result()
        finally:
            for each in streams:
                os.close(each)

        def answer() -> None:
            with contextlib.suppress(OSError):
                peer.send(launched.await_program())
                peer.send(launched.wait())

        peer.send(None)
        (answering := threading.Thread(target=answer, daemon=True)).start()
        try:
            while True:
                launched.signal(peer.recv())
        finally:
            answering.join()

    def _enter_new_namespace(self, link: str, address: str) -> None:
        _call("unshare", _CLONE_NEWNET)  # os.unshare came with Python 3.12.
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")  # As containerd 2 does.
        with IPRoute() as network:
            network.link("add", ifname="eth0", kind="veth", peer={"ifname": link, "net_ns_fd": self._namespace})
            [index] = network.link_lookup(ifname="eth0")
            network.addr("add", index=index, address=address, prefixlen=32)
            for each in (_LOOPBACK, index):
                network.link("set", index=each, state="up")
            network.route("add", dst=f"{_GATEWAY}/32", oif=index, scope="link")
            network.route("add", dst="0.0.0.0/0", gateway=_GATEWAY)


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def main(address: str) -> None:
    # A shell ignores these for a job in the background, and every container would inherit that.
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(ignored, lambda *_: None)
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
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
