"""What is said on an upgraded connection: one command, or any number of forwarded connections."""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from email.message import Message

from kubeproof.errors import BadInput
from kubeproof.runtime.pod import RealPod
from kubeproof.runtime.streams.channel import Channel
from kubeproof.runtime.streams.executing import execute
from kubeproof.runtime.streams.spdy import Spdy
from kubeproof.runtime.streams.websocket import WebSocket

_V4, _V1, _FORWARDING = "v4.channel.k8s.io", "channel.k8s.io", "portforward.k8s.io"
_OVER_SPDY = (_V4, "v3.channel.k8s.io", "v2.channel.k8s.io", _V1)
_NUMBERED = ("stdin", "stdout", "stderr", "error", "resize")
_ASKED_FOR_BY = {"stdin": "input", "stdout": "output", "stderr": "error", "resize": "tty"}
_HANG_UP_SECONDS = 10


@dataclass(frozen=True)
class Upgrade:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    head: bytes
    headers: Message
    query: Mapping[str, list[str]]

    @property
    def is_websocket(self) -> bool:
        return self.headers.get("Upgrade", "").lower() == "websocket"


async def serve_exec(upgrade: Upgrade, pod: RealPod, name: str) -> None:
    """Raises BadInput only before it has answered."""
    container, query = pod.running(name), upgrade.query
    wanted = {"error", *(each for each, key in _ASKED_FOR_BY.items() if query.get(key) == ["1"])}
    is_tty = "resize" in wanted
    wanted -= {"stderr"} if is_tty else set()
    connection: Spdy | WebSocket
    if upgrade.is_websocket:
        connection = WebSocket(upgrade.reader, upgrade.writer, upgrade.head, len(_NUMBERED))
        protocol = _chosen(connection.offered, (_V4, _V1)) if connection.offered else ""
    else:
        connection = Spdy(upgrade.reader, upgrade.writer)
        offered = ",".join(upgrade.headers.get_all("X-Stream-Protocol-Version", [])).replace(" ", "").split(",")
        protocol = _chosen(offered, _OVER_SPDY)
        wanted -= set() if protocol in _OVER_SPDY[:2] else {"resize"}

    async def run() -> None:
        channels = await _channels_of(connection, wanted)
        status = await execute(container, query.get("command", []), channels, is_tty)
        if text := json.dumps({"metadata": {}} | status) if protocol == _V4 else status.get("message"):
            await channels["error"].send(text.encode())
        for each in channels.values():
            each.discard()
            await each.end()

    connection.accept(protocol)
    await _beside_reading(connection, run())


async def serve_port_forward(upgrade: Upgrade, pod: RealPod) -> None:
    if not upgrade.is_websocket:
        (spdy := Spdy(upgrade.reader, upgrade.writer)).accept(_FORWARDING)
        await _beside_reading(spdy, _forward_each_pair(spdy, pod))
        return
    ports = [port for each in upgrade.query.get("port", []) for port in each.split(",")]
    if not ports or not all(each.isdecimal() and 0 < int(each) < 2**16 for each in ports) or len(ports) > 127:
        raise BadInput("name the ports to forward")
    websocket = WebSocket(upgrade.reader, upgrade.writer, upgrade.head, 2 * len(ports))
    websocket.accept(_chosen(websocket.offered, (_V4,)) if websocket.offered else "")

    async def run() -> None:
        for number, channel in enumerate(websocket.channels):
            await channel.send(int(ports[number // 2]).to_bytes(2, "little"))
        pairs = zip(ports, websocket.channels[::2], websocket.channels[1::2], strict=True)
        await asyncio.gather(*(_forward(pod, *each) for each in pairs))

    await _beside_reading(websocket, run())


def _chosen(offered: list[str], known: tuple[str, ...]) -> str:
    if not (common := [each for each in offered if each in known]):
        raise BadInput(f"kubeproof's kubelet speaks {', '.join(known)}, and not {', '.join(offered)}")
    return common[0]


async def _channels_of(connection: Spdy | WebSocket, wanted: set[str]) -> dict[str, Channel]:
    if isinstance(connection, WebSocket):
        channels = dict(zip(_NUMBERED, connection.channels, strict=True))
        await channels[next(each for each in _NUMBERED[1:] if each in wanted)].send(b"")  # It tells that all is set.
    else:
        channels = {}
        while not wanted <= channels.keys():
            headers, channel = await connection.opened.get()
            channels[headers.get("streamtype", "")] = channel
    for name in channels.keys() - (wanted & {"stdin", "resize"}):
        channels[name].discard()
    return {name: channels[name] for name in wanted}


async def _beside_reading(connection: Spdy | WebSocket, work: Coroutine[None, None, None]) -> None:
    reading, working = asyncio.create_task(connection.read()), asyncio.create_task(work)
    try:
        await asyncio.wait([reading, working], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()
            await connection.close()
            await asyncio.wait([reading], timeout=_HANG_UP_SECONDS)
    finally:
        for each in (reading, working):
            each.cancel()
        await asyncio.gather(reading, working, return_exceptions=True)


async def _forward_each_pair(connection: Spdy, pod: RealPod) -> None:
    halves = defaultdict[str, dict[str, Channel]](dict)
    async with asyncio.TaskGroup() as tasks:
        while True:
            headers, channel = await connection.opened.get()
            pair = halves[request := headers.get("requestid", "")]
            pair[headers.get("streamtype", "")] = channel
            if {"data", "error"} <= pair.keys():
                del halves[request]
                tasks.create_task(_forward(pod, headers.get("port", ""), pair["data"], pair["error"]))


async def _forward(pod: RealPod, port: str, data: Channel, errors: Channel) -> None:
    errors.discard()
    with contextlib.suppress(OSError):  # The client has gone.
        try:
            await _copy_both_ways(data, *await asyncio.open_connection(sock=pod.open_port(int(port))))
        except (OSError, ValueError, OverflowError) as error:
            await errors.send(f"error forwarding port {port} to the pod: {error}".encode())
        data.discard()
        await data.end()
        await errors.end()


async def _copy_both_ways(channel: Channel, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def copy_in() -> None:
        with contextlib.suppress(OSError):
            while data := await channel.receive():
                writer.write(data)
                await writer.drain()
            writer.write_eof()
        channel.discard()

    copying = asyncio.create_task(copy_in())
    try:
        with contextlib.suppress(ConnectionResetError):
            while data := await reader.read(2**16):
                await channel.send(data)
    finally:
        copying.cancel()
        writer.close()
