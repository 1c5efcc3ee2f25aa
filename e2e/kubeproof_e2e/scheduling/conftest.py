import pytest

from kubeproof import Kube
from kubeproof.testers.scheduling import SchedulingTester


@pytest.fixture
def lab(kube: Kube) -> SchedulingTester:
    return SchedulingTester(kube, kube.dialect)
