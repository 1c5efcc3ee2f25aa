"""Time `kubeproof run`, with the memory and CPU of all its processes: measure.py [--runs N] [RUN_ARGUMENTS]."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil


def role(process: psutil.Process) -> str:
    command = process.cmdline()
    if "-m" in command:
        return command[command.index("-m") + 1]
    return "xdist workers" if "-c" in command or "pytest-xdist" in command[0] else process.name()


def measure(arguments: list[str], out: Path) -> tuple[int, float, int, Counter[str]]:
    """The exit status, the seconds, the peak of the summed resident memory, and CPU seconds by program."""
    began, peak, used = time.monotonic(), 0, {}
    with (out / "output").open("w") as output:
        run = psutil.Popen([sys.executable, "-m", "kubeproof", "run", f"--out={out}", *arguments], stdout=output)
    while True:
        resident = 0
        for process in (run, *run.children(recursive=True)):
            with contextlib.suppress(psutil.Error, IndexError):
                resident += process.memory_info().rss
                used[process.pid] = (role(process), sum(process.cpu_times()[:2]))
        peak = max(peak, resident)
        with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            status = run.wait(0.25)
            break
    cpu: Counter[str] = Counter()
    for name, seconds in used.values():
        cpu[name] += seconds
    return status, time.monotonic() - began, peak, cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--runs", type=int, default=10)
    options, arguments = parser.parse_known_args()
    times, failures = [], 0
    for seed in range(1, options.runs + 1):
        with tempfile.TemporaryDirectory() as out:
            status, seconds, peak, cpu = measure([f"--seed={seed}", *arguments], Path(out))
            if status:
                failures += 1
                print(Path(out, "output").read_text())
        busiest = ", ".join(f"{name} {spent:.1f}" for name, spent in cpu.most_common(8))
        print(f"seed {seed}: status {status}, {seconds:.1f} s, {peak / 1e6:.0f} MB; CPU seconds: {busiest}", flush=True)
        times.append(seconds)
    print(f"{failures} of {len(times)} failed; median {statistics.median(times):.1f} s, slowest {max(times):.1f} s")
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main())
