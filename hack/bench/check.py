"""How much `kubeproof check` judges within its budget."""

import os
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import PROGRAMS, Broken
from hack.bench.usage import Usage, usage_of
from kubeproof.check.tally import NO_TIME
from kubeproof_reports.results import Results

_VERDICTS = (0, 1, 5)
_OF_OPERANDS = ("OP-16", "OP-25", "OP-40", "OP-41", "OP-42", "OP-43", "OP-44")


def check_minute() -> Iterator[Figure]:
    """`kubeproof check --budget=60 --memory=3G --seed=1`, once with each target file in the folder KUBEPROOF_CORPUS."""
    for target in _targets():
        used, results = _check(target, PROGRAMS, "--budget=60")
        rules = (spec for spec in results.specs if not (spec.cases and spec.cases.tried))
        untried = [spec.id for spec in rules if NO_TIME in (spec.reason or "")]
        yield from _costs(target, used, 60)
        yield Figure(
            f"{target.stem}, left untried ({', '.join(untried) or 'none'})", [len(untried)], "rules", at_most=0
        )
        yield Figure(f"{target.stem}, judged", [_judged(results)], "cases")


def check_cases() -> Iterator[Figure]:
    """`kubeproof check --memory=3G --seed=1`, once with each target file in the folder KUBEPROOF_CORPUS.

    With KUBEPROOF_BASELINE, a checkout of 0.2.0 that has its own .nox/dev, each is then run there too.
    """
    for target in _targets():
        used, results = _check(target, PROGRAMS)
        yield from _costs(target, used, 300)
        yield Figure(f"{target.stem}, judged", [_judged(results)], "cases")
        if baseline := os.environ.get("KUBEPROOF_BASELINE"):
            used, earlier = _check(target, Path(baseline, ".nox/dev/bin"))
            yield Figure(f"{target.stem}, judged by the baseline in {used.seconds:.0f} s", [_judged(earlier)], "cases")
            yield Figure(f"{target.stem}, more cases by", [_judged(results) / _judged(earlier)], "times", at_least=3)


def check_operands() -> Iterator[Figure]:
    """`kubeproof check --memory=4G --seed=1`, once with each target file in KUBEPROOF_CORPUS, for real operands."""
    for target in _targets():
        used, results = _check(target, PROGRAMS, "--memory=4G")
        left = [spec.id for spec in results.specs if spec.id in _OF_OPERANDS and not (spec.cases and spec.cases.judged)]
        yield Figure(f"{target.stem}, from start to exit", [used.seconds], "s", at_most=600)
        yield Figure(f"{target.stem}, peak memory", [used.gigabytes], "GB")
        yield Figure(f"{target.stem}, not judged ({', '.join(left) or 'none'})", [len(left)], "rules", at_most=0)
        yield Figure(f"{target.stem}, judged", [_judged(results)], "cases")


def _targets() -> list[Path]:
    folder = os.environ.get("KUBEPROOF_CORPUS")
    if not folder or not (targets := sorted(Path(folder).glob("*.yaml"))):
        raise Broken("KUBEPROOF_CORPUS names no folder of target files")
    return targets


def _check(target: Path, programs: Path, *options: str) -> tuple[Usage, Results]:
    out = Path(f"out-{len([*Path().glob('out-*')])}")  # Or an earlier run's findings would be replayed first.
    arguments = (f"--target={target}", f"--out={out}", "--memory=3G", "--seed=1", *options)
    used = usage_of(*arguments, command="check", wanted=_VERDICTS, programs=programs)
    return used, Results.load(out / "results.json")


def _costs(target: Path, used: Usage, budget: int) -> Iterator[Figure]:
    yield Figure(f"{target.stem}, from start to exit", [used.seconds], "s", at_most=1.1 * budget)
    yield Figure(f"{target.stem}, peak memory", [used.gigabytes], "GB", at_most=3)


def _judged(results: Results) -> int:
    """0.2.0 counts no cases, but has one step for each."""
    if counted := [spec.cases.judged for spec in results.specs if spec.cases]:
        return sum(counted)
    titles = (step.title for spec in results.specs for step in spec.steps)
    return sum(title.endswith(": passed") or ": failed: " in title for title in titles)
