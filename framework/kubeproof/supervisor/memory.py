"""Whether the run's memory budget has room for more environments, or more operands."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import psutil

from kubeproof.api import quantity
from kubeproof.runtime.usage import Usage, usage_of_processes

_LEAST_ENVIRONMENT_BYTES = 750e6  # What a control plane and a small operator grow to, though they start smaller.
_GROWTH = 3  # What large CRDs add to that grows with the work, as Go's heap does to three times what is live.
_GROWTH_WITH_OPERANDS = 1.5  # There is then far less work for the control plane.
_GROWTH_IN_A_TRIAL = 1.1
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class MemoryBudget:
    def __init__(self, size: str | None) -> None:
        self._size = size
        self._available = psutil.virtual_memory().available
        for limit in _CONTAINER_LIMITS:
            with contextlib.suppress(OSError, ValueError):  # There is none, or it is "max".
                self._available = min(self._available, int(limit.read_text()))

    def fits(self, wanted: int, started: int, owner_pid: int, operands: Usage) -> bool:
        """Call it in the supervisor, whose children are the `started` environments."""
        environments, others = map(_resident, _processes(owner_pid))
        surplus = max((environments - operands.resident) / started - _LEAST_ENVIRONMENT_BYTES, 0)
        each = _LEAST_ENVIRONMENT_BYTES + (_GROWTH_WITH_OPERANDS if operands.own else _GROWTH) * surplus
        return others + operands.own + wanted * each <= self._bytes

    def for_operands(self, owner_pid: int, operands: Usage) -> float:
        """What all else leaves them."""
        rest = usage_of_processes(set.union(*_processes(owner_pid))).proportional - operands.proportional
        return self._bytes - _GROWTH_IN_A_TRIAL * rest

    @property
    def _bytes(self) -> float:
        return self._available / 2 if self._size is None else float(quantity(self._size))


def _processes(owner_pid: int) -> tuple[set[psutil.Process], set[psutil.Process]]:
    """Those of the environments, and the rest of the run's."""
    supervisor, owner = psutil.Process(), psutil.Process(owner_pid)
    environments = set(supervisor.children(recursive=True))
    others = {supervisor, owner, *owner.children(recursive=True)} - environments
    return environments, others


def _resident(processes: Iterable[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):  # It has just ended.
            total += process.memory_info().rss
    return total
