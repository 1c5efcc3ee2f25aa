"""The supervisor's side of the agent: a network in which pods reach each other and the sockets that we open there."""

import contextlib
import socket
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

from kubeproof.errors import ClusterError
from kubeproof.runtime import users
from kubeproof.runtime.bubblewrap import AS_ROOT_OF_A_NETWORK, WHOLE_MACHINE
from kubeproof.runtime.command import Command
from kubeproof.runtime.usage import Usage
from kubeproof.system.processes import Child, poll

Line: TypeAlias = "Connection[Any, Any]"
P = ParamSpec("P")
T = TypeVar("T")
NAME_SERVER = "169.254.1.53"
_SOCKET = "pod"  # Short, as a socket's whole path must be.
_IP_FREEBIND = 15


class PodNetwork:
    def __init__(self, bwrap: Path, folder: Path) -> None:
        self.storage = folder / "volumes"
        """What is in it only the agent sees."""
        self.why_one_user: str | None = None
        """Set if the agent has no ids but root."""
        self._bwrap = bwrap
        self._folder = folder
        self._address = str(folder / _SOCKET)
        self._hold: Line | None = None

    def launch(self, registry: Path, on_exit: Callable[[str], None]) -> None:
        self.storage.mkdir()
        pause, agent = users.Pause(), [sys.executable, "-P", "-m", "kubeproof.runtime.agent", self._address]
        options = [
            *AS_ROOT_OF_A_NETWORK,
            "--unshare-pid",
            "--as-pid-1",
            *pause.options,
            *WHOLE_MACHINE,
            "--tmpfs",
            str(self.storage),
        ]
        self._agent = Child(
            "the pods' network",
            [self._bwrap, *options, *agent],
            log=self._folder / "pod-network.log",
            registry=registry,
            cwd=self._folder,
            on_exit=on_exit,
            descriptors=pause.descriptors,
        )
        with pause.first_process() as pid:
            self.why_one_user = users.map_ours(pid) if pid else None

    def await_launch(self, seconds: float) -> None:
        def is_held() -> bool:
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                self._hold = self._hold or Client(self._address, "AF_UNIX")
            return bool(self._hold or self._agent.exit_report)

        if not poll(is_held, seconds) or not self._hold:
            raise ClusterError(self._agent.exit_report or f"the pods' network was not up after {seconds:g} s")

    def close(self) -> None:
        self._agent.stop()

    def connect(self, address: str, port: int, timeout: float, inside: str | None = None) -> socket.socket:
        """From the node, or from inside the pod with that uid."""
        made = self._socket(socket.SOCK_STREAM, inside, None)
        try:
            made.settimeout(timeout)
            made.connect((address, port))
        except OSError:
            made.close()
            raise
        return made

    def listen(
        self, address: str, port: int, *, kind: int = socket.SOCK_STREAM, only_for: str | None = None
    ) -> socket.socket:
        """One that is only for the pod with that uid comes before any other at this address."""
        made = self._socket(kind, None, only_for)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        made.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        made.bind((address, port))
        if kind == socket.SOCK_STREAM:
            made.listen(4096)
        return made

    def add_pod(self, uid: str, address: str) -> Line:
        """Its network namespace lasts until the line is closed."""
        line = self._ask("pod", uid, address)
        _answer(line)
        return line

    def cut_off(self, uid: str) -> Line:
        """From all other pods, until `reconnect` is given the line."""
        line = self._ask("cut", uid)
        _answer(line)
        return line

    def reconnect(self, line: Line) -> None:
        with line, contextlib.suppress(EOFError, OSError):
            line.send(None)
            line.recv()

    def with_files(self, function: Callable[P, T], *arguments: P.args, **_: P.kwargs) -> T:
        """Have the agent call a function of `storage`."""
        with self._ask("files", function.__name__, *arguments) as line:
            return cast(T, _answer(line))

    def usage(self, programs: list[int]) -> Usage:
        with self._ask("usage", programs, self.storage) as line:
            return cast(Usage, _answer(line))

    def start_process(self, uid: str, command: Command, streams: Sequence[int]) -> Line:
        """As in `Agent.process`."""
        line = self._ask("process", uid, command)
        for each in streams:
            send_handle(line, each, 0)
        _answer(line)
        return line

    def _socket(self, kind: int, inside: str | None, only_for: str | None) -> socket.socket:
        with self._ask("socket", int(kind), inside, only_for) as line:
            if isinstance(error := line.recv(), OSError):  # That pod is gone.
                raise error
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
