"""The bundled operator at scale, and Kruise beside it where the user has given its binaries."""

import os
from collections.abc import Iterator

from hack.bench.figure import Figure
from hack.bench.running import ROOT, measured_by

KRUISE = ROOT / "fixtures/targets/kruise.yaml"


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
