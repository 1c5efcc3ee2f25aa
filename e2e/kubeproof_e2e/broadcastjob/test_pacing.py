"""Parallelism and pausing."""

from kubeproof import Kube, conformance, name_of
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester, node_of
from kubeproof_e2e.common import KEPT, active


@conformance("BJ-13", feature=Feature.PARALLELISM)
def test_parallelism_caps_active_pods(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job MUST never have more active pods than its parallelism, and MUST still finish on every node."""
    nodes = kube.nodes.create(5)
    job = jobs.create(parallelism=2)
    with kube.always(jobs.pods(job), from_start=True).at_most(2, active):
        jobs.reaches(job, desired=5, active=2)
        with kube.always(job).has({"status": {"desired": 5}}), kube.step("Each pod that finishes frees one slot"):
            for left in (5, 4, 3, 2, 1):
                kube.pods.succeed(jobs.active_pods(job, min(2, left))[0])
            jobs.completes(job, succeeded=5)
    assert {node_of(pod) for pod in kube.list(jobs.pods(job))} == {name_of(node) for node in nodes}


@conformance("BJ-14", feature=Feature.PARALLELISM)
def test_a_percentage_is_rounded_up(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A parallelism in percent MUST mean that share of the desired nodes, rounded up."""
    kube.nodes.create(2)
    kube.nodes.create(3, labels={"few": "yes"})
    for percent, selector, desired, limit in (("50%", {}, 5, 3), ("1%", {"few": "yes"}, 3, 1)):
        job = jobs.create(parallelism=percent, pod={"nodeSelector": kube.nodes.selector | selector})
        capped = kube.always(jobs.pods(job), from_start=True).at_most(limit, active)
        with kube.step(f"{percent} of {desired} is {limit}"), capped:
            jobs.reaches(job, desired=desired, active=limit)
            kube.pods.succeed(jobs.active_pods(job, limit)[0])
            jobs.reaches(job, succeeded=1, active=limit)


@conformance("BJ-15", feature=Feature.LIVE_EDITS)
def test_parallelism_can_change(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Raising parallelism MUST start more pods; lowering it MUST delete none, and start none until there is room."""
    kube.nodes.create(4)
    job = jobs.create(parallelism=0)
    with kube.step("Nothing starts at 0"):
        jobs.reaches(job, phase="running", desired=4, active=0)
        assert kube.list(jobs.pods(job)) == []
    with kube.step("Raise it to 3"):
        jobs.edit(job, parallelism=3)
        first, second, third = jobs.active_pods(job, 3)
    with kube.always(jobs.pods(job)).count(3, KEPT), kube.step("Lower it to 1"):
        # The status has no observedGeneration, so a pause is the witness that the operator has seen the edit.
        jobs.edit(job, parallelism=1, paused=True)
        jobs.reaches(job, phase="paused")
        jobs.edit(job, paused=False)
        jobs.reaches(job, phase="running", active=3)
        for done, pod in enumerate((first, second), 1):
            kube.pods.succeed(pod)
            jobs.reaches(job, succeeded=done, active=3 - done)
    with kube.step("The last node gets its turn once no pod is active"):
        kube.pods.succeed(third)
        jobs.reaches(job, succeeded=3, active=1)


@conformance("BJ-16", feature=Feature.PAUSE)
def test_a_job_created_paused(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job created paused MUST report its desired nodes and start no pod until it is resumed."""
    nodes = kube.nodes.create(2)
    job = jobs.create(paused=True)
    with kube.step("It is paused, with no pods"), kube.always(jobs.pods(job), from_start=True).count(0):
        assert jobs.reaches(job, phase="paused", desired=2, active=0)["status"].get("startTime")
    with kube.step("Resume it"):
        jobs.edit(job, paused=False)
        jobs.runs_on(job, nodes)
        jobs.reaches(job, phase="running", active=2)


@conformance("BJ-17", feature=Feature.PAUSE)
def test_pausing_a_running_job(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A paused job MUST keep and count its pods, start no more, and not complete until it is resumed."""
    kube.nodes.create(2)
    job = jobs.create(parallelism=1)
    for turn in (1, 2):
        [pod] = jobs.active_pods(job, 1)
        with kube.step(f"Pause it, and let pod {turn} of 2 succeed"):
            jobs.edit(job, paused=True)
            jobs.reaches(job, phase="paused", active=1)
            with kube.always(jobs.pods(job)).count(turn), kube.always(job).has({"status": {"phase": "paused"}}):
                kube.pods.succeed(pod)
                jobs.reaches(job, succeeded=turn, active=0)
                kube.quiet(0.5)
        with kube.step("Resume it"):
            jobs.edit(job, paused=False)
    jobs.completes(job, succeeded=2)


@conformance("BJ-39", feature=Feature.PARALLELISM)
def test_a_percentage_follows_the_nodes(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A parallelism in percent MUST follow the desired nodes as more join, and MUST still cap the active pods."""
    kube.nodes.create(2)
    job = jobs.create(parallelism="50%")
    jobs.reaches(job, desired=2, active=1)
    with kube.always(jobs.pods(job), from_start=True).at_most(2, active), kube.step("Go from 2 nodes to 4"):
        kube.nodes.create(2)
        jobs.reaches(job, desired=4, active=2)
        jobs.active_pods(job, 2)
