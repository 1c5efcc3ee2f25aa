"""Why a sample is not up, and when a failed connection may be what held the operator up."""

from dataclasses import replace

import pytest

from kubeproof.api import name_of
from kubeproof.check.readiness import failed_connection, obstacles, restlessness
from kubeproof.check.status import denial_of_readiness
from kubeproof.check.trace import LogEntry
from tests.check.recorded import child, clean, ending, with_change, with_child, with_log, with_request, with_status


def why(trace):
    return next(map(str, obstacles(trace)), None)


def logging_for_a_while(trace, text):
    entries = [LogEntry(trace.last.ended - each, text) for each in (0.6, 0.3, 0)]
    return replace(trace, histories={"main": replace(trace.history, log=entries)})


def test_a_sound_sample_is_up_with_or_without_children_and_after_one_error():
    trace = clean("OP-01")
    assert [why(each) for each in (trace, ending(trace, children=[], pods=[]), with_log(trace, "ERROR x"))] == [
        None
    ] * 3


def test_an_error_in_every_reconcile():
    trace = logging_for_a_while(clean("OP-01"), '{"level":"error","error":"template not found"}')
    assert why(trace).startswith("every reconcile fails: template not found. Give the operator")


@pytest.mark.parametrize(
    ("ready", "only_times", "stands"), [("True", False, False), ("True", True, True), ("", False, True)]
)
def test_errors_on_the_way_to_a_ready_status_do_not_stand(ready, only_times, stands):
    trace = with_status(clean("OP-01"), conditions=[{"type": "Ready", "status": ready}] if ready else [])
    trace = logging_for_a_while(trace, "ERROR no TLS is configured, so it goes on without")
    trace = with_change(trace, trace.now.sample, trace.now.sample, only_times=only_times)
    assert str(why(trace)).startswith("every reconcile fails") == stands


def test_a_job_that_tries_again_after_a_failed_pod_does_not_only_need_longer():
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "init", "uid": "1"}, "status": {"failed": 2}}
    assert why(with_child(clean("OP-01"), job)) == "Job/init is not finished, and a pod of it has failed. See its log"


def test_a_child_that_the_server_refuses():
    trace = with_request(clean("OP-01"), "create", "statefulsets", 422, "no such volume")
    assert why(trace) == "the server refuses the operator's create: no such volume. Mend the operator or the sample"
    assert why(with_request(trace, "create", "statefulsets", 201)) is None


def test_a_pod_that_waits_for_a_secret():
    waiting = {"reason": "CreateContainerConfigError", "message": 'secret "keys" not found'}
    pod = child(clean("OP-01"), "Pod") | {"status": {"containerStatuses": [{"state": {"waiting": waiting}}]}}
    assert 'does not start: secret "keys" not found. Put what it needs' in why(ending(clean("OP-01"), pods=[pod]))


def test_an_operand_that_does_not_answer():
    trace = logging_for_a_while(clean("OP-01"), "ERROR dial tcp: lookup shop.default.svc: no such host")
    assert why(trace).startswith("its operand does not answer: ERROR dial tcp: lookup shop.default.svc")


def test_children_without_end():
    trace = clean("OP-01")
    endless = with_change(trace, None, child(trace, "ConfigMap"), times=200)
    assert restlessness(endless).cause.startswith("the operator makes children without end: 20")


def test_the_maintainer_may_say_what_means_ready():
    trace = clean("OP-01")
    trace = replace(trace, baseline=replace(trace.baseline, ready="phase=Serving"))
    assert why(trace).startswith("its status says nothing of phase=Serving")
    assert why(with_status(trace, phase="Serving")) is None


@pytest.mark.parametrize(
    ("host", "is_its_own"), [("{pod}.shop:6379", True), ("{ip}:6379", True), ("vault.example.com:443", False)]
)
def test_only_a_connection_to_the_copys_own_pods_excuses(host, is_its_own):
    trace = clean("OP-01")
    pod = child(trace, "Pod")
    text = f"ERROR dial tcp {host.format(pod=name_of(pod), ip=pod['status']['podIP'])}: connection refused"
    assert bool(failed_connection(with_log(trace, text))) == is_its_own
    real = replace(trace.baseline, has_real_pods=True)
    assert failed_connection(replace(with_log(trace, text), baseline=real)) is None


@pytest.mark.parametrize(
    ("status", "denial"),
    [
        ({"applicationState": {"state": "SUBMISSION_FAILED"}}, "applicationState.state is SUBMISSION_FAILED"),
        ({"ClusterStatus": "CreateFailed"}, "ClusterStatus is CreateFailed"),
        ({"ClusterStatus": "Running", "backup": {"state": "Failed"}}, None),
        ({"ClusterStatus": "Creating"}, "ClusterStatus is Creating"),
        ({"phase": "Running", "backupStatus": "Pending"}, None),
    ],
)
def test_a_failed_state_is_seen_under_any_such_name(status, denial):
    assert denial_of_readiness(status, None) == denial
