"""Where the local API server's own connections to nodes, pods and Services end.

It hands each to a Unix socket as an HTTP CONNECT, so that none goes out to an address that only looks like a pod's.
"""

import contextlib
import json
import socket
import socketserver
import ssl
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Network, ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl, urlsplit

from kubeproof.api.documents import to_yaml
from kubeproof.errors import BadInput
from kubeproof.nodes.addresses import PODS, SIMULATED
from kubeproof.nodes.manifest import KUBELET_PORT
from kubeproof.system.sockets import splice

if TYPE_CHECKING:
    from kubeproof.runtime.runtime import Runtime

SERVICES = IPv4Network("10.96.0.0/16")
CONFIGURATION = "egress.yaml"
_SOCKET = "net"  # Short, as a socket's whole path must be.
_NO_CONTAINER = "this pod is simulated by kubeproof: no container runs in it. For real ones, use --cluster kind"
_ONLY_LOGS = "kubeproof serves only the logs of the pods that it runs. For exec and port-forward, use --cluster kind"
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
        if int(port) == KUBELET_PORT and not _is_in(host, PODS, SERVICES):
            self._answer(HTTPStatus.OK)
            with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as secured:
                _Kubelet(secured, self.client_address, self.server)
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


class _Kubelet(_Handler):
    def do_GET(self) -> None:
        """An error even for a simulated pod's log: an empty one would pass a test for the absence of a line."""
        url, runtime = urlsplit(self.path), self.server.runtime
        what, *names = url.path.strip("/").split("/")
        real = runtime.pod_named(*names[:2]) if runtime and len(names) > 1 else None
        try:
            if real is None or what != "containerLogs":
                raise BadInput(_ONLY_LOGS if real else _NO_CONTAINER)
            lines = real.log(names[2], dict(parse_qsl(url.query)))
        except BadInput as error:
            self._refuse(str(error))
            return
        self.send_response_only(HTTPStatus.OK)
        self.end_headers()
        for line in lines:
            self.wfile.write(line)

    def _refuse(self, why: str) -> None:
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "BadRequest", "code": 400}
        is_stream = "Upgrade" in self.headers  # The API server quotes the answer about a log, and passes others on.
        body = (json.dumps(status | {"message": why}) if is_stream else why).encode()
        self.send_response_only(HTTPStatus.BAD_REQUEST)
        self.send_header("Content-Type", "application/json" if is_stream else "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        self.do_GET()


def _is_in(host: str, *networks: IPv4Network) -> bool:
    try:
        return any(ip_address(host) in network for network in networks)
    except ValueError:
        return False
