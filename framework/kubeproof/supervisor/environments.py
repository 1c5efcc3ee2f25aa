"""The pool's environments, each started when it is first asked for."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.runtime.usage import Usage
from kubeproof.settings import Settings
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.memory import MemoryBudget
from kubeproof.supervisor.secrecy import Secrecy


class Environments:
    def __init__(self, folder: RunFolder, secrecy: Secrecy) -> None:
        self.started: list[Environment] = []
        self._folder = folder
        self._secrecy = secrecy
        self._settings = Settings(**folder.read("settings"))
        self._budget = MemoryBudget(self._settings.memory)
        self._is_full = bool(folder.read("eager"))  # Whoever keeps a cluster means to look at that one.
        self._lock = threading.Lock()
        self._starts: list[Future[Environment]] = [Future()]
        self._asked: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._asked.put(0)
        self._releases: dict[int, Path | None] = {}
        self._exits: list[ExitStack] = []

    def close(self) -> None:
        """All at once, as each waits for its operator to exit."""
        with ThreadPoolExecutor() as threads:
            list(threads.map(ExitStack.close, self._exits))

    def get(self, number: int, release: Path | None = None) -> Environment:
        """Waits for its start, and raises what that raised. One that has yet to start does so with that release."""
        with self._lock:
            self._releases.setdefault(number, release)
            while len(self._starts) <= number:
                self._asked.put(len(self._starts))
                self._starts.append(Future())
        return self._starts[number].result()

    def has_room(self, count: int) -> bool:
        owner = self._folder.living("owner")
        may_grow = not self._is_full and self.started and self.started[0].can_be_copied
        fits = may_grow and owner and self._budget.fits(count, len(self.started), owner.pid, self._operands())
        self._is_full = not fits
        return not self._is_full

    def memory_for_operands(self, owner_pid: int) -> float:
        return self._budget.for_operands(owner_pid, self._operands())

    def _operands(self) -> Usage:
        every = [each.operand_usage() for each in self.started]
        return Usage(*map(sum, zip(*every, strict=True)))

    def start_next(self, on_error: Callable[[Exception, int], None]) -> None:
        """Call it in the main thread, where a signal unwinds even a start in progress."""
        try:
            number = self._asked.get(timeout=0.1)  # A signal that another thread receives does not end a longer wait.
        except queue.Empty:
            return
        folder, settings = self._folder, replace(self._settings, cluster="local") if number else self._settings
        path = folder.path / str(number + 1) if number else folder.path
        self._exits.append(exits := ExitStack())
        report, is_kept = lambda error: on_error(error, number), bool(folder.read("eager"))
        setup = EnvironmentSetup(folder.run, settings, path, folder.children, exits, report, is_kept=is_kept)
        setup = replace(setup, is_for_own_suites=bool(folder.read("own_suites")))
        try:
            path.mkdir(exist_ok=True)
            environment = Environment(setup, self._secrecy, self._releases.get(number) if number else None)
            if is_kept:
                environment.run_operator()
        except Exception as error:
            self._starts[number].set_exception(error)
        else:
            self.started.append(environment)
            self._starts[number].set_result(environment)
