"""Faults as a user meets them, against the bundled operator with a bug that only a fault brings out."""

import shlex

import pytest

from tests.conftest import project_in
from tests.mutants.faults import MUTANTS

[BUG] = [mutant for mutant in MUTANTS["broadcastjob"] if mutant.name == "broken-connection-ends-the-process"]

OWN_TESTS = """
    import pytest
    from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester

    @pytest.mark.serial
    def test_writes_wait_out_a_restart(kube):
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
        metadata = {"name": "queued", "labels": {"kueue.x-k8s.io/queue-name": "none"}}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}
        with kube.fault("kill"):
            assert kube.create(job)["spec"]["suspend"]
        assert "controllers running" in kube.operator.log()

    @pytest.mark.serial
    def test_never_fires(kube):
        jobs = BroadcastJobTester(kube)
        with kube.fault("500 at delete secrets"):
            jobs.reaches(jobs.create(paused=True), phase="paused")

    @pytest.mark.serial
    def test_never_fires_and_is_left_by_a_caught_exception(kube):
        with pytest.raises(KeyError), kube.fault("500 at delete secrets"):
            raise KeyError

    @pytest.fixture
    def refused_status(kube):
        with kube.fault("500 at update broadcastjobs/status"):
            yield

    @pytest.mark.serial
    def test_held_by_a_fixture(kube, refused_status):
        jobs = BroadcastJobTester(kube)
        jobs.reaches(jobs.create(paused=True), phase="paused")

    @pytest.mark.serial
    def test_held_by_a_fixture_and_never_fires(refused_status):
        pass

    @pytest.mark.serial
    def test_never_entered(kube):
        kube.fault("kill")

    def test_shared(kube):
        with kube.fault("kill"):
            pass
"""
ONE_WRITE = """
    from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester

    def test_pauses(kube):
        jobs = BroadcastJobTester(kube)
        jobs.reaches(jobs.create(paused=True), phase="paused")
"""
ENDS_THE_JOB_AT_ONCE = """
    from kubeproof_e2e.training import Dialect
    from kubeproof_e2e.training.tester import TFJOB, TrainingTester

    def test_fails(kube):
        jobs = TrainingTester(kube, TFJOB, Dialect())
        job = jobs.create({"Worker": 20})
        kube.pods.fail(kube.eventually(jobs.pods(job)).satisfies(len)[0], 137)
        jobs.fails(job)
"""
HANGS_IF_RERUN = """
        import os
        if os.path.exists(f"{__file__}.ran"):
            kube.quiet(3600)
        open(f"{__file__}.ran", "w").close()
"""


@pytest.fixture(scope="module")
def buggy(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("faults")) as project:
        project.target = f"--target={BUG.plant(project.folder)}"
        project.cluster_up(project.target)
        yield project


def test_a_finding_names_its_fault_marks_the_timeline_and_can_be_replayed(buggy):
    finished = buggy.run("broadcastjob", buggy.target, "--focus=BJ-01$", f"--fault={BUG.fault}", "-n1")
    sentence = "The operator's 1st create of pods was carried out, and its reply was lost."
    finished.expect(1, f"Fault:        {sentence}", "exited with status 70", "1 tried, on 1 of 1 specs: 1 finding")
    spec = buggy.specs["BJ-01"]
    assert (spec.outcome, [trial.outcome for trial in spec.trials]) == ("failed", ["finding"])
    assert [moment.text for moment in spec.timeline if moment.kind == "fault"] == [f"FAULT {sentence}"]
    [timeline] = [buggy.out / name for name in spec.attachments if name.endswith("timeline.txt")]
    assert sentence in timeline.read_text()
    replay = shlex.split(spec.message.rpartition("Replay:")[2])
    assert {"--focus=^BJ-01$", f"--fault={BUG.fault}", buggy.target} <= {*replay}


@pytest.mark.nightly
def test_one_fault_in_a_test(buggy):
    buggy.write("test_own.py", OWN_TESTS)
    buggy.run("test_own.py", buggy.target, "--timeout=reaction=2").expect(1)
    specs = buggy.specs
    assert specs["test_writes_wait_out_a_restart"].outcome == "passed"
    assert "A fault that never fired proves nothing" in specs["test_never_fires"].message
    assert [(each.verb, each.resource) for each in specs["test_never_fires"].requests if each.verb == "update"] == [
        ("update", "broadcastjobs/status")
    ]
    assert "never fired" in specs["test_never_fires_and_is_left_by_a_caught_exception"].message
    assert specs["test_held_by_a_fixture"].outcome == "passed"
    assert "never fired" in specs["test_held_by_a_fixture_and_never_fires"].message
    assert "checked nothing" in specs["test_never_entered"].message
    assert "pytest.mark.serial" in specs["test_shared"].message


@pytest.mark.nightly
def test_a_deadline_that_passes_during_a_fault_is_no_finding(buggy):
    fault = "--fault=timeout at create pods 1 for 3"
    buggy.run("training", buggy.target, r"--focus=^TJ-26\[TFJob\]$", fault).expect(5, "a timer may have run out")


@pytest.mark.nightly
@pytest.mark.parametrize("fault", ["500 at create services 20", "kill at create services 19"])
def test_a_write_that_the_spec_made_needless_before_the_fault_is_not_missed(buggy, fault):
    buggy.write("test_ends.py", ENDS_THE_JOB_AT_ONCE)
    buggy.run("test_ends.py", buggy.target, f"--fault={fault}").expect(0, "1 survived")


def test_a_run_in_which_no_fault_fired_is_no_pass(buggy):
    buggy.write("test_one.py", ONE_WRITE)
    options = [buggy.target.replace("--", "--kube-", 1), "--kube-fault=500 at create pods"]
    buggy.pytest("test_one.py", *options).expect(5, "NOT FIRED", "no fault both fired and could be judged")


@pytest.mark.nightly
def test_the_budget_stops_a_trial_that_is_under_way(buggy):
    buggy.write("test_rerun.py", ONE_WRITE + HANGS_IF_RERUN)
    buggy.run("test_rerun.py", buggy.target, "--faults", "--fault-budget=20", "-n1").expect(5, "no fault both fired")
    assert buggy.specs["test_pauses"].trials == []


def test_a_worker_that_dies_in_a_trial_makes_the_run_an_error(buggy):
    buggy.write("test_dies.py", ONE_WRITE + HANGS_IF_RERUN.replace("kube.quiet(3600)", "os._exit(1)"))
    buggy.run("test_dies.py", buggy.target, "--faults", "-n1").expect(3, "crashed during a fault trial")


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--kube-fault=explode"], "the kinds are"),
        (["--kube-fault=hold pods"], "would never end"),
        (["--kube-fault=kill", "--kube-faults"], "only one of the two"),
        (["--kube-fault-budget=9"], "needs --faults"),
    ],
)
def test_wrong_options_are_refused_before_anything_starts(project, options, complaint):
    project.pytest(*options).expect(4, complaint)
    assert not project.run_folders()
