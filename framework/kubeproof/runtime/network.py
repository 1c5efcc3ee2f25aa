"""The supervisor's side of the agent: a network in which pods reach each other and the sockets that we open there."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, TypeAlias

from kubeproof.errors import ClusterError
from kubeproof.runtime.bubblewrap import AS_ROOT_OF_A_NETWORK, WHOLE_MACHINE
from kubeproof.system.processes import Child, poll

Line: TypeAlias = "Connection[Any, Any]"
NAME_SERVER = "169.254.1.53"
_SOCKET = "pod"  # Short, as a socket's whole path must be.
_IP_FREEBIND = 15


class PodNetwork:
    def __init__(self, bwrap: Path, folder: Path) -> None:
        self._bwrap = bwrap
        self._folder = folder
        self._address = str(folder / _SOCKET)
        self._hold: Line | None = None

    def launch(self, registry: Path, on_exit: Callable[[str], None]) -> None:
        agent = [sys.executable, "-P", "-m", "kubeproof.runtime.agent", self._address]
        command: list[str | Path] = [self._bwrap, *AS_ROOT_OF_A_NETWORK, *WHOLE_MACHINE, *agent]
        log = self._folder / "pod-network.log"
        self._agent = Child("the pods' network", command, log=log, registry=registry, cwd=self._folder, on_exit=on_exit)

    def await_launch(self, seconds: float) -> None:
        def is_held() -> bool:
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                self._hold = self._hold or Client(self._address, "AF_UNIX")
            return bool(self._hold or self._agent.exit_report)

        if not poll(is_held, seconds) or not self._hold:
            raise ClusterError(self._agent.exit_report or f"the pods' network was not up after {seconds:g} s")

    def close(self) -> None:
        self._agent.stop()

    def connect(self, address: str, port: int, timeout: float) -> socket.socket:
        made = self._socket()
        try:
            made.settimeout(timeout)
            made.connect((address, port))
        except OSError:
            made.close()
            raise
        return made

    def listen(self, address: str, port: int) -> socket.socket:
        made = self._socket()
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        made.bind((address, port))
        made.listen(4096)
        return made

    def listen_for_lookups(self) -> socket.socket:
        made = self._socket(socket.SOCK_DGRAM)
        made.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        made.bind((NAME_SERVER, 53))
        return made

    def add_pod(self, uid: str, address: str) -> Line:
        """Its network namespace lasts until the line is closed."""
        line = self._ask("pod", uid, address)
        _answer(line)
        return line

    def start_process(self, uid: str, program: Path, options: list[str], command: list[str]) -> tuple[int, Line, int]:
        """Its pid, the line on which its exit status will come, and a pipe with its output."""
        line, (readable, writable) = self._ask("process", uid, str(program), options, command), os.pipe()
        send_handle(line, writable, 0)
        os.close(writable)
        return _answer(line), line, readable

    def _socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        with self._ask("socket", int(kind)) as line:
            _answer(line)
            return socket.socket(fileno=recv_handle(line))

    def _ask(self, *request: object) -> Line:
        line = Client(self._address, "AF_UNIX")
        line.send(request)
        return line


def _answer(line: Line) -> Any:
    if isinstance(answer := line.recv(), Exception):
        line.close()
        raise ClusterError(f"the pods' network failed: {answer}")
    return answer
