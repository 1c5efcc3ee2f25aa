"""What becomes of a replica that fails."""

from kubeproof import Kube, condition, conformance, dig
from kubeproof_e2e.common import holds
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TFJOB, TrainingTester, finished

FAILED = {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}


@conformance("TJ-16", feature=Feature.RESTART_POLICY)
def test_the_pod_gets_the_restart_policy(kube: Kube, jobs: TrainingTester) -> None:
    """A pod MUST get its role's restart policy, whatever the template says, and Never for ExitCode."""
    for policy, wanted in {"Always": "Always", "OnFailure": "OnFailure", "Never": "Never", "ExitCode": "Never"}.items():
        with kube.step(f"Create a job with {policy}"):
            role = jobs.role(restart=policy, restartPolicy="OnFailure" if wanted == "Never" else "Never")
            job = jobs.create({jobs.kind.leader_type: role})
            assert jobs.pod_of(job, jobs.leader)["spec"]["restartPolicy"] == wanted


@conformance("TJ-17", feature=Feature.RESTART_POLICY)
def test_never_fails_the_job(kube: Kube, jobs: TrainingTester) -> None:
    """Under Never, one failed pod of any type MUST fail the job and MUST NOT be replaced, whatever the backoffLimit."""
    for type_ in ("Worker", jobs.kind.first_type):
        with kube.step(f"A {type_} is killed"):
            job, pods = jobs.launched({jobs.kind.first_type: 1, "Worker": 1}, backoffLimit=3)
            kube.throughout(jobs.keeps(jobs.pods(job), pods.values()))
            kube.pods.fail(pods[f"{type_.lower()}-0"], 137)
            jobs.fails(job, **{type_: {"failed": 1}})


@conformance("TJ-18", feature=Feature.RESTART_POLICY)
def test_a_retryable_exit_replaces_the_pod(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, a retryable exit MUST bring a new pod and Restarting in place of Running, until that pod runs."""
    job = jobs.create(jobs.led(), restart="ExitCode")
    pod = jobs.run(job)[jobs.leader]
    retryable = jobs.dialect.retryable_exit_codes
    for code in sorted(retryable & {130, 137, 138, 143} | {min(retryable)}):
        with kube.step(f"The only replica exits with {code}"):
            kube.pods.fail(pod, code)
            assert not holds(jobs.reaches(job, "Restarting"), "Running")
            pod = kube.pods.ready(jobs.pod_of(job, jobs.leader, after=pod))
            assert not holds(jobs.reaches(job, "Running"), "Restarting")
    with kube.step("The job can still succeed"):
        kube.pods.succeed(pod)
        jobs.succeeds(job)


@conformance("TJ-19", feature=Feature.RESTART_POLICY)
def test_a_permanent_exit_fails_the_job(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, an exit code that is not retryable MUST fail the job, and the pod MUST NOT be replaced."""
    failed = []
    for code in sorted({1, 2, 127, 128, 139} - jobs.dialect.retryable_exit_codes):
        with kube.step(f"The only replica exits with {code}"):
            job, pods = jobs.launched(jobs.led(), restart="ExitCode")
            kube.throughout(jobs.keeps(jobs.pods(job), pods.values()))
            kube.pods.fail(pods[jobs.leader], code)
            failed.append(kube.eventually(job).satisfies(lambda seen: holds(seen, "Failed")))
    with kube.step("Each has a completionTime"):
        for job in failed:
            jobs.fails(job)


@conformance("TJ-20", feature=Feature.PARTIAL_RETRY)
def test_a_retry_leaves_the_others_running(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, a retryable exit of one worker MUST replace that pod alone, and MUST NOT fail the job."""
    job, pods = jobs.running(jobs.led(workers=2), restart="ExitCode")
    killed = pods.pop("worker-1")
    others = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) != "worker-1", "but worker-1")
    with jobs.keeps(others, pods.values()), kube.never(job).satisfies(finished), kube.step("Worker 1 is killed"):
        kube.pods.fail(killed, max(jobs.dialect.retryable_exit_codes))
        kube.pods.succeed(jobs.pod_of(job, "worker-1", after=killed))
        jobs.reaches(job, "Running", Worker={"active": 1, "succeeded": 1})


@conformance("TJ-40", feature=Feature.FAILED_POD_REPLACEMENT)
def test_an_evicted_pod_is_replaced(kube: Kube, jobs: TrainingTester) -> None:
    """Under OnFailure or Always, a pod that has failed for good, as on an eviction, MUST be replaced."""
    job = jobs.create({jobs.kind.leader_type: jobs.role(restart="OnFailure"), "Worker": jobs.role(restart="Always")})
    with kube.never(job).satisfies(finished):
        for replica, pod in jobs.run(job).items():
            with kube.step(f"Evict {replica}"):
                kube.pods.fail(pod, 1, reason="Evicted")
                jobs.pod_of(job, replica, after=pod)
        jobs.run(job)


@conformance("TJ-25", feature=Feature.RUN_POLICY)
def test_the_backoff_limit(kube: Kube, jobs: TrainingTester) -> None:
    """A job MUST fail when its pods' restarts add up to backoffLimit, at the first if that is 0, and never without."""
    for limit, tolerated in ((3, 1), (0, 0), (None, 5)):
        with kube.step(f"With a limit of {limit}, {2 * tolerated} restarts are borne"):
            job, pods = jobs.launched(jobs.led(workers=2), restart="OnFailure", backoffLimit=limit)
            for replica in (jobs.leader, "worker-0"):
                kube.pods.crash(pods[replica], tolerated)
            kube.pods.succeed(pods["worker-1"])  # Once this is counted, the restarts have been seen.
            jobs.reaches(job, "Running", Worker={"succeeded": 1})
        if limit is not None:
            with kube.step(f"With a limit of {limit}, one more is not"):
                kube.pods.crash(pods["worker-0"])
                assert "backoff" in dig(condition(jobs.fails(job), "Failed"), "message", default="").lower()


@conformance("TJ-50", feature=Feature.RESTART_POLICY)
def test_a_permanent_exit_of_any_replica_fails_the_job(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, exit code 1 of a worker or PS MUST fail the job while the rest run, and MUST NOT be retried."""
    cases = [(jobs.led(workers=2), "worker-1")]
    if jobs.kind == TFJOB:
        cases += [({"Worker": 2}, "worker-0"), ({"PS": 1, "Worker": 1}, "ps-0")]
    for roles, replica in cases:
        with kube.step(f"In a job of {' and '.join(roles)}, {replica} exits with 1"):
            job, pods = jobs.running(roles, restart="ExitCode")
            kube.throughout(jobs.keeps(jobs.pods(job), pods.values()))
            kube.pods.fail(pods[replica], 1)
            kube.eventually(job).has(FAILED)


@conformance("TJ-51", feature=Feature.RESTART_POLICY)
def test_a_permanent_exit_after_a_retry(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, a job that is Restarting MUST fail if the new pod exits with a code that is not retryable."""
    job = jobs.create(jobs.led(), restart="ExitCode")
    killed = kube.pods.fail(jobs.run(job)[jobs.leader], min(jobs.dialect.retryable_exit_codes))
    jobs.reaches(job, "Restarting")
    replacement = jobs.pod_of(job, jobs.leader, after=killed)
    with kube.step("The new pod exits with 1 before it is seen to run"):
        kube.pods.fail(replacement, 1)
        kube.eventually(job).has(FAILED)


@conformance("TJ-52", feature=Feature.RUN_POLICY)
def test_the_backoff_limit_under_exit_code(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, a retryable exit MUST fail a job whose backoffLimit is 0, and MUST be retried if it is 1."""
    # Operators differ on later retries: training-operator and KubeDL keep no count of them.
    code = min(jobs.dialect.retryable_exit_codes)
    strict, lenient = (jobs.create(jobs.led(), restart="ExitCode", backoffLimit=limit) for limit in (0, 1))
    # The status has settled by the time of the exit: training-operator loses a verdict whose write meets a conflict.
    doomed, killed = (jobs.run(job)[jobs.leader] for job in (strict, lenient))
    with kube.step("A limit of 0 allows no retry"):
        kube.pods.fail(doomed, code)
        assert "backoff" in dig(condition(jobs.fails(strict), "Failed"), "message", default="").lower()
    with kube.step("A limit of 1 allows one"):
        kube.pods.fail(killed, code)
        kube.pods.succeed(jobs.pod_of(lenient, jobs.leader, after=killed))
        jobs.succeeds(lenient)


@conformance("TJ-53", feature=Feature.EVICTION_RETRY)
def test_an_eviction_under_exit_code(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, an evicted pod MUST be replaced if it has no exit code, or with any if the dialect says so."""
    job = jobs.create(jobs.led(), restart="ExitCode")
    pod = jobs.pod_of(job, jobs.leader)
    with kube.never(job).satisfies(finished):
        with kube.step("It is evicted before it starts"):
            kube.patch_status(pod, {"phase": "Failed", "reason": "Evicted"})
            pod = jobs.pod_of(job, jobs.leader, after=pod)
            jobs.run(job)
        if jobs.dialect.retries_any_eviction:
            with kube.step("It is evicted while it runs, and exits with 1"):
                kube.pods.fail(pod, 1, reason="Evicted")
                jobs.pod_of(job, jobs.leader, after=pod)
                jobs.run(job)
