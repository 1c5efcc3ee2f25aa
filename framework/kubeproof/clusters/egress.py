"""Where the local API server's own connections to nodes, pods and Services end.

It hands each to a Unix socket as an HTTP CONNECT, so that none goes out to an address that only looks like a pod's.
"""

import contextlib
import socket
import socketserver
import ssl
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Network, ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kubeproof.api.documents import to_yaml
from kubeproof.nodes.addresses import PODS, SIMULATED
from kubeproof.nodes.manifest import KUBELET_PORT
from kubeproof.system.sockets import splice

if TYPE_CHECKING:
    from kubeproof.runtime.runtime import Runtime

SERVICES = IPv4Network("10.96.0.0/16")
CONFIGURATION = "egress.yaml"
_SOCKET = "net"  # Short, as a socket's whole path must be.
_NO_NETWORK = "pods are simulated by kubeproof, so nothing answers at this address"


class Egress(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128
    runtime: "Runtime | None" = None

    def __init__(self, folder: Path, certificate_folder: Path) -> None:
        super().__init__(str(folder / _SOCKET), _Tunnel)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate_folder / "tls.crt", certificate_folder / "tls.key")
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": _SOCKET}}}
        kind = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        selections = {"egressSelections": [{"name": "cluster", "connection": connection}]}
        (folder / CONFIGURATION).write_text(to_yaml({**kind, **selections}))

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, name="egress", daemon=True).start()
        return self

    def connect(self, host: str, port: int) -> socket.socket:
        if real := self.runtime and self.runtime.services.connect(host, port):
            return real
        if _is_in(host, SIMULATED, SERVICES):
            raise ConnectionRefusedError(_NO_NETWORK)
        return socket.create_connection((host.strip("[]"), port), timeout=30)  # As for an ExternalName Service.

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # It has been closed.
            while True:
                self.process_request(*self.get_request())


class _Tunnel(BaseHTTPRequestHandler):
    server: Egress

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The API server has hung up.
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        """The supervisor's standard error is the user's terminal."""

    def do_CONNECT(self) -> None:
        host, _, port = self.path.rpartition(":")
        if int(port) == KUBELET_PORT and not _is_in(host, PODS, SERVICES):
            self._answer(HTTPStatus.OK)
            from kubeproof.clusters import kubelet_api  # Most runs never ask a kubelet, and asyncio is slow to import.

            kubelet_api.serve(self.connection.dup(), self.server.tls, self.server.runtime)
            return
        try:
            other = self.server.connect(host, int(port))
        except OSError as error:
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            return
        self._answer(HTTPStatus.OK)
        splice(self.connection, other)

    def _answer(self, status: HTTPStatus, reason: str | None = None) -> None:
        self.send_response_only(status, reason)
        self.end_headers()


def _is_in(host: str, *networks: IPv4Network) -> bool:
    try:
        return any(ip_address(host) in network for network in networks)
    except ValueError:
        return False
