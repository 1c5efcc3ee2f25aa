"""The addresses of simulated things. All lie in 198.18.0.0/15, which is reserved for benchmarks and not routed."""

import threading
import zlib
from collections.abc import Callable
from ipaddress import IPv4Network

from kubeproof.errors import ClusterError

SIMULATED = IPv4Network("198.18.0.0/15")
PODS = IPv4Network("198.18.0.0/16")
CONTROL_PLANE = IPv4Network("198.19.0.0/24")
"""The shared workers, and the API server."""
LOAD_BALANCERS = IPv4Network("198.19.64.0/18")
FAKE_NODES = IPv4Network("198.19.128.0/17")


class Allocator:
    """Goes round a network, so that an address is reused as late as can be."""

    def __init__(self, network: IPv4Network, owner: str, is_used: Callable[[str], object]) -> None:
        self._network = network
        self._is_used = is_used
        self._lock = threading.Lock()
        # Each run that shares a cluster starts elsewhere, as it learns of the others' addresses only after a moment.
        self._index = zlib.crc32(owner.encode())

    def take(self) -> str:
        with self._lock:
            for _ in range(self._network.num_addresses):
                self._index = (self._index + 1) % self._network.num_addresses
                address = str(self._network[self._index])
                if not address.endswith((".0", ".255")) and not self._is_used(address):
                    return address
        raise ClusterError(f"every address in {self._network} is in use")
