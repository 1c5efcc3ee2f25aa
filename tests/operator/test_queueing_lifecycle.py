"""A Workload's status as a function of its Job and the time."""

import math
from dataclasses import replace

import pytest

from kubeproof.api import condition, parse_time, timestamp
from kubeproof_operator.queueing import jobs
from kubeproof_operator.queueing.lifecycle import advance
from kubeproof_operator.queueing.settings import WaitForPodsReady
from kubeproof_operator.queueing.snapshot import role_of
from kubeproof_operator.queueing.status import WorkloadDraft

T0 = 1_700_000_000
SETTINGS = WaitForPodsReady(
    timeout=10,
    recovery_timeout=5,
    block_admission=False,
    requeue_by_eviction=True,
    backoff_limit=math.inf,
    backoff_base=3,
    backoff_max=20,
)


def job(parallelism=2, completions=2, suspend=False, **status):
    pod = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "500m"}, "limits": {"memory": "1Ki"}}}]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "j", "namespace": "ns", "uid": "u", "labels": {jobs.QUEUE_LABEL: "q"}},
        "spec": {"parallelism": parallelism, "completions": completions, "suspend": suspend, "template": {"spec": pod}},
        "status": status,
    }


def pending(of):
    workload = jobs.new_workload(of, 0)
    workload["metadata"]["creationTimestamp"] = timestamp(T0 - 100)
    return workload


def admitted(of=None, **status):
    of = of or job()
    draft, count = WorkloadDraft(pending(of), T0, reports_pods=True), jobs.pod_count(of)
    pods = {"name": "main", "count": count, "flavors": {"cpu": "x"}, "resourceUsage": {"cpu": f"{500 * count}m"}}
    draft.admit({"clusterQueue": "cq", "podSetAssignments": [pods]})
    draft.status.update(status)
    return draft.object


def step(workload, of, at, settings=SETTINGS, stop_policy="None"):
    status, due = advance(workload, of, stop_policy, settings, T0 + at)
    return workload | {"status": status}, due - T0


def said(workload, type_):
    found = condition(workload, type_)
    return found and (found["status"], found["reason"])


def with_active(workload, active):
    return workload | {"spec": workload["spec"] | {"active": active}}


@pytest.mark.parametrize(
    ("parallelism", "completions", "ready", "succeeded", "uncounted", "is_ready"),
    [
        (3, 3, 0, 0, 0, False),
        (3, 3, 2, 0, 0, False),
        (3, 3, 3, 0, 0, True),
        (3, 3, 2, 1, 0, True),
        (3, 3, 2, 0, 1, True),
        (3, 3, 1, 1, 1, True),
        (3, 3, 0, 1, 1, False),
        (3, 2, 1, 0, 0, False),
        (3, 2, 2, 0, 0, True),
        (3, 2, 1, 1, 0, True),
        (2, 5, 1, 0, 0, False),
        (2, 5, 2, 0, 0, True),
        (2, 6, 0, 2, 0, True),
        (3, None, 2, 0, 0, False),
        (3, None, 3, 0, 0, True),
        (None, None, 0, 0, 0, False),
        (None, None, 1, 0, 0, True),
        (0, 3, 0, 0, 0, True),
    ],
)
def test_the_formula(parallelism, completions, ready, succeeded, uncounted, is_ready):
    ended = {"succeeded": ["uid"] * uncounted, "failed": ["uid"]}
    of = job(parallelism, completions, ready=ready, succeeded=succeeded, failed=1, uncountedTerminatedPods=ended)
    expected = ("True", "Started") if is_ready else ("False", "WaitForStart")
    assert said(step(admitted(of), of, 1)[0], "PodsReady") == expected


def test_the_reasons_tell_a_start_from_a_recovery_and_each_has_its_timer():
    workload, seen = admitted(), []
    for at, ready in enumerate([1, 2, 1, 0, 2, 2], 1):
        workload, due = step(workload, job(ready=ready), at)
        seen.append((said(workload, "PodsReady")[1], due))
    never = math.inf
    recovering = [("WaitForRecovery", 8)] * 2
    assert seen == [("WaitForStart", 10), ("Started", never), *recovering, *[("Recovered", never)] * 2]


@pytest.mark.parametrize(
    ("active", "stop_policy", "of", "reason"),
    [
        (False, "None", job(ready=2), "Deactivated"),
        (True, "HoldAndDrain", job(ready=2), "ClusterQueueStopped"),
        (True, "None", job(3, 3, ready=3), "JobChanged"),
    ],
)
def test_pods_ready_turns_false_in_the_write_that_evicts(active, stop_policy, of, reason):
    workload = with_active(step(admitted(), job(ready=2), 1)[0], active)
    workload, _ = step(workload, of, 2, stop_policy=stop_policy)
    assert (said(workload, "Evicted"), said(workload, "PodsReady")) == (("True", reason), ("False", "WaitForStart"))


def test_with_the_feature_off_the_condition_is_removed_and_nothing_times_out():
    workload, due = step(admitted(), job(), 10**6, settings=None)
    assert (said(workload, "PodsReady"), said(workload, "Evicted"), due) == (None, None, math.inf)


@pytest.mark.parametrize(("earlier", "delay"), [(0, 3), (1, 6), (2, 12), (3, 20), (10**9, 20)])
def test_the_backoff_doubles_up_to_its_maximum(earlier, delay):
    workload = admitted(requeueState={"count": earlier})
    assert said(step(workload, job(), 9.9)[0], "Evicted") is None
    state = step(workload, job(), 10)[0]["status"]["requeueState"]
    assert (state["count"], parse_time(state["requeueAt"]) - T0) == (earlier + 1, 10 + delay)


@pytest.mark.parametrize(
    "of", [job(), job(suspend=True, active=1), job(suspend=True, ready=1), job(suspend=True, startTime=timestamp(T0))]
)
def test_quota_is_kept_until_the_job_is_at_rest(of):
    evicted, _ = step(admitted(), job(), 10)
    assert "admission" in step(evicted, of, 11)[0]["status"]


def test_a_timed_out_workload_sits_out_its_backoff_and_queues_by_the_configured_time():
    resting = job(suspend=True)
    workload, _ = step(step(admitted(), job(), 10)[0], resting, 11)
    workload, due = step(workload, resting, 12)
    assert (due, role_of(workload, requeue_by_eviction=True).is_queued) == (13, False)
    workload, _ = step(workload, resting, 13)
    assert (said(workload, "Requeued"), workload["status"]["requeueState"]) == (
        ("True", "BackoffFinished"),
        {"count": 1},
    )
    assert [role_of(workload, requeue_by_eviction=each).queued_at - T0 for each in (True, False)] == [10, -100]


def test_at_the_limit_it_is_not_released_before_its_spec_is_inactive_and_can_be_reactivated():
    limited, resting = replace(SETTINGS, backoff_limit=1), job(suspend=True)
    workload, _ = step(admitted(requeueState={"count": 1}), job(), 10, limited)
    assert said(workload, "Evicted") == ("True", "DeactivatedDueToRequeuingLimitExceeded")
    assert step(workload, resting, 11, limited)[0] == workload
    workload, _ = step(with_active(workload, False), resting, 11, limited)
    assert {"admission", "requeueState"}.isdisjoint(workload["status"])
    workload, _ = step(with_active(workload, True), resting, 12, limited)
    assert (said(workload, "Requeued"), said(workload, "DeactivationTarget")) == (("True", "Reactivated"), None)


def test_deactivation_during_a_backoff_ends_the_backoff():
    resting = job(suspend=True)
    workload, _ = step(step(admitted(), job(), 10)[0], resting, 10)
    workload, _ = step(with_active(workload, False), resting, 11)
    assert said(step(with_active(workload, True), resting, 11)[0], "Requeued") == ("True", "Reactivated")


@pytest.mark.parametrize(
    ("parallelism", "completions", "succeeded", "held"),
    [(3, 3, 0, 3), (3, 3, 1, 2), (4, 3, 1, 2), (2, 5, 3, 2), (2, 5, 4, 1), (3, None, 1, 2), (2, 2, 3, 0)],
)
def test_quota_is_held_only_for_pods_that_may_still_run(parallelism, completions, succeeded, held):
    of = job(parallelism, completions, succeeded=succeeded)
    workload, _ = step(admitted(of), of, 1)
    assert role_of(workload, requeue_by_eviction=True).usage == {("x", "cpu"): 500 * held}


def test_a_request_is_that_of_all_pods_with_limits_standing_in():
    workload = pending(job(3, 3))
    assert role_of(workload, requeue_by_eviction=True).requests == {"cpu": 1500, "memory": 3072_000, "pods": 3000}
    workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "lots"
    assert role_of(workload, requeue_by_eviction=True).requests is None
