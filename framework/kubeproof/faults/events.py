"""Watch events as bytes: where each ends, whether it is a change, and the one that tells of an expired watch."""

import json
import re
from collections.abc import AsyncIterator

JSON = "application/json"
PROTOBUF = "application/vnd.kubernetes.protobuf"
_CHANGE = re.compile(rb"ADDED|MODIFIED|DELETED")
_LENGTH_BYTES = 4
_EXPIRY = "too old resource version (injected by kubeproof)"
_REASONS = {
    401: "Unauthorized",
    403: "Forbidden",
    409: "Conflict",
    410: "Expired",
    429: "TooManyRequests",
    504: "Timeout",
}


def is_change(event: bytes) -> bool:
    """Unlike a bookmark or an error. Every encoding spells the type out."""
    return _CHANGE.search(event) is not None


async def whole_events(chunks: AsyncIterator[bytes], content_type: str) -> AsyncIterator[list[bytes]]:
    """The events that each chunk completes. In any other encoding than these two, a chunk stands for an event."""
    pending = bytearray()
    async for chunk in chunks:
        searched, events = len(pending), []
        pending += chunk
        while length := _first_length(pending, content_type, searched):
            events.append(bytes(pending[:length]))
            del pending[:length]
            searched = 0
        if events:
            yield events
    if pending:
        yield [bytes(pending)]


def _first_length(pending: bytearray, content_type: str, searched: int) -> int:
    """0 while the first event is incomplete."""
    if content_type == JSON:
        return pending.find(b"\n", searched) + 1
    if content_type == PROTOBUF:
        length = _LENGTH_BYTES + int.from_bytes(pending[:_LENGTH_BYTES])
        return length if length <= len(pending) else 0
    return len(pending)


def failure_status(code: int, message: str) -> dict[str, object]:
    outcome = {"status": "Failure", "code": code, "reason": _REASONS.get(code, "InternalError"), "message": message}
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, **outcome}


def expiry_event(content_type: str, *, with_length: bool) -> bytes:
    """A WebSocket message needs no length before it."""
    if content_type != PROTOBUF:
        return json.dumps({"type": "ERROR", "object": failure_status(410, _EXPIRY)}).encode() + b"\n"
    # The field numbers are those of Status, TypeMeta, Unknown, RawExtension and WatchEvent in apimachinery.
    status = (
        _field(2, b"Failure") + _field(3, _EXPIRY.encode()) + _field(4, b"Expired") + _varint(6 << 3) + _varint(410)
    )
    wrapped = b"k8s\0" + _field(1, _field(1, b"v1") + _field(2, b"Status")) + _field(2, status)
    event = _field(1, b"ERROR") + _field(2, _field(1, wrapped))
    return len(event).to_bytes(_LENGTH_BYTES) + event if with_length else event


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
