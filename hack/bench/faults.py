"""How many faults fit in the default budget."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import PROGRAMS, ROOT, Broken
from kubeproof.settings import SUITE_FAULT_SECONDS
from kubeproof_reports.results import Results


def faults() -> Iterator[Figure]:
    """`kubeproof run broadcastjob --faults --seed=1` against Kruise, which needs KRUISE_MANAGER and KRUISE_CONFIG.

    With KUBEPROOF_BASELINE, a checkout of 0.1.0 that has its own .nox/dev, the same is then run there.
    """
    if "KRUISE_MANAGER" not in os.environ:
        raise Broken("KRUISE_MANAGER and KRUISE_CONFIG are not set")
    seconds, trials, findings = _campaign(PROGRAMS, ROOT)
    yield Figure("From start to exit", [seconds], "s", at_most=SUITE_FAULT_SECONDS)
    yield Figure(f"With findings in {findings}", [trials], "trials")
    if baseline := os.environ.get("KUBEPROOF_BASELINE"):
        seconds, earlier, findings = _campaign(Path(baseline, ".nox/dev/bin"), Path(baseline))
        yield Figure(f"The baseline, in {seconds:.0f} s, with findings in {findings}", [earlier], "trials")
        yield Figure("More trials by", [trials / earlier], "times", at_least=4)


def _campaign(programs: Path, checkout: Path) -> tuple[float, int, str]:
    target, began = checkout / "fixtures/targets/kruise.yaml", time.monotonic()
    command = [programs / "kubeproof", "run", "broadcastjob", "--faults", "--seed=1", "--out=out", f"--target={target}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise Broken(done.stdout + done.stderr)
    seconds, specs = time.monotonic() - began, Results.load(Path("out/results.json")).specs
    findings = [f"{spec.id} ({trial.fault})" for spec in specs for trial in spec.trials if trial.outcome == "finding"]
    return seconds, sum(len(spec.trials) for spec in specs), ", ".join(findings) or "no spec"
