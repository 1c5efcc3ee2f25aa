"""Run the scenarios on kind, and rewrite kind.json. The arguments are those of `kubeproof run`, such as --focus."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from kubeproof_reports.results import Results
from tests.fidelity.conftest import RECORDED

RUNS = 3


def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        out = Path("reports/runs/record_kind")
        command = ["kubeproof", "run", RECORDED.parent, "--cluster=kind", "-n12", f"--repeat={RUNS}", f"--out={out}"]
        environment = os.environ | {"KUBEPROOF_RECORD_IN": folder}
        status = subprocess.run([sys.executable, "-m", *command, *arguments], env=environment).returncode
        runs = {}
        for name, sequences in (json.loads(file.read_text()) for file in Path(folder).iterdir()):
            runs.setdefault(name, []).append(sequences)
    if runs:
        is_whole = not status and not any(each.startswith(("--focus", "--skip")) for each in arguments)
        earlier = {} if is_whole or not RECORDED.exists() else json.loads(RECORDED.read_text())["scenarios"]
        scenarios = earlier | {name: variants_of(each) for name, each in runs.items()}
        kubernetes = Results.load(out / "results.json").environment.kubernetes
        RECORDED.write_text(
            json.dumps({"kubernetes": kubernetes, "scenarios": scenarios}, indent=1, sort_keys=True) + "\n"
        )
    return status


def variants_of(runs):
    aspects = {aspect for run in runs for aspect in run}
    return {aspect: sorted({run.get(aspect) for run in runs}, key=str) for aspect in aspects}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
