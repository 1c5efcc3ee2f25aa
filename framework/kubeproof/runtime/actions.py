"""What a probe or a lifecycle hook does to a container."""

import contextlib
import http.client
import socket
import ssl
import sys
from collections.abc import Sequence
from pathlib import Path

from kubeproof.api import Object, uid_of
from kubeproof.errors import ClusterError
from kubeproof.runtime.command import Command
from kubeproof.runtime.endpoints import port_number
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.process import LoggedProcess, Process

_ENTER = Path(__file__).with_name("enter.py")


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
        connection = http.client.HTTPConnection(
            self._pod["status"]["podIP"], port_number(self._container, wanted["port"])
        )
        with contextlib.closing(connection):
            connection.sock = self._connect(wanted, seconds)
            if wanted.get("scheme") == "HTTPS":
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As a kubelet does.
                connection.sock = tls.wrap_socket(connection.sock)
            headers = {"User-Agent": "kube-probe", "Accept": "*/*", "Connection": "close"}
            headers |= {each["name"]: each["value"] for each in wanted.get("httpHeaders", [])}
            connection.request("GET", "/" + wanted.get("path", "").removeprefix("/"), headers=headers)
            answer = connection.getresponse()
            answer.read(2**14)
        return None if answer.status < 400 else f"HTTP probe failed with statuscode: {answer.status}"

    def _connect(self, wanted: Object, seconds: float) -> socket.socket:
        if (port := port_number(self._container, wanted["port"])) is None:
            raise ValueError(f"the container has no port named {wanted['port']}")
        return self._network.connect(wanted.get("host") or self._pod["status"]["podIP"], port, seconds)
