import pytest

pytest.register_assert_rewrite("kubeproof_e2e.training.tester")

from kubeproof import Kube
from kubeproof_e2e.training.tester import PYTORCHJOB, TFJOB, TrainingTester


@pytest.fixture(params=[TFJOB, PYTORCHJOB], ids=lambda kind: kind.name)
def jobs(kube: Kube, request: pytest.FixtureRequest) -> TrainingTester:
    """A spec that asks for this runs once for each kind."""
    return TrainingTester(kube, request.param, kube.dialect)


@pytest.fixture
def tfjobs(kube: Kube) -> TrainingTester:
    return TrainingTester(kube, TFJOB, kube.dialect)


@pytest.fixture
def pytorchjobs(kube: Kube) -> TrainingTester:
    return TrainingTester(kube, PYTORCHJOB, kube.dialect)
