"""The scheduler's own plugins."""

from collections import Counter

from kubeproof import Kube, Object, condition, conformance, dig, name_of
from kubeproof_e2e.scheduling import Feature
from kubeproof_e2e.scheduling.tester import SchedulingTester, feasible, preferring, scores

TAINT = {"key": "reserved", "effect": "NoSchedule"}


@conformance("S-01", feature=Feature.FILTERING)
def test_a_pod_is_bound_where_it_fits(lab: SchedulingTester) -> None:
    """A pod that fits some node MUST be bound to one that it fits, with PodScheduled and a Scheduled event."""
    [small], [big] = lab.nodes(allocatable={"cpu": "1"}), lab.nodes()
    pod = lab.pod(cpu="2", affinity=preferring(small))
    lab.start().place(pod)
    lab.is_bound(pod, big)
    lab.has_event(pod, "Scheduled")


@conformance("S-02", feature=Feature.FILTERING)
def test_a_pod_waits_for_room(kube: Kube, lab: SchedulingTester) -> None:
    """A pod that fits no node MUST be Unschedulable, saying why, and MUST be bound once a node with room joins."""
    lab.nodes(2, allocatable={"cpu": "1"})
    pod, scheduler = lab.pod(cpu="2"), lab.start()
    with kube.step("No node has the CPU"):
        scheduler.place(pod)
        lab.is_waiting(pod, saying="Insufficient cpu")
        lab.has_event(pod, "FailedScheduling")
    with kube.step("Add a big node"):
        lab.is_bound(pod, *lab.nodes())


@conformance("S-03", feature=Feature.FILTERING)
def test_tainted_and_cordoned_nodes(kube: Kube, lab: SchedulingTester) -> None:
    """A tainted or cordoned node MUST not be used, and a toleration MUST open the tainted one."""
    [tainted], _, [plain] = lab.nodes(taints=[TAINT]), lab.nodes(unschedulable=True), lab.nodes()
    scheduler = lab.start()
    with kube.step("Only the plain node is open"):
        assert feasible(scheduler.place(lab.pod("plain"))) == {plain}
    with kube.step("A toleration opens the tainted one"):
        assert feasible(scheduler.place(lab.pod("tolerant", tolerations=[TAINT]))) == {plain, tainted}


@conformance("S-04", feature=Feature.SCORING)
def test_selectors_and_preferences(kube: Kube, lab: SchedulingTester) -> None:
    """The one node that a pod selects or prefers MUST be chosen; with a selector, nothing is scored."""
    others, [chosen] = lab.nodes(2), lab.nodes(labels={"disk": "ssd"})
    scheduler = lab.start()
    with kube.step("A preference"):
        decision = scheduler.place(lab.pod("prefers", affinity=preferring(chosen)))
        totals = {node: decision.nodes[node].total or 0 for node in (chosen, *others)}
        assert (decision.selected, [node for node in others if totals[node] >= totals[chosen]]) == (chosen, [])
    with kube.step("A selector"):
        decision = scheduler.place(lab.pod("selects", nodeSelector={"disk": "ssd"}))
        assert (feasible(decision), decision.selected, decision.nodes[chosen].total) == ({chosen}, chosen, None)


@conformance("S-05", feature=Feature.FILTERING)
def test_pods_keep_apart(kube: Kube, lab: SchedulingTester) -> None:
    """Required anti-affinity MUST allow one pod on a node, and a spread with maxSkew 1 MUST keep zones level."""
    east, west = lab.nodes(2, labels={"zone": "east"}), lab.nodes(labels={"zone": "west"})
    scheduler = lab.start()
    with kube.step("Of 4 pods that avoid each other on 3 nodes, one waits"):
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "lone"}}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        pods = [lab.pod(f"lone-{number}", labels={"app": "lone"}, affinity=apart) for number in range(4)]
        assert Counter(scheduler.place(pod).selected for pod in pods) == Counter([*east, *west, None])
    with kube.step("4 pods that all prefer the east are spread 2 to a zone"):
        rule = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
        spread = {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": "even"}}}]}
        eastward: Object = spread | {"affinity": preferring(east[0])}
        pods = [lab.pod(f"even-{number}", labels={"app": "even"}, **eastward) for number in range(4)]
        assert [scheduler.place(pod).selected for pod in pods] == [east[0], *west] * 2


@conformance("S-06", feature=Feature.GATES)
def test_gated_and_foreign_pods_are_left_alone(kube: Kube, lab: SchedulingTester) -> None:
    """A gated pod MUST wait until its gate is removed, and a pod for another scheduler MUST get no condition at all."""
    [node], scheduler = lab.nodes(), lab.start()
    gated = kube.create(lab.pod("gated", schedulerName=scheduler.name, schedulingGates=[{"name": "example.com/gate"}]))
    foreign = kube.create(lab.pod("foreign", schedulerName="nobody"))
    kube.throughout(kube.always(foreign).has({"spec": {"nodeName": None}, "status": {"conditions": []}}))
    is_gated = {"status": {"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]}}
    with kube.always(gated).has(is_gated), kube.step("Later pods are placed, and the gated one is not"):
        for name in ("first", "second"):
            scheduler.place(lab.pod(name))
    with kube.step("Remove the gate"):
        kube.patch(gated, {"spec": {"schedulingGates": None}})
        lab.is_bound(gated, node)


@conformance("S-07", feature=Feature.PREEMPTION)
def test_a_higher_priority_preempts(kube: Kube, lab: SchedulingTester) -> None:
    """A pod of higher priority MUST have a victim evicted from a full node, and be bound there once it is gone."""
    [node], scheduler = lab.nodes(), lab.start()
    named = {"name": kube.name(cluster_wide=True)}
    urgent = kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": named, "value": 9})
    victim, pod = lab.pod("victim", cpu="3"), lab.pod("urgent", cpu="3", priorityClassName=name_of(urgent))
    scheduler.place(victim)
    kube.eventually(victim, timeout="pod_start").has({"status": {"phase": "Running"}})
    pods, unseen = kube.select("v1/Pod"), {"the victim marked DisruptionTarget", "the node nominated"}

    def the_victim_is_marked_and_the_node_nominated(current: list[Object]) -> None:
        for each in current:  # In either order.
            if name_of(each) == "victim" and dig(condition(each, "DisruptionTarget"), "status") == "True":
                unseen.discard("the victim marked DisruptionTarget")
            if name_of(each) == "urgent" and dig(each, "status", "nominatedNodeName") == node:
                unseen.discard("the node nominated")
        assert not unseen

    def takes_room(each: Object) -> bool:
        return "nodeName" in each["spec"] and each["status"]["phase"] != "Failed"

    with kube.always(pods).at_most(1, takes_room), kube.step("The victim is deleted, and the pod takes its place"):
        kube.create(pod | {"spec": pod["spec"] | {"schedulerName": scheduler.name}})
        kube.eventually(pods).satisfies(the_victim_is_marked_and_the_node_nominated)
        lab.is_bound(pod, node)
        kube.eventually(victim).gone()


@conformance("S-08", feature=Feature.SCORING)
def test_the_scoring_strategy(kube: Kube, lab: SchedulingTester) -> None:
    """By default an emptier node MUST win, and under MostAllocated the fuller one."""
    full, empty = lab.nodes(2)
    kube.create(lab.pod("resident", cpu="3", nodeName=full))
    packing = {"scoringStrategy": {"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 1}]}}
    spreader, packer = lab.start(), lab.start(args={"NodeResourcesFit": packing})
    for scheduler, name, wanted in ((spreader, "spread", empty), (packer, "packed", full)):
        with kube.step(f"A pod is {name}"):
            decision = scheduler.place(lab.pod(name, cpu="100m"))
            by_fit = scores(decision, "NodeResourcesFit")
            assert (decision.selected, max(by_fit, key=lambda node: by_fit[node] or 0)) == (wanted, wanted)


@conformance("S-16", feature=Feature.PROBES)
def test_probes_name_each_filter(kube: Kube, lab: SchedulingTester) -> None:
    """Each built-in filter, probed alone, MUST reject exactly its own nodes, and no probe may be bound."""
    wanted: Object = {"labels": {"disk": "ssd"}}
    [tainted], [unlabelled] = lab.nodes(taints=[TAINT], **wanted), lab.nodes()
    [small], [hopeless] = lab.nodes(allocatable={"cpu": "1"}, **wanted), lab.nodes(allocatable={"cpu": "1"})
    [good] = lab.nodes(**wanted)
    probes = kube.select("v1/Pod").where(lambda pod: name_of(pod) != "pod", "that probe")
    with kube.never(probes).at_least(1, lambda pod: pod["spec"].get("nodeName")):
        decision = lab.start(probe=True).place(lab.pod(cpu="2", nodeSelector={"disk": "ssd"}))
    assert {node: [*decision.nodes[node].rejected_by] for node in (tainted, unlabelled, small, hopeless, good)} == {
        tainted: ["TaintToleration"],
        unlabelled: ["NodeAffinity"],
        small: ["NodeResourcesFit"],
        hopeless: ["NodeAffinity", "NodeResourcesFit"],
        good: [],
    }
    assert kube.list(probes) == []
