from hypothesis import given
from hypothesis import strategies as st

from kubeproof.faults.fault import KINDS, Fault
from kubeproof.faults.plan import faults_for, last_write_errors, timer_kills
from kubeproof.faults.traffic import Traffic, Write

SAMPLES = [("create", "pods", False), ("update", "jobs/status", True), ("patch", "jobs", False)]


def traffic(writes):
    return Traffic(writes=[Write(*write, at=0) for write in writes], watched=["pods"])


def test_the_last_write_of_each_kind_gets_an_error_the_latest_first():
    create, update, _ = SAMPLES
    errors = last_write_errors(traffic([update, create, create, update, update]))
    assert [*map(str, errors)] == ["500 at update jobs/status 3", "500 at create pods 2"]


@given(st.lists(st.sampled_from(SAMPLES), max_size=8), st.text(max_size=3))
def test_each_write_gets_each_fault_that_could_really_meet_it_once(writes, seed):
    faults = faults_for(traffic(writes), seed, 1)
    expected = [
        (kind, verb, resource, writes[: index + 1].count((verb, resource, is_conditional)))
        for index, (verb, resource, is_conditional) in enumerate(writes)
        for kind in KINDS
        if kind != "pause" and (kind != "409" or is_conditional)
    ]
    assert sorted((fault.kind, fault.verb, fault.resource, fault.nth) for fault in faults) == sorted(expected)
    assert [Fault.parse(str(fault)) for fault in faults] == faults
    assert not any(fault.is_open_ended for fault in faults)


def test_the_seed_chooses_the_order_and_the_first_few_are_of_every_kind():
    one, again, other = (faults_for(traffic(SAMPLES * 5), seed, 1) for seed in "aab")
    assert one == again != other
    assert {fault.kind for fault in one[:12]} == set(KINDS) - {"pause"}


def test_a_kill_is_aimed_first_at_the_silence_that_a_timer_ended():
    assert [*map(str, timer_kills(Traffic(timers=[2])))] == ["kill at silence 2", "kill at silence 1"]
    assert timer_kills(traffic(SAMPLES)) == []
