"""What a probe or a lifecycle hook does to a container."""

import contextlib
import http.client
import socket
import ssl
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import SplitResult, urljoin, urlsplit

from kubeproof.api import Object, uid_of
from kubeproof.errors import ClusterError
from kubeproof.runtime.command import Command
from kubeproof.runtime.endpoints import port_number
from kubeproof.runtime.invocation import expand
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.process import LoggedProcess, Process

_ENTER = Path(__file__).with_name("enter.py")
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REQUESTS = 10


class Actions:
    def __init__(
        self, network: PodNetwork, pod: Object, container: Object, process: LoggedProcess, settings: Path
    ) -> None:
        self._network = network
        self._pod = pod
        self._container = container
        self._process = process
        self._settings = settings

    def start(self, words: list[str], streams: Sequence[int]) -> Process:
        """A further command in the container."""
        return Process(self._network, uid_of(self._pod), self._inside(words), streams)

    def probe_failure(self, probe: Object) -> str | None:
        """Unlike a hook's, a probe's command is given the variables that have a plain value."""
        if "exec" in probe:
            plain = {each["name"]: each.get("value", "") for each in self._container.get("env", [])}
            probe = probe | {"exec": {"command": [expand(word, plain) for word in probe["exec"].get("command", [])]}}
        return self.failure(probe, probe["timeoutSeconds"])

    def failure(self, handler: Object, seconds: float) -> str | None:
        """Carry it out. Returns why it failed, if it did."""
        try:
            if "exec" in handler:
                return self._execute(handler["exec"].get("command", []), seconds)
            if "httpGet" in handler:
                return self._get(handler["httpGet"], seconds)
            if "tcpSocket" in handler:
                self._connect(handler["tcpSocket"], seconds).close()
            if "sleep" in handler:
                self._process.ended.wait(min(handler["sleep"]["seconds"], seconds))
        except (OSError, http.client.HTTPException, ValueError, EOFError, ClusterError) as error:
            return str(error) or type(error).__name__
        return None

    def _inside(self, words: list[str]) -> Command:
        if (pid := self._process.program.result()) is None or self._process.ended.is_set():
            raise ValueError("the container is not running")
        if not words:
            raise ValueError("it names no command")
        return Command(Path(sys.executable), ["-IS", str(_ENTER), str(pid), str(self._settings), *words])

    def _execute(self, words: list[str], seconds: float) -> str | None:
        output: list[bytes] = []
        running = LoggedProcess(self._network, uid_of(self._pod), self._inside(words), output.append)
        try:
            code = running.exit.result(seconds)
        except TimeoutError:
            running.signal()
            return f"the command did not end within {seconds:g} s"
        running.ended.wait(1 if code else 0)  # What it has left running may hold its output open.
        text = b"".join(output[-5:]).decode(errors="replace").strip()
        return f"the command exited with {code}: {text}" if code else None

    def _get(self, wanted: Object, seconds: float) -> str | None:
        """As a kubelet does, it follows redirects on the same host, and takes any other for a success."""
        host, path = wanted.get("host") or self._pod["status"]["podIP"], wanted.get("path", "").removeprefix("/")
        headers = {"User-Agent": "kube-probe", "Accept": "*/*", "Connection": "close"}
        headers |= {each["name"]: each["value"] for each in wanted.get("httpHeaders", [])}
        url = urlsplit(f"{wanted.get('scheme', 'HTTP')}://{host}:{self._port(wanted)}/{path}")
        for _ in range(_MOST_REQUESTS):
            status, location = self._request(url, headers, seconds)
            following = urlsplit(urljoin(url.geturl(), location))
            if not (status in _REDIRECTS and location and following.hostname == url.hostname):
                return None if status < 400 else f"HTTP probe failed with statuscode: {status}"
            url = following
        return f"stopped after {_MOST_REQUESTS} redirects"

    def _request(self, url: SplitResult, headers: dict[str, str], seconds: float) -> tuple[int, str]:
        host, port = str(url.hostname), url.port or (443 if url.scheme == "https" else 80)
        with contextlib.closing(http.client.HTTPConnection(host, port)) as connection:
            connection.sock = self._network.connect(host, port, seconds)
            if url.scheme == "https":
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As a kubelet does.
                connection.sock = tls.wrap_socket(connection.sock)
            connection.request("GET", url._replace(scheme="", netloc="", fragment="").geturl() or "/", headers=headers)
            answer = connection.getresponse()
            answer.read(2**14)
        return answer.status, answer.getheader("Location", "")

    def _connect(self, wanted: Object, seconds: float) -> socket.socket:
        return self._network.connect(wanted.get("host") or self._pod["status"]["podIP"], self._port(wanted), seconds)

    def _port(self, wanted: Object) -> int:
        if (port := port_number(self._container, wanted["port"])) is None:
            raise ValueError(f"the container has no port named {wanted['port']}")
        return port
