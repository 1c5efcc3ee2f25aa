"""The agent's start of one process, which may be a container."""

import contextlib
import os
import signal
import subprocess
import time
from typing import Any

import psutil

from kubeproof.runtime import users
from kubeproof.runtime.command import Command


class Launched:
    def __init__(self, command: Command, streams: list[int]) -> None:
        self._is_its_own_init = "--as-pid-1" in command.options
        self._init: psutil.Process | None = None
        self._program: psutil.Process | None = None
        # bubblewrap may stay as the container's first process, whose variables the program can read.
        env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        given: dict[str, Any] = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True), env=env)
        if command.options:
            self._start_container(command, given)
        else:
            self._process = subprocess.Popen([command.program, *command.arguments], **given)

    def await_program(self) -> int | None:
        """Until then it is bubblewrap that runs, and not the container. None if that has ended first."""
        with contextlib.suppress(psutil.Error):
            while self._init and not self._program and self._process.poll() is None:
                candidates = [self._init] if self._is_its_own_init else self._init.children()
                self._program = next((each for each in candidates if not _is_like(each, self._process.pid)), None)
                time.sleep(0 if self._program else 0.005)  # Nothing tells of an exec.
        return self._program.pid if self._program else None

    def wait(self) -> int:
        code = self._process.wait()
        return 128 - code if code < 0 else code

    def signal(self, number: int) -> None:
        """The first process takes everything in its namespace with it."""
        with contextlib.suppress(psutil.Error):
            if self._program and number != signal.SIGKILL:
                self._program.send_signal(number)
            elif self._init:
                self._init.kill()
            elif self._process.poll() is None:
                for each in psutil.Process(self._process.pid).children(recursive=True):
                    each.kill()

    def _start_container(self, command: Command, given: dict[str, Any]) -> None:
        pause, program = users.Pause(pauses=command.user is not None), command.program
        if user := command.user:
            os.fchown(given["stdout"], user.uid, -1)  # Or it could not open /dev/stdout.
            # That user may not get through the folders above bubblewrap's own.
            given |= {"cwd": program.parent.parent, "env": {"LD_LIBRARY_PATH": "lib"}}
            given |= {"user": user.uid, "group": user.gid, "extra_groups": user.groups}
            program = program.relative_to(program.parent.parent)
        with os.fdopen(os.memfd_create("options"), "w+b") as hidden:
            hidden.write(b"".join(os.fsencode(each) + b"\0" for each in (*command.options, *pause.options)))
            hidden.seek(0)
            line = [str(program), "--args", str(hidden.fileno()), "--", *command.arguments]
            self._process = subprocess.Popen(line, pass_fds=[hidden.fileno(), *pause.descriptors], **given)
        with pause.first_process() as pid, contextlib.suppress(psutil.NoSuchProcess):
            if pid and user:
                users.map_all(pid)
            self._init = psutil.Process(pid) if pid else None


def _is_like(process: psutil.Process, other: int) -> bool:
    return process.cmdline() in ([], psutil.Process(other).cmdline())
