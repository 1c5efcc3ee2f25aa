"""What the local API server asks of a kubelet: logs, exec and port-forward."""

import asyncio
import contextlib
import io
import json
import socket
import ssl
from collections.abc import Iterator
from http.client import HTTPException, parse_headers
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

from kubeproof.errors import BadInput

if TYPE_CHECKING:
    from kubeproof.runtime.runtime import Runtime

_NO_CONTAINER = "this pod is simulated by kubeproof: no container runs in it. For real ones, use --cluster kind"
_UNKNOWN = "kubeproof's kubelet serves only logs, exec and port-forward. For more, use --cluster kind"
_LONGEST_HEAD = 2**21  # A command is a part of it.
_FLUSH_SECONDS = 30


def serve(connection: socket.socket, tls: ssl.SSLContext, runtime: "Runtime | None") -> None:
    """One request."""
    with connection, contextlib.suppress(OSError, EOFError, HTTPException, asyncio.LimitOverrunError):
        asyncio.run(_serve(connection, tls, runtime))


async def _serve(connection: socket.socket, tls: ssl.SSLContext, runtime: "Runtime | None") -> None:
    # An event loop, as two threads may not read and write one TLS connection.
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_LONGEST_HEAD)
    transport, protocol = await loop.connect_accepted_socket(
        lambda: asyncio.StreamReaderProtocol(reader), connection, ssl=tls, ssl_shutdown_timeout=_FLUSH_SECONDS
    )
    writer = asyncio.StreamWriter(transport, protocol, reader, loop)
    try:
        await _answer(reader, writer, await reader.readuntil(b"\r\n\r\n"), runtime)
    finally:
        writer.close()
        await writer.wait_closed()


async def _answer(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, head: bytes, runtime: "Runtime | None"
) -> None:
    line, _, rest = head.partition(b"\r\n")
    url, headers = urlsplit(line.decode("latin-1").split(" ")[1]), parse_headers(io.BytesIO(rest))
    (what, *names), query = url.path.strip("/").split("/"), parse_qs(url.query, keep_blank_values=True)
    try:
        # An error even for a simulated pod's log: an empty one would pass a test for the absence of a line.
        if not (pod := runtime.pod_named(*names[:2]) if runtime and len(names) > 1 else None):
            raise BadInput(_NO_CONTAINER)
        if what == "containerLogs":
            await _send_log(writer, pod.log(names[2], {key: each[0] for key, each in query.items()}))
            return
        from kubeproof.runtime.streams import sessions  # Few runs need it.

        upgrade = sessions.Upgrade(reader, writer, head, headers, query)
        if what not in ("exec", "portForward") or "Upgrade" not in headers:
            raise BadInput(_UNKNOWN)
        await (
            sessions.serve_exec(upgrade, pod, names[2]) if what == "exec" else sessions.serve_port_forward(upgrade, pod)
        )
    except BadInput as error:
        writer.write(_refusal(str(error), is_stream="Upgrade" in headers))


async def _send_log(writer: asyncio.StreamWriter, lines: Iterator[bytes]) -> None:
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for line in lines:  # It may block, as this loop has nothing else to do once all is sent.
        writer.write(line)
        await writer.drain()


def _refusal(why: str, *, is_stream: bool) -> bytes:
    """The API server quotes the answer about a log, and passes others on."""
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "BadRequest", "code": 400}
    body = (json.dumps(status | {"message": why}) if is_stream else why).encode()
    kind = "application/json" if is_stream else "text/plain"
    return f"HTTP/1.0 400 Bad Request\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
