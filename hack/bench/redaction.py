"""What it costs to keep secrets out of a failure."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import PROGRAMS, Broken

CONFTEST = """
import os, pathlib, time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    global began
    began = time.process_time()
    return (yield)

def pytest_runtest_logreport(report):
    if report.when == "call" and "the planned failure" in report.longreprtext:
        pathlib.Path("seconds").write_text(str(time.process_time() - began))

def pytest_kubeproof_after_failure(dump):
    line = "I0102 15:04:05.{0:06} controller.go:42] waiting for the pod {0:06} to be ready...\\n"
    dump.attach("big.log", "".join(map(line.format, range(int(os.environ["LOG_BYTES"]) // len(line.format(0))))))
"""
SPEC = """
import base64, os, random

def test_it(kube):
    chance = random.Random(0)
    for number in range(int(os.environ["COUNT"])):
        data = {"tls.key": base64.encodebytes(chance.randbytes(27 * 57)).decode()}
        kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"s{number}"}, "stringData": data})
    assert not kube.namespace, "the planned failure"
"""


def redaction() -> Iterator[Figure]:
    """pytest's CPU time for a spec that creates Secrets of 27 lines and fails, until its dump and report are made."""
    Path("conftest.py").write_text(CONFTEST)
    Path("test_it.py").write_text(SPEC)
    yield Figure("100 Secrets", [_seconds(100, 0)], "s", at_most=2)
    yield Figure("1,000 Secrets", [_seconds(1000, 0)], "s", at_most=10)
    yield Figure("One Secret, and a 10 MB log of lines that end in `...`", [_seconds(1, 10**7)], "s", at_most=5)


def _seconds(count: int, log_bytes: int) -> float:
    figure = Path("seconds")
    figure.unlink(missing_ok=True)
    sizes = {"COUNT": str(count), "LOG_BYTES": str(log_bytes)}
    done = subprocess.run([PROGRAMS / "pytest"], capture_output=True, text=True, env=os.environ | sizes)
    if not figure.exists():
        raise Broken(f"the spec did not reach its planned failure\n{done.stdout}{done.stderr}")
    return float(figure.read_text())
