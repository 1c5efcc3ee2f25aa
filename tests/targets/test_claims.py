"""Unclaimed features and known failures, against an operator that really has the bug."""

import pytest

from kubeproof.api.documents import read_documents, to_yaml
from tests.mutants.broadcastjob import MUTANTS


@pytest.fixture
def run_claiming(project):
    [mutant] = [each for each in MUTANTS if each.name == "parallelism-off-by-one"]
    path = mutant.plant(project.folder)
    [target] = read_documents(path)

    def run(focus, **claim):
        path.write_text(to_yaml(target | {"suites": {"broadcastjob": claim}}))
        return project.run(f"--target={path}", f"--focus={focus}")

    return run


@pytest.mark.nightly
def test_a_known_failure_is_shown_and_one_that_passes_is_reported(project, run_claiming):
    known = {"BJ-13": {"reason": "counts from one", "match": "at most 2"}, "BJ-01": {"reason": "mended since"}}
    finished = run_claiming("BJ-13|BJ-01|BJ-07", knownFailures=known)
    finished.expect(0, "counts from one", "BJ-01: it is declared as a known failure, and has passed")
    assert project.outcomes == {"BJ-01": "passed", "BJ-07": "unsupported", "BJ-13": "known_failure"}
    assert project.specs["BJ-07"].reason == "kubeproof-operator does not claim the feature resource-fit"


def test_a_known_failure_does_not_cover_another_failure_of_its_spec(project, run_claiming):
    run_claiming("BJ-13", knownFailures={"BJ-13": {"reason": "something else", "match": "no such text"}}).expect(1)
    files = {path.rpartition("/")[2] for path in project.specs["BJ-13"].attachments}
    assert {"operator.log", "pods-by-node.txt"} <= files
    assert "created a pod" in (project.out / "failures/BJ-13/operator.log").read_text()


def test_a_run_of_nothing_but_unsupported_specs_is_no_pass(project, run_claiming):
    run_claiming("BJ-07").expect(5, "no spec ran to a pass")
