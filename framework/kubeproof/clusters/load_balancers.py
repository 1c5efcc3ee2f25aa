"""Addresses for the local cluster's Services of type LoadBalancer. Nothing answers at them."""

import contextlib
from functools import partial
from ipaddress import ip_address
from typing import Self

from kubeproof.api import Cache, Client, Conflict, NotFound, Object, WorkQueue, dig, key_of
from kubeproof.api.cache import Key
from kubeproof.nodes import addresses
from kubeproof.nodes.kubelet import log_failure
from kubeproof.nodes.withheld import Withheld
from kubeproof.system.binaries import Version


class SimulatedLoadBalancers:
    def __init__(self, client: Client, version: Version, withheld: Withheld) -> None:
        self._client = client.named("kubeproof-kubelet")
        self._withheld = withheld
        fields = "spec.type=LoadBalancer" if version >= (1, 31) else None
        self._services = Cache(self._client, "v1/Service", fields=fields)
        self._services.index(_address)
        self._services.listen(lambda event: self._work.add(key_of(event.object)))
        self._addresses = addresses.Allocator(addresses.LOAD_BALANCERS, "", partial(self._services.by, _address))
        self._work: WorkQueue[Key] = WorkQueue(self._sync, log_failure)

    def __enter__(self) -> Self:
        self._services.start()
        self._work.start(workers=1)
        return self

    def __exit__(self, *_: object) -> None:
        self._services.stop()
        self._work.stop()

    def _sync(self, key: Key) -> None:
        service = self._services.get(*key)
        # One with a class is another controller's, which may be the operator under test.
        if service is None or service["spec"].get("type") != "LoadBalancer" or "loadBalancerClass" in service["spec"]:
            return
        if dig(service, "status", "loadBalancer", "ingress"):
            return
        if not self._withheld.holds("address", key[1], key[0], self._work.add, key):
            with contextlib.suppress(Conflict, NotFound, ValueError):  # The last: it asks for what is no address.
                address = ip_address(service["spec"].get("loadBalancerIP") or self._addresses.take())
                status = service["status"] | {"loadBalancer": {"ingress": [{"ip": str(address)}]}}
                self._client.replace(service | {"status": status}, "status")


def _address(service: Object) -> object:
    return next((each.get("ip") for each in dig(service, "status", "loadBalancer", "ingress", default=[])), None)
