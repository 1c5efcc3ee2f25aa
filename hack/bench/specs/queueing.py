import threading
import time
from concurrent.futures import ThreadPoolExecutor

from kubeproof.api import Client, Connection, Event, Watch, dig, name_of
from kubeproof_e2e.queueing.rules import holds_quota
from kubeproof_e2e.queueing.tester import GROUP, QueueTester

JOBS = 1000
PATIENCE = 300


def test_jobs_that_fit_are_all_admitted(kube, record_property):
    queues = QueueTester(kube)
    cluster_queue = queues.cluster_queue({queues.flavor(): JOBS})
    # A namespace and a client apart: recording and checking each state of 1,000 Jobs is what would be measured.
    namespace, client = kube.create_namespace(), Client(Connection(kube._context.reservation.facts.kubeconfig))
    local_queue = {
        "apiVersion": f"{GROUP}/v1beta2",
        "kind": "LocalQueue",
        "spec": {"clusterQueue": name_of(cluster_queue)},
    }
    client.create(local_queue | {"metadata": {"name": "queue", "namespace": namespace}})
    resumed: set[str] = set()
    done = threading.Event()

    def note(events: list[Event]) -> None:
        resumed.update(name_of(event.object) for event in events if not dig(event.object, "spec", "suspend"))
        if len(resumed) == JOBS:
            done.set()

    def submit(number: int) -> None:
        job = queues.manifest("queue", name=f"job-{number}")
        job["metadata"]["namespace"] = namespace
        assert client.create(job)["spec"]["suspend"]

    watch = Watch(client, "batch/v1/Job", note, namespace=namespace).start()
    began = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(submit, range(JOBS)))
    done.wait(PATIENCE)
    record_property("seconds", [time.monotonic() - began])
    watch.stop()
    admitted = sum(map(holds_quota, client.list(f"{GROUP}/v1beta2/Workload", namespace)))
    assert admitted == len(resumed) == JOBS
