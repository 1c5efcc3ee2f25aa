"""A connection that has been upgraded to SPDY. The client opens each stream, and says in its headers what it is for."""

import asyncio
import contextlib
from functools import partial

from kubeproof.runtime.streams.channel import Channel
from kubeproof.runtime.streams.spdy_frames import (
    DATA,
    PING,
    RST_STREAM,
    SYN_REPLY,
    SYN_STREAM,
    BadFrame,
    Decoder,
    Encoder,
    Frame,
)


class Spdy:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.opened: asyncio.Queue[tuple[dict[str, str], Channel]] = asyncio.Queue()
        self._reader = reader
        self._writer = writer
        self._encoder = Encoder()
        self._receiving: dict[int, Channel] = {}

    def accept(self, protocol: str) -> None:
        lines = ("Connection: Upgrade", "Upgrade: SPDY/3.1", f"X-Stream-Protocol-Version: {protocol}")
        self._writer.write("\r\n".join(["HTTP/1.1 101 Switching Protocols", *lines, "", ""]).encode())

    async def read(self) -> None:
        """Until the client hangs up."""
        decoder = Decoder()
        with contextlib.suppress(OSError, BadFrame):
            while data := await self._reader.read(2**16):
                for frame in decoder.feed(data):
                    await self._take(frame)

    async def close(self) -> None:
        """The client hangs up by itself once each stream has ended."""

    async def _take(self, frame: Frame) -> None:
        if frame.type == PING:
            await self._send(Frame(PING, frame.stream))
            return
        if frame.type == SYN_STREAM:
            channel = Channel(
                partial(self._send_data, frame.stream), partial(self._send, Frame(DATA, frame.stream, True))
            )
            self._receiving[frame.stream] = channel
            await self._send(Frame(SYN_REPLY, frame.stream))
            self.opened.put_nowait((dict(frame.headers), channel))
        if frame.data and frame.stream in self._receiving:
            await self._receiving[frame.stream].deliver(frame.data)
        is_over = frame.type == RST_STREAM or (frame.is_last and frame.type in (DATA, SYN_STREAM))
        if is_over and frame.stream in self._receiving:
            await self._receiving.pop(frame.stream).deliver(b"")

    async def _send_data(self, stream: int, data: bytes) -> None:
        await self._send(Frame(DATA, stream, data=data))

    async def _send(self, frame: Frame) -> None:
        self._writer.write(self._encoder.encode(frame))
        await self._writer.drain()
