import json
import os
import uuid
from pathlib import Path

import pytest

from tests.fidelity import trace
from tests.fidelity.real import RealPods, write_image
from tests.fidelity.scenario import Scenario

RECORDED = Path(__file__).with_name("kind.json")


@pytest.fixture
def scenario(kube):
    return Scenario(kube)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return write_image(tmp_path_factory.mktemp("image") / "tools.tar")


@pytest.fixture
def real(scenario, archive):
    return RealPods(scenario, archive)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Every scenario ends with the comparison, or on kind with being recorded."""
    called = yield
    if scenario := pyfuncitem.funcargs.get("scenario"):
        if scenario.sequences is None:
            scenario.end()
        name, sequences = pyfuncitem.name.removeprefix("test_"), scenario.sequences
        assert sequences, "the scenario has followed and noted nothing"
        if folder := os.environ.get("KUBEPROOF_RECORD_IN"):
            assert scenario.is_real, "only real pods may be recorded"
            Path(folder, uuid.uuid4().hex).write_text(json.dumps([name, sequences]))
        else:
            recorded = json.loads(RECORDED.read_text())["scenarios"]
            assert name in recorded, "record this scenario with `hack/nox -s record_kind`"
            if found := [*trace.differences(sequences, recorded[name])]:
                pytest.fail("\n".join(["The local cluster differs from kind:", *found]), pytrace=False)
    return called
