"""kubeproof beside other ways to run the same test, on one cluster with one operator."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from hack.bench.chainsaw import SCENARIOS, write_scenarios
from hack.bench.figure import Figure
from hack.bench.floor import seconds_of_floor
from hack.bench.operators import KRUISE
from hack.bench.running import Broken, cluster_up, output_of, whole_test_seconds
from kubeproof.api import Client, Connection, is_terminating
from kubeproof.cli.collection import ONLY_OUR_PLUGIN
from kubeproof.suites import suite_named
from kubeproof.system.processes import Identity, poll

GINKGO_SPEC = "BroadcastJob dispatching succeeds for parallelism < number of node"
_HURRIED = ("--fast-namespace-deletion", "--parallel=10")
_OUR_BEST = "pytest with --kube-keep-operator and no other plugin"
_ITS_BEST = f"Chainsaw with {' '.join(_HURRIED)}"


def ginkgo() -> Iterator[Figure]:
    """BJ-00, a bare watch script and Kruise's own Ginkgo spec, each by its own clock, setup and teardown included.

    All use one cluster with no nodes but the spec's fake one. It needs KRUISE_MANAGER, KRUISE_CONFIG and, for Ginkgo,
    KRUISE_E2E: the binary of Kruise's test/e2e. Without the first two, the bundled operator stands in.
    """
    name, target = _operator()
    with cluster_up(f"--target={target}") as kubeconfig:
        client = Client(Connection(kubeconfig))
        for node in client.list("v1/Node"):
            client.delete(node)
        options = (f"--kube-target={target}", "--kube-focus=^BJ-00$", "--kube-repeat=11")
        ours, floor = [], []
        for _ in range(3):
            ours += whole_test_seconds(suite_named("broadcastjob").folder, *options)
            floor += [*seconds_of_floor(kubeconfig, 11)][1:]
        yield Figure(f"BJ-00 against {name}", ours, "s")
        yield Figure("The bare watch script", floor, "s")
        yield Figure("BJ-00 takes", [median(ours) / median(floor)], "times as long", at_most=1.5)
        if target == KRUISE and (binary := os.environ.get("KRUISE_E2E")):
            theirs = [_ginkgo_seconds(Path(binary), kubeconfig) for _ in range(5)]
            yield Figure("Kruise's Ginkgo spec", theirs, "s")
            yield Figure("BJ-00 is faster by", [median(theirs) / median(ours)], "times", at_least=30)


def chainsaw() -> Iterator[Figure]:
    """Ten scenarios that each create a BroadcastJob and wait for its status, with setup and teardown.

    The tools take turns on one kept cluster, and each starts once the last one's namespaces are gone. CHAINSAW names
    the peer's binary. The operator is Kruise if KRUISE_MANAGER and KRUISE_CONFIG are set.
    """
    name, target = _operator()
    write_scenarios(Path.cwd())
    with cluster_up(f"--target={target}") as kubeconfig:
        client, ours = Client(Connection(kubeconfig)), partial(whole_test_seconds, f"--kube-target={target}")
        tools = {"pytest": ours, _OUR_BEST: partial(ours, "--kube-keep-operator", *ONLY_OUR_PLUGIN)}
        if binary := os.environ.get("CHAINSAW"):
            tools["Chainsaw"] = peer = partial(_chainsaw_seconds, Path(binary), kubeconfig)
            tools[_ITS_BEST] = partial(peer, *_HURRIED)
        commands, scenarios, served = defaultdict(list), defaultdict(list), defaultdict(list)
        for tool, run in 3 * [*tools.items()]:
            began, used = time.perf_counter(), _cluster_seconds(kubeconfig)
            scenarios[tool] += run()
            commands[tool].append(time.perf_counter() - began)
            served[tool].append(_cluster_seconds(kubeconfig) - used)
            if not poll(lambda: not any(map(is_terminating, client.list("v1/Namespace"))), 60, every=0.2):
                raise Broken(f"the namespaces of {tool} stay")
    yield from (Figure(f"One scenario, by its runner's clock: {tool}", each, "s") for tool, each in scenarios.items())
    yield from (Figure(f"The command against {name}: {tool}", each, "s") for tool, each in commands.items())
    yield from (Figure(f"The cluster's processor time meanwhile: {tool}", each, "s") for tool, each in served.items())
    if binary:
        ratio = median(commands[_OUR_BEST]) / median(commands[_ITS_BEST])
        yield Figure("With both at their best, pytest takes", [ratio], "times as long", at_most=2 / 3)


def _cluster_seconds(kubeconfig: Path) -> float:
    """The processor time so far of the supervisor and of all that it has started, the operator too."""
    supervisor = Identity.parse(json.loads(kubeconfig.with_name("supervisor.json").read_text()))
    process = psutil.Process(supervisor.pid)
    return sum(process.cpu_times()[:4]) + sum(sum(each.cpu_times()[:2]) for each in process.children(recursive=True))


def _operator() -> tuple[str, Path | str]:
    return ("Kruise", KRUISE) if "KRUISE_MANAGER" in os.environ else ("the bundled operator", "bundled")


def _chainsaw_seconds(binary: Path, kubeconfig: Path, *options: str) -> list[float]:
    output = output_of(binary, "test", "--no-color", *options, KUBECONFIG=str(kubeconfig))
    seconds = re.findall(r"--- PASS: chainsaw/\S+ \(([\d.]+)s\)", output)
    if len(seconds) != len(SCENARIOS):
        raise Broken(output)
    return [*map(float, seconds)]


def _ginkgo_seconds(binary: Path, kubeconfig: Path) -> float:
    options = [f"-ginkgo.focus={GINKGO_SPEC}", "-ginkgo.json-report=ginkgo.json", "-ginkgo.no-color"]
    output_of(binary, *options, KUBECONFIG=str(kubeconfig))
    [suite] = json.loads(Path("ginkgo.json").read_text())
    for spec in suite["SpecReports"]:
        if spec["LeafNodeType"] == "It" and spec["State"] == "passed":
            return spec["RunTime"] / 1e9
    raise Broken(f"{binary} has no spec {GINKGO_SPEC!r}")
