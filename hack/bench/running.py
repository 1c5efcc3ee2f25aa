"""Running kubeproof as a user would, in a scratch folder."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
SPECS = Path(__file__).parent / "specs"


class Broken(Exception):
    """What was to be measured did not work, so there is no figure."""


def output_of(program: str | Path, *arguments: object, **variables: str) -> str:
    command = [str(each) for each in (PROGRAMS / program, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise Broken(f"{' '.join(command)} ended with status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds_of(program: str, *arguments: object) -> float:
    began = time.perf_counter()
    output_of(program, *arguments)
    return time.perf_counter() - began


def measured_by(spec: str, *options: str) -> dict[str, list[float]]:
    """Run a file of specs/, and gather the lists of samples that it gave to `record_property`."""
    ours = [f"--kube-{option}" for option in options]
    output_of("pytest", SPECS / spec, "-pno:cacheprovider", "-ojunit_family=xunit1", "--junitxml=junit.xml", *ours)
    samples = defaultdict(list)
    for each in ElementTree.parse("junit.xml").iter("property"):
        samples[each.attrib["name"]] += json.loads(each.attrib["value"])
    return samples


def whole_test_seconds(*arguments: object) -> list[float]:
    """Each test's setup, body and teardown by pytest's own clock, but for the first, which waits for the cluster."""
    output_of("pytest", "-pno:cacheprovider", "--junitxml=junit.xml", *arguments)
    return [float(case.attrib["time"]) for case in ElementTree.parse("junit.xml").iter("testcase")][1:]


@contextmanager
def cluster_up(*options: str) -> Iterator[Path]:
    kubeconfig = Path(output_of("kubeproof", "cluster", "up", *options).strip())
    try:
        yield kubeconfig
    finally:
        output_of("kubeproof", "cluster", "down")
