import pytest

from kubeproof import condition, name_of, quantity
from tests.fidelity.scenario import READY


def sized(scenario, cpu="10m", name="app", node=None, **fields):
    container = scenario.container(resources={"requests": {"cpu": cpu}}, **fields)
    return scenario.until(scenario.pod(container, name=name, **({"nodeName": node} if node else {})), READY)


def resize(kube, pod, cpu):
    change = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": cpu}]
    kube.request("PATCH", pod, "resize", body=change)


def has(cpu):
    def has_settled(pod):
        [status] = pod["status"]["containerStatuses"]
        assert (status["resources"]["requests"]["cpu"], status["allocatedResources"]["cpu"]) == (cpu, cpu)
        assert status["ready"]
        assert not condition(pod, "PodResizeInProgress")

    return has_settled


def test_a_container_is_resized_in_place(scenario, kube):
    resize(kube, pod := sized(scenario), "20m")
    scenario.until(pod, has("20m"))


def test_a_resize_restarts_a_container_that_asks_for_it(scenario, kube):
    pod = sized(scenario, resizePolicy=[{"resourceName": "cpu", "restartPolicy": "RestartContainer"}])
    resize(kube, pod, "20m")
    scenario.until(pod, {"status": {"containerStatuses": [{"restartCount": 1}]}})
    scenario.until(pod, has("20m"))


def test_a_resize_beyond_the_node_is_infeasible(scenario, kube):
    resize(kube, pod := sized(scenario), "1000")
    pending = condition(
        scenario.until(pod, lambda fresh: bool(condition(fresh, "PodResizePending"))), "PodResizePending"
    )
    scenario.note("message", pending["message"].partition(", capacity")[0])


@pytest.mark.serial
def test_a_resize_is_deferred_until_there_is_room(scenario, kube):
    pod = sized(scenario)
    node = scenario.node_of(pod)
    most = f"{int(quantity(node['status']['allocatable']['cpu']) * 600) + 1}m"
    resources = {"requests": {"cpu": most}}
    spec = {"containers": [scenario.container(resources=resources)], "nodeName": name_of(node)}
    neighbour = kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "neighbour"}, "spec": spec})
    scenario.until(neighbour, READY)
    resize(kube, pod, most)
    scenario.until(pod, {"status": {"conditions": [{"type": "PodResizePending", "reason": "Deferred"}]}})
    kube.delete(neighbour)
    scenario.until(pod, has(most))
    scenario.end(replacing=most)
