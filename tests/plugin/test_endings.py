"""However a run ends, it does not read as a pass and leaves nothing behind."""

import os
import signal
from xml.etree import ElementTree

import pytest

from kubeproof.system.processes import poll
from tests.project import PATIENCE, finish

HANGS = """
    import pathlib, pytest

    def test_quick(kube):
        assert kube.namespace

    @pytest.mark.serial
    def test_waits(kube):
        pathlib.Path("waiting").touch()
        kube.quiet(3600)
"""


# A worker may be well into a test before the controller has heard of its setup.
NOTES_THE_SETUP = """
    import os, pathlib

    def pytest_runtest_logreport(report):
        if "test_waits" in report.nodeid and "PYTEST_XDIST_WORKER" not in os.environ:
            pathlib.Path("heard").touch()
"""


def hanging_run(project, *options):
    project.write("test_it.py", HANGS)
    project.write("conftest.py", NOTES_THE_SETUP)
    process = project.start_run("test_it.py", *options)
    project.await_file("waiting", process)
    project.await_file("heard", process)
    return process


def assert_nothing_is_left(project):
    assert [process.cmdline() for process in project.processes()] == []
    assert project.run_folders() == []


@pytest.mark.parametrize(
    ("send", "sent", "workers"),
    [
        (os.killpg, signal.SIGINT, 2),
        pytest.param(os.kill, signal.SIGTERM, 2, marks=pytest.mark.nightly),
        pytest.param(os.kill, signal.SIGTERM, 0, marks=pytest.mark.nightly),
    ],
)
def test_an_interrupted_run_writes_its_reports(project, send, sent, workers):
    process = hanging_run(project, f"-n{workers}")
    send(process.pid, sent)
    finish(process).expect(2, "INTERRUPTED")
    assert project.results.verdict == "interrupted"
    assert project.outcomes["test_waits"] == "error"
    assert ElementTree.parse(project.out / "junit.xml").getroot().get("errors") != "0"
    assert_nothing_is_left(project)


def test_a_crashed_worker_is_an_error_and_frees_its_environment(project):
    project.write(
        "test_it.py",
        """
        import os, pytest
        pytestmark = pytest.mark.serial

        def test_crashes(kube):
            kube.nodes.create()
            os._exit(1)

        def test_survives(kube):
            assert len(kube.list("Node")) == 3
        """,
    )
    project.run("test_it.py", "-n1", "--seed=1").expect(3, "crashed")
    assert project.outcomes == {"test_crashes": "error", "test_survives": "passed"}
    assert_nothing_is_left(project)


@pytest.mark.nightly
def test_after_sigkill_the_children_die_too(project):
    process = hanging_run(project, "-n1")
    process.kill()
    poll(lambda: not project.processes(), PATIENCE, every=0.2)
    assert_nothing_is_left(project)
    assert not (project.out / "results.json").exists()


@pytest.mark.nightly
def test_when_the_supervisor_is_killed_too_the_next_run_removes_the_orphans_and_spares_the_living(project):
    victim = hanging_run(project)
    (project.folder / "waiting").unlink()
    victims = project.processes()
    [supervisor] = [each for each in victims if "kubeproof.supervisor" in each.cmdline()]
    supervisor.suspend()
    victim.kill()
    supervisor.kill()
    victim.wait()
    assert "etcd" in [each.name() for each in project.processes()]
    project.kubeproof("doctor").expect(0, "run `kubeproof clean`")

    survivor = hanging_run(project)
    assert not set(victims) & set(project.processes())
    assert len(project.run_folders()) == 1
    project.kubeproof("clean").expect(0, "nothing to remove")
    [etcd] = [each for each in project.processes() if each.name() == "etcd"]
    etcd.kill()
    finish(survivor).expect(3, "the local cluster broke: etcd was killed by signal 9")
    assert_nothing_is_left(project)


@pytest.mark.parametrize("selection", [["--shard=1/36"], ["--focus=^BJ-33$"]])
@pytest.mark.nightly
def test_a_suite_on_workers_leaves_no_temporary_file(project, selection):
    project.run("broadcastjob", "-n2", *selection).expect(0)
    assert list(project.scratch.iterdir()) == []
