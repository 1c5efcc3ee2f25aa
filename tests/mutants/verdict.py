"""Run the specs against one planted bug, and compare how they end with what it predicts."""

import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from kubeproof_reports.results import Results
from tests.mutants.catalogue import instances
from tests.mutants.mutant import Mutant

# Many bugs show only as a wait that ends, and the control spec shows that this is time enough.
TIMEOUTS = ["--timeout=reaction=4", "--timeout=pod_start=12", "--timeout=garbage_collection=8"]
_WHOLE_SUITE = threading.Lock()


class BrokenRun(Exception):
    """It gave no verdict on its specs."""


@dataclass(frozen=True)
class Verdict:
    suite: str
    mutant: Mutant
    failed: list[str]
    """The specs that failed as predicted, while the control passed."""
    objections: list[str]
    """How the runs differed from the prediction. Empty if the bug was caught."""

    @property
    def word(self):
        return "MISSED" if self.objections else "caught"


def try_bug(suite, mutant, spec_ids):
    focus = "--focus=^(" + "|".join(map(re.escape, [*mutant.fails, mutant.control])) + ")$"
    fault = [f"--fault={mutant.fault}", f"--timeout-scale={mutant.timeout_scale}"] if mutant.fault else []
    with tempfile.TemporaryDirectory() as scratch:
        target = mutant.plant(Path(scratch))
        try:
            without_fault = _run_whole(suite, target, Path(scratch, "whole")) if fault else None
            results = _run(suite, target, Path(scratch, "aimed"), focus, *TIMEOUTS, *fault)
            of_tests = [*_try_regression_tests(mutant, target, results, Path(scratch))]
        except BrokenRun as error:
            return Verdict(suite, mutant, [], [str(error)])
    verdict = judge(suite, mutant, spec_ids, results, without_fault)
    return replace(verdict, objections=verdict.objections + of_tests)


def _try_regression_tests(mutant, target, results, scratch):
    """The test that comes with a rule's first finding must fail with the bug, and pass without it."""
    for spec in (spec for spec in results.values() if spec.findings):
        [test] = (scratch / "aimed" / spec.findings[0].folder).glob("test_*.py")
        folder = scratch / spec.id
        fixed = replace(mutant, edits=[]).plant(folder)
        for when, each, wanted in (("with", target, "failed"), ("without", fixed, "passed")):
            [result] = _run(str(test), each, folder / when).values()
            if result.outcome != wanted:
                ending = f"{spec.id}'s regression test ended as {result.outcome} {when} the bug"
                yield f"{ending}\n{result.message or ''}\n{test.read_text()}"


def judge(suite, mutant, spec_ids, results, without_fault=None):
    """The results are by spec id: those of the aimed run and, for a bug with a fault, of the whole suite without it."""
    controls = instances(mutant.control, spec_ids) or [mutant.control]
    of_control = [f"the control {found}" for each in controls if (found := _objection(each, results))]
    aimed = {
        spec_id: _objection(spec_id, results, shown, mutant.outcome)
        for name, shown in mutant.fails.items()
        for spec_id in instances(name, spec_ids) or [name]
    }
    objections = [*filter(None, aimed.values()), *of_control]
    if mutant.fault:
        objections += [f"without the fault, {found}" for each in spec_ids if (found := _objection(each, without_fault))]
    failed = [] if of_control else [spec_id for spec_id, objection in aimed.items() if not objection]
    return Verdict(suite, mutant, failed, objections)


def _objection(spec_id, results, shown=None, outcome="failed"):
    """Why the spec did not fail with this text or, given none, did not pass."""
    spec = results.get(spec_id)
    if spec is None:
        return f"{spec_id} did not run"
    if spec.outcome != ("passed" if shown is None else outcome):
        return f"{spec_id} ended as {spec.outcome}\n{spec.message or spec.reason or ''}".rstrip()
    if shown and shown not in (spec.message or spec.reason):
        return f"{spec_id} failed without showing {shown!r}\n{spec.message or spec.reason}"
    return None


def _run_whole(suite, target, out):
    """With the usual timeouts, as it is meant to pass. One fills the processor, so only one runs at a time."""
    with _WHOLE_SUITE:
        return _run(suite, target, out, "--memory=0")


def _run(suite, target, out, *options):
    command = [sys.executable, "-m", "kubeproof", "run", suite, f"--target={target}", f"--out={out}", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not (out / "results.json").exists():
        raise BrokenRun(f"the run ended with status {done.returncode}\n{done.stdout}{done.stderr}")
    return {spec.id: spec for spec in Results.load(out / "results.json").specs}
