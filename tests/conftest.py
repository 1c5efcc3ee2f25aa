import contextlib
import os
import shlex
import tempfile
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from tests.project import Project, client_for

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--with-kind",
        nargs="?",
        const="",
        metavar="OPTIONS",
        help="also run the tests that need Docker, giving kubeproof these options, such as --node-image",
    )


def pytest_configure(config):
    os.environ.pop("GITHUB_ACTIONS", None)  # The runs that are meant to fail must not annotate the job.
    config.addinivalue_line("markers", "nightly: a slow proof, which `nox -s slow_tests` runs and `.ci/run` does not")


@contextlib.contextmanager
def project_in(folder):
    # Not under pytest's own temporary folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="kp") as scratch:
        project = Project(folder, Path(scratch))
        try:
            yield project
        finally:
            if project.run_folders():
                project.kubeproof("cluster", "down")
            for process in project.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture
def project(tmp_path):
    """Each run here starts a cluster of its own."""
    with project_in(tmp_path) as project:
        yield project


@pytest.fixture(scope="session")
def kept_cluster(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("kept")) as project:
        project.kubeconfig = project.cluster_up()
        yield project


@pytest.fixture
def warm_project(tmp_path, kept_cluster):
    """Runs here use a cluster that is already up, and has no operator."""
    return Project(tmp_path, kept_cluster.scratch)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory, kept_cluster):
    """As `warm_project`, for one run that many tests look at."""
    return Project(tmp_path_factory.mktemp("module"), kept_cluster.scratch)


@pytest.fixture
def client(kube):
    """Another party's connection to the spec's cluster."""
    client = client_for(kube._context.reservation.facts.kubeconfig)
    yield client
    client.connection.close()


@pytest.fixture
def on_kind(request, project):
    options = request.config.getoption("--with-kind")
    if options is None:
        pytest.skip("it needs Docker; ask for it with --with-kind")
    project.patience = 1200  # Images may have to be pulled.
    return ["--cluster=kind", *shlex.split(options)]
