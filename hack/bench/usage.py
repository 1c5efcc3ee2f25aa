"""The time, memory and processor time of one command, with all its processes."""

import contextlib
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import psutil

from hack.bench.running import PROGRAMS, Broken

_OWN_ROLES = ("kubeproof", "pytest", "kubeproof.supervisor", "xdist's workers")


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float
    """The peak of the summed resident memory, in which shared pages count once for each process."""
    own_gigabytes: float
    """The same without the control plane and the operator."""
    cpu: Counter[str]
    """Seconds, by program."""


def usage_of(*arguments: str, command: str = "run", wanted: Collection[int] = (0,), programs: Path = PROGRAMS) -> Usage:
    """`wanted` are the exit statuses with which the figures count."""
    began, peak, own_peak, used, status = time.monotonic(), 0, 0, {}, None
    with Path("output").open("w") as output:
        run = psutil.Popen([programs / "kubeproof", command, "--out=out", *arguments], stdout=output, stderr=output)
    while status is None:
        resident: Counter[str] = Counter()
        for process in (run, *run.children(recursive=True)):
            with contextlib.suppress(psutil.Error, IndexError):
                resident[role := _role(process)] += process.memory_info().rss
                used[process.pid] = (role, sum(process.cpu_times()[:2]))
        peak = max(peak, resident.total())
        own_peak = max(own_peak, sum(resident[role] for role in _OWN_ROLES))
        with contextlib.suppress(psutil.TimeoutExpired):
            status = run.wait(0.5)
    if status not in wanted:
        raise Broken(Path("output").read_text())
    cpu: Counter[str] = Counter()
    for name, seconds in used.values():
        cpu[name] += seconds
    return Usage(time.monotonic() - began, peak / 1e9, own_peak / 1e9, cpu)


def _role(process: psutil.Process) -> str:
    command = process.cmdline()
    if "-m" in command:
        return command[command.index("-m") + 1]
    return "xdist's workers" if "-c" in command or "pytest-xdist" in command[0] else process.name()
