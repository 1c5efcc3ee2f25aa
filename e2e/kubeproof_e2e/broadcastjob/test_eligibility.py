"""Which nodes get a pod, as nodes are and as they change."""

from collections.abc import Callable, Sequence
from typing import Any

from kubeproof import Kube, Object, conformance, name_of, uid_of
from kubeproof_e2e.broadcastjob import Feature
from kubeproof_e2e.broadcastjob.tester import REQUIRED, BroadcastJobTester, finished, node_of

BARRIER = {"key": "example.com/maintenance", "effect": "NoSchedule"}
POOL = {"example.com/pool": "batch"}


def dispatches_only_to(kube: Kube, jobs: BroadcastJobTester, nodes: Sequence[Object], **pod: Any) -> list[Object]:
    """A new job wants exactly these nodes, and at no moment has a pod for another."""
    __tracebackhide__ = True
    job, names = jobs.create(pod=pod), [name_of(node) for node in nodes]
    strays = jobs.pods(job).where(lambda pod: node_of(pod) not in names, "on ineligible nodes")
    kube.throughout(kube.always(strays, from_start=True).count(0))
    pods = jobs.runs_on(job, nodes)
    jobs.reaches(job, desired=len(nodes), active=len(nodes))
    return pods


def ways_to_unfit(kube: Kube) -> dict[str, tuple[Callable[[Object], object], Callable[[Object], object]]]:
    """For a job that selects POOL: how to make a node ineligible, and how to undo it."""
    nodes = kube.nodes
    return {
        "cordon": (nodes.cordon, nodes.uncordon),
        "taint": (lambda node: nodes.taint(node, BARRIER), lambda node: nodes.untaint(node, BARRIER["key"])),
        "label": (lambda node: nodes.label(node, dict.fromkeys(POOL)), lambda node: nodes.label(node, POOL)),
    }


@conformance("BJ-03", feature=Feature.ELIGIBILITY)
def test_taints(kube: Kube, jobs: BroadcastJobTester) -> None:
    """An untolerated NoSchedule or NoExecute taint MUST exclude a node; any other taint MUST NOT."""

    def tainted(key: str, value: str, effect: str) -> list[Object]:
        return kube.nodes.create(taints=[{"key": key, "value": value, "effect": effect}])

    tainted("unknown", "x", "NoSchedule")
    tainted("unknown", "x", "NoExecute")
    tainted("disk", "slow", "NoSchedule")
    eligible = [
        *tainted("disk", "fast", "NoSchedule"),
        *tainted("gpu", "any", "NoExecute"),
        *tainted("unknown", "x", "PreferNoSchedule"),
    ]
    tolerations = [
        kube.nodes.toleration,
        {"key": "disk", "operator": "Equal", "value": "fast", "effect": "NoSchedule"},
        {"key": "gpu", "operator": "Exists"},
    ]
    with kube.step("Only the tolerated and the merely preferred taints let a pod in"):
        dispatches_only_to(kube, jobs, eligible, tolerations=tolerations)


@conformance("BJ-04", feature=Feature.ELIGIBILITY)
def test_node_selector(kube: Kube, jobs: BroadcastJobTester) -> None:
    """Only nodes that match the template's nodeSelector MUST get a pod and count as desired."""
    kube.nodes.create()
    kube.nodes.create(labels=dict.fromkeys(POOL, "web"))
    matching = kube.nodes.create(2, labels=POOL)
    with kube.step("Only the matching nodes get a pod"):
        dispatches_only_to(kube, jobs, matching, nodeSelector=kube.nodes.selector | POOL)


@conformance("BJ-05", feature=Feature.ELIGIBILITY)
def test_node_affinity(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A node that matches any required affinity term MUST get a pod, and a preferred term MUST change nothing."""
    a, b, _ = (kube.nodes.create(labels={"zone": zone})[0] for zone in "abc")

    def in_zone(zone: str) -> Object:
        return {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}

    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": in_zone("c")}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [in_zone("a"), in_zone("b")]}, **preferred}}
    with kube.step("Each required term brings its node, and the preferred one none"):
        pods = dispatches_only_to(kube, jobs, [a, b], affinity=affinity)
    with kube.step("Each pod keeps the preferred term, and lands on its own node"):
        for node, pod in zip((a, b), pods, strict=True):
            kube.eventually(pod).has({"spec": {"nodeName": name_of(node), "affinity": {"nodeAffinity": preferred}}})


@conformance("BJ-06", feature=Feature.ELIGIBILITY)
def test_cordoned_nodes(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A cordoned node MUST be skipped, unless the template tolerates the unschedulable taint."""
    cordoned, open_ = kube.nodes.create(unschedulable=True), kube.nodes.create()
    with kube.step("A plain job skips the cordoned node"):
        dispatches_only_to(kube, jobs, open_)
    with kube.step("A tolerating job runs there too"):
        toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}
        dispatches_only_to(kube, jobs, cordoned + open_, tolerations=[kube.nodes.toleration, toleration])


@conformance("BJ-07", feature=Feature.RESOURCE_FIT)
def test_nodes_that_are_too_small(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A node that could never hold the pod MUST be skipped; one that is only full MUST get a pod, which waits."""

    def asking(cpu: str) -> list[Object]:
        return [jobs.container(resources={"requests": {"cpu": cpu}})]

    kube.nodes.create(allocatable={"cpu": "1"})
    kube.nodes.create(allocatable={"pods": None})
    roomy, full = kube.nodes.create(2, allocatable={"cpu": "4"})
    filler = {"nodeName": name_of(full), "containers": asking("3"), **kube.nodes.placement}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "filler"}, "spec": filler})
    with kube.step("The roomy node and the full node are desired"):
        placed, waiting = dispatches_only_to(kube, jobs, [roomy, full], containers=asking("2"))
    with kube.step("The full node's pod stays unbound"):
        kube.eventually(placed).has({"spec": {"nodeName": name_of(roomy)}})
        unschedulable = {"conditions": [{"type": "PodScheduled", "status": "False"}]}
        kube.eventually(waiting).has({"spec": {"nodeName": None}, "status": unschedulable})


@conformance("BJ-08", feature=Feature.ELIGIBILITY)
def test_no_eligible_node(kube: Kube, jobs: BroadcastJobTester) -> None:
    """With no eligible node a job MUST start no pod, and MUST stay running."""
    job = jobs.create()
    with kube.step("The job waits for a node"), kube.never(job, from_start=True).satisfies(finished):
        jobs.reaches(job, phase="running", desired=0, active=0)
        kube.quiet()
    assert kube.list(jobs.pods(job)) == []


@conformance("BJ-10", feature=Feature.ELIGIBILITY)
def test_a_node_that_comes_to_fit(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A node that is uncordoned, untainted or relabelled to fit an unfinished job MUST get a pod."""
    unfit = {
        "cordon": kube.nodes.create(labels=POOL, unschedulable=True)[0],
        "taint": kube.nodes.create(labels=POOL, taints=[BARRIER])[0],
        "label": kube.nodes.create()[0],
    }
    fitting = kube.nodes.create(labels=POOL)
    job = jobs.create(pod={"nodeSelector": kube.nodes.selector | POOL})
    jobs.runs_on(job, fitting)
    for way, (_, refit) in ways_to_unfit(kube).items():
        # Once the pods are running, nothing but the node's own change can wake the operator.
        kube.eventually(jobs.pods(job), timeout="pod_start").each({"status": {"phase": "Running"}})
        with kube.step(f"Mend the node's {way}"):
            refit(unfit[way])
            fitting.append(unfit[way])
            jobs.runs_on(job, fitting)
            jobs.reaches(job, desired=len(fitting))


@conformance("BJ-11", feature=Feature.NODE_LOSS)
def test_a_node_that_stops_fitting(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A node that stops fitting MUST lose its active pod while the job runs on, and get a new one if it fits again."""
    steady, changing = nodes = kube.nodes.create(2, labels=POOL)
    job = jobs.create(pod={"nodeSelector": kube.nodes.selector | POOL})
    _, pod = jobs.runs_on(job, nodes)
    for way, (unfit, refit) in ways_to_unfit(kube).items():
        kube.eventually(pod, timeout="pod_start").has({"status": {"phase": "Running"}})
        with kube.step(f"Make a node unfit by its {way}"):
            unfit(changing)
            kube.eventually(pod).gone()
            jobs.reaches(job, phase="running", desired=1, active=1)
            jobs.runs_on(job, [steady])
        with kube.step("Make it fit again"):
            refit(changing)
            _, pod = jobs.runs_on(job, nodes)
            jobs.reaches(job, phase="running", desired=2, active=2)


@conformance("BJ-12", feature=Feature.NODE_LOSS)
def test_a_deleted_node(kube: Kube, jobs: BroadcastJobTester) -> None:
    """A deleted node MUST get no further pod, and the job MUST complete on the nodes that are left."""
    _, doomed = nodes = kube.nodes.create(2)
    job = jobs.create()
    survivor, stranded = jobs.runs_on(job, nodes)
    kube.eventually(jobs.pods(job), timeout="pod_start").each({"status": {"phase": "Running"}})
    known = {uid_of(survivor), uid_of(stranded)}
    with kube.always(jobs.pods(job).where(lambda pod: uid_of(pod) not in known, "that are new")).count(0):
        with kube.step("Delete a node, then its pod"):
            kube.delete(doomed)
            jobs.reaches_when_nudged(job, desired=1)
            kube.delete(stranded, force=True)
        with kube.step("The job completes on the other node"):
            kube.pods.succeed(survivor)
            jobs.completes(job, desired=1, succeeded=1)
