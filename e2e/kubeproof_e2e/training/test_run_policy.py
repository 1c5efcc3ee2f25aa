"""Deadlines, cleaning up, and suspending."""

import time

from kubeproof import Kube, Object, condition, conformance, dig, parse_time, timestamp
from kubeproof_e2e.common import EARLY, KEPT, holds
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TrainingTester, finished

HOUR = 3600


@conformance("TJ-26", feature=Feature.RUN_POLICY)
def test_the_deadline_fails_a_job(jobs: TrainingTester) -> None:
    """A job that is touched after activeDeadlineSeconds MUST fail, and not before, even if no pod ever ran."""
    job = jobs.create(jobs.led(), activeDeadlineSeconds=2)
    failed = jobs.when_nudged(job, lambda timeout: jobs.fails(job, timeout))
    assert "deadline" in dig(condition(failed, "Failed"), "message", default="").lower()
    assert parse_time(failed["status"]["completionTime"]) - parse_time(failed["status"]["startTime"]) >= 2


@conformance("TJ-41", feature=Feature.NO_NUDGE)
def test_no_nudge_is_needed(kube: Kube, jobs: TrainingTester) -> None:
    """With nothing touching the job, a deleted service MUST come back and the deadline MUST fail it."""
    late, job = jobs.create(jobs.led(), activeDeadlineSeconds=2), jobs.create(jobs.led())
    with kube.step("The deadline passes"):
        jobs.fails(late, kube.reaction_after(2))
    with kube.step("Delete a service"):
        kube.delete(jobs.has_services(job, [jobs.leader])[jobs.leader])
        jobs.has_services(job, [jobs.leader])


def _ends_under(kube: Kube, jobs: TrainingTester, job: Object, policy: str) -> None:
    """Let the job succeed with worker 0 running and worker 1 Pending, and see what the policy leaves."""
    pods = jobs.run(job, pending=["worker-1"])
    services = jobs.has_services(job, pods)
    succeeded = jobs.complete(pods)
    spared = [] if jobs.dialect.cleans_pending_pods else ["worker-1"]
    left = {"None": set(pods), "Running": {*succeeded, *spared} & set(pods), "All": set()}[policy]
    jobs.succeeds(job)
    jobs.has_pods(job, left)
    jobs.has_services(job, left)
    kube.throughout(jobs.keeps(jobs.pods(job), [pods[each] for each in left]))
    kube.throughout(jobs.keeps(jobs.services(job), [services[each] for each in jobs.with_service(left)]))


@conformance("TJ-27", feature=Feature.RUN_POLICY)
def test_clean_pod_policies(kube: Kube, jobs: TrainingTester) -> None:
    """After success, None MUST keep every pod and service, Running only those that have ended, and All none."""
    # None comes first, so that the others' clean-up shows that the operator has had time for its own.
    for policy in ("None", "Running", "All"):
        with kube.step(f"A job succeeds under {policy}"):
            _ends_under(kube, jobs, jobs.create(jobs.led(workers=2), cleanPodPolicy=policy), policy)


@conformance("TJ-42", feature=Feature.RUN_POLICY)
def test_defaults(kube: Kube, jobs: TrainingTester) -> None:
    """A job that states no restart or clean-pod policy MUST get the defaults of the operator's dialect."""
    defaults = jobs.kind_dialect
    roles = {jobs.kind.leader_type: jobs.role(restart=None), "Worker": jobs.role(None, restart=None)}
    job = jobs.create(roles, cleanPodPolicy=None)
    with kube.step("The default restart policies"):
        wanted = {jobs.leader: defaults.leader_restart_policy, "worker-0": defaults.worker_restart_policy}
        seen = {replica: pod["spec"]["restartPolicy"] for replica, pod in jobs.launch(job).items()}
        assert seen == {replica: "Never" if policy == "ExitCode" else policy for replica, policy in wanted.items()}
    with kube.step("The default clean-pod policy"):
        _ends_under(kube, jobs, job, defaults.clean_pod_policy)
        kube.quiet(0.3)


@conformance("TJ-28", feature=Feature.RUN_POLICY)
def test_time_to_live(kube: Kube, jobs: TrainingTester) -> None:
    """A job MUST be kept while it runs, and deleted ttlSecondsAfterFinished after it has finished."""
    ttl = 2
    later, at_once = (jobs.create(jobs.led(), ttlSecondsAfterFinished=seconds) for seconds in (ttl, 0))
    with kube.step("Running jobs are kept"), kube.always(at_once).has(KEPT):
        later_pods, at_once_pods = jobs.run(later), jobs.run(at_once)
    began = time.monotonic()
    with kube.step(f"A time to live of {ttl} s"):
        jobs.complete(later_pods)
        kube.eventually(later, timeout=kube.reaction_after(ttl)).gone()
        assert time.monotonic() - began >= ttl - EARLY, "the job was deleted before its time to live was over"
    with kube.step("A time to live of 0 means at once, and counts from the finish"):
        jobs.complete(at_once_pods)
        kube.eventually(at_once).gone()


@conformance("TJ-30", feature=Feature.SUSPEND)
def test_suspend(kube: Kube, jobs: TrainingTester) -> None:
    """A suspended job MUST have no pods or services and not be Running, and on resuming MUST start afresh."""
    job = jobs.create(jobs.led(workers=1), suspend=True)
    no_pods = kube.always(jobs.pods(job), from_start=True).count(0)
    no_services = kube.always(jobs.services(job), from_start=True).count(0)
    with kube.step("Create it suspended"), no_pods, no_services:
        jobs.reaches(job, "Suspended")
    with kube.step("Resume it"):
        jobs.edit(job, suspend=False)
        jobs.has_services(job, jobs.run(job))
    with kube.step("Suspend it while it runs, although its clean-pod policy is None"):
        jobs.edit(job, suspend=True)
        assert not holds(jobs.reaches(job, "Suspended", Worker={"active": None}), "Running")
        jobs.has_services(job, jobs.has_pods(job, []))
    with kube.step("Resume it, with the start of its last run long past"):
        long_ago = timestamp(time.time() - 24 * HOUR)
        kube.patch_status(job, {"startTime": long_ago})
        jobs.edit(job, suspend=False)
        resumed = kube.eventually(job).has({"status": {"conditions": [{"type": "Suspended", "status": "False"}]}})
        assert resumed["status"]["startTime"] > long_ago, "the startTime was not reset"
        jobs.has_services(job, jobs.run(job))


@conformance("TJ-43", feature=Feature.MANAGED_BY)
def test_a_job_managed_by_another_is_left_alone(kube: Kube, jobs: TrainingTester) -> None:
    """A job whose managedBy names another controller MUST get no pods and no status."""
    theirs = jobs.create(jobs.led(), managedBy="kueue.x-k8s.io/multikueue")
    no_pods = kube.always(jobs.pods(theirs), from_start=True).count(0)
    with no_pods, kube.always(theirs).has({"status": None}), kube.step("A later job that names this operator runs"):
        jobs.run(jobs.create(jobs.led(), managedBy="kubeflow.org/training-operator"))


@conformance("TJ-55", feature=Feature.RUN_POLICY)
def test_a_deadline_and_a_time_to_live(kube: Kube, jobs: TrainingTester) -> None:
    """A job with a time to live MUST still fail at its deadline, and MUST be deleted that long after failing."""
    kept = jobs.create(jobs.led(), activeDeadlineSeconds=HOUR, ttlSecondsAfterFinished=HOUR)
    expiring = jobs.create(jobs.led(), activeDeadlineSeconds=HOUR, ttlSecondsAfterFinished=1)
    for job in (kept, expiring):
        jobs.run(job)
    with kube.always(kept).has(KEPT):
        with kube.step("A job with a long time to live fails at its deadline, and stays"):
            jobs.backdate(kept, 24 * HOUR)
            jobs.fails(kept)
        with kube.step("One with a short time to live goes"):
            jobs.backdate(expiring, 24 * HOUR)
            kube.eventually(expiring, timeout=kube.reaction_after(1)).gone()


@conformance("TJ-56", feature=Feature.RUN_POLICY)
def test_a_deadline_does_not_undo_a_success(kube: Kube, jobs: TrainingTester) -> None:
    """A job that has succeeded MUST NOT fail, or get another completionTime, when its deadline passes."""
    punctual, late = (jobs.create(jobs.led(), activeDeadlineSeconds=HOUR) for _ in range(2))
    jobs.run(late)
    jobs.complete(jobs.launch(punctual))
    jobs.succeeds(punctual)
    yesterday = dict.fromkeys(("startTime", "completionTime"), timestamp(time.time() - 24 * HOUR))
    kube.patch_status(punctual, yesterday)
    never_fails = kube.never(punctual).satisfies(lambda seen: holds(seen, "Failed"))
    keeps_its_times = kube.always(punctual).has({"status": yesterday})
    with kube.step("The deadline has passed, as the failure of an unfinished job shows"), never_fails, keeps_its_times:
        jobs.backdate(late, 24 * HOUR)
        jobs.fails(late)
        kube.quiet(0.3)


@conformance("TJ-57", feature=Feature.RUN_POLICY)
def test_cleaning_up_after_a_failure(kube: Kube, jobs: TrainingTester) -> None:
    """The clean-pod policy and the time to live MUST apply to a job that a pod has failed, as after a success."""
    job, pods = jobs.running(jobs.led(workers=1), cleanPodPolicy="Running")
    jobs.has_services(job, pods)
    with kube.step("Under Running, only the failed pod stays"), kube.always(pods["worker-0"]).has(KEPT):
        kube.pods.fail(pods["worker-0"])
        jobs.fails(job)
        jobs.has_services(job, jobs.has_pods(job, ["worker-0"]))
    with kube.step("With a time to live of 0 the job goes"):
        jobs.edit(job, ttlSecondsAfterFinished=0)
        kube.eventually(job).gone()


@conformance("TJ-58", feature=Feature.RUN_POLICY)
def test_a_backoff_limit_and_a_time_to_live(kube: Kube, jobs: TrainingTester) -> None:
    """A job with a time to live MUST still fail at its backoffLimit."""
    job = jobs.create(jobs.led(), restart="OnFailure", backoffLimit=1, ttlSecondsAfterFinished=HOUR)
    pod = jobs.run(job)[jobs.leader]
    with kube.step("Its pod restarts"):
        kube.pods.crash(pod)
        jobs.fails(job)


@conformance("TJ-59", feature=Feature.SUSPEND)
def test_no_timer_runs_during_a_suspension(kube: Kube, jobs: TrainingTester) -> None:
    """A suspended job MUST NOT fail at its deadline or be deleted by its time to live, and MUST run once resumed."""
    job, _ = jobs.running(jobs.led(), activeDeadlineSeconds=HOUR, ttlSecondsAfterFinished=0)
    with kube.never(job).satisfies(finished), kube.always(job).has(KEPT):
        with kube.step("Suspend it, and let its deadline pass"):
            jobs.edit(job, suspend=True)
            jobs.reaches(job, "Suspended")
            jobs.has_services(job, jobs.has_pods(job, []))
            jobs.backdate(job, 24 * HOUR)
            kube.quiet(0.3)
        with kube.step("Resume it"):
            jobs.edit(job, suspend=False)
            jobs.run(job)
