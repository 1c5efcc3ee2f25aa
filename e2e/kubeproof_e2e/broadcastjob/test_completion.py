"""How a job ends, and when it goes."""

import math
import time

import pytest

from kubeproof import Kube, conformance, parse_time, uid_of
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import BroadcastJobTester, finished
from kubeproof_e2e.common import EARLY, KEPT


@conformance("BJ-18", feature=Feature.COMPLETION)
def test_completes_when_every_pod_has_succeeded(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Counts MUST move from active to succeeded, and after the last pod the job MUST be completed and keep its pods."""
    nodes = kube.nodes.create(3)
    job = jobs.create()
    *earlier, last = jobs.runs_on(job, nodes)
    with kube.always(jobs.pods(job)).count(3, KEPT):
        with kube.step("The job runs on while a pod is active"):
            for done, pod in enumerate(earlier, 1):
                kube.pods.succeed(pod)
                jobs.reaches(job, phase="running", active=3 - done, succeeded=done, conditions=[], completionTime=None)
        with kube.step("It completes with the last, and keeps its pods"):
            kube.pods.succeed(last)
            jobs.completes(job, desired=3, active=0, succeeded=3, failed=0)
            kube.quiet(0.5)


@conformance("BJ-19", feature=Feature.COMPLETION)
def test_a_completed_job_stays_as_it_is(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A completed job MUST start no pod and keep its status, whatever happens to nodes and pods."""
    nodes = kube.nodes.create(2)
    job = jobs.create()
    pods = jobs.runs_on(job, nodes)
    jobs.succeed_pods(job, 2)
    status = jobs.completes(job, succeeded=2)["status"]
    new_pods = jobs.pods(job).where(lambda pod: uid_of(pod) not in map(uid_of, pods), "that are new")
    is_unchanged = kube.always(job).has({"status": status})
    with is_unchanged, kube.always(new_pods).count(0), kube.step("Add a node, delete a pod"):
        kube.nodes.create()
        kube.delete(pods[0], force=True)
        witness = jobs.create(paused=True)
        jobs.reaches(witness, desired=3)
        kube.quiet(0.5)


@conformance("BJ-20", feature=Feature.COMPLETION)
def test_a_never_job_keeps_running(kube: Kube, jobs: BroadcastJobTester) -> None:
    """With completion policy Never a job MUST stay running after its pods succeed, and serve nodes that join later."""
    kube.nodes.create(2)
    job = jobs.create(completion={"type": "Never"})
    with kube.never(job, from_start=True).satisfies(finished):
        with kube.step("Let every pod succeed"):
            jobs.succeed_pods(job, 2)
            jobs.reaches(job, phase="running", succeeded=2, active=0, conditions=[], completionTime=None)
        with kube.step("Add a node"):
            jobs.runs_on(job, kube.nodes.create())
            jobs.reaches(job, phase="running", desired=3, succeeded=2, active=1)


@pytest.mark.slow
@conformance("BJ-21", feature=Feature.DEADLINE)
def test_the_deadline_fails_a_job(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job still active at its deadline MUST fail and lose only its active pods; one that completed MUST stay so."""
    deadline = math.ceil(kube.seconds(6))
    nodes = kube.nodes.create(2)
    punctual, late = (jobs.create(completion={"activeDeadlineSeconds": deadline}) for _ in range(2))
    with kube.step("One job completes in time, and the other only on one node"):
        done, unfinished = jobs.runs_on(late, nodes)
        kube.pods.succeed(done)
        jobs.succeed_pods(punctual, 2)
        jobs.completes(punctual)
    with kube.always(punctual).has({"status": {"phase": "completed"}}), kube.always(done).has(KEPT):
        with kube.step("The late job fails at its deadline"):
            status = jobs.fails(late, timeout=kube.reaction_after(deadline), active=0, succeeded=1)["status"]
            assert parse_time(status["completionTime"]) - parse_time(status["startTime"]) >= deadline - EARLY
        with kube.step("Its active pod is deleted"):
            kube.eventually(unfinished).gone()
            kube.quiet(0.5)


@pytest.mark.slow
@conformance("BJ-22", feature=Feature.PAUSED_DEADLINE)
def test_the_deadline_passes_during_a_pause(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A paused job MUST stay paused past its deadline, and on resuming MUST fail without starting a pod."""
    kube.nodes.create()
    job = jobs.create(paused=True, completion={"activeDeadlineSeconds": 1})
    jobs.reaches(job, phase="paused", desired=1)
    with kube.always(jobs.pods(job), from_start=True).count(0):
        with kube.always(job).has({"status": {"phase": "paused"}}), kube.step("Let the deadline pass"):
            kube.quiet(max(1.5, kube.unscaled(1.5)))
        with kube.step("Resume it"):
            jobs.edit(job, paused=False)
            jobs.fails(job, active=0)


@pytest.mark.slow
@conformance("BJ-23", feature=Feature.TTL)
def test_time_to_live(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A finished job and its pods MUST be deleted once its time to live is over, and not before."""
    ttl = 3
    nodes = kube.nodes.create()
    completing, failing, at_once = (jobs.create(completion={"ttlSecondsAfterFinished": n}) for n in (ttl, ttl, 0))
    without = jobs.create()
    pods = {uid_of(job): jobs.runs_on(job, nodes)[0] for job in (completing, failing, at_once, without)}
    everyone = kube.select(f"{without['apiVersion']}/BroadcastJob")
    with kube.step("No unfinished job is deleted"), kube.always(everyone).count(4, KEPT):
        kube.quiet()
    with kube.step("A time to live of 0 means at once"):
        kube.pods.succeed(pods[uid_of(at_once)])
        kube.eventually(at_once).gone()
    with kube.always(without).has(KEPT), kube.step(f"A completed job and a failed one go after {ttl} s"):
        began = time.monotonic()
        kube.pods.succeed(pods[uid_of(without)])
        kube.pods.succeed(pods[uid_of(completing)])
        kube.pods.fail(pods[uid_of(failing)])
        kube.eventually(everyone, timeout=kube.reaction_after(ttl)).at_most(2)
        assert time.monotonic() - began >= ttl - EARLY, "a job was deleted before its time to live was over"
        kube.eventually(everyone).count(1)
    with kube.step("A time to live added after the finish works"):
        jobs.completes(without)
        jobs.edit(without, completionPolicy={"ttlSecondsAfterFinished": 0})
        kube.eventually(without).gone()
    with kube.step("The pods go with their jobs"):
        kube.eventually(kube.select("v1/Pod"), timeout="garbage_collection").count(0)


@conformance("BJ-38", feature=Feature.TTL)
def test_a_deadline_and_a_time_to_live(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A job with a time to live MUST still fail at its deadline, even with no node to run on, and then be deleted."""
    job = jobs.create(completion={"activeDeadlineSeconds": 1, "ttlSecondsAfterFinished": 1})
    with kube.step("It fails at its deadline"):
        jobs.fails(job, timeout=kube.reaction_after(1), desired=0)
    with kube.step("It goes when its time to live is over"):
        kube.eventually(job, timeout=kube.reaction_after(1)).gone()
