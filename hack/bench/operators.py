"""The bundled operator at scale, and Kruise beside it where the user has given its binaries."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from hack.bench.figure import Figure
from hack.bench.running import ROOT, Broken, cluster_up, measured_by, output_of, whole_test_seconds
from kubeproof.api import Client, Connection
from kubeproof.suites import suite_named

KRUISE = ROOT / "fixtures/targets/kruise.yaml"
GINKGO_SPEC = "BroadcastJob dispatching succeeds for parallelism < number of node"


def ginkgo() -> Iterator[Figure]:
    """BJ-00 and Kruise's own Ginkgo spec, each by its runner's clock, setup and teardown included.

    Both use one cluster with no nodes but the spec's fake one. It needs KRUISE_MANAGER, KRUISE_CONFIG and, for the
    peer, KRUISE_E2E: the binary of Kruise's test/e2e. Without the first two, the bundled operator stands in.
    """
    has_kruise = "KRUISE_MANAGER" in os.environ
    target, suite = KRUISE if has_kruise else "bundled", suite_named("broadcastjob").folder
    with cluster_up(f"--target={target}") as kubeconfig:
        client = Client(Connection(kubeconfig))
        for node in client.list("v1/Node"):
            client.delete(node)
        ours = whole_test_seconds(suite, f"--kube-target={target}", "--kube-focus=^BJ-00$", "--kube-repeat=21")
        yield Figure(f"BJ-00 against {'Kruise' if has_kruise else 'the bundled operator'}", ours, "s")
        if has_kruise and (binary := os.environ.get("KRUISE_E2E")):
            theirs = [_ginkgo_seconds(Path(binary), kubeconfig) for _ in range(5)]
            yield Figure("Kruise's Ginkgo spec", theirs, "s")
            yield Figure("BJ-00 is faster by", [median(theirs) / median(ours)], "times", at_least=30)


def broadcast() -> Iterator[Figure]:
    """From a job's creation to its completion, on fake nodes whose pods exit at once; each round on a new cluster.

    With KRUISE_MANAGER and KRUISE_CONFIG, the rounds alternate between the bundled operator and Kruise.
    """
    targets = {"The bundled operator": "bundled"} | ({"Kruise": KRUISE} if "KRUISE_MANAGER" in os.environ else {})
    rounds = [{name: measured_by("broadcast.py", f"target={file}") for name, file in targets.items()} for _ in range(3)]
    figures = {
        (name, nodes): Figure(f"{name} on {nodes} nodes", [each[name][nodes][0] for each in rounds], "s")
        for name in targets
        for nodes in ("100", "1000")
    }
    yield from figures.values()
    small, large = (figures["The bundled operator", nodes].value for nodes in ("100", "1000"))
    yield Figure("The bundled operator's 1000 against its 100", [large / small], "times", at_most=12)
    if peer := figures.get(("Kruise", "1000")):
        yield Figure("The bundled operator's 1000 against Kruise's", [large / peer.value], "times", at_most=1)


def training() -> Iterator[Figure]:
    """Until a TFJob of 500 workers has its pods and services. Meanwhile the pods are scheduled and started."""
    yield Figure("500 workers", measured_by("training.py", "target=bundled")["seconds"], "s", at_most=15)


def queueing() -> Iterator[Figure]:
    """From the first creation until 1,000 Jobs that fit are all resumed. Meanwhile their pods are made."""
    yield Figure("1,000 Jobs", measured_by("queueing.py", "target=bundled")["seconds"], "s", at_most=60)


def _ginkgo_seconds(binary: Path, kubeconfig: Path) -> float:
    options = [f"-ginkgo.focus={GINKGO_SPEC}", "-ginkgo.json-report=ginkgo.json", "-ginkgo.no-color"]
    output_of(binary, *options, KUBECONFIG=str(kubeconfig))
    [suite] = json.loads(Path("ginkgo.json").read_text())
    for spec in suite["SpecReports"]:
        if spec["LeafNodeType"] == "It" and spec["State"] == "passed":
            return spec["RunTime"] / 1e9
    raise Broken(f"{binary} has no spec {GINKGO_SPEC!r}")
