import shutil

import pytest

from kubeproof.api import describe, name_of, namespace_of, reference
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.api.documents import read_manifests
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.supervisor.leftovers import find_objects
from kubeproof.system.ports import reserve_port
from kubeproof_operator import MANIFESTS
from tests.project import client_for
from tests.samples import config_map, placed


def inventory(client):
    """Every object but Events. A Lease is renewed by its holder, so only its presence counts."""
    return {
        (namespace_of(obj), describe(obj)): None if obj["kind"] == "Lease" else obj["metadata"]["resourceVersion"]
        for obj in find_objects(client)
        if not (obj["kind"] == "Lease" and name_of(obj).startswith("worker-"))
    }


@pytest.mark.nightly
def test_a_run_leaves_the_clusters_objects_as_it_found_them(project):
    theirs = shutil.copy(project.cluster_up(), project.folder / "theirs")
    client = client_for(theirs)
    [definition] = filter(is_definition, read_manifests(MANIFESTS / "broadcastjob.yaml"))
    await_served(client, client.create(definition), 60)
    client.create(placed(config_map("bystander"), "default"))
    project.write("test_it.py", "def test_fails(kube):\n    assert not kube.nodes.create(2)")
    before = inventory(client)

    finished = project.run(
        "broadcastjob",
        "test_it.py",
        "--focus=BJ-01|BJ-18|BJ-32|test_fails",
        "--cluster=existing",
        f"--kubeconfig={theirs}",
        "--webhook-host=127.0.0.1",
    )
    finished.expect(1, f"using the existing cluster at {client.connection.server}", "used as found: CustomResourceDef")
    assert project.outcomes == {"BJ-01": "passed", "BJ-18": "passed", "BJ-32": "passed", "test_fails": "failed"}
    assert inventory(client) == before


@pytest.fixture
def borrow(project, kube):
    project.write("test_it.py", "def test_it(kube):\n    assert kube.namespace")

    def borrow(user, **cluster):
        write_kubeconfig(project.folder / "theirs", chosen_entries(str(kube.kubeconfig))[0] | cluster, user)
        return project.run("test_it.py", "--cluster=existing", "--kubeconfig=theirs")

    return borrow


def test_missing_permissions_are_listed_before_anything_is_made(borrow, kube, client):
    kube.create(reference("v1", "ServiceAccount", "weak"))
    path = client.resource("v1/ServiceAccount").path(kube.namespace, "weak", "token")
    token = client.call("POST", path, what="issue a token", body={"spec": {}})["status"]["token"]
    finished = borrow({"token": token}).expect(3, "these credentials may not create namespaces", "create nodes")
    assert token not in finished.output


def test_credentials_that_are_refused(borrow):
    borrow({"token": "stale"}).expect(3, "does not accept these credentials")


def test_an_exec_plugin_that_fails(borrow):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "no-such-login-helper"}
    borrow({"exec": plugin}).expect(3, "no-such-login-helper")


def test_a_cluster_that_is_not_there(borrow):
    server = f"https://127.0.0.1:{reserve_port()}"
    borrow({}, server=server).expect(3, f"cannot reach {server}")
