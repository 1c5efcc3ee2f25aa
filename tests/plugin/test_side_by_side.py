"""Runs that have more than one environment."""

import os
import signal

import pytest

from kubeproof.system.processes import poll
from tests.plugin.test_endings import assert_nothing_is_left
from tests.project import PATIENCE, finish

OPERATOR = """
    import http.server, sys
    server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), http.server.SimpleHTTPRequestHandler)
    print("up", flush=True)
    server.serve_forever()
"""
TARGET = """
    version: 1
    implementation: {name: listener}
    run:
      process: {command: ["${python}", listener.py, "${port.http}"], ready: {log: up}, sideBySide: true}
"""
# Enough slow specs for a second environment to be worth its start.
SPECS = """
    import pathlib, pytest
    from kubeproof.system.processes import poll

    pytestmark = [pytest.mark.serial, pytest.mark.slow]

    @pytest.mark.parametrize("n", range(6))
    def test_it(kube, n):
        pathlib.Path("cluster-" + kube.list("Node")[0]["metadata"]["uid"]).touch()
        THEN
"""
MEET = 'assert poll(lambda: len([*pathlib.Path().glob("cluster-*")]) == 2, 200)'


def write(project, then, target=TARGET):
    project.write("listener.py", OPERATOR)
    project.write("target.yaml", target)
    project.write("test_it.py", SPECS.replace("THEN", then))
    return "test_it.py", "--target=target.yaml", "-n2"


def clusters(project):
    return len([*project.folder.glob("cluster-*")])


@pytest.mark.nightly
def test_serial_specs_overlap_on_two_clusters_and_each_failure_names_its_own(project):
    finished = project.run(*write(project, f"{MEET}; assert False"), "--keep-failed").expect(1, "6 failed")
    assert len({word for word in finished.output.split() if word.startswith("--kubeconfig=")}) == 2
    assert len([*project.out.rglob("kube-apiserver.log")]) == 2
    project.kubeproof("cluster", "down").expect(0)
    assert_nothing_is_left(project)


@pytest.mark.parametrize(("target", "options"), [(TARGET, ["--memory=1G"]), (TARGET.replace("true", "false"), [])])
@pytest.mark.nightly
def test_without_memory_or_the_targets_word_there_is_one(project, target, options):
    project.run(*write(project, "", target), *options).expect(0, "6 passed")
    assert clusters(project) == 1


@pytest.mark.parametrize("ending", ["the second cluster dies", "Ctrl-C", "SIGKILL"])
@pytest.mark.nightly
def test_nothing_is_left_of_either(project, ending):
    # A spec in the sound environment goes on to its end.
    is_sound = "kube._context.reservation.facts.kubeconfig.parent.name != '2'"
    wait = f"{is_sound} or kube.quiet(3600)" if "dies" in ending else "kube.quiet(3600)"
    process = project.start_run(*write(project, f"{MEET}; {wait}"))
    assert poll(lambda: clusters(project) == 2 or process.poll() is not None, PATIENCE)
    if ending == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
        finish(process).expect(2, "INTERRUPTED")
    elif ending == "SIGKILL":
        process.kill()
        poll(lambda: not project.processes(), PATIENCE, every=0.2)
    else:
        [etcd] = [each for each in project.processes() if each.name() == "etcd" and each.cwd().endswith("/2")]
        etcd.kill()
        finish(process).expect(3, "the local cluster broke: etcd was killed by signal 9")
    assert_nothing_is_left(project)
