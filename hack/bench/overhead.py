"""What kubeproof itself costs."""

import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import cluster_up, measured_by, output_of, seconds_of, whole_test_seconds

ONE_TEST = """
def test_it(kube):
    made = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}})
    kube.eventually(made).exists()
"""
# Starts to time once pytest itself is imported, as the noise of a whole process is larger than the plugin.
TIMED_SESSION = """
import sys, time, pytest
began = time.perf_counter()
status = pytest.main(sys.argv[1:])
print(time.perf_counter() - began)
sys.exit(status)
"""


def empty_spec() -> Iterator[Figure]:
    """200 tests that take `kube` and do nothing, in one process; setup and teardown are included."""
    Path("test_it.py").write_text("import pytest\n@pytest.mark.parametrize('n', range(201))\ndef test_it(kube, n): ...")
    yield Figure("A spec that does nothing", [1000 * each for each in whole_test_seconds()], "ms", at_most=50)


def latency() -> Iterator[Figure]:
    """Another client patches a ConfigMap while a spec waits. The clock starts before the patch is sent."""
    samples = measured_by("latency.py")
    yield Figure("From sending a write to `eventually` returning", samples["returned"], "ms", at_most=10)
    yield Figure("The write alone, until its reply", samples["replied"], "ms")


def ready() -> Iterator[Figure]:
    """`kubeproof cluster up --run-as pods`, until the operator is ready, for KUBEPROOF_TARGET or the bundled one.

    A first start fills the caches. With KUBEPROOF_KIND, which holds further options or nothing, kind does it once too.
    """
    target = f"--target={os.environ.get('KUBEPROOF_TARGET', 'bundled')}"

    def seconds(*options: str) -> float:
        began = time.monotonic()
        with cluster_up(target, "--run-as=pods", *options):
            return time.monotonic() - began

    yield (local := Figure("On the local cluster", [seconds() for _ in range(4)][1:], "s", at_most=10))
    if (options := os.environ.get("KUBEPROOF_KIND")) is not None:
        yield (kind := Figure("On kind", [seconds("--cluster=kind", *shlex.split(options))], "s"))
        yield Figure("The local cluster is faster by", [kind.value / local.value], "times", at_least=4)


def one_test() -> Iterator[Figure]:
    """Plain `pytest` with every installed plugin, from start to exit, on a test that creates and checks one object."""
    Path("test_it.py").write_text(ONE_TEST)
    yield Figure("With a cluster of its own", [seconds_of("pytest") for _ in range(7)], "s", at_most=6)
    with cluster_up():
        yield Figure("Against `kubeproof cluster up`", [seconds_of("pytest") for _ in range(7)], "s", at_most=2)


def unused() -> Iterator[Figure]:
    """The command from start to exit; a session of one plain test, in turn with the plugin and without it."""
    yield Figure("`kubeproof --help`", [seconds_of("kubeproof", "--help") for _ in range(15)], "s", at_most=0.3)
    Path("test_it.py").write_text("def test_it(): ...")

    def session(*options: str) -> float:
        return float(output_of("python", "-c", TIMED_SESSION, "--disable-plugin-autoload", *options).split()[-1])

    added = [1000 * (session("-pkubeproof") - session()) for _ in range(21)]
    yield Figure("The unused plugin", added, "ms", at_most=30)


def proxy() -> Iterator[Figure]:
    """The same requests under the operator's account, in turn through the run's proxy and past it."""
    for request, added in measured_by("proxy.py", "target=bundled").items():
        yield Figure(f"The proxy adds, to {request}", added, "ms", at_most=2)
