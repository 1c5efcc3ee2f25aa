"""Child processes that can be found and ended even after their parent was killed."""

import contextlib
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from kubeproof.errors import ClusterError
from kubeproof.system.environment import Changes, changed

LONGEST_LOG_MIB = 1024
"""Of one process. One that logs in a tight loop would fill the disk."""


@dataclass(frozen=True)
class Identity:
    """A pid and when it started, since a pid alone is soon reused."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> Self:
        # Counted from boot, so that setting the clock does not make a live process look like another.
        return cls(pid, psutil.Process(pid).create_time() - psutil.boot_time())

    @classmethod
    def parse(cls, text: str) -> Self:
        pid, _, started = text.partition("@")
        return cls(int(pid), float(started))

    def __str__(self) -> str:
        return f"{self.pid}@{self.started:.2f}"

    def is_alive(self) -> bool:
        try:
            same = abs(Identity.of(self.pid).started - self.started) < 1.5
            return same and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def kill_group(self) -> None:
        if self.is_alive():
            _signal_group(self.pid, signal.SIGKILL)
            poll(lambda: not self.is_alive(), 10)


class Child:
    """A process in a group of its own, noted in `registry` for as long as it runs."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path,
        registry: Path,
        cwd: Path,
        env: Changes | None = None,
        on_exit: Callable[[str], None] = lambda _: None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.exit_report: str | None = None
        """How it ended and its last lines, once it has ended unasked."""
        self._name = name
        self._log = log
        self._stopping = False
        self._has_flooded = False
        self._ended = threading.Event()
        with log.open("ab") as output:
            self._log_start = output.tell()
            try:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=cwd,
                    env=changed(env),
                    start_new_session=True,
                    pass_fds=descriptors,
                )
            except OSError as error:
                raise ClusterError(f"cannot start {name}: {command[0]}: {error.strerror}") from None
        self._note = registry / str(Identity.of(self._process.pid))
        self._note.touch()
        threading.Thread(target=self._await_exit, args=(on_exit,), name=f"await {name}", daemon=True).start()
        threading.Thread(target=self._limit_log, name=f"limit {name}", daemon=True).start()

    def output(self) -> str:
        return read_from(self._log, self._log_start)

    def stop(self, grace: float = 0) -> None:
        """End it, with SIGTERM first if it is given some grace."""
        self._stopping = True
        for sent, timeout in ((signal.SIGTERM, grace), (signal.SIGKILL, 10)):
            if timeout and not self._ended.is_set():
                _signal_group(self._process.pid, sent)
                self._ended.wait(timeout)

    def _limit_log(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            while not self._ended.wait(1):
                if self._log.stat().st_size - self._log_start > LONGEST_LOG_MIB << 20:
                    self._has_flooded = True
                    _signal_group(self._process.pid, signal.SIGKILL)

    def _await_exit(self, on_exit: Callable[[str], None]) -> None:
        code = self._process.wait()
        _signal_group(self._process.pid, signal.SIGKILL)  # Whatever it started goes with it.
        self._note.unlink(missing_ok=True)
        if not self._stopping:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            if self._has_flooded:
                how = f"was stopped, as it had logged more than {LONGEST_LOG_MIB} MiB"
            self.exit_report = f"{self._name} {how}{last_lines(self.output())}"
        self._ended.set()
        if self.exit_report:
            on_exit(self.exit_report)


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Changes | None = None,
    seconds: float = 900,
) -> bytes:
    """Run a command to its end and return its standard output."""
    shown = shlex.join([Path(command[0]).name, *map(str, command[1:])])
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=cwd,
            env=changed(env),
            timeout=seconds,
        )
    except OSError as error:
        raise ClusterError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"`{shown}` did not end within {seconds:g} s") from None
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise ClusterError(f"`{shown}` exited with status {done.returncode}{last_lines(output)}")
    return done.stdout


def poll(is_done: Callable[[], object], seconds: float, every: float = 0.02) -> bool:
    """Wait for something that sends no event, such as a port opening."""
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def read_from(log: Path, offset: int, limit: int = 8 * 2**20) -> str:
    """A log from an offset on; only its end if that is more than `limit` bytes."""
    with log.open("rb") as file:
        file.seek(max(offset, log.stat().st_size - limit))
        return file.read().decode(errors="replace")


def last_lines(output: str, count: int = 8) -> str:
    """The end of a sentence that quotes a program's output."""
    lines = [line[:300] for line in output.splitlines() if line.strip()][-count:]
    return "; its last lines:\n" + "\n".join(f"  | {line}" for line in lines) if lines else " and printed nothing"


def _signal_group(pid: int, sent: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, sent)
