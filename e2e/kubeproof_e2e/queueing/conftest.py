import math

import pytest

pytest.register_assert_rewrite("kubeproof_e2e.queueing.tester")

from kubeproof import Dump, Kube, dig
from kubeproof_e2e.queueing.configurations import Timers
from kubeproof_e2e.queueing.rules import job_name
from kubeproof_e2e.queueing.tester import GROUP, QueueTester


@pytest.fixture
def queues(kube: Kube) -> QueueTester:
    return QueueTester(kube, kube.dialect.version)


@pytest.fixture
def timers(kube: Kube) -> Timers:
    return Timers(*(math.ceil(kube.seconds(seconds)) for seconds in (3, 4, 1, 4)))


def pytest_kubeproof_after_failure(kube: Kube, dump: Dump) -> None:
    """The question behind most failures here: who has quota, and what do the others say?"""
    lines = []
    for workload in kube.list(f"{GROUP}/{kube.dialect.version}/Workload"):
        queue = dig(workload, "status", "admission", "clusterQueue", default="no ClusterQueue")
        lines.append(f"{job_name(workload)}: priority {dig(workload, 'spec', 'priority')}, admitted by {queue}\n")
        for each in dig(workload, "status", "conditions", default=[]):
            lines.append(f"  {each['type']}={each['status']} ({each.get('reason')}): {each.get('message')}\n")
    dump.attach("workloads-by-job.txt", "".join(lines))
