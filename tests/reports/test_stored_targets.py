"""Target files as 0.1.0 shipped them, and as `check` of 0.2.0 saves them. They are never edited."""

from pathlib import Path

import pytest
import yaml

from kubeproof.targets.target import load_target
from tests.mutants.operator import CLEAN


@pytest.mark.parametrize("name", ["bundled", "check", "kruise", "kubedl", "kueue", "training-operator"])
def test_a_target_file_of_version_1_opens_whole(name):
    path = Path(__file__).with_name("stored") / f"target-{name}.yaml"
    loaded = load_target(path).file.model_dump(mode="json", by_alias=True, exclude_unset=True)
    assert loaded == yaml.safe_load(path.read_text())


def test_the_target_that_0_2_0_saved_still_runs(project):
    CLEAN.plant(project.folder)
    project.write("target.yaml", (Path(__file__).with_name("stored") / "target-check.yaml").read_text())
    project.kubeproof("check", "--target=target.yaml", "--focus=OP-01", "--out=out").expect(0)
    assert project.outcomes == {"OP-01": "passed"}
