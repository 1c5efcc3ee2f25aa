"""What a probe or a lifecycle hook does to a container."""

import contextlib
import http.client
import socket
import ssl
import sys
from pathlib import Path

from kubeproof.api import Object, uid_of
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.process import Process

_ENTER = Path(__file__).with_name("enter.py")


def port_number(container: Object, port: int | str) -> int | None:
    named = (each["containerPort"] for each in container.get("ports", []) if each.get("name") == port)
    return port if isinstance(port, int) else next(named, None)


class Actions:
    def __init__(self, network: PodNetwork, pod: Object, container: Object, process: Process) -> None:
        self._network = network
        self._pod = pod
        self._container = container
        self._process = process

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
        except (OSError, http.client.HTTPException, ValueError) as error:
            return str(error) or type(error).__name__
        return None

    def _execute(self, command: list[str], seconds: float) -> str | None:
        if (program := self._process.program) is None:
            return "the container is not running"
        if not command:
            return "it names no command"
        output: list[bytes] = []
        line = ["-IS", str(_ENTER), str(program.pid), *command]
        running = Process(self._network, uid_of(self._pod), (Path(sys.executable), [], line), output.append)
        if not running.ended.wait(seconds):
            running.kill()
            return f"the command did not end within {seconds:g} s"
        text = b"".join(output[-5:]).decode(errors="replace").strip()
        return f"the command exited with {running.exit_code}: {text}" if running.exit_code else None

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
