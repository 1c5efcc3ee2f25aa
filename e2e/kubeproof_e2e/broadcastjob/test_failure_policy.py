"""What a failed pod does to its job."""

from kubeproof import Kube, conformance
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester
from kubeproof_e2e.common import KEPT, active


@conformance("BJ-24", feature=Feature.FAILURE_POLICY)
def test_fail_fast(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Under FailFast one failed pod MUST fail the job, which deletes only its active pods and starts no more."""
    kube.nodes.create(4)
    for completion in ("Always", "Never"):
        job = jobs.create(parallelism=2, completion={"type": completion})
        good = kube.pods.succeed(jobs.active_pods(job, 2)[0])
        bad, bystander = jobs.active_pods(job, 2)
        with kube.step(f"Fail a pod of a job whose completion policy is {completion}"):
            kube.throughout(kube.always(jobs.pods(job)).at_most(3))
            kube.pods.fail(bad)
            assert jobs.fails(job, active=0, succeeded=1)["status"]["failed"] >= 1
        with kube.step("Only the active pod is deleted, and none starts"):
            kube.eventually(bystander).gone()
            for pod in (good, bad):
                kube.throughout(kube.always(pod).has(KEPT))
            kube.throughout(kube.always(jobs.pods(job)).count(0, active))
    kube.quiet(0.5)


@conformance("BJ-25", feature=Feature.FAILURE_POLICY)
def test_continue(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Under Continue a failed pod MUST free its slot and not be retried, and the job MUST complete, counting it."""
    kube.nodes.create(3)
    for failures in (1, 3):
        job = jobs.create(parallelism=1, failure={"type": "Continue"})
        with kube.step(f"Fail {failures} of 3 pods"), kube.always(jobs.pods(job)).at_most(3):
            for _ in range(failures):
                kube.pods.fail(jobs.active_pods(job, 1)[0])
            jobs.succeed_pods(job, 3 - failures)
            jobs.completes(job, active=0, failed=failures, succeeded=3 - failures)


@conformance("BJ-26", feature=Feature.FAILURE_POLICY)
def test_pause_on_failure(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Under Pause a failed pod MUST pause the job, until that pod is deleted or the policy becomes Continue."""
    kube.nodes.create(3)
    job = jobs.create(parallelism=2, failure={"type": "Pause"})
    bystander, bad = jobs.active_pods(job, 2)
    kube.throughout(kube.always(bystander).satisfies(active))
    with kube.always(jobs.pods(job)).count(2), kube.step("Fail a pod"):
        kube.pods.fail(bad)
        jobs.reaches(job, phase="paused", active=1, failed=1)
        kube.quiet(0.5)
    with kube.step("Deleting the failed pod resumes the job"):
        kube.delete(bad, force=True)
        jobs.reaches(job, phase="running", active=2, failed=0)
        _, bad = jobs.active_pods(job, 2)
    with kube.step("After another failure, so does switching to Continue"):
        kube.pods.fail(bad)
        jobs.reaches(job, phase="paused", active=1, failed=1)
        jobs.edit(job, failurePolicy={"type": "Continue"})
        jobs.reaches(job, phase="running", active=2, failed=1)
        kube.eventually(jobs.pods(job)).count(3)


@conformance("BJ-27", feature=Feature.FAILURE_POLICY)
def test_restart_limit(kube: Kube, jobs: BroadcastJobTester) -> None:
    """An OnFailure pod MUST count as failed once its own containers have restarted more often than the limit."""
    nodes = kube.nodes.create(3)
    restarting = {"restartPolicy": "OnFailure", "initContainers": [jobs.container(name="prepare")]}
    with kube.step("Two pods at the limit fail nothing"):
        job = jobs.create(pod=restarting, failure={"restartLimit": 2})
        first, second, witness = jobs.runs_on(job, nodes)
        kube.pods.crash(first, 2)
        kube.pods.crash(second, 2)
        kube.pods.succeed(witness)  # Changes to pods arrive in order, so its count shows that both were seen.
        jobs.reaches(job, phase="running", succeeded=1, active=2, failed=0)
    with kube.step("One more restart, of an init container, fails the job"):
        kube.pods.crash(first, container="prepare")
        jobs.fails(job)
    with kube.step("With no limit, one restart is enough"):
        job = jobs.create(pod=restarting)
        kube.pods.crash(jobs.runs_on(job, nodes)[0])
        jobs.fails(job)
    with kube.step("A Never pod is exempt, though its sidecar restarts"):
        job = jobs.create(pod={"initContainers": [jobs.container(name="sidecar", restartPolicy="Always")]})
        first, _, witness = jobs.runs_on(job, nodes)
        kube.pods.crash(first, container="sidecar")
        kube.pods.succeed(witness)
        jobs.reaches(job, phase="running", succeeded=1, active=2, failed=0)


@conformance("BJ-40", feature=Feature.FAILURE_POLICY)
def test_the_restart_limit_under_pause(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Under Pause a pod that is over the restart limit MUST pause the job, and its slot MUST NOT go to another node."""
    kube.nodes.create(2)
    job = jobs.create(parallelism=1, pod={"restartPolicy": "OnFailure"}, failure={"type": "Pause", "restartLimit": 1})
    [pod] = jobs.active_pods(job, 1)
    with kube.always(jobs.pods(job)).at_most(1), kube.step("The pod restarts twice"):
        kube.pods.crash(pod, 2)
        jobs.reaches(job, phase="paused", active=0, failed=1)
