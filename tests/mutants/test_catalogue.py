"""The quick part of `nox -s mutants`: the bugs fit the operator's source and the suites, and a hole fails the job."""

import ast
from dataclasses import replace

import pytest

from kubeproof_reports.results import SpecResult
from tests.mutants.catalogue import instances, never_aimed_at, planted_bugs, specs_by_suite, unknown_ids
from tests.mutants.matrix import Matrix
from tests.mutants.mutant import Mutant
from tests.mutants.verdict import judge

BUGS = {f"{suite}/{mutant.name}": (suite, mutant) for suite, mutant in planted_bugs()}


@pytest.fixture(scope="module")
def specs():
    return specs_by_suite()


@pytest.mark.parametrize("name", BUGS)
def test_the_bug_can_be_planted(name, specs, tmp_path):
    suite, mutant = BUGS[name]
    copy = mutant.plant(tmp_path).parent
    for file, _, _ in mutant.edits:
        assert (copy / file).read_text() != (mutant.source / file).read_text()
        if file.endswith(".py"):
            ast.parse((copy / file).read_text())
    assert mutant.fails
    assert all(mutant.fails.values()), "each failure must show a stated step or difference"
    aimed_at = {spec_id for each in mutant.fails for spec_id in instances(each, specs[suite])}
    assert aimed_at.isdisjoint(instances(mutant.control, specs[suite]))


def test_no_two_bugs_share_a_name():
    assert len(BUGS) == len(planted_bugs())


def test_a_bug_is_aimed_at_every_spec(specs):
    assert never_aimed_at(specs, planted_bugs()) == []


def test_every_id_that_a_bug_names_exists(specs):
    assert unknown_ids(specs, planted_bugs()) == []


SPECS = {"demo": ["D-1[a]", "D-1[b]", "D-2"]}
FIRST = Mutant("first", [], {"D-1": "the step"}, control="D-2")
SECOND = Mutant("second", [], {"D-2": "the step"}, control="D-1[a]")
UNDER_FAULT = replace(SECOND, name="under-fault", fault="a-fault")
AS_FIRST_PREDICTS = {"D-1[a]": "failed", "D-1[b]": "failed", "D-2": "passed"}
AS_SECOND_PREDICTS = {"D-1[a]": "passed", "D-2": "failed"}
ALL_PASS = dict.fromkeys(SPECS["demo"], "passed")


def verdict(mutant, outcomes, without_fault=None):
    def results(outcomes):
        return {
            spec_id: SpecResult(id=spec_id, name="test", outcome=outcome, started=0, seconds=0, message="in the step")
            for spec_id, outcome in outcomes.items()
        }

    return judge("demo", mutant, SPECS["demo"], results(outcomes), without_fault and results(without_fault))


def test_a_full_matrix_passes(capsys):
    verdicts = [
        verdict(FIRST, AS_FIRST_PREDICTS),
        verdict(SECOND, AS_SECOND_PREDICTS),
        verdict(UNDER_FAULT, AS_SECOND_PREDICTS, ALL_PASS),
    ]
    assert Matrix(SPECS, verdicts, is_whole=True).report() == 0
    shown = capsys.readouterr().out
    assert "  D-1[a]  first\n  D-1[b]  first\n  D-2     second\n" in shown
    assert "  caught  under-fault  D-2 under --fault=a-fault; control D-1[a]\n" in shown
    assert shown.endswith("3 of 3 bugs caught, 3 of 3 specs seen to fail, holes: 0\n")


HOLES = {
    "no bug was seen to fail D-1[b]": verdict(replace(FIRST, fails={"D-1[a]": "the step"}), AS_FIRST_PREDICTS),
    "demo/first: D-1[b] ended as passed": verdict(FIRST, AS_FIRST_PREDICTS | {"D-1[b]": "passed"}),
    "demo/first: D-1[b] ended as error": verdict(FIRST, AS_FIRST_PREDICTS | {"D-1[b]": "error"}),
    "demo/first: D-1[b] did not run": verdict(FIRST, {"D-1[a]": "failed", "D-2": "passed"}),
    "demo/first: D-1[a] failed without showing 'that'": verdict(
        replace(FIRST, fails={"D-1": "that"}), AS_FIRST_PREDICTS
    ),
    "demo/first: the control D-2 ended as failed": verdict(FIRST, AS_FIRST_PREDICTS | {"D-2": "failed"}),
    "demo/first names D-9, which is not a spec of its suite": verdict(replace(FIRST, control="D-9"), AS_FIRST_PREDICTS),
}


@pytest.mark.parametrize("hole", HOLES)
def test_a_hole_fails_the_job(hole, capsys):
    assert Matrix(SPECS, [HOLES[hole], verdict(SECOND, AS_SECOND_PREDICTS)], is_whole=True).report() == 1
    assert f"\nHOLE  {hole}\n" in capsys.readouterr().out


def test_a_failure_beside_a_failed_control_covers_nothing():
    assert verdict(FIRST, AS_FIRST_PREDICTS | {"D-2": "failed"}).failed == []


def test_a_bug_with_a_fault_covers_no_spec():
    verdicts = [verdict(FIRST, AS_FIRST_PREDICTS), verdict(UNDER_FAULT, AS_SECOND_PREDICTS, ALL_PASS)]
    assert Matrix(SPECS, verdicts, is_whole=True).holes() == ["no bug was seen to fail D-2"]
    assert never_aimed_at(SPECS, [("demo", FIRST), ("demo", UNDER_FAULT)]) == ["D-2"]


def test_a_bug_with_a_fault_must_pass_its_whole_suite_without_it():
    missed = verdict(UNDER_FAULT, AS_SECOND_PREDICTS, ALL_PASS | {"D-1[b]": "skipped"})
    holes = Matrix(SPECS, [missed], is_whole=False).holes()
    assert holes == ["demo/under-fault: without the fault, D-1[b] ended as skipped"]


def test_a_selection_is_judged_alone_and_says_so(capsys):
    assert Matrix(SPECS, [verdict(SECOND, AS_SECOND_PREDICTS)], is_whole=False).report() == 0
    assert "This is not the whole matrix" in capsys.readouterr().out
    assert Matrix(SPECS, [verdict(SECOND, ALL_PASS)], is_whole=False).report() == 1
