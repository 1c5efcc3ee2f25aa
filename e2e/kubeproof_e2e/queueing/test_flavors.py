"""The choice of a flavor, and what it does to a Job's pods."""

from kubeproof import Kube, Object, conformance
from kubeproof_e2e.queueing import Feature
from kubeproof_e2e.queueing.configurations import PLAIN
from kubeproof_e2e.queueing.tester import QueueTester, assignment, placement

pytestmark = PLAIN
SORT = "kubeproof.dev/sort"


def labels(sort: str) -> Object:
    return {SORT: sort, f"kubeproof.dev/is-{sort}": "yes"}


def toleration(sort: str) -> Object:
    return {"key": f"kubeproof.dev/taint-{sort}", "operator": "Exists", "effect": "NoSchedule"}


def two_flavors(queues: QueueTester) -> list[str]:
    return [queues.flavor(nodeLabels=labels(sort), tolerations=[toleration(sort)]) for sort in "xy"]


def starts_on(kube: Kube, queues: QueueTester, job: Object, flavor: str, sort: str) -> None:
    __tracebackhide__ = True
    assert assignment(queues.admitted(job))[0] == flavor, f"it did not get the flavor {sort}"
    selector, tolerations = placement(job)
    assert placement(kube.get(job)) == (selector | labels(sort), [*tolerations, toleration(sort)])


@conformance("Q-08", feature=Feature.FLAVORS)
def test_flavors_are_tried_in_order(kube: Kube, queues: QueueTester) -> None:
    """A Job MUST get the first flavor that has room and agrees with its selector, with its labels and tolerations."""
    x, y = two_flavors(queues)
    queue = queues.create({x: 1, y: 1})
    misfit = queues.submit(queue, pod={"nodeSelector": kube.nodes.selector | {SORT: "z"}})
    with queues.held(misfit):
        with kube.step("A Job that selects y skips x"):
            choosy = queues.submit(queue, pod={"nodeSelector": kube.nodes.selector | {SORT: "y"}})
            starts_on(kube, queues, choosy, y, "y")
            kube.delete(choosy)
            queues.counts(queue, pending=1, admitted=0)
        with kube.step("The next Job gets x, and the one after it y"):
            starts_on(kube, queues, queues.submit(queue), x, "x")
            starts_on(kube, queues, queues.submit(queue), y, "y")


@conformance("Q-09", feature=Feature.DEACTIVATION)
def test_deactivation_undoes_the_admission(kube: Kube, queues: QueueTester) -> None:
    """A deactivated Job MUST be evicted and restored, and once reactivated MUST bear only its new flavor's marks."""
    x, y = two_flavors(queues)
    queue = queues.create({x: 1, y: 1})
    job = queues.submit(queue)
    starts_on(kube, queues, job, x, "x")
    kube.eventually(job).has({"status": {"active": 1}})
    with kube.step("Deactivate it"):
        queues.set_active(job, False)
        queues.evicted(job, "Deactivated")
    with kube.step("It waits although y is free, while another Job takes x"), queues.held(job):
        starts_on(kube, queues, queues.submit(queue), x, "x")
    with kube.step("Reactivate it"):
        queues.set_active(job, True)
        queues.shows(job, "Requeued", True, "Reactivated")
        starts_on(kube, queues, job, y, "y")
