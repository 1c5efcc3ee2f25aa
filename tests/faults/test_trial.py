from dataclasses import replace

import pytest

from kubeproof.api import owner_reference, uid_of
from kubeproof.faults.comparison import Baseline, waits_between
from kubeproof.faults.fault import Fault
from kubeproof.faults.traffic import Traffic, Write
from kubeproof.faults.trial import OutOfTime, Rerun, SpecTrials
from kubeproof.plugin.running.operator_traffic import garbage_of
from tests.samples import config_map

CLEAN = {"pods created": 3}
TWICE = {"pods created": 4, "pods deleted": 1}


def run(result, counts=CLEAN, delay=2.0):
    return Rerun(result, f"it {result}", counts, delay, evidence=result)


PASSES, FAILS, DIFFERS, UNJUDGED = run("passed"), run("failed"), run("counts_differ", TWICE), run("unjudged")
UNFIRED = run("passed", delay=None)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ([("kill", PASSES)], "survived"),
        ([("kill", UNFIRED)], "not_fired"),
        ([("kill", run("failed", delay=None))], "not_fired"),
        ([("kill", UNJUDGED)], "inconclusive"),
        ([("kill", FAILS), ("kill", FAILS), ("pause", PASSES)], "finding"),
        ([("kill", FAILS), ("kill", PASSES), ("kill", FAILS), ("pause", PASSES)], "finding"),
        ([("kill", FAILS), ("kill", PASSES), ("kill", run("failed", delay=None))], "not_reproduced"),
        ([("kill", FAILS), ("kill", FAILS), ("pause", FAILS)], "inconclusive"),
        ([("kill", FAILS), ("kill", FAILS), ("pause", UNFIRED), ("pause", UNFIRED)], "inconclusive"),
        ([("kill", DIFFERS), (None, UNFIRED), (None, UNFIRED), ("kill", DIFFERS), ("pause", PASSES)], "finding"),
        ([("kill", DIFFERS), (None, UNFIRED), (None, run("passed", TWICE))], "survived"),
        ([("kill", DIFFERS), (None, FAILS)], "inconclusive"),
    ],
)
def test_outcomes(script, outcome):
    left = list(script)

    def rerun(attempt):
        kind, result = left.pop(0)
        assert (attempt.fault and attempt.fault.kind) == kind
        assert kind != "pause" or attempt.fault.seconds > 2
        return result

    trial = SpecTrials(Baseline((CLEAN,)), rerun).run(Fault.parse("kill at create pods"))
    assert (trial.outcome, left) == (outcome, [])
    assert (trial.evidence is not None) == (outcome == "finding")


@pytest.mark.parametrize("script", [[], [FAILS], [FAILS, FAILS], [DIFFERS]])
def test_a_trial_that_the_budget_cuts_short_is_neither_survived_nor_a_finding(script):
    left = list(script)

    def rerun(_):
        if not left:
            raise OutOfTime
        return left.pop(0)

    trial = SpecTrials(Baseline((CLEAN,)), rerun).run(Fault.parse("kill at create pods"))
    assert (trial and trial.outcome) == ("inconclusive" if script else None)
    assert not script or "--fault 'kill at create pods 1'" in trial.detail


FEWER = run("counts_differ", {"pods created": 2})


@pytest.mark.parametrize(
    ("first", "standing_by", "outcome"),
    [(FEWER, PASSES, "survived"), (FEWER, FEWER, "finding"), (FEWER, UNFIRED, "finding"), (DIFFERS, PASSES, "finding")],
)
@pytest.mark.parametrize("kind", ["timeout", "kill"])
def test_a_missing_write_is_excused_only_if_it_is_made_when_the_spec_waits_for_it(first, standing_by, outcome, kind):
    def rerun(attempt):
        if attempt.fault is None or attempt.fault.kind == "pause":
            return PASSES
        return standing_by if attempt.stands_by else first

    assert SpecTrials(Baseline((CLEAN,)), rerun).run(Fault.parse(f"{kind} at create pods")).outcome == outcome


@pytest.mark.parametrize(
    ("times", "harmed", "outcome"),
    [
        ([0, 0.1, 2.6], FEWER, "inconclusive"),
        ([0, 0.1, 0.2], FEWER, "finding"),
        ([0, 0.1, 9], FEWER, "finding"),
        ([0, 0.1, 0.9], run("counts_differ", FEWER.counts, delay=0.01), "finding"),
        ([0, 0.1, 2.6], DIFFERS, "finding"),
        ([0, 0.1, 2.6], run("failed", FEWER.counts), "finding"),
    ],
)
@pytest.mark.parametrize("in_first_run", [True, False])
def test_a_missing_write_is_no_finding_if_a_timer_may_have_run_out_meanwhile(times, harmed, outcome, in_first_run):
    waits = waits_between(Write("create", "pods", False, at) for at in times)

    def rerun(attempt):
        if attempt.fault is None:
            return replace(PASSES, waits=() if in_first_run else waits)
        return harmed if attempt.fault.kind == "kill" else PASSES

    trials = SpecTrials(Baseline((CLEAN,), waits if in_first_run else ()), rerun)
    assert trials.run(Fault.parse("kill at create pods")).outcome == outcome


@pytest.mark.parametrize(
    ("counts", "differing"),
    [
        ({"pods created": 3, "pods deleted": 1, "jobs created": 9}, []),
        ({"pods created": 2}, []),
        ({"pods created": 4, "pods deleted": 2}, ["pods created", "pods deleted"]),
        ({"pods created": 3}, ["pods deleted"]),
        ({"pods created": 3, "pods deleted": 1, "services deleted": 1}, ["services deleted"]),
    ],
)
def test_only_counts_on_which_the_clean_runs_agree_are_compared(counts, differing):
    clean = {"pods created": 3, "pods deleted": 1}
    differences = Baseline((clean, clean | {"jobs created": 1})).differences(counts)
    assert [each.object for each in differences] == differing


def test_what_outlives_an_owner_that_the_spec_deleted_is_not_counted(kube):
    owner = kube.create(config_map("owner"))
    early, late = (
        kube.create(config_map(name) | {"metadata": {"name": name, "ownerReferences": [owner_reference(owner)]}})
        for name in ("early", "late")
    )
    for deleted, gone in ((early, early), (owner, late)):
        kube.delete(deleted)
        kube.eventually(gone).gone()
    traffic = Traffic(counts={"configmaps deleted": 2}, deleted=dict.fromkeys(map(uid_of, (early, late)), "configmaps"))
    traffic.discount(garbage_of(kube._context))
    assert (traffic.counts, [*traffic.deleted]) == ({"configmaps deleted": 1}, [uid_of(early)])
