"""The records of cluster DNS, as Kubernetes specifies them."""

from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address
from typing import NamedTuple

from kubeproof.api import Object, name_of, namespace_of
from kubeproof.runtime.endpoints import address_of, is_headless, members_of, target_port

DOMAIN = "cluster.local"


class Record(NamedTuple):
    name: str
    type: str
    value: str


def records_of(services: Iterable[Object], pods: Sequence[Object]) -> Iterator[Record]:
    for service in services:
        name = f"{name_of(service)}.{namespace_of(service)}.svc.{DOMAIN}"
        if alias := service["spec"].get("externalName"):
            yield Record(name, "CNAME", f"{alias.rstrip('.')}.")
            continue
        members = [(f"{_label_of(pod, service)}.{name}", pod) for pod in members_of(service, pods)]
        for own, pod in members:
            yield from _both_ways(own, pod["status"]["podIP"])
        if is_headless(service):
            yield from (Record(name, "A", pod["status"]["podIP"]) for _, pod in members)
        else:
            yield from _both_ways(name, address_of(service))
        for port in service["spec"].get("ports", []):
            targets = (
                [(own, target_port(port, pod)) for own, pod in members]
                if is_headless(service)
                else [(name, port["port"])]
            )
            named = [f"_{port['name']}._{port['protocol'].lower()}.{name}"] if "name" in port else []
            for target, number in (each for each in targets if each[1]):
                yield from (
                    Record(each, "SRV", f"0 {100 // len(targets)} {number} {target}.") for each in (name, *named)
                )


def of_a_pods_address(name: str) -> Iterator[Record]:
    """Such as 10-0-0-7.shop.pod.cluster.local, whether or not there is such a pod."""
    label, _, rest = name.partition(".")
    if rest.partition(".")[2] == f"pod.{DOMAIN}":
        try:
            yield Record(name, "A", str(IPv4Address(label.replace("-", "."))))
        except ValueError:
            return


def search_list(pod: Object) -> list[str]:
    return [f"{namespace_of(pod)}.svc.{DOMAIN}", f"svc.{DOMAIN}", DOMAIN]


def hostname_of(pod: Object) -> str:
    return str(pod["spec"].get("hostname") or name_of(pod)[:63].rstrip("-."))


def full_name_of(pod: Object) -> str:
    subdomain = pod["spec"].get("subdomain")
    return f"{hostname_of(pod)}.{subdomain}.{namespace_of(pod)}.svc.{DOMAIN}" if subdomain else hostname_of(pod)


def _label_of(pod: Object, service: Object) -> str:
    has_own = pod["spec"].get("hostname") and pod["spec"].get("subdomain") == name_of(service)
    return str(pod["spec"]["hostname"] if has_own else pod["status"]["podIP"].replace(".", "-"))


def _both_ways(name: str, address: str) -> Iterator[Record]:
    yield Record(name, "A", address)
    yield Record(IPv4Address(address).reverse_pointer, "PTR", f"{name}.")
