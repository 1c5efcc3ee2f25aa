"""A WebSocket of Kubernetes, in which the first byte of each message is its channel's number."""

import asyncio
import contextlib
from functools import partial

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, BytesMessage, CloseConnection, Event, Ping, Request, TextMessage
from wsproto.utilities import ProtocolError

from kubeproof.runtime.streams.channel import Channel


class WebSocket:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, head: bytes, count: int) -> None:
        """`head` is the request for the upgrade."""
        self.channels = [Channel(partial(self._send_data, number)) for number in range(count)]
        self._reader = reader
        self._writer = writer
        self._connection = WSConnection(ConnectionType.SERVER)
        self._connection.receive_data(head)
        self.offered = [name for x in self._connection.events() if isinstance(x, Request) for name in x.subprotocols]

    def accept(self, protocol: str) -> None:
        self._writer.write(self._connection.send(AcceptConnection(subprotocol=protocol or None)))

    async def read(self) -> None:
        """Until the client hangs up."""
        message = b""
        with contextlib.suppress(OSError, ProtocolError):
            while data := await self._reader.read(2**16):
                self._connection.receive_data(data)
                for event in self._connection.events():
                    if isinstance(event, CloseConnection):
                        return
                    if isinstance(event, Ping):
                        await self._send(event.response())
                    elif isinstance(event, BytesMessage | TextMessage):
                        message += event.data.encode() if isinstance(event.data, str) else event.data
                        if event.message_finished and message[1:] and message[0] < len(self.channels):
                            await self.channels[message[0]].deliver(message[1:])
                        message = b"" if event.message_finished else message

    async def close(self) -> None:
        await self._send(CloseConnection(1000))

    async def _send_data(self, number: int, data: bytes) -> None:
        await self._send(BytesMessage(bytes([number]) + data))

    async def _send(self, event: Event) -> None:
        try:
            self._writer.write(self._connection.send(event))
        except ProtocolError:
            raise ConnectionResetError("the client has closed the WebSocket") from None
        await self._writer.drain()
