"""A process in a pod's network, with its output."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path

import psutil

from kubeproof.runtime.network import PodNetwork

_LONGEST_LINE = 2**16
_KILLED = 128 + signal.SIGKILL


class Process:
    def __init__(
        self,
        network: PodNetwork,
        pod_uid: str,
        command: tuple[Path, list[str], list[str]],
        on_line: Callable[[bytes], None],
        on_exit: Callable[[], None] = lambda: None,
    ) -> None:
        """`command` is a program, its options if it is bubblewrap, and its arguments."""
        self.exit_code: int | None = None
        """Set once all its output has been handed on."""
        self.ended = threading.Event()
        pid, self._line, self._output = network.start_process(pod_uid, *command)
        self._outer: psutil.Process | None = None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._outer = psutil.Process(pid)
        threading.Thread(target=self._follow, args=(on_line, on_exit), name="container", daemon=True).start()

    @property
    def program(self) -> psutil.Process | None:
        """bubblewrap starts an init process, whose first child this is."""
        return _first_child(_first_child(self._outer))

    def terminate(self) -> None:
        if program := self.program:
            with contextlib.suppress(psutil.Error):
                program.terminate()
        else:
            self.kill()

    def kill(self) -> None:
        """The init process takes everything in its namespace with it."""
        with contextlib.suppress(psutil.Error):
            if self.exit_code is None and (victim := _first_child(self._outer) or self._outer):
                victim.kill()

    def _follow(self, on_line: Callable[[bytes], None], on_exit: Callable[[], None]) -> None:
        code: int = _KILLED
        with os.fdopen(self._output, "rb") as output:
            while line := output.readline(_LONGEST_LINE):
                on_line(line)
        with self._line, contextlib.suppress(EOFError, OSError):  # The agent has gone, and its processes with it.
            code = self._line.recv()
        self.exit_code = 128 - code if code < 0 else code
        self.ended.set()
        on_exit()


def _first_child(process: psutil.Process | None) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        return min(process.children() if process else [], key=lambda child: child.create_time(), default=None)
    return None
