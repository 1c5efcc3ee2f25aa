"""Conditions, counts, and when a job has succeeded."""

from kubeproof import Kube, Object, conformance, dig
from kubeproof_e2e.common import holds
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TFJOB, TrainingTester


@conformance("TJ-08", feature=Feature.STATUS)
def test_running_follows_the_leader(kube: Kube, jobs: TrainingTester) -> None:
    """A job MUST be Created and have a startTime first, be Running only once its leader runs, and count what runs."""

    def unplaced(replicas: int, pool: str) -> Object:
        """Some operators take a Pending pod that has a node for a running one."""
        selector = kube.nodes.selector | {"pool": pool}
        return jobs.role(replicas, nodeName=None, nodeSelector=selector, tolerations=[kube.nodes.toleration])

    def let_run(pod: Object) -> None:
        kube.nodes.create(start="manual", labels={"pool": pod["spec"]["nodeSelector"]["pool"]})
        kube.pods.ready(pod)

    leader_type = jobs.kind.leader_type
    job = jobs.create({jobs.kind.first_type: 1, "Worker": 1, leader_type: unplaced(1, "leader")})
    started = kube.eventually(job).satisfies(lambda seen: bool(dig(seen, "status", "startTime")))
    with kube.step("The other replicas do not make it Running"):
        # Where workers wait for the Master, none can run before it.
        others = ["PS", "Worker"] if jobs.kind == TFJOB else [] if jobs.dialect.starts_in_order else ["Worker"]
        for type_ in others:
            kube.pods.ready(jobs.pod_of(job, f"{type_.lower()}-0"))
        counts = {type_: {"active": 1} for type_ in others} | {leader_type: {"active": None}}
        assert not holds(jobs.reaches(job, **counts), "Running")
    with kube.step("The leader does"):
        let_run(jobs.pod_of(job, jobs.leader))
        jobs.reaches(job, "Running", **{leader_type: {"active": 1}})
    if jobs.kind == TFJOB:
        with kube.step("With no leader any worker does, and a PS does not"):
            leaderless = jobs.create({"PS": 1, "Worker": unplaced(2, "workers")})
            kube.pods.ready(jobs.pod_of(leaderless, "ps-0"))
            assert not holds(jobs.reaches(leaderless, PS={"active": 1}), "Running")
            let_run(jobs.pod_of(leaderless, "worker-1"))
            jobs.reaches(leaderless, "Running")
    with kube.step("It was Created from the first"):
        assert holds(started, "Created"), f"the conditions were {started['status'].get('conditions')}"


@conformance("TJ-21", feature=Feature.SUCCESS_POLICY)
def test_the_leader_decides_success(kube: Kube, jobs: TrainingTester) -> None:
    """A job with a Chief or Master MUST NOT succeed by its workers alone, and MUST once the leader has too."""
    job, other = (jobs.create(jobs.led(workers=1)) for _ in range(2))
    with kube.step("Every worker succeeds, and then the leader"):
        pods = jobs.launch(job)
        jobs.succeed_worker(job, pods["worker-0"])
        kube.pods.succeed(pods[jobs.leader])
        jobs.succeeds(job)
    with kube.step("The leader succeeds first"):
        pods = jobs.launch(other)
        kube.pods.succeed(pods[jobs.leader])
        if not jobs.kind_dialect.leader_suffices:
            jobs.reaches(other, **{jobs.kind.leader_type: {"succeeded": 1}})
            kube.pods.succeed(pods["worker-0"])
        jobs.succeeds(other)


@conformance("TJ-22", feature=Feature.SUCCESS_POLICY)
def test_worker_0_decides_success(kube: Kube, tfjobs: TrainingTester) -> None:
    """A TFJob with no Chief or Master MUST succeed when worker 0 does, and not when another worker does."""
    job, pods = tfjobs.running({"Worker": 3})
    with kube.step("Worker 1 succeeds"):
        kube.pods.succeed(pods["worker-1"])
        tfjobs.reaches(job, "Running", Worker={"active": 2, "succeeded": 1})
    with kube.step("Worker 0 succeeds while worker 2 runs"):
        kube.pods.succeed(pods["worker-0"])
        tfjobs.succeeds(job)


@conformance("TJ-23", feature=Feature.SUCCESS_POLICY)
def test_all_workers(kube: Kube, tfjobs: TrainingTester) -> None:
    """With successPolicy AllWorkers, a TFJob with no Chief or Master MUST succeed only with its last worker."""
    job, pods = tfjobs.launched({"Worker": 2}, spec={"successPolicy": "AllWorkers"})
    with kube.step("Worker 0 succeeds"):
        tfjobs.succeed_worker(job, pods["worker-0"])
    with kube.step("The last worker succeeds"):
        kube.pods.succeed(pods["worker-1"])
        tfjobs.succeeds(job, Worker={"succeeded": 2})


@conformance("TJ-24", feature=Feature.STATUS)
def test_a_verdict_is_final(kube: Kube, jobs: TrainingTester) -> None:
    """A finished job MUST keep its verdict and get no new pod, and on success MUST count active pods as succeeded."""
    good, bad = (jobs.create(jobs.led(workers=1)) for _ in range(2))
    with kube.step("One job succeeds, and the other fails"):
        good_pods, bad_pods = jobs.run(good), jobs.launch(bad)
        jobs.complete(good_pods)
        kube.pods.fail(bad_pods["worker-0"])
        done = [jobs.succeeds(good, Worker={"active": None, "succeeded": 1}), jobs.fails(bad)]
    with kube.step("Delete a worker of each, and let the failed job's leader succeed"):
        for job, pods in zip(done, (good_pods, bad_pods), strict=True):
            verdict = {key: job["status"][key] for key in ("conditions", "completionTime")}
            kube.throughout(kube.always(job).has({"status": verdict}))
            kube.delete(pods["worker-0"])
            kube.throughout(jobs.keeps(jobs.pods(job), [pods[jobs.leader]]))
        kube.throughout(kube.never(bad).satisfies(lambda seen: holds(seen, "Succeeded")))
        kube.pods.succeed(bad_pods[jobs.leader])
        kube.quiet(0.3)
