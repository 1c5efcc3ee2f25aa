"""A user's folder, and kubeproof run in it as a user would."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil

from kubeproof.api import Client, Connection
from kubeproof.system.processes import poll
from kubeproof_reports.results import Results

ROOT = Path(__file__).parent.parent
PATIENCE = 240


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def expect(self, status, *texts):
        __tracebackhide__ = True
        assert self.status == status, self.output
        for text in texts:
            assert text in self.output, self.output
        assert "Traceback (most recent" not in self.output, self.output
        return self


class Project:
    """Runs find kept clusters, and keep their private files, under `scratch`, which stands in for /tmp."""

    def __init__(self, folder, scratch):
        self.folder = folder
        self.scratch = scratch
        self.out = folder / "out"
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "KUBECONFIG"))
        }
        self.env = inherited | {"TMPDIR": str(scratch), "COLUMNS": "200", "PYTHONPATH": str(ROOT)}
        self.patience = PATIENCE
        self.python = sys.executable

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def start(self, module, *arguments):
        return subprocess.Popen(
            [self.python, "-m", module, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def kubeproof(self, *arguments):
        return finish(self.start("kubeproof", *arguments), self.patience)

    def pytest(self, *arguments):
        return finish(self.start("pytest", "-pno:cacheprovider", "-pno:hypothesispytest", *arguments))

    def run(self, *arguments):
        return self.kubeproof("run", f"--out={self.out}", *arguments)

    def start_run(self, *arguments):
        return self.start("kubeproof", "run", f"--out={self.out}", *arguments)

    def cluster_up(self, *arguments):
        """Returns the kubeconfig's path."""
        return Path(self.kubeproof("cluster", "up", *arguments).expect(0).stdout.removesuffix("\n"))

    @property
    def results(self):
        return Results.load(self.out / "results.json")

    @property
    def specs(self):
        """By conformance id, or else by the test's name."""
        return {spec.id.rpartition("::")[2]: spec for spec in self.results.specs}

    @property
    def outcomes(self):
        return {name: spec.outcome for name, spec in self.specs.items()}

    def await_file(self, name, process):
        """A spec in the other process says with a file that it has got somewhere."""
        assert poll(lambda: (self.folder / name).exists() or process.poll() is not None, PATIENCE)
        assert (self.folder / name).exists(), finish(process).output
        return self.folder / name

    def processes(self):
        """All that descend from a run here, whoever their parent now is."""
        every = psutil.process_iter(["environ", "status"])
        return [
            process
            for process in every
            if (process.info["environ"] or {}).get("TMPDIR") == str(self.scratch)
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def run_folders(self):
        return sorted(self.scratch.glob("kubeproof-run-*"))


def finish(process, patience=PATIENCE):
    stdout, stderr = process.communicate(timeout=patience)
    return Finished(process.returncode, stdout, stderr)


def client_for(kubeconfig):
    return Client(Connection(kubeconfig))
