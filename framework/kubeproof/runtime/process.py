"""A process in a pod's network."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from kubeproof.runtime.command import Command
from kubeproof.runtime.network import PodNetwork

_LONGEST_LINE = 2**16
_KILLED = 128 + signal.SIGKILL


class Process:
    def __init__(self, network: PodNetwork, pod_uid: str, command: Command, streams: Sequence[int]) -> None:
        """`streams` are its standard input, output and error."""
        self.program: Future[int | None] = Future()
        """Of a container: its program's pid as the agent knows it, or None if it never ran."""
        self.exit: Future[int] = Future()
        for each in (self.program, self.exit):
            each.set_running_or_notify_cancel()  # Whoever gives up waiting must not cancel them.
        self._line = network.start_process(pod_uid, command, streams)
        self._sending = threading.Lock()
        threading.Thread(target=self._follow, name="process", daemon=True).start()

    def signal(self, number: int = signal.SIGKILL) -> None:
        with self._sending, contextlib.suppress(OSError):  # It has ended.
            self._line.send(int(number))

    def _follow(self) -> None:
        code: int = _KILLED
        with contextlib.suppress(EOFError, OSError):  # The agent has gone, and its processes with it.
            self.program.set_result(self._line.recv())
            code = self._line.recv()
        with self._sending:
            self._line.close()
        if not self.program.done():
            self.program.set_result(None)
        self.exit.set_result(code)


class LoggedProcess(Process):
    """Without input, and with all its output handed on by lines."""

    def __init__(
        self,
        network: PodNetwork,
        pod_uid: str,
        command: Command,
        on_line: Callable[[bytes], None],
        on_exit: Callable[[], None] = lambda: None,
    ) -> None:
        self.exit_code: int | None = None
        """Set once all its output has been handed on."""
        self.ended = threading.Event()
        readable, writable = os.pipe()
        self._output = os.fdopen(readable, "rb")
        with open(os.devnull, "rb") as nothing, os.fdopen(writable, "wb"):  # noqa: PTH123
            super().__init__(network, pod_uid, command, (nothing.fileno(), writable, writable))
        threading.Thread(target=self._read, args=(on_line, on_exit), name="container", daemon=True).start()

    def _read(self, on_line: Callable[[bytes], None], on_exit: Callable[[], None]) -> None:
        with self._output:
            while line := self._output.readline(_LONGEST_LINE):
                on_line(line)
        self.exit_code = self.exit.result()
        self.ended.set()
        on_exit()
