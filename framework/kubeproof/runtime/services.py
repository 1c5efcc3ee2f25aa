"""What a real pod can reach at other addresses than pods': the Services of real pods, and what the target allows."""

import itertools
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from ipaddress import IPv4Network, ip_address

from kubeproof.api import Cache, Client, Object, name_of, namespace_of, uid_of
from kubeproof.runtime.endpoints import address_of, endpoints_of, is_headless, selects
from kubeproof.runtime.names import Record, records_of
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.pod import RealPod
from kubeproof.system.sockets import serve, shut, splice

THIS_MACHINE = "host.kubeproof.internal"
_OUTSIDE = IPv4Network("198.19.1.0/24")
_LISTEN_SECONDS = 5  # The install's pods may be ready before they listen, as they are probed sooner than they say.
_CONNECT_SECONDS = 10


class Services:
    def __init__(
        self,
        client: Client,
        network: PodNetwork,
        pods: Callable[[], list[RealPod]],
        runs_operands: Callable[[str], bool],
    ) -> None:
        """`runs_operands` is given a namespace."""
        self.outside: dict[str, str] = {}
        """The addresses of the allowed names."""
        self._network = network
        self._pods = pods
        self._runs_operands = runs_operands
        self._cache = Cache(client, "v1/Service")
        self._cache.index(namespace_of)
        self._cache.index(address_of)
        self._cache.listen(lambda event: self.update(str(namespace_of(event.object))))
        self._lock = threading.Lock()
        self._listeners: dict[str, dict[tuple[str, int], socket.socket]] = {}
        """By namespace. Under "" are those for what is allowed."""
        self._records: dict[str, list[Record]] = {}
        self._allowed: dict[tuple[str, int], str] = {}
        """By an address and a port in the pods' network, the host that it leads to."""
        self._turns = itertools.count()

    def start(self) -> None:
        self._cache.start()

    def stop(self) -> None:
        self._cache.stop()
        with self._lock:
            for namespace in [*self._listeners]:
                self._listen(namespace, set())

    def allow(self, destinations: Sequence[str]) -> None:
        """Each is HOST:PORT. These replace the earlier ones."""
        with self._lock:
            self._allowed = {}
            for host, _, port in (each.rpartition(":") for each in destinations):
                name = THIS_MACHINE if host in ("localhost", "127.0.0.1") else host
                try:
                    address = str(ip_address(name))
                except ValueError:
                    address = self.outside.setdefault(name, str(_OUTSIDE[len(self.outside) + 1]))
                self._allowed[address, int(port)] = host
            self._listen("", {*self._allowed})

    def linked_to(self, pod: Object) -> list[Object]:
        own = self._cache.by(namespace_of, namespace_of(pod)) if pod["spec"].get("enableServiceLinks", True) else []
        return [*self._api_server(), *own]

    def records(self) -> list[Record]:
        return [*records_of(self._api_server(), []), *itertools.chain(*self._records.copy().values())]

    def update(self, namespace: str) -> None:
        """A Service that leads nowhere has no listener, and so refuses at once. One of simulated pods has no name."""
        with self._lock:
            pods, has_all = self._connected(namespace), self._runs_operands(namespace)
            services = self._cache.by(namespace_of, namespace) if pods or has_all else []
            services = [each for each in services if has_all or any(selects(each, pod) for pod in pods)]
            ports = ((x, port["port"]) for x in services if not is_headless(x) for port in x["spec"].get("ports", []))
            self._listen(
                namespace, {(address_of(each), port) for each, port in ports if endpoints_of(each, port, pods)}
            )
            self._records[namespace] = [*records_of(services, pods)]
            if not services:
                del self._records[namespace]

    def update_all(self) -> None:
        for namespace in {str(namespace_of(each)) for each in self._cache.all()}:
            self.update(namespace)

    def connect(self, address: str, port: int, client: RealPod | None = None) -> socket.socket | None:
        """None if the address is neither a real pod's nor one of their Services'."""
        inside = uid_of(client.object) if client else None  # So that the server sees that pod's address.
        if self._pod_at(address):
            return self._network.connect(address, port, _CONNECT_SECONDS)
        service = next(iter(self._cache.by(address_of, address)), None)
        if service is None or not self._connected(namespace := str(namespace_of(service))):
            return None
        deadline = time.monotonic() + (0 if self._runs_operands(namespace) else _LISTEN_SECONDS)
        while endpoints := endpoints_of(service, port, self._connected(namespace)):
            try:
                return self._network.connect(*endpoints[next(self._turns) % len(endpoints)], _CONNECT_SECONDS, inside)
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)  # Nothing tells when a port opens.
        raise ConnectionRefusedError(f"the Service {name_of(service)} has no ready pod that really runs")

    def _api_server(self) -> list[Object]:
        return [*filter(None, [self._cache.get("default", "kubernetes")])]

    def _connected(self, namespace: str) -> list[Object]:
        return [pod.object for pod in self._pods() if namespace_of(pod.object) == namespace and pod.address]

    def _pod_at(self, address: str) -> RealPod | None:
        return next((pod for pod in self._pods() if pod.address == address), None)

    def _listen(self, namespace: str, wanted: set[tuple[str, int]]) -> None:
        listeners = self._listeners.pop(namespace, {})
        for key in listeners.keys() - wanted:
            shut(listeners.pop(key))
        for key in wanted - listeners.keys():
            listeners[key] = self._network.listen(*key)
            serve(listeners[key], partial(self._forward, *key))
        if listeners:
            self._listeners[namespace] = listeners

    def _forward(self, address: str, port: int, near: socket.socket) -> None:
        client = self._pod_at(near.getpeername()[0])
        if not (host := self._allowed.get((address, port))):
            far = self.connect(address, port, client)
        elif client and not client.is_operand:
            far = socket.create_connection((host, port), _CONNECT_SECONDS)
        else:
            return
        if far:
            splice(near, far)
