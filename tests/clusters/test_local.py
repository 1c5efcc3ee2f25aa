import stat

import pytest

from kubeproof.api import ApiError
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from tests.project import client_for, finish
from tests.samples import network_plugin


def test_only_the_api_server_listens_and_only_on_loopback(kept_cluster):
    listening = [
        (process.name(), connection.laddr.ip)
        for process in kept_cluster.processes()
        for connection in process.net_connections("inet")
        if connection.status == "LISTEN"
    ]
    assert listening == [("kube-apiserver", "127.0.0.1")]


def test_etcds_socket_and_the_credentials_are_in_a_private_folder(kept_cluster):
    folder = kept_cluster.kubeconfig.parent
    assert (folder / "etcd:0").is_socket()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_neither_no_token_nor_another_clusters_is_let_in(kept_cluster, kube, tmp_path):
    cluster, _ = chosen_entries(str(kept_cluster.kubeconfig))
    for user in ({}, chosen_entries(str(kube.kubeconfig))[1]):
        write_kubeconfig(tmp_path / "config", cluster, user)
        with pytest.raises(ApiError, match="401"):
            client_for(tmp_path / "config").list("v1/Pod")


@pytest.mark.nightly
def test_two_runs_at_once_share_nothing_and_leave_the_users_kubeconfig_alone(project):
    users = project.write("kubeconfig", "{ not even YAML")
    project.env["KUBECONFIG"] = str(users)
    project.write(
        "test_it.py",
        """
        import pathlib
        from kubeproof.system.processes import poll

        def test_meets_the_other_run(kube):
            kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "only-one-of-these"}})
            pathlib.Path(f"{kube.namespace}.here").touch()
            assert poll(lambda: len([*pathlib.Path().glob("*.here")]) == 2, 120)
        """,
    )
    for run in [project.start("pytest", "-pno:cacheprovider") for _ in range(2)]:
        finish(run).expect(0, "1 passed")
    assert users.read_text() == "{ not even YAML"
    assert (project.processes(), project.run_folders()) == ([], [])


@pytest.mark.nightly
def test_specs_that_count_room_pass_beside_a_network_plugin(project):
    client = client_for(project.cluster_up("--target=bundled"))
    client.create(network_plugin("busybox"))
    project.run("broadcastjob", "--focus=BJ-0[0137]|BJ-12|BJ-32", "-n2").expect(0, "6 passed")
    created = [event["message"] for event in client.list("v1/Event", "kube-system") if event["reason"] == "Scheduled"]
    assert any(" to fake-" in message for message in created)
