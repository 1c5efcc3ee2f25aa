"""Where the local API server's own connections to nodes, pods and Services end.

It hands each to a Unix socket as an HTTP CONNECT, so that none goes out to an address that only looks like a pod's.
"""

import contextlib
import json
import selectors
import socket
import socketserver
import ssl
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Network, ip_address
from pathlib import Path
from typing import Any, Self

from kubeproof.api.documents import to_yaml
from kubeproof.nodes.addresses import SIMULATED
from kubeproof.nodes.manifest import KUBELET_PORT

SERVICES = IPv4Network("10.96.0.0/16")
CONFIGURATION = "egress.yaml"
_SOCKET = "net"  # Short, as a socket's whole path must be.
_NO_CONTAINER = "this pod is simulated by kubeproof: no container runs in it. For real ones, use --cluster kind"
_NO_NETWORK = "pods are simulated by kubeproof, so nothing answers at this address"


class Egress(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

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

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # It has been closed.
            while True:
                self.process_request(*self.get_request())


class _Handler(BaseHTTPRequestHandler):
    server: Egress

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The API server has hung up.
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        """The supervisor's standard error is the user's terminal."""


class _Tunnel(_Handler):
    def do_CONNECT(self) -> None:
        host, _, port = self.path.rpartition(":")
        if int(port) == KUBELET_PORT:
            self._answer(HTTPStatus.OK)
            with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as secured:
                _Kubelet(secured, self.client_address, self.server)
        elif _is_simulated(host):
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, _NO_NETWORK)
        else:  # Such as the host that an ExternalName Service names.
            try:
                other = socket.create_connection((host.strip("[]"), int(port)), timeout=30)
            except OSError as error:
                self._answer(HTTPStatus.BAD_GATEWAY, str(error))
                return
            with other:
                self._answer(HTTPStatus.OK)
                _splice(self.connection, other)

    def _answer(self, status: HTTPStatus, reason: str | None = None) -> None:
        self.send_response_only(status, reason)
        self.end_headers()


class _Kubelet(_Handler):
    def do_GET(self) -> None:
        """An error even for a log: an empty one would let a test pass that looks for the absence of a line."""
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "BadRequest", "code": 400}
        is_stream = "Upgrade" in self.headers  # The API server quotes the answer about a log, and passes others on.
        body = json.dumps(status | {"message": _NO_CONTAINER}) if is_stream else _NO_CONTAINER
        self.send_response_only(HTTPStatus.BAD_REQUEST)
        self.send_header("Content-Type", "application/json" if is_stream else "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self) -> None:
        self.do_GET()


def _is_simulated(host: str) -> bool:
    try:
        return any(ip_address(host) in network for network in (SIMULATED, SERVICES))
    except ValueError:
        return False


def _splice(one: socket.socket, other: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for source, destination in (key.data for key, _ in selector.select()):
                if not (data := source.recv(2**16)):
                    return
                destination.sendall(data)
