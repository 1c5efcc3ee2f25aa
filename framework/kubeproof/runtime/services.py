"""What a real pod can reach by name: the API server, the Services of real pods, and what the target allows."""

import contextlib
import itertools
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from ipaddress import IPv4Network, ip_address

from kubeproof.api import Cache, Client, Object, condition, dig, is_terminating, labels_of, name_of, namespace_of
from kubeproof.runtime.actions import port_number
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.pod import RealPod, hostname_of
from kubeproof.system.sockets import serve, splice

THIS_MACHINE = "host.kubeproof.internal"
_OUTSIDE = IPv4Network("198.19.1.0/24")
_LISTEN_SECONDS = 5  # A pod is probed sooner than its spec says, so it may be ready before it listens.
_CONNECT_SECONDS = 10


class Services:
    def __init__(self, client: Client, network: PodNetwork, pods: Callable[[], list[RealPod]]) -> None:
        self._network = network
        self._pods = pods
        self._cache = Cache(client, "v1/Service")
        self._cache.index(namespace_of)
        self._cache.index(_address)
        self._cache.listen(lambda event: self.update() if self._has_real_pods(namespace_of(event.object)) else None)
        self._lock = threading.Lock()
        self._listeners: dict[tuple[str, int], socket.socket] = {}
        self._outside: dict[str, str] = {}
        """The addresses of the allowed names."""
        self._allowed: dict[tuple[str, int], str] = {}
        """By an address and a port in the pods' network, the host that it leads to."""
        self._turns = itertools.count()

    def start(self) -> None:
        self._cache.start()

    def stop(self) -> None:
        self._cache.stop()
        with self._lock:
            while self._listeners:
                _close(self._listeners.popitem()[1])

    def allow(self, destinations: Sequence[str]) -> None:
        """Each is HOST:PORT. These replace the earlier ones."""
        with self._lock:
            self._allowed = {}
            for host, _, port in (each.rpartition(":") for each in destinations):
                name = THIS_MACHINE if host in ("localhost", "127.0.0.1") else host
                try:
                    address = str(ip_address(name))
                except ValueError:
                    address = self._outside.setdefault(name, str(_OUTSIDE[len(self._outside) + 1]))
                self._allowed[address, int(port)] = host
        self.update()

    def linked_to(self, pod: Object) -> list[Object]:
        own = self._cache.by(namespace_of, namespace_of(pod)) if pod["spec"].get("enableServiceLinks", True) else []
        return [*filter(None, [self._cache.get("default", "kubernetes")]), *own]

    def update(self) -> None:
        """Listen where the real pods' Services are, and write each pod's hosts file."""
        with self._lock:
            pods = [pod for pod in self._pods() if pod.address]
            namespaces = {namespace_of(pod.object) for pod in pods}
            services = [each for name in namespaces for each in self._cache.by(namespace_of, name)]
            services = [each for each in services if any(_selects(each, pod) for pod in pods)]
            ports = ((_address(each), port) for each in services for port in each["spec"].get("ports", []))
            wanted = {
                (address, port["port"]) for address, port in ports if address != "None" and port["protocol"] == "TCP"
            }
            wanted |= self._allowed.keys()
            for key in self._listeners.keys() - wanted:
                _close(self._listeners.pop(key))
            for key in wanted - self._listeners.keys():
                self._listeners[key] = self._network.listen(*key)
                serve(self._listeners[key], partial(self._forward, *key))
            api_server = [*filter(None, [self._cache.get("default", "kubernetes")])]
            for pod in pods:
                text = "".join(f"{line}\n" for line in self._hosts(pod, [*api_server, *services], pods))
                with contextlib.suppress(FileNotFoundError):  # It has just been removed.
                    if pod.hosts_file.read_text() != text:
                        pod.hosts_file.write_text(text)

    def connect(self, address: str, port: int) -> socket.socket | None:
        """None if the address is neither a real pod's nor one of their Services'."""
        if any(pod.address == address for pod in self._pods()):
            return self._network.connect(address, port, _CONNECT_SECONDS)
        service = next(iter(self._cache.by(_address, address)), None)
        if service is None or not self._has_real_pods(namespace_of(service)):
            return None
        deadline = time.monotonic() + _LISTEN_SECONDS
        while endpoints := self._endpoints(service, port):
            try:
                return self._network.connect(*endpoints[next(self._turns) % len(endpoints)], _CONNECT_SECONDS)
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)  # Nothing tells when a port opens.
        raise ConnectionRefusedError(f"the Service {name_of(service)} has no ready pod that really runs")

    def _has_real_pods(self, namespace: str | None) -> bool:
        return any(namespace_of(pod.object) == namespace for pod in self._pods())

    def _endpoints(self, service: Object, port: int) -> list[tuple[str, int]]:
        target = next((each["targetPort"] for each in service["spec"].get("ports", []) if each["port"] == port), 0)
        found = []
        for pod in self._pods() if target else ():
            is_ready = dig(condition(pod.object, "Ready"), "status") == "True" and not is_terminating(pod.object)
            numbers = [*filter(None, (port_number(each, target) for each in pod.object["spec"]["containers"]))]
            serves = is_ready or service["spec"].get("publishNotReadyAddresses")
            if pod.address and numbers and serves and _selects(service, pod):
                found.append((pod.address, numbers[0]))
        return found

    def _forward(self, address: str, port: int, near: socket.socket) -> None:
        host = self._allowed.get((address, port))
        far = socket.create_connection((host, port), _CONNECT_SECONDS) if host else self.connect(address, port)
        if far:
            splice(near, far)

    def _hosts(self, pod: RealPod, services: list[Object], pods: list[RealPod]) -> Iterator[str]:
        yield from ("127.0.0.1 localhost", "::1 localhost", f"{pod.address} {hostname_of(pod.object)}")
        yield from (f"{address} {name}" for name, address in self._outside.items())
        for alias in pod.object["spec"].get("hostAliases", []):
            yield " ".join([alias["ip"], *alias.get("hostnames", [])])
        for service in sorted(services, key=name_of):
            name, namespace = name_of(service), namespace_of(service)
            names = [f"{name}.{namespace}{suffix}" for suffix in (".svc.cluster.local", ".svc", "")]
            names += [name] if namespace == namespace_of(pod.object) else []
            if _address(service) != "None":
                yield " ".join([_address(service), *names])
            for member in (each for each in pods if _address(service) == "None" and _selects(service, each)):
                yield " ".join([str(member.address), *names, *(f"{hostname_of(member.object)}.{n}" for n in names)])


def _address(service: Object) -> str:
    return str(service["spec"].get("clusterIP"))


def _selects(service: Object, pod: RealPod) -> bool:
    selector = service["spec"].get("selector")
    is_neighbour = namespace_of(service) == namespace_of(pod.object)
    return bool(is_neighbour and selector and selector.items() <= labels_of(pod.object).items())


def _close(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)  # Ends the thread that waits for a connection.
    listener.close()
