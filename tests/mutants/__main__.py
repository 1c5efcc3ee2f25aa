"""Run each mutant's specs against it: python -m tests.mutants [PATTERN], matched against SUITE/NAME."""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubeproof_reports.results import Results
from tests.mutants.mutant import mutants_by_suite

# Many bugs show only as a wait that ends, and the control spec shows that this is time enough.
TIMEOUTS = ["--timeout=reaction=4", "--timeout=pod_start=12", "--timeout=garbage_collection=8"]


def objections(suite, mutant):
    """How the run differed from what the mutant predicts."""
    expected = {**mutant.fails, mutant.control: None}
    focus = "^(" + "|".join(map(re.escape, expected)) + ")$"
    with tempfile.TemporaryDirectory() as scratch:
        options = [f"--target={mutant.plant(Path(scratch))}", f"--focus={focus}", f"--out={scratch}/out", *TIMEOUTS]
        done = subprocess.run(
            [sys.executable, "-m", "kubeproof", "run", suite, *options], capture_output=True, text=True
        )
        if done.returncode not in (0, 1):
            return [f"the run ended with status {done.returncode}:\n{done.stdout}{done.stderr}"]
        specs = Results.load(Path(scratch, "out/results.json")).specs
    found = []
    for spec_id, shown in expected.items():
        results = [spec for spec in specs if spec_id in (spec.id, spec.id.partition("[")[0])]
        if not results:
            found.append(f"{spec_id} did not run")
        for spec in results:
            if spec.outcome != ("passed" if shown is None else "failed"):
                found.append(f"{spec.id} ended as {spec.outcome}\n{spec.message or ''}")
            elif shown and shown not in spec.message:
                found.append(f"{spec.id} failed without showing {shown!r}:\n{spec.message}")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    chosen = [
        (suite, mutant)
        for suite, mutants in mutants_by_suite().items()
        for mutant in mutants
        if re.search(options.pattern, f"{suite}/{mutant.name}")
    ]
    missed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for (suite, mutant), found in zip(chosen, pool.map(lambda each: objections(*each), chosen), strict=True):
            verdict = "MISSED" if found else "caught"
            print(
                f"{verdict}  {suite}/{mutant.name}: by {', '.join(mutant.fails)}; control {mutant.control}", flush=True
            )
            for objection in found:
                print("    " + objection.replace("\n", "\n    "))
            missed += bool(found)
    print(f"mutants: {len(chosen) - missed} passed, {missed} failed")
    return 1 if missed or not chosen else 0


sys.exit(main())
