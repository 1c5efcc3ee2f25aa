"""Who goes first, and who has to leave."""

from kubeproof import Kube, Object, conformance, name_of
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import PLAIN
from kubeproof_e2e.queueing.rules import says
from kubeproof_e2e.queueing.tester import Queue, QueueTester

pytestmark = PLAIN


def small_behind_large(queues: QueueTester, queue: Queue) -> tuple[Object, Object, Object]:
    """With quota 3: a Job of 2 that runs, one of 2 that waits, and a younger one of 1."""
    __tracebackhide__ = True
    first = queues.running(queue, 2)
    large = queues.submit(queue, 2)
    queues.workload(large)
    queues.next_second()
    return first, large, queues.submit(queue)


@conformance("Q-10", feature=Feature.ORDERING)
def test_strict_fifo_lets_nobody_pass(kube: Kube, queues: QueueTester) -> None:
    """Under StrictFIFO a Job that fits MUST wait behind an older one that does not."""
    queue = queues.create(3, queueingStrategy="StrictFIFO")
    first, large, small = small_behind_large(queues, queue)
    with kube.step("The small Job waits, although it fits"):
        queues.waits(large, small)
    with kube.step("Both are admitted once the first is gone"):
        kube.delete(first)
        queues.admitted(large)
        queues.admitted(small)


@conformance("Q-11", feature=Feature.ORDERING)
def test_best_effort_fifo_lets_a_small_job_pass(kube: Kube, queues: QueueTester) -> None:
    """Under BestEffortFIFO a Job that fits MUST be admitted while an older one that does not still waits."""
    queue = queues.create(3, queueingStrategy="BestEffortFIFO")
    _, large, small = small_behind_large(queues, queue)
    with kube.step("The small Job passes the large one"), queues.held(large):
        queues.admitted(small)


@conformance("Q-12", feature=Feature.ORDERING)
def test_priority_then_age(kube: Kube, queues: QueueTester) -> None:
    """Waiting Jobs MUST be admitted by priority and then by age, and by default MUST NOT preempt."""
    pod_class = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "preemptionPolicy": "Never"}
    pod_class = kube.create(pod_class | {"metadata": {"name": kube.name(cluster_wide=True)}, "value": 10})
    ten, hundred, pod = queues.priority_class(10), queues.priority_class(100), {"priorityClassName": name_of(pod_class)}
    queue = queues.create(1)
    current = queues.running(queue)
    # The names sort against the right order.
    plain, older = queues.submit(queue, name="a-plain"), queues.submit(queue, name="c-older", priority=ten)
    queues.workload(older)
    queues.next_second()
    younger = queues.submit(queue, name="b-younger", pod=pod)
    urgent = queues.submit(queue, name="d-urgent", priority=hundred, pod=pod)
    line = [urgent, older, younger, plain]
    with kube.step("The priority is the label's class, else the pod's, else 0"):
        assert [queues.workload(job)["spec"]["priority"] for job in line] == [100, 10, 10, 0]
    with kube.never(queues.workload(current), from_start=True).has(says("Evicted", True)):
        queues.counts(queue, pending=4, admitted=1)
    while len(line) > 1:
        with kube.step(f"The next slot goes to {name_of(line[0])}"), queues.held(*line[1:]):
            kube.delete(current)
            current = line.pop(0)
            queues.admitted(current)


@conformance("Q-13", feature=Feature.PREEMPTION)
def test_the_lowest_priority_is_preempted(kube: Kube, queues: QueueTester) -> None:
    """Under LowerPriority a Job MUST evict just the lowest priorities it needs to, and only if it then fits."""
    low, middle, high = (queues.priority_class(value) for value in (1, 10, 100))
    queue = queues.create(2, preemption={"withinClusterQueue": "LowerPriority"})
    victim, survivor = queues.running(queue, priority=low), queues.running(queue, priority=middle)
    kube.throughout(kube.never(queues.workload(survivor)).has(says("Evicted", True)))
    with kube.step("Neither an equal nor a Job that can never fit preempts"):
        with kube.never(queues.workload(victim)).has(says("Evicted", True)):
            equal, giant = queues.submit(queue, priority=low), queues.submit(queue, 3, priority=high)
            queues.waits(equal, giant)
        kube.delete(equal)
    with kube.step("A higher priority does"):
        newcomer = queues.submit(queue, priority=high)
        queues.workload(newcomer)
        queues.evicted(victim, "Preempted")
        queues.shows(victim, "Preempted", True, "InClusterQueue")
        queues.shows(victim, "Requeued", True)
        queues.admitted(newcomer)
    with kube.step("The victim returns when there is room"):
        kube.delete(newcomer)
        queues.admitted(victim)
        queues.shows(victim, "Evicted", False)


@conformance("Q-15", feature=Feature.STOP_POLICY)
def test_a_stopped_queue(kube: Kube, queues: QueueTester) -> None:
    """Hold MUST stop admissions, HoldAndDrain MUST also evict, and None MUST admit all again."""
    queue = queues.create(2)
    running = queues.running(queue)
    with kube.step("Hold"), kube.never(queues.workload(running)).has(says("Evicted", True)):
        kube.patch(queue.cluster, {"spec": {"stopPolicy": "Hold"}})
        kube.eventually(queue.cluster).has(says("Active", False, "Stopped"))
        newcomer = queues.submit(queue)
        queues.waits(newcomer)
    with kube.step("HoldAndDrain"), queues.held(newcomer):
        kube.patch(queue.cluster, {"spec": {"stopPolicy": "HoldAndDrain"}})
        queues.evicted(running, "ClusterQueueStopped")
    with kube.step("None"):
        kube.patch(queue.cluster, {"spec": {"stopPolicy": "None"}})
        queues.shows(running, "Requeued", True, "ClusterQueueRestarted")
        queues.admitted(running)
        queues.admitted(newcomer)


@conformance("Q-36", feature=Feature.DEACTIVATION)
def test_a_deactivated_job_holds_nobody_up(kube: Kube, queues: QueueTester) -> None:
    """Under StrictFIFO, a Job that fits MUST be admitted once the one that it waits behind is deactivated."""
    queue = queues.create(1, queueingStrategy="StrictFIFO")
    large = queues.submit(queue, 2, priority=queues.priority_class(10))
    queues.counts(queue, pending=1, admitted=0)
    small = queues.submit(queue)
    with queues.held(large, small):
        queues.counts(queue, pending=2, admitted=0)
    with kube.step("Deactivate the Job at the head"):
        queues.set_active(large, False)
        queues.admitted(small)


@conformance("Q-37", feature=Feature.ORDERING)
def test_priority_under_strict_fifo(kube: Kube, queues: QueueTester) -> None:
    """Under StrictFIFO, a Job that fits MUST pass an older one of lower priority that does not."""
    queue = queues.create(1, queueingStrategy="StrictFIFO")
    high, large = queues.priority_class(10), queues.submit(queue, 2, name="a-large")
    queues.counts(queue, pending=1, admitted=0)
    with kube.step("An urgent Job arrives"), queues.held(large):
        queues.running(queue, priority=high, name="b-urgent")
