import threading
import time

import pytest

from kubeproof.api import Client, Connection, Watch, dig
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester, finished

PATIENCE = 120


@pytest.mark.parametrize("nodes", [10, 100, 1000], ids=["warm-up", "small", "large"])
def test_broadcast(kube, nodes, record_property):
    kube.nodes.create(nodes, start="scripted")
    jobs = BroadcastJobTester(kube)
    # The job is a witness that the operator knows of every node.
    jobs.reaches(witness := jobs.create(paused=True), desired=nodes)
    kube.delete(witness)
    # A namespace and a client apart: recording and checking each state of the pods is not the operator's work.
    namespace, client = kube.create_namespace(), Client(Connection(kube._context.reservation.facts.kubeconfig))
    job = jobs.manifest(pod={"containers": [jobs.container(command=["sh", "-c", "exit 0"])]})
    job["metadata"]["namespace"] = namespace
    done = threading.Event()

    def note(events):
        if any(finished(event.object) for event in events):
            done.set()

    watch = Watch(client, client.resource(job), note, namespace=namespace).start()
    began = time.monotonic()
    job = client.create(job)
    done.wait(PATIENCE)
    record_property(str(nodes), [time.monotonic() - began])
    watch.stop()
    assert dig(client.get(job), "status", "succeeded") == nodes
    client.delete(job)
