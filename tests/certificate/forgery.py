"""Changing a bundle as a forger would."""

import hashlib
import json
from contextlib import contextmanager
from pathlib import Path

import yaml

SAMPLE = Path(__file__).with_name("sample-v1")
"""Written by a real `kubeproof certify` of 0.1.0. Every later release must accept it as it is."""
SAMPLE_KEY = SAMPLE.with_suffix(".pem")
FOUR_SUITES = SAMPLE.with_name("four-suites-v1")
"""Likewise, and it names every catalogue of 0.1.0."""
OF_0_2_0 = SAMPLE.with_name("broadcastjob-0.2.0")
"""As 0.2.0 wrote it."""
REJECTED = 6


class Bundle:
    def __init__(self, folder):
        self.folder = folder

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text)

    @contextmanager
    def results(self):
        results = json.loads((self.folder / "results.json").read_text())
        yield results
        (self.folder / "results.json").write_text(json.dumps(results))

    @contextmanager
    def report(self):
        report = yaml.safe_load((self.folder / "conformance.yaml").read_text())
        yield report
        (self.folder / "conformance.yaml").write_text(yaml.safe_dump(report))

    def recompute_checksums(self):
        files = [file for file in self.folder.iterdir() if not file.name.startswith((".", "SHA256SUMS"))]
        lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(files)]
        (self.folder / "SHA256SUMS").write_text("".join(lines))


def spec_in(results, id):
    return next(spec for spec in results["specs"] if spec["id"] == id)
