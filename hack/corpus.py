"""Run `kubeproof check` with each target file of a folder, and print one table. Further options go to `check`."""

import argparse
import subprocess
import sys
from pathlib import Path

from kubeproof_reports.findings import headline_of
from kubeproof_reports.results import BadResults, Results

_HEADINGS = (
    "Target",
    "Verdict",
    "Seconds",
    "Rules judged",
    "Barely",
    "Cases judged",
    "Findings",
    "Advice",
    "Seen once",
)


def main(arguments: list[str]) -> int:
    """The status is 1 if a run gave no verdict on its operator. Findings are what a corpus is expected to have."""
    parser = argparse.ArgumentParser(prog="python -m hack.corpus", description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("reports/runs/corpus"), help="it gets a folder for each run")
    options, further = parser.parse_known_args(arguments)
    targets = sorted(each for each in options.folder.glob("*") if each.suffix in (".yaml", ".yml"))
    if not targets:
        parser.error(f"{options.folder} has no target file")
    runs = {target.name: _check(target, options.out / target.name, further) for target in targets}
    print(table_of(runs))
    has_verdict = (
        isinstance(run, Results) and run.verdict in ("passed", "failed", "inconclusive") for run in runs.values()
    )
    return 0 if all(has_verdict) else 1


def table_of(runs: dict[str, Results | str]) -> str:
    """A run that left no results is given as its last words."""
    rows, details = [_HEADINGS], []
    for name, run in runs.items():
        if isinstance(run, str):
            rows.append((name, "no results", *"-" * (len(_HEADINGS) - 2)))
            details.append(f"{name}: {run}")
            continue
        rows.append((name, run.verdict, f"{run.seconds:.0f}", *_counts(run)))
        details += [f"{name}: {run.reason}"] if run.reason else []
        found = (each for spec in run.specs for each in spec.findings if each.kind == "finding")
        details += [f"{name}: {headline_of(each)}" for each in found]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*lines, "", *details])


def _counts(run: Results) -> list[str]:
    every = [spec.cases for spec in run.specs if spec.cases]
    kinds = [each.kind for spec in run.specs for each in spec.findings]
    return [
        f"{sum(each.judged > 0 for each in every)} of {run.selected}",
        str(sum(each.is_barely_tried for each in every)),
        f"{sum(each.judged for each in every)} of {sum(each.total for each in every)}",
        *(str(kinds.count(kind)) for kind in ("finding", "advice", "unconfirmed")),
    ]


def _check(target: Path, out: Path, further: list[str]) -> Results | str:
    print(f"checking {target.name}", file=sys.stderr, flush=True)
    results = out / "results.json"
    earlier = results.read_bytes() if results.exists() else None
    command = [sys.executable, "-m", "kubeproof", "check", f"--target={target}", f"--out={out}", *further]
    done = subprocess.run(command, capture_output=True, text=True)
    last_words = (done.stdout + done.stderr).strip().rpartition("\n")[2]
    try:
        run = Results.load(results)
    except BadResults:
        return last_words
    return last_words if results.read_bytes() == earlier else run


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
