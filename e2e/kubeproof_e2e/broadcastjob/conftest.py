import pytest

pytest.register_assert_rewrite("kubeproof_e2e.broadcastjob.tester")

from kubeproof import Dump, Kube, controller_of, dig, name_of
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester, node_of


@pytest.fixture
def jobs(kube: Kube) -> BroadcastJobTester:
    return BroadcastJobTester(kube)


def pytest_kubeproof_after_failure(kube: Kube, dump: Dump) -> None:
    """The question behind most failures here: which node got which pod?"""
    pods = kube.list("v1/Pod")
    lines = []
    for node in kube.list("v1/Node"):
        here = [
            f"{name_of(pod)} ({dig(pod, 'status', 'phase')}, of {dig(controller_of(pod), 'name', default='no job')})"
            for pod in pods
            if node_of(pod) == name_of(node)
        ]
        if here or kube.nodes.selector.items() <= node["metadata"].get("labels", {}).items():
            lines.append(f"{name_of(node)}: {', '.join(here) or 'no pod'}\n")
    dump.attach("pods-by-node.txt", "".join(lines))
