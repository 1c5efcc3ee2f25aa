"""The replica engine's decisions, without a cluster."""

import copy
import uuid
from argparse import ArgumentParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.api import condition, name_of, timestamp
from kubeproof_operator.training import add_arguments
from kubeproof_operator.training.job import INDEX_LABEL, TYPE_LABEL, Slot
from kubeproof_operator.training.plan import plan
from kubeproof_operator.training.pytorch import PyTorchJob
from kubeproof_operator.training.replicas import new_pod, new_service
from kubeproof_operator.training.tensorflow import TFJob

NOW = 1_000_000
PHASES = st.sampled_from(["Pending", "Running"])


def options(*arguments):
    parser = ArgumentParser()
    add_arguments(parser)
    return parser.parse_args(arguments)


def role(replicas=1, restart="Never", kind=TFJob, **container):
    containers = [{"name": kind.container_name, "image": "trainer", **container}]
    return {"replicas": replicas, "restartPolicy": restart, "template": {"spec": {"containers": containers}}}


def job_of(roles, kind=TFJob, *, restart="Never", name="j", flags=(), spec=None, **run_policy):
    entries = {type_: role(each, restart, kind) if isinstance(each, int) else each for type_, each in roles.items()}
    obj = {
        "apiVersion": "kubeflow.org/v1",
        "kind": kind.kind,
        "metadata": {"name": name, "namespace": "ns", "uid": "job-uid"},
        "spec": {kind.replicas_field: entries, "runPolicy": run_policy, **(spec or {})},
    }
    return kind(obj, options(*flags))


def after(job, todo, **run_policy):
    """The job as the next reconcile finds it."""
    obj = copy.deepcopy(job.object) | {"status": todo.status.fields}
    obj["spec"]["runPolicy"] |= run_policy
    return type(job)(obj, job.options)


def pod(replica, phase="Running", *, codes=None, restarts=0, name=None, age=0, terminating=False):
    type_, _, index = replica.partition("-")
    metadata = {
        "name": name or f"j-{replica}",
        "uid": str(uuid.uuid4()),
        "labels": {TYPE_LABEL: type_, INDEX_LABEL: index},
        "creationTimestamp": timestamp(NOW - age),
        **({"deletionTimestamp": timestamp(NOW)} if terminating else {}),
    }
    states = {container: {"terminated": {"exitCode": code}} for container, code in (codes or {}).items()}
    statuses = [
        {"name": container, "restartCount": restarts, "state": state}
        for container, state in (states or {"tensorflow": {}}).items()
    ]
    return {"metadata": metadata, "status": {"phase": phase, "containerStatuses": statuses}}


def states(todo):
    return [each["type"] for each in todo.status.fields["conditions"] if each["status"] == "True"]


def names(objects):
    return sorted(map(name_of, objects))


@given(replicas=st.integers(0, 5), present=st.lists(st.tuples(st.integers(0, 7), PHASES), max_size=10))
def test_one_round_leaves_one_pod_at_each_index_and_the_next_does_nothing(replicas, present):
    job = job_of({"Worker": replicas})
    pods = [pod(f"worker-{index}", phase, name=f"p{number}") for number, (index, phase) in enumerate(present)]
    todo = plan(job, pods, [], NOW)
    left = [each for each in pods if each not in todo.delete]
    assert not {slot.number for slot in todo.create_pods} & {index for index, _ in present}
    left += [pod(f"worker-{slot.number}", "Pending") for slot in todo.create_pods]
    assert sorted(int(each["metadata"]["labels"][INDEX_LABEL]) for each in left) == list(range(replicas))

    again = plan(after(job, todo), left, [new_service(job, slot) for slot in todo.create_services], NOW + 5)
    assert (again.create_pods, again.create_services, again.delete) == ([], [], [])
    assert again.status.fields == todo.status.fields


@given(st.permutations(range(4)))
def test_which_duplicate_stays_does_not_depend_on_the_order_seen(order):
    claimants = [
        pod("worker-0", name="oldest-running", age=9),
        pod("worker-0", name="newer-running"),
        pod("worker-0", "Pending", age=20),
        pod("worker-0", "Failed", name="failed", age=30),
    ]
    todo = plan(job_of({"Worker": 1}), [claimants[each] for each in order], [], NOW)
    assert names(todo.delete) == ["failed", "j-worker-0", "newer-running"]
    assert states(todo) == ["Created", "Running"]


@pytest.mark.parametrize("replica", ["worker-one", "worker-01", "worker-", "worker--1", "Worker-0", "trainer-0"])
def test_a_pod_without_a_valid_index_fills_nothing_and_stays(replica):
    stray = pod(replica, "Failed")
    todo = plan(job_of({"Worker": 2}), [stray], [], NOW)
    assert (todo.unplaced, todo.delete, len(todo.create_pods), states(todo)) == ([stray], [], 2, ["Created"])


def test_the_pods_of_a_role_that_was_removed_are_deleted():
    assert names(plan(job_of({"Worker": 1}), [pod("worker-0"), pod("ps-0")], [], NOW).delete) == ["j-ps-0"]


@pytest.mark.parametrize("phase", ["Running", "Succeeded", "Failed"])
def test_a_terminating_pod_decides_nothing_and_holds_its_index(phase):
    todo = plan(job_of({"Chief": 1}), [pod("chief-0", phase, terminating=True)], [], NOW)
    assert (states(todo), todo.create_pods, todo.delete) == (["Created"], [], [])


@given(
    codes=st.lists(st.none() | st.integers(128, 255), min_size=3, max_size=3).filter(any),
    limit=st.none() | st.integers(3, 5),
)
def test_a_retryable_exit_within_the_backoff_limit_does_not_fail_the_job(codes, limit):
    job = job_of({"Chief": 1, "PS": 1, "Worker": 1}, restart="ExitCode", backoffLimit=limit)
    pods = [
        pod(replica, "Failed", codes={"tensorflow": code}) if code else pod(replica)
        for replica, code in zip(["chief-0", "ps-0", "worker-0"], codes, strict=True)
    ]
    todo = plan(job, pods, [], NOW)
    assert states(todo) == ["Created", "Restarting"]
    assert names(todo.delete) == names(each for each, code in zip(pods, codes, strict=True) if code)


def killed(replica="worker-0"):
    return pod(replica, "Failed", codes={"tensorflow": 137})


@given(limit=st.integers(0, 4), looks=st.integers(1, 3), restart=st.sampled_from(["ExitCode", "OnFailure", "Always"]))
def test_the_backoff_limit_allows_so_many_replacements_however_often_each_failure_is_seen(limit, looks, restart):
    job = job_of({"Worker": 1}, restart=restart, backoffLimit=limit)
    for _ in range(limit):
        failed = [killed()]
        for _ in range(looks):  # As when the deletion fails, or the operator is killed before it.
            todo = plan(job, failed, [], NOW)
            assert (states(todo)[-1], todo.delete) == ("Restarting", failed)
            job = after(job, todo)
        job = after(job, plan(job, [pod("worker-0")], [], NOW))
        assert "retriedPods" not in job.object["status"]
    todo = plan(job, [killed()], [], NOW)
    assert (states(todo), todo.delete) == (["Created", "Failed"], [])
    assert f"backoff limit of {limit}" in condition({"status": todo.status.fields}, "Failed")["message"]


def test_pods_that_fail_together_each_count_as_a_retry():
    job = job_of({"Worker": 2}, restart="ExitCode", backoffLimit=1)
    assert states(plan(job, [killed(), killed("worker-1")], [], NOW))[-1] == "Failed"


def test_a_resumed_job_has_all_its_retries_again():
    job = job_of({"Worker": 1}, restart="ExitCode", backoffLimit=1)
    job = after(job, plan(job, [killed()], [], NOW), suspend=True)
    job = after(job, plan(job, [], [], NOW), suspend=False)
    job = after(job, plan(job, [], [], NOW))
    assert states(plan(job, [killed()], [], NOW))[-1] == "Restarting"


def test_under_exit_code_a_sidecars_restarts_count_towards_the_backoff_limit():
    job = job_of({"Worker": 1}, restart="ExitCode", backoffLimit=2)
    assert states(plan(job, [pod("worker-0", restarts=2)], [], NOW))[-1] == "Failed"


@pytest.mark.parametrize(
    ("restart", "cause", "state"),
    [
        ("ExitCode", {"reason": "Evicted"}, "Restarting"),
        ("ExitCode", {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, "Restarting"),
        ("ExitCode", {"conditions": [{"type": "DisruptionTarget", "status": "False"}]}, "Failed"),
        ("ExitCode", {"reason": "DeadlineExceeded"}, "Failed"),
        ("Never", {"reason": "Evicted"}, "Failed"),
    ],
)
def test_an_eviction_outweighs_the_exit_code_but_not_never(restart, cause, state):
    stopped = pod("worker-0", "Failed", codes={"tensorflow": 1})
    stopped["status"] |= cause
    assert states(plan(job_of({"Worker": 1}, restart=restart), [stopped], [], NOW))[-1] == state


@pytest.mark.parametrize(
    ("codes", "state"),
    [
        ({"sidecar": 137, "tensorflow": 1}, "Failed"),
        ({"sidecar": 1, "tensorflow": 137}, "Restarting"),
        ({"sidecar": 1, "tensorflow": 0}, "Failed"),
        ({}, "Restarting"),
    ],
)
def test_the_main_containers_exit_code_counts_first(codes, state):
    todo = plan(job_of({"Worker": 1}, restart="ExitCode"), [pod("worker-0", "Failed", codes=codes)], [], NOW)
    assert states(todo)[-1] == state


def test_restarting_lasts_until_the_replacement_runs_and_ends_if_it_fails_for_good():
    job, chief = job_of({"Chief": 1, "Worker": 1}, restart="ExitCode"), pod("chief-0")
    job = after(job, plan(job, [chief, pod("worker-0", "Failed", codes={"tensorflow": 137})], [], NOW))
    assert states(plan(job, [chief, pod("worker-0", "Pending")], [], NOW)) == ["Created", "Restarting"]
    assert states(plan(job, [chief, pod("worker-0")], [], NOW)) == ["Created", "Running"]
    broken = pod("worker-0", "Failed", codes={"tensorflow": 1})
    assert states(plan(job, [chief, broken], [], NOW)) == ["Created", "Failed"]


def test_the_leaders_success_outweighs_what_follows_it():
    job = job_of({"Chief": 1, "Worker": 1}, activeDeadlineSeconds=5)
    job = after(job, plan(job, [], [], NOW), suspend=True)
    todo = plan(job, [pod("chief-0", "Succeeded"), pod("worker-0", "Failed")], [], NOW + 60)
    assert states(todo) == ["Created", "Succeeded"]


def test_a_crash_loop_before_the_start_counts_towards_the_backoff_limit():
    job = job_of({"Worker": 1}, restart="OnFailure", backoffLimit=2)
    assert states(plan(job, [pod("worker-0", "Pending", restarts=2)], [], NOW))[-1] == "Failed"


def test_dynamic_workers_may_fail_until_none_is_left():
    job, lost = job_of({"Worker": 2}, spec={"enableDynamicWorker": True}), pod("worker-0", "Failed")
    assert states(plan(job, [lost, pod("worker-1")], [], NOW))[-1] == "Running"
    assert states(plan(job, [lost, pod("worker-1", "Succeeded")], [], NOW))[-1] == "Failed"


@pytest.mark.parametrize("policy", ["", "AllWorkers"])
def test_a_job_scaled_to_no_workers_has_not_succeeded(policy):
    assert states(plan(job_of({"Worker": 0}, spec={"successPolicy": policy}), [], [], NOW)) == ["Created"]


def test_the_deadline_stands_still_during_a_suspension_and_starts_again():
    job = job_of({"Worker": 2}, activeDeadlineSeconds=10)
    todo = plan(job, [pod("worker-1", "Succeeded")], [], NOW)
    assert todo.wake_after == 10
    job = after(job, todo, suspend=True)
    todo = plan(job, [], [], NOW + 60)
    assert (states(todo), todo.wake_after) == (["Created", "Suspended"], None)
    todo = plan(after(job, todo, suspend=False), [], [], NOW + 100)
    assert (states(todo), todo.wake_after, len(todo.create_pods)) == (["Created"], 10, 2)


def test_a_job_resumed_at_once_still_loses_the_pods_of_its_last_run():
    job, running = job_of({"Worker": 1}), [pod("worker-0")]
    job = after(job, plan(job, running, [], NOW), suspend=True)
    job = after(job, plan(job, running, [], NOW), suspend=False)
    assert plan(job, running, [], NOW).delete == running


def test_only_a_service_whose_ports_were_edited_is_updated():
    before = job_of({"PS": 1, "Worker": 1})
    services = [new_service(before, slot) for slot in before.slots]
    for service in services:
        service["spec"]["ports"][0]["targetPort"] = 2222  # The server's default.
    assert plan(before, [], services, NOW).update_services == {}
    edited = job_of({"PS": 1, "Worker": role(ports=[{"name": "metrics", "containerPort": 9090}])})
    assert names(plan(edited, [], services, NOW).update_services.values()) == ["j-worker-0"]


def test_a_failed_job_keeps_its_active_count_true_and_loses_services_whose_pods_are_gone():
    job = job_of({"Worker": 3}, cleanPodPolicy="Running")
    failed, services = pod("worker-0", "Failed"), [new_service(job, slot) for slot in job.slots]
    job = after(job, plan(job, [failed, pod("worker-1"), pod("worker-2")], services, NOW))
    todo = plan(job, [failed, pod("worker-1")], services, NOW)
    assert todo.status.counts == {"Worker": {"active": 1, "failed": 1}}
    assert names(todo.delete) == ["j-worker-1", "j-worker-1", "j-worker-2"]


@pytest.mark.parametrize(
    ("job", "field"),
    [
        (job_of({"Worker": 1, "worker": 1}), "spec.tfReplicaSpecs.Worker: the type Worker is stated twice"),
        (job_of({"Chief": 2}), "spec.tfReplicaSpecs: at most one"),
        (job_of({"PS": 1}), "spec.tfReplicaSpecs: only a Chief or Master or Worker"),
        (job_of({"Worker": role(image="")}), "spec.tfReplicaSpecs.Worker.template.spec.containers[0].image"),
        (job_of({"Worker": 1}, name="a.b"), "metadata.name"),
        (job_of({"Worker": 11}, name="n" * 54), "metadata.name: it is too long"),
        (job_of({"PS": 1, "Worker": 1}, PyTorchJob), "spec.pytorchReplicaSpecs.PS: no such replica type"),
        (job_of({"Master": 1, "Worker": 0}, PyTorchJob), "spec.pytorchReplicaSpecs.Worker.replicas"),
        (job_of({"Master": 1}, PyTorchJob, spec={"nprocPerNode": "0"}), "spec.nprocPerNode"),
    ],
)
def test_an_invalid_job_fails_with_the_field_named_and_still_expires(job, field):
    todo = plan(job, [], [], NOW)
    assert field in condition({"status": todo.status.fields}, "Failed")["message"]
    assert (todo.create_pods, todo.create_services) == ([], [])
    assert plan(after(job, todo, ttlSecondsAfterFinished=5), [], [], NOW + 5).delete_job


def test_the_longest_name_is_accepted():
    job = job_of({"Worker": 10}, name="n" * 54)
    assert len(name_of(new_pod(job, plan(job, [], [], NOW).create_pods[-1]))) == 63


def test_under_start_order_a_succeeded_ps_holds_nothing_back():
    job = job_of({"PS": 2, "Worker": 1}, flags=["--start-in-order"])
    assert plan(job, [pod("ps-0", "Succeeded")], [], NOW).create_pods == [Slot("PS", 1)]
    assert plan(job, [pod("ps-0", "Succeeded"), pod("ps-1")], [], NOW).create_pods == [Slot("Worker", 0)]
