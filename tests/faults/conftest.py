import pytest

from tests.faults.bench import bench_on


@pytest.fixture
def bench(kube, client, tmp_path):
    with bench_on(kube.kubeconfig, kube.namespace, client, tmp_path) as bench:
        yield bench
