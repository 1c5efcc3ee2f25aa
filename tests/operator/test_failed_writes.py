"""No controller reports as done what the server has answered with an error."""

import pytest

from kubeproof_operator.runtime.expectations import Expectations


@pytest.mark.parametrize(
    ("suite", "spec", "fault"),
    [
        ("broadcastjob", "BJ-36", "500 at create pods 1"),
        pytest.param("broadcastjob", "BJ-36", "timeout at create pods 1", marks=pytest.mark.nightly),
        pytest.param("training", "TJ-01", "500 at create pods 1", marks=pytest.mark.nightly),
        pytest.param("queueing", "Q-02", "500 at create workloads 1", marks=pytest.mark.nightly),
    ],
)
def test_a_failed_create_is_survived(project, suite, spec, fault):
    project.run(suite, f"--focus=^{spec}", "--seed=4242", f"--fault={fault}", "-n1").expect(0)
    assert {trial.outcome for each in project.results.specs for trial in each.trials} == {"survived"}


def test_a_slot_is_in_doubt_from_a_lost_reply_until_its_object_shows():
    def lose_the_reply():
        raise TimeoutError

    expectations = Expectations()
    expectations.create("job", "a", dict)
    with pytest.raises(TimeoutError):
        expectations.create("job", "b", lose_the_reply)
    assert (expectations.pending("job", list), expectations.in_doubt("job")) == ({"a", "b"}, {"b"})
    expectations.observe("job", "b")
    assert (expectations.pending("job", list), expectations.in_doubt("job")) == ({"a"}, set())
