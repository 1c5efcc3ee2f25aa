import os
from pathlib import Path

import pytest

from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester

SIZE = int(os.environ["SIZE"])
PATIENCE = 900


def test_nothing(kube):
    assert kube.namespace


@pytest.mark.parametrize("number", range(SIZE))
def test_specs(kube, number):
    kube.eventually(kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}})).exists()


def test_events(kube):
    spec = {"containers": [{"name": "main", "image": "busybox"}]}
    pod = kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec})
    with kube.always(pod).exists():
        for number in range(SIZE):
            kube.patch(pod, {"metadata": {"annotations": {"round": str(number)}}})
    pytest.fail("the planned failure")


def test_log(kube):
    line = f'{{"level":"info","msg":"waiting for a pod","namespace":"{kube.namespace}","name":"web-%09d"}}\n'
    with Path(os.environ["PIPE"]).open("w") as pipe:
        pipe.writelines(line % number for number in range(SIZE * 10**6 // len(line)))
    pytest.fail("the planned failure")


def test_nodes(kube):
    kube.nodes.create(SIZE, start="scripted")
    jobs = BroadcastJobTester(kube)
    job = kube.create(jobs.manifest(pod={"containers": [jobs.container(command=["sh", "-c", "exit 0"])]}))
    with kube.always(jobs.pods(job), from_start=True).at_most(0, {"status": {"phase": "Failed"}}):
        kube.eventually(jobs.pods(job), timeout=PATIENCE).count(SIZE, {"status": {"phase": "Succeeded"}})
    jobs.completes(job, timeout=PATIENCE, succeeded=SIZE)
