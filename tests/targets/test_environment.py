"""What the operator's process takes from the shell and from the user's kubeconfig."""

import json
import os
import shlex
import subprocess

import pytest

from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.system.environment import changed, for_own_cluster
from kubeproof.system.ports import reserve_port

TARGET = """
    version: 1
    implementation: {name: witness}
    run: {process: {command: ["${python}", witness.py], ready: {log: ready}}}
"""
WITNESS = """
    import json, os, pathlib, sys, time
    from kubernetes import client, config

    config.load_kube_config()
    review = client.AuthenticationV1Api().create_self_subject_review({})
    seen = [review.status.user_info.username, os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ["https_proxy"]]
    pathlib.Path("seen.json").write_text(json.dumps(seen))
    print("ready", flush=True)
    time.sleep(0 if "once" in sys.argv else 3600)
"""


@pytest.fixture
def shell(monkeypatch):
    def set_only(**variables):
        for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_only


def test_only_what_names_another_cluster_is_removed(shell):
    names = ["KUBERNETES_SERVICE_HOST", "KUBERNETES_PORT_443_TCP", "KUBERNETES_MASTER", "KUBERNETES_CLUSTER_DOMAIN"]
    shell(**dict.fromkeys(names, "shell"))
    env = changed(for_own_cluster({"KUBERNETES_MASTER": "target"}))
    assert [env.get(name) for name in [*names, "NO_PROXY"]] == [None, None, "target", "shell", None]


@pytest.mark.parametrize(
    ("inherited", "wanted", "bypassed"),
    [
        ({}, {}, "127.0.0.1,localhost"),
        ({"NO_PROXY": ".corp, localhost"}, {}, ".corp,localhost,127.0.0.1"),
        ({"no_proxy": "*"}, {}, "*"),
        ({}, {"NO_PROXY": ".own"}, ".own,127.0.0.1,localhost"),
    ],
)
def test_a_proxy_stays_for_other_hosts(shell, inherited, wanted, bypassed):
    shell(HTTPS_PROXY="http://proxy.invalid", **inherited)
    env = changed(for_own_cluster(wanted))
    assert (env["HTTPS_PROXY"], env["NO_PROXY"], env["no_proxy"]) == ("http://proxy.invalid", bypassed, bypassed)


@pytest.mark.nightly
@pytest.mark.serial
@pytest.mark.parametrize("way", ["process", "manual"])
def test_a_client_that_knows_no_impersonation_runs_as_the_impersonated_user(way, project, kube):
    cluster, user = chosen_entries(str(kube.kubeconfig))
    write_kubeconfig(project.folder / "theirs", cluster, user | {"as": "bot", "as-groups": ["system:masters"]})
    project.write("target.yaml", TARGET)
    project.write("witness.py", WITNESS)
    project.write("test_it.py", "def test_it(kube):\n    assert kube.namespace")
    proxy = f"http://127.0.0.1:{reserve_port()}"
    project.env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "https_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
    options = ["--target=target.yaml", "--cluster=existing", "--kubeconfig=theirs"]
    if way == "process":
        project.run("test_it.py", *options).expect(0, f"{cluster['server']} as bot")
    else:
        printed = project.kubeproof("cluster", "up", "--run-as=manual", *options).expect(0).output
        command = next(line for line in printed.splitlines() if "witness.py" in line).partition(" && ")[2]
        subprocess.run([*shlex.split(command), "once"], cwd=project.folder, env=project.env, check=True)
    assert json.loads((project.folder / "seen.json").read_text()) == ["bot", None, proxy]
