"""Whole suites, with the memory and processor time of all their processes."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from hack.bench.figure import Figure
from hack.bench.running import PROGRAMS, Broken
from kubeproof.targets.target import load_target, locate_target


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float
    """The peak of the summed resident memory, in which shared pages count once for each process."""
    cpu: Counter[str]
    """Seconds, by program."""


def all_suites() -> Iterator[Figure]:
    """`kubeproof run` from start to exit, with seeds 1 to 5. Memory and CPU are sampled twice a second."""
    runs = [usage_of(f"--seed={seed}") for seed in range(1, 6)]
    yield Figure("All four suites", [run.seconds for run in runs], "s", at_most=60)
    yield Figure("Their peak memory", [run.gigabytes for run in runs], "GB", at_most=3)
    yield Figure("Their processor time", [run.cpu.total() for run in runs], "s")
    for name, _ in runs[0].cpu.most_common(8):
        yield Figure(f"  of it in {name}", [run.cpu[name] for run in runs], "s")
    alone = usage_of("--seed=1", "--memory=0")
    yield Figure(f"Once with a pool of one, in {alone.gigabytes:.2f} GB", [alone.seconds], "s")


def each_suite() -> Iterator[Figure]:
    """`kubeproof run SUITE` from start to exit, once."""
    for suite in load_target(locate_target("bundled")).file.suites:
        yield Figure(suite, [usage_of(suite, "--seed=1").seconds], "s")


def workers() -> Iterator[Figure]:
    """All four suites once with each -n, to choose its default."""
    for count in (4, 6, 8):
        run = usage_of(f"-n{count}", "--seed=1")
        yield Figure(f"With -n {count}, in {run.gigabytes:.2f} GB", [run.seconds], "s")


def usage_of(*arguments: str) -> Usage:
    began, peak, used, status = time.monotonic(), 0, {}, None
    with Path("output").open("w") as output:
        run = psutil.Popen([PROGRAMS / "kubeproof", "run", "--out=out", *arguments], stdout=output, stderr=output)
    while status is None:
        resident = 0
        for process in (run, *run.children(recursive=True)):
            with contextlib.suppress(psutil.Error, IndexError):
                resident += process.memory_info().rss
                used[process.pid] = (_role(process), sum(process.cpu_times()[:2]))
        peak = max(peak, resident)
        with contextlib.suppress(psutil.TimeoutExpired):
            status = run.wait(0.5)
    if status:
        raise Broken(Path("output").read_text())
    cpu: Counter[str] = Counter()
    for name, seconds in used.values():
        cpu[name] += seconds
    return Usage(time.monotonic() - began, peak / 1e9, cpu)


def _role(process: psutil.Process) -> str:
    command = process.cmdline()
    if "-m" in command:
        return command[command.index("-m") + 1]
    return "xdist's workers" if "-c" in command or "pytest-xdist" in command[0] else process.name()
