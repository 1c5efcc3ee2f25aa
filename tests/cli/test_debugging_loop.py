import os
import re
import shlex
import subprocess

import pytest

from kubeproof.api import name_of, reference
from tests.project import client_for, finish

ONE_FAILS = """
    import pytest
    from tests.samples import config_map

    @pytest.mark.parametrize("name", ["passes", "fails"])
    def test_it(kube, name):
        kube.create(config_map(name))
        assert name == "passes"
"""


@pytest.mark.nightly
def test_keep_failed_keeps_only_the_failed_specs_objects_until_clean(project):
    project.write("test_it.py", ONE_FAILS)
    output = project.run("test_it.py", "--keep-failed").expect(1, "to remove them: kubeproof clean").output
    [(kubeconfig, namespace)] = re.findall(r"kubectl --kubeconfig=(\S+) --namespace=(\S+)", output)
    kept = client_for(kubeconfig).list("ConfigMap", labels="kubeproof.dev/spec")
    assert [(name_of(obj), obj["metadata"]["namespace"]) for obj in kept] == [("fails", namespace)]
    project.kubeproof("clean", "--dry-run").expect(0, "would remove")
    assert client_for(kubeconfig).find(kept[0])
    project.kubeproof("clean").expect(0, "removing")
    assert (project.processes(), project.run_folders()) == ([], [])


@pytest.mark.nightly
def test_clean_lists_and_removes_a_finished_runs_objects_and_spares_a_live_runs(warm_project, kept_cluster):
    warm_project.write("test_it.py", ONE_FAILS)
    warm_project.run("test_it.py", "--keep-failed").expect(1)
    warm_project.write(
        "test_live.py",
        """
        import pathlib
        from tests.samples import config_map

        def test_live(kube):
            made = kube.create(config_map("live"))
            pathlib.Path("draft").write_text(kube.namespace)
            pathlib.Path("draft").rename("namespace")
            kube.eventually(made, timeout=600).has({"data": {"go": "on"}})
        """,
    )
    live = warm_project.start("pytest", "test_live.py")
    namespace = warm_project.await_file("namespace", live).read_text()
    output = warm_project.kubeproof("clean").expect(0, "sparing the live run", "ConfigMap fails in").output
    client = client_for(kept_cluster.kubeconfig)
    assert namespace not in output
    assert [name_of(obj) for obj in client.list("ConfigMap", labels="kubeproof.dev/spec")] == ["live"]
    client.patch(reference("v1", "ConfigMap", "live", namespace), {"data": {"go": "on"}})
    finish(live).expect(0)


@pytest.mark.nightly
def test_an_operator_started_by_hand_serves_repeated_runs(project):
    up = project.kubeproof("cluster", "up", "--target=bundled", "--run-as=manual").expect(0)
    [kubeconfig] = up.stdout.splitlines()
    assert len(client_for(kubeconfig).list("Node")) == 3
    project.run("--focus=BJ-01", "--timeout=reaction=0.5").expect(1, "no status was ever written on BroadcastJob")

    _, folder, _, *command = shlex.split(up.stderr.partition("start the operator with:\n")[2].splitlines()[0])
    operator = subprocess.Popen(command, cwd=folder, env=project.env, stderr=subprocess.DEVNULL)
    project.run("--focus=BJ-01|BJ-32").expect(0, "kept by `kubeproof cluster up`", "cannot stop it")
    assert project.outcomes == {"BJ-01": "passed", "BJ-32": "skipped"}
    operator.terminate()
    assert operator.wait(60) == 0

    project.kubeproof("cluster", "up").expect(4, "a cluster with other settings is up")
    project.kubeproof("cluster", "down").expect(0)
    assert (project.processes(), project.run_folders()) == ([], [])


@pytest.mark.nightly
def test_doctor_says_what_is_missing_and_how_to_mend_it(project):
    project.kubeproof("doctor").expect(0, "ok       local cluster", "ok       target: kubeproof-operator claims")
    project.env["PATH"] = os.devnull
    project.kubeproof("doctor", "--cluster=kind").expect(3, "MISSING  kind: no container engine", "--cluster local")
    project.kubeproof("doctor", "--assets=.").expect(3, "has no executable etcd")
