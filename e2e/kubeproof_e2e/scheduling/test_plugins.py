"""Python plugins."""

import socket
from collections.abc import Callable

import pytest

from kubeproof import Kube, Object, conformance, labels_of, name_of
from kubeproof.scheduling import PluginFailed
from kubeproof_e2e.scheduling import Feature
from kubeproof_e2e.scheduling.tester import SchedulingTester, feasible, scores


class Doorman:
    def __init__(self) -> None:
        self.seen: set[str] = set()

    def filter(self, pod: Object, node: Object) -> str | None:
        self.seen.add(name_of(node))
        return "it is closed" if labels_of(node).get("door") == "closed" else None


class Broken:
    def __init__(self, verb: str, answer: Callable[[], object]) -> None:
        setattr(self, verb, lambda pod, node: answer())


@conformance("S-09", feature=Feature.PLUGINS)
def test_node_number(lab: SchedulingTester) -> None:
    """With NodeNumber on equal nodes, a pod MUST land on the node whose name ends in the same digit as its own."""
    one, two, three = lab.nodes(3)
    scheduler = lab.start(lab.node_number())
    for name in ("pod2", "pod-12"):
        decision = scheduler.place(lab.pod(name))
        assert (decision.selected, scores(decision, "NodeNumber")) == (two, {one: 0, two: 100, three: 0})


@conformance("S-10", feature=Feature.PLUGINS)
def test_node_number_reversed_and_without_a_digit(kube: Kube, lab: SchedulingTester) -> None:
    """Reversed, NodeNumber MUST score all but the matching node; a pod without a digit MUST score 0 and be bound."""
    one, two, three = lab.nodes(3)
    scheduler = lab.start(lab.node_number(reverse=True))
    with kube.step("The matching node is avoided"):
        assert scores(scheduler.place(lab.pod("pod2")), "Reverse") == {one: 100, two: 0, three: 100}
    with kube.step("A name that ends in a letter matches nothing"):
        decision = scheduler.place(lab.pod("podx"))
        assert scores(decision, "Reverse") == {one: 0, two: 0, three: 0}
        assert decision.selected


@conformance("S-11", feature=Feature.PLUGINS)
def test_plugins_see_only_what_the_built_in_filters_pass(lab: SchedulingTester) -> None:
    """A node that a built-in filter rejects MUST never reach a plugin, however well it would score."""
    [one], _, [three] = lab.nodes(), lab.nodes(taints=[{"key": "reserved", "effect": "NoSchedule"}]), lab.nodes()
    doorman = Doorman()
    decision = lab.start(doorman, lab.node_number()).place(lab.pod("pod2"))
    assert doorman.seen == {one, three}
    assert scores(decision, "NodeNumber") == {one: 0, three: 0}


@conformance("S-12", feature=Feature.PLUGINS)
def test_the_heavier_plugin_wins(lab: SchedulingTester) -> None:
    """Of two opposed plugins the heavier MUST win, each adding its score times its weight times 10 to the total."""
    one, two = lab.nodes(2)
    decision = lab.start(lab.node_number(), lab.node_number(reverse=True, weight=3)).place(lab.pod("pod2"))
    assert (scores(decision, "NodeNumber"), scores(decision, "Reverse")) == ({one: 0, two: 100}, {one: 300, two: 0})
    assert decision.selected == one
    assert [row.total for row in decision.nodes.values() if row.feasible] == [
        sum(decision.nodes[node].scores.values()) for node in (one, two)
    ]


@conformance("S-13", feature=Feature.PLUGINS)
def test_a_python_filter(kube: Kube, lab: SchedulingTester) -> None:
    """A node that a filter rejects MUST be avoided; with none left the pod MUST wait, quoting it, until one changes."""
    [one], [two] = lab.nodes(), lab.nodes(labels={"door": "closed"})
    scheduler = lab.start(Doorman(), lab.node_number())
    with kube.step("The best node is closed"):
        decision = scheduler.place(lab.pod("pod2"))
        assert (feasible(decision), decision.nodes[two].rejected_by) == ({one}, {"Doorman": "it is closed"})
    with kube.step("The only node that the pod selects is closed"):
        pod = lab.pod("later", nodeSelector={"kubernetes.io/hostname": two})
        scheduler.place(pod)
        lab.is_waiting(pod, saying="it is closed")
    with kube.step("It opens"):
        kube.nodes.label(kube.get("v1/Node", two), {"door": "open"})
        lab.is_bound(pod, two)
        assert scheduler.decision(pod).selected == two


@conformance("S-14", feature=Feature.PLUGIN_FAULTS)
def test_a_filter_that_fails(kube: Kube, lab: SchedulingTester) -> None:
    """A filter that fails MUST leave the pod unbound with SchedulerError, unless its extender is ignorable."""
    one, two = lab.nodes(2)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        down = {"urlPrefix": f"http://127.0.0.1:{not_listening.getsockname()[1]}", "filterVerb": "filter"}
        strict = lab.start(Broken("filter", lambda: 1 // 0))
        lenient = lab.start(lab.node_number(), extenders=[down | {"ignorable": True, "nodeCacheCapable": True}])
        with kube.step("A filter raises"):
            with pytest.raises(PluginFailed, match=r"(?s)Broken\.filter.*ZeroDivisionError"):
                strict.place(pod := lab.pod("unlucky"))
            lab.is_waiting(pod, "SchedulerError")
        with kube.step("An ignorable extender is down"):
            assert feasible(decision := lenient.place(lab.pod("pod2"))) == {one, two}
            assert decision.selected == two


@conformance("S-15", feature=Feature.PLUGIN_FAULTS)
def test_a_score_that_fails(kube: Kube, lab: SchedulingTester) -> None:
    """When a score fails or is no integer, the pod MUST be bound by the other scores, and the fault reported."""
    one, two = lab.nodes(2)
    answer: Callable[[], object]
    scheduler = lab.start(Broken("score", lambda: answer()), lab.node_number())
    cases = [("raises-2", lambda: 1 // 0, "ZeroDivisionError"), ("float-2", lambda: 7.5, r"returned 7\.5")]
    for name, answer, complaint in cases:  # noqa: B007
        with kube.step(f"The score for {name} is dropped"):
            with pytest.raises(PluginFailed, match=complaint):
                scheduler.place(pod := lab.pod(name))
            lab.is_bound(pod, two)
            decision = scheduler.decision(pod)
            assert scores(decision, "NodeNumber") == {one: 0, two: 100}
            assert scores(decision, "Broken") == {one: None, two: None}
