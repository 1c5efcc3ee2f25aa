"""Which pods stand behind a Service."""

from collections.abc import Iterable

from kubeproof.api import Object, condition, dig, is_terminating, labels_of, namespace_of


def address_of(service: Object) -> str:
    return str(service["spec"].get("clusterIP") or "None")


def is_headless(service: Object) -> bool:
    return address_of(service) == "None"


def selects(service: Object, pod: Object) -> bool:
    selector = service["spec"].get("selector")
    return bool(namespace_of(service) == namespace_of(pod) and selector and selector.items() <= labels_of(pod).items())


def members_of(service: Object, pods: Iterable[Object]) -> list[Object]:
    selected = (pod for pod in pods if selects(service, pod))
    takes_all = service["spec"].get("publishNotReadyAddresses")
    return [pod for pod in selected if takes_all or (_is_ready(pod) and not is_terminating(pod))]


def endpoints_of(service: Object, number: int, pods: Iterable[Object]) -> list[tuple[str, int]]:
    """As with kube-proxy, pods that are being deleted serve on for as long as there is no other."""
    port = next((x for x in service["spec"].get("ports", []) if (x["port"], x["protocol"]) == (number, "TCP")), None)
    selected = [pod for pod in pods if port and selects(service, pod)]
    serving = members_of(service, selected) or [*filter(_is_ready, selected)]
    return [(pod["status"]["podIP"], target) for pod in serving if port and (target := target_port(port, pod))]


def target_port(port: Object, pod: Object) -> int | None:
    containers = (*pod["spec"]["containers"], *pod["spec"].get("initContainers", []))
    return next(filter(None, (port_number(each, port["targetPort"]) for each in containers)), None)


def port_number(container: Object, port: int | str) -> int | None:
    named = (each["containerPort"] for each in container.get("ports", []) if each.get("name") == port)
    return port if isinstance(port, int) else next(named, None)


def _is_ready(pod: Object) -> bool:
    return bool(dig(condition(pod, "Ready"), "status") == "True")
