"""`kubeproof check` with pods that really run, on a small replicated store and its operator."""

import json
from dataclasses import replace

import pytest

from kubeproof.api.documents import read_documents
from tests.mutants.stores import CLEAN, MUTANTS

BUGS = {each.name: each for each in MUTANTS}
QUICK = ["--out=out", "--timeout=pod_start=12"]


def check(project, mutant, *options):
    project.patience = 600
    return project.kubeproof("check", f"--target={mutant.plant(project.folder)}", *QUICK, *options)


def only(case):
    return f"--dialect=operator.only={json.dumps(case)}"


def edited(file, old, new):
    return replace(CLEAN, edits=[(file, old, new)])


def test_the_store_runs_once_its_operator_is_seen_to_need_it_and_keeps_the_rules(project):
    check(project, CLEAN, "--focus=OP-4[0-4]", "--budget=600").expect(
        0, "the pods of sample.yaml really run, as the operator talks to its pods", "sample.yaml is up, with 3 of its"
    )
    assert [*project.outcomes.values()] == ["passed"] * 5
    assert all(spec.cases.judged == spec.cases.total for spec in project.specs.values())


def test_a_store_that_does_not_come_back_is_a_finding_whose_test_replays_it(project):
    bug = BUGS["a-member-rejoins-only-through-a-ready-one"]
    check(project, bug, "--focus=OP-41", only("all pods are lost"), "--operands=real").expect(1)
    [finding] = project.specs["OP-41"].findings
    assert finding.title == "it is not up again after the loss of all pods"
    folder = project.out / finding.folder
    assert "delete pod notes-0 notes-1 notes-2 --force" in (folder / "report.md").read_text()
    test = (folder / "test_op_41.py").rename(project.folder / "test_op_41.py")
    project.kubeproof("run", str(test), "--target=stores/target.yaml", "--out=again", QUICK[1]).expect(1, finding.title)


def test_an_image_that_cannot_be_pulled_is_named_and_the_other_rules_are_judged(project):
    elsewhere = edited("manager.py", 'IMAGE = "example.invalid/stores:1"', 'IMAGE = "127.0.0.1:1/store:1"')
    check(project, elsewhere, "--focus=OP-23|OP-41").expect(
        5, "are simulated, as", "cannot pull the image 127.0.0.1:1/store:1", "under `run.pods.images`"
    )
    assert project.outcomes == {"OP-23": "passed", "OP-41": "skipped"}


@pytest.mark.nightly
def test_a_sample_whose_pods_crash_is_not_up_though_it_would_be_if_they_were_simulated(project):
    crashing = edited("member.py", "peers = []\n", 'raise SystemExit("no licence key")\n')
    check(project, crashing, "--focus=OP-23", "--operands=real").expect(5, "keeps exiting", "no licence key")
    assert project.outcomes == {"OP-23": "passed"}


@pytest.mark.nightly
def test_a_sample_whose_second_copy_does_not_come_up_is_not_up(project):
    only_first = 'introduced.setdefault("first", uid_of(store)) == uid_of(store)'
    one_only = edited("manager.py", '{"port": 7001}', f'{{"port": 7001 if {only_first} else 7002}}')
    check(project, one_only, "--focus=OP-01", "--operands=real").expect(5, "a second copy has 0 of the first one's 3")
    assert project.outcomes == {"OP-01": "skipped"}


def test_simulated_operands_stay_so_and_the_choice_is_saved(project):
    CLEAN.plant(project.folder)
    given = ["stores/install.yaml", "--binary=stores/stores", "--sample=stores/sample.yaml", "--save-target=saved.yaml"]
    quick = ["--out=out", "--focus=OP-41", "--dialect=operator.patience=1"]
    project.kubeproof("check", *given, "--operands=simulated", *quick).expect(5, "so use --operands real")
    [saved] = read_documents(project.folder / "saved.yaml")
    assert saved["suites"]["operator"]["dialect"]["operands"] == "simulated"


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({"write": ["put"], "read": ["get"]}, "write must have <value> in it"),
        ({"write": ["put", "<value>"], "read": ["echo", "<value>"]}, "read must not have <value> in it"),
    ],
)
def test_commands_that_could_not_fail_are_refused(project, data, problem):
    check(project, CLEAN, f"--dialect=operator.data={json.dumps(data)}").expect(4, problem)
