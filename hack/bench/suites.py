"""Whole suites, with the memory and processor time of all their processes."""

import os
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.usage import usage_of
from kubeproof.targets.target import load_target, locate_target


def all_suites() -> Iterator[Figure]:
    """`kubeproof run` from start to exit, with seeds 1 to 5. Memory and CPU are sampled twice a second.

    With KUBEPROOF_BASELINE, a checkout of 0.2.0 that has its own .nox/dev, the two take turns.
    """
    baseline, runs, earlier = os.environ.get("KUBEPROOF_BASELINE"), [], []
    for seed in range(1, 6):
        runs.append(usage_of(f"--seed={seed}"))
        if baseline:
            earlier.append(usage_of(f"--seed={seed}", "--out=earlier", programs=Path(baseline, ".nox/dev/bin")))
    yield (ours := Figure("All four suites", [run.seconds for run in runs], "s"))
    yield Figure("Their peak memory", [run.gigabytes for run in runs], "GB", at_most=3)
    yield Figure("Their processor time", [run.cpu.total() for run in runs], "s")
    for name, _ in runs[0].cpu.most_common(8):
        yield Figure(f"  of it in {name}", [run.cpu[name] for run in runs], "s")
    if baseline:
        yield (theirs := Figure("The baseline", [run.seconds for run in earlier], "s"))
        yield Figure("Its processor time", [run.cpu.total() for run in earlier], "s")
        yield Figure("This version takes", [ours.value / theirs.value], "times as long", at_most=0.7)


def one_environment() -> Iterator[Figure]:
    """All four suites once with a pool of one."""
    run = usage_of("--seed=1", "--memory=0")
    yield Figure(f"All four suites, in {run.gigabytes:.2f} GB", [run.seconds], "s")


def each_suite() -> Iterator[Figure]:
    """`kubeproof run SUITE` from start to exit, once."""
    for suite in load_target(locate_target("bundled")).file.suites:
        yield Figure(suite, [usage_of(suite, "--seed=1").seconds], "s")


def workers() -> Iterator[Figure]:
    """All four suites once with each -n, to choose its default."""
    for count in (4, 6, 8):
        run = usage_of(f"-n{count}", "--seed=1")
        yield Figure(f"With -n {count}, in {run.gigabytes:.2f} GB", [run.seconds], "s")
