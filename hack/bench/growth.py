"""Whole commands at a usual size and at ten times it. The smallest size shows what starting and ending cost."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from hack.bench.figure import Figure
from hack.bench.running import SPECS, Broken
from hack.bench.usage import Usage, usage_of
from kubeproof import read_manifests
from kubeproof_reports.results import Results
from tests.mutants.operator import CLEAN

_PRINTS_A_PIPE = "print('ready', flush=True); import os, sys; os.execvp('cat', ['cat', sys.argv[1], sys.argv[1]])"


def more_specs() -> Iterator[Figure]:
    """`kubeproof run` on specs that each create a ConfigMap and wait for it."""
    return _growth("specs", 200, lambda: _run("test_specs"))


def more_events() -> Iterator[Figure]:
    """One spec changes a pod this often under an `always`, and then fails, so that all is dumped."""
    return _growth("events", 2000, lambda: _failing("test_events"))


def longer_log() -> Iterator[Figure]:
    """The operator prints this much during one spec, which then fails."""

    def run() -> Usage:
        process = {"command": [sys.executable, "-c", _PRINTS_A_PIPE, str(pipe)], "ready": {"log": "ready"}}
        return _failing("test_log", _target([], process))

    os.mkfifo(pipe := Path("pipe").absolute())
    os.environ["PIPE"] = str(pipe)
    return _growth("MB of log", 10, run)


def larger_install() -> Iterator[Figure]:
    """One empty spec after an install, of which a tenth are CRDs and the rest are ConfigMaps of 2 kB."""

    def run() -> Usage:
        objects = [_config_map(each) if each % 10 else _definition(each) for each in range(int(os.environ["SIZE"]))]
        process = {"command": ["sh", "-c", "echo ready; exec sleep infinity"], "ready": {"log": "ready"}}
        return _run("test_nothing", _target(objects, process))

    return _growth("objects", 100, run)


def more_fields() -> Iterator[Figure]:
    """`kubeproof check` with the rules that walk the schema, and the shortest budget."""

    def run() -> Usage:
        target = CLEAN.plant(Path(os.environ["SIZE"]).absolute())
        definition, *others = read_manifests(install := target.with_name("install.yaml"))
        fields = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
        for number in range(int(os.environ["SIZE"])):
            group = fields.setdefault(f"group{number // 10}", {"type": "object", "properties": {}})
            group["properties"][f"field{number}"] = {"type": ("string", "integer", "boolean")[number % 3]}
        install.write_text("\n".join(map(json.dumps, [definition, *others])))
        return usage_of(f"--target={target}", "--focus=OP-1[678]", "--budget=1", "--seed=1", command="check")

    return _growth("fields", 1000, run)


def more_nodes() -> Iterator[Figure]:
    """One spec makes this many fake nodes, and runs a BroadcastJob on them, checking every state of its pods."""
    return _growth("nodes", 500, lambda: _run("test_nodes", "--target=bundled"))


ALL = (more_specs, more_events, longer_log, larger_install, more_fields, more_nodes)


def _growth(what: str, usual: int, run: Callable[[], Usage]) -> Iterator[Figure]:
    runs = {}
    for size in (1, usual, 10 * usual):
        os.environ["SIZE"] = str(size)
        runs[size] = used = run()
        memory = f"{used.gigabytes:.2f} GB, of which {used.own_gigabytes:.2f} are kubeproof's"
        yield Figure(f"{size:,} {what}, in {memory}", [used.seconds], "s")
    yield Figure("Ten times the size takes", [runs[10 * usual].seconds / runs[usual].seconds], "times", at_most=10)


def _run(test: str, *options: str, status: int = 0) -> Usage:
    return usage_of(f"{SPECS / 'growth.py'}::{test}", *options, wanted=[status])


def _failing(test: str, *options: str) -> Usage:
    used = _run(test, *options, status=1)
    [spec] = Results.load(Path("out/results.json")).specs
    if "the planned failure" not in spec.message:
        raise Broken(spec.message)
    return used


def _target(objects: list[dict], process: dict) -> str:
    Path("install.json").write_text("\n".join(map(json.dumps, objects)))
    install = [{"manifests": "install.json"}] if objects else []
    target = {"version": 1, "implementation": {"name": "large"}, "install": install, "run": {"process": process}}
    Path("target.yaml").write_text(json.dumps(target))
    return "--target=target.yaml"


def _config_map(number: int) -> dict:
    metadata = {"name": f"map-{number}", "namespace": "default"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": "word " * 400}}


def _definition(number: int) -> dict:
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": f"Thing{number}", "plural": f"thing{number}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"thing{number}s.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }
