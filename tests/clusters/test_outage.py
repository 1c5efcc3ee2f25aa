"""The API server of a borrowed cluster goes away in the middle of a run."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import project_in
from tests.project import finish

SPECS = """
    import pathlib, pytest
    from kubeproof.system.processes import poll
    from tests.samples import config_map

    def await_word(said, awaited):
        pathlib.Path(said).touch()
        assert poll(pathlib.Path(awaited).exists, 240)

    def test_in_the_outage(kube):
        made = kube.create(config_map("watched", state="good"))
        await_word("watching", "killed")
        with kube.never(made).has({"data": {"state": "bad"}}):
            pass

    @pytest.mark.serial
    def test_after_it(kube):
        kube.eventually(kube.create(config_map("later"))).exists()

    @pytest.mark.serial
    def test_after_it_too(kube):
        assert kube.nodes.create()
"""


class Server:
    def __init__(self, owner):
        self.kubeconfig = shutil.copy(owner.cluster_up(), owner.folder)
        self._owner, self._started = owner, None
        [self._process] = [each for each in owner.processes() if each.name() == "kube-apiserver"]
        self._command, self._folder = self._process.cmdline(), Path(self._process.cwd())

    def kill(self):
        self._process.kill()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._started = subprocess.Popen(self._command, cwd=self._folder, env=self._owner.env, **quiet)

    def close(self):
        if self._started:
            self._started.kill()
            self._started.wait()


@pytest.fixture
def server(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("owner")) as owner:
        yield (server := Server(owner))
        server.close()


def run_into_an_outage(project, server, *options):
    project.write("test_it.py", SPECS)
    run = project.start_run("test_it.py", "--cluster=existing", f"--kubeconfig={server.kubeconfig}", *options)
    project.await_file("watching", run)
    server.kill()
    project.write("killed", "")
    return run


@pytest.mark.nightly
def test_a_restart_costs_only_the_spec_that_it_struck(project, server):
    run = run_into_an_outage(project, server)
    assert any(line.startswith("ERROR") for line in run.stdout)
    server.start()
    finish(run).expect(3, "cannot reach https://127.0.0.1", "1 of the specs could not be judged")
    assert project.outcomes == {"test_in_the_outage": "error", "test_after_it": "passed", "test_after_it_too": "passed"}
    assert (project.processes(), project.run_folders()) == ([], [])


@pytest.mark.nightly
def test_a_server_that_stays_away_ends_the_run_with_one_message(project, server):
    finished = finish(run_into_an_outage(project, server, "--timeout=cluster_start=1")).expect(3)
    assert finished.output.count("the API server has not answered for 1 s") == 1
    assert project.outcomes == {"test_in_the_outage": "error"}
    assert (project.processes(), project.run_folders()) == ([], [])
