import pytest

pytest.register_assert_rewrite("kubeproof_e2e.scheduling.tester")

from kubeproof import Kube
from kubeproof_e2e.scheduling.tester import SchedulingTester


@pytest.fixture
def lab(kube: Kube) -> SchedulingTester:
    return SchedulingTester(kube, kube.dialect)
