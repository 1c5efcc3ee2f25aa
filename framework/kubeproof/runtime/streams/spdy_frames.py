"""The frames of SPDY/3, which Kubernetes still speaks to a kubelet. Nothing here does any I/O."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

SYN_STREAM, SYN_REPLY, RST_STREAM, PING, GOAWAY, HEADERS = 1, 2, 3, 6, 7, 8
DATA, FIN = 0, 1
_CONTROL, _ID = 0x80030000, 0x7FFFFFFF
_BEFORE_HEADERS = {SYN_STREAM: 10, SYN_REPLY: 4, HEADERS: 4}
_LONGEST_HEADERS = 2**16
# The specification's dictionary for compressing headers: these words, each after its length, and then the rest.
_WORDS = (
    b"options|head|post|put|delete|trace|accept|accept-charset|accept-encoding|accept-language|accept-ranges|age|all"
    b"ow|authorization|cache-control|connection|content-base|content-encoding|content-language|content-length|conten"
    b"t-location|content-md5|content-range|content-type|date|etag|expect|expires|from|host|if-match|if-modified-sinc"
    b"e|if-none-match|if-range|if-unmodified-since|last-modified|location|max-forwards|pragma|proxy-authenticate|pro"
    b"xy-authorization|range|referer|retry-after|server|te|trailer|transfer-encoding|upgrade|user-agent|vary|via|war"
    b"ning|www-authenticate|method|get|status|200 OK|version|HTTP/1.1|url|public|set-cookie|keep-alive|origin"
)
_REST = (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505203 Non-Authoritativ"
    b"e Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized403 Forbidden404 Not Found500 I"
    b"nternal Server Error501 Not Implemented503 Service UnavailableJan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec"
    b" 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMTchunked,text/html,image/png,image/jpg,image/gif,application/xm"
    b"l,application/xhtml+xml,text/plain,text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset="
    b"iso-8859-1,utf-,*,enq=0."
)


def _counted(text: bytes) -> bytes:
    return struct.pack("!I", len(text)) + text


DICTIONARY = b"".join(map(_counted, _WORDS.split(b"|"))) + _REST


class BadFrame(Exception):
    pass


class Frame(NamedTuple):
    type: int
    stream: int
    """For a ping, its number."""
    is_last: bool = False
    data: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._inflater = zlib.decompressobj(zdict=DICTIONARY)

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Raises BadFrame."""
        self._buffer += data
        while len(self._buffer) >= 8:
            first, second = struct.unpack_from("!II", self._buffer)
            if len(self._buffer) < (end := 8 + (second & 0xFFFFFF)):
                return
            body, is_last = bytes(self._buffer[8:end]), bool(second >> 24 & FIN)
            del self._buffer[:end]
            yield self._control(first, body, is_last) if first >> 31 else Frame(DATA, first, is_last, body)

    def _control(self, first: int, body: bytes, is_last: bool) -> Frame:
        kind = first & 0xFFFF
        if first - kind != _CONTROL or kind == DATA or len(body) < _BEFORE_HEADERS.get(kind, 4):
            raise BadFrame(f"{first:#x} with {len(body)} bytes is no control frame of SPDY/3")
        headers = self._headers(body[_BEFORE_HEADERS[kind] :]) if kind in _BEFORE_HEADERS else ()
        return Frame(kind, int.from_bytes(body[:4]) & _ID, is_last, headers=headers)

    def _headers(self, block: bytes) -> tuple[tuple[str, str], ...]:
        try:
            plain = self._inflater.decompress(block, _LONGEST_HEADERS)
        except zlib.error as error:
            raise BadFrame(f"its headers cannot be unpacked: {error}") from None
        texts, position = [], 4
        while position < len(plain):
            start = position + 4
            position = start + int.from_bytes(plain[position:start])
            texts.append(plain[start:position].decode(errors="replace"))
        if self._inflater.unconsumed_tail or position != len(plain) or len(texts) != 2 * int.from_bytes(plain[:4]):
            raise BadFrame("its headers are cut short or too long")
        return tuple(zip(texts[::2], texts[1::2], strict=True))


class Encoder:
    def __init__(self) -> None:
        self._deflater = zlib.compressobj(zdict=DICTIONARY)

    def encode(self, frame: Frame) -> bytes:
        first, body = frame.stream, frame.data
        if frame.type != DATA:
            first, body = _CONTROL | frame.type, struct.pack("!I", frame.stream)
        if frame.type in _BEFORE_HEADERS:
            texts = (_counted(text.encode()) for pair in frame.headers for text in pair)
            block = self._deflater.compress(struct.pack("!I", len(frame.headers)) + b"".join(texts))
            body = body.ljust(_BEFORE_HEADERS[frame.type], b"\0") + block + self._deflater.flush(zlib.Z_SYNC_FLUSH)
        return struct.pack("!II", first, frame.is_last * FIN << 24 | len(body)) + body
