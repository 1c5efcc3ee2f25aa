"""Run with --with-kind."""

import shutil
import subprocess
from pathlib import Path

import pytest

from kubeproof.api.documents import read_documents, to_yaml
from kubeproof.settings import DEFAULT_WORKLOAD_IMAGE
from kubeproof_operator import MANIFESTS, TARGET_FILE
from tests.project import client_for
from tests.samples import network_plugin

REAL_POD = """
    import pytest
    from tests.samples import pod

    @pytest.mark.real_containers
    def test_real_pod(kube):
        container = {"name": "main", "image": kube.workload_image, "command": ["sh", "-c", "echo $((6 * 7)); exit 1"]}
        made = kube.create(pod(containers=[container]))
        kube.eventually(made, timeout="pod_start").has({"status": {"phase": "Succeeded"}})
"""


def containers():
    return subprocess.check_output(["docker", "ps", "--all", "--format={{.Names}}"], text=True).split()


def workload_image(options):
    named = [option.partition("=")[2] for option in options if option.startswith("--workload-image=")]
    return named[0] if named else DEFAULT_WORKLOAD_IMAGE


def test_the_suite_passes_beside_a_network_plugin_that_takes_cpu_on_every_node(project, on_kind):
    before = containers()
    client = client_for(project.cluster_up("--target=bundled", *on_kind))
    client.create(network_plugin(workload_image(on_kind)))
    project.run("broadcastjob", *on_kind).expect(0, "(41 passed) on kind", "(pods)")

    project.write("test_it.py", REAL_POD)
    project.run("test_it.py", *on_kind).expect(1, "has failed for good")
    assert next(project.out.glob("failures/*/pod.main.log")).read_text() == "42\n"
    assert next(project.out.glob("cluster-logs/*-worker/kubelet.log")).stat().st_size
    project.kubeproof("cluster", "down").expect(0)
    assert containers() == before


def test_real_replicas_of_a_training_job_reach_each_other(project, on_kind):
    project.write("test_it.py", Path(__file__).with_name("roll_call.py").read_text())
    project.run("test_it.py", "--target=bundled", *on_kind).expect(0, "(1 passed) on kind")


@pytest.fixture
def named_cluster(on_kind, project):
    name = f"kubeproof-test-{project.scratch.name[2:].replace('_', '0')}"
    yield [*on_kind, f"--cluster-name={name}"]
    subprocess.run(["docker", "rm", "--force", "--volumes", *(each for each in containers() if each.startswith(name))])


def test_a_named_cluster_is_reused_and_an_operator_that_cannot_run_is_explained(project, named_cluster):
    manifests = shutil.copytree(MANIFESTS, project.folder / "manifests")

    def run_with(image, *options):
        [target] = read_documents(TARGET_FILE)
        target["install"] = [{"manifests": str(manifests)}]
        target["run"]["pods"]["image"] = image
        project.write("target.yaml", to_yaml(target))
        return project.run("broadcastjob", "--focus=BJ-01", "--target=target.yaml", *named_cluster, *options)

    run_with("127.0.0.1:1/absent:1").expect(3, "creating the kind cluster", "127.0.0.1:1/absent:1 cannot be pulled")
    run_with(workload_image(named_cluster)).expect(3, "reusing the kind cluster", "cannot be started")
    text = (manifests / "00-operator.yaml").read_text()
    (manifests / "00-operator.yaml").write_text(
        text.replace("runAsNonRoot: true", "runAsNonRoot: true\n        runAsUser: 9")
    )
    run_with(workload_image(named_cluster)).expect(3, "the operator (Pod ", "exited with status", "--health-address")
    run_with("unused", "--run-as=process").expect(0, "(process)")
