"""What becomes of a replica that fails."""

from kubeproof import Kube, conformance
from kubeproof.api import condition, dig
from kubeproof.testers.training import TrainingTester, finished, holds
from kubeproof_e2e.training import Feature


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
            job = jobs.create({jobs.kind.first_type: 1, "Worker": 1}, backoffLimit=3)
            pods = jobs.launch(job)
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
            job = jobs.create(jobs.led(), restart="ExitCode")
            pods = jobs.launch(job)
            kube.throughout(jobs.keeps(jobs.pods(job), pods.values()))
            kube.pods.fail(pods[jobs.leader], code)
            failed.append(kube.eventually(job).satisfies(lambda seen: holds(seen, "Failed")))
    with kube.step("Each has a completionTime"):
        for job in failed:
            jobs.fails(job)


@conformance("TJ-20", feature=Feature.PARTIAL_RETRY)
def test_a_retry_leaves_the_others_running(kube: Kube, jobs: TrainingTester) -> None:
    """Under ExitCode, a retryable exit of one worker MUST replace that pod alone, and MUST NOT fail the job."""
    job = jobs.create(jobs.led(workers=2), restart="ExitCode")
    pods = jobs.run(job)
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
            job = jobs.create(jobs.led(workers=2), restart="OnFailure", backoffLimit=limit)
            pods = jobs.launch(job)
            for replica in (jobs.leader, "worker-0"):
                kube.pods.crash(pods[replica], tolerated)
            kube.pods.succeed(pods["worker-1"])  # Once this is counted, the restarts have been seen.
            jobs.reaches(job, "Running", Worker={"succeeded": 1})
        if limit is not None:
            with kube.step(f"With a limit of {limit}, one more is not"):
                kube.pods.crash(pods["worker-0"])
                assert "backoff" in dig(condition(jobs.fails(job), "Failed"), "message", default="").lower()
