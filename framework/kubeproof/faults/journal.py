"""The operator's requests one by one, with what the server answered."""

import json
import re
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from kubeproof.faults.request import Request

_REMEMBERED = 100_000
_LONGEST_MESSAGE = 2000
_NAMESPACE = re.compile(r"/namespaces/([^/]+)/(?!status$|finalize$).")
_WARNING = re.compile(r'\d+ \S+ "(.*)"')


@dataclass(frozen=True)
class OperatorRequest:
    """One request of the operator's, with the server's answer."""

    at: float
    """When it was answered, in seconds since the epoch."""
    verb: str
    group: str
    resource: str
    """Such as pods or pods/status; the path, for a request that is about no resource."""
    namespace: str | None
    name: str | None
    code: int
    message: str
    """Why the server refused it, if it did."""
    warnings: tuple[str, ...]
    source: str
    """The address that it came from, which is its pod's."""
    is_write: bool
    """Events, leases, reviews and dry runs do not count."""

    def __str__(self) -> str:
        what = " ".join(filter(None, (self.verb, self.resource, self.name)))
        return f"{what}: {self.code} {self.message}".rstrip()


class Journal:
    def __init__(self) -> None:
        self.length = 0
        self._latest: deque[OperatorRequest] = deque(maxlen=_REMEMBERED)

    def note(self, request: Request, code: int, source: str, answer: bytes = b"", warnings: Iterable[str] = ()) -> None:
        namespace = found[1] if (found := _NAMESPACE.search(request.path)) else None
        name = unquote(request.object_path.rpartition("/")[2]) if request.object_path else None
        if name is None and code == 201:
            name = _text(answer, ("metadata", "name"), (1, 1))
        message = _text(answer, ("message",), (3,))[:_LONGEST_MESSAGE] if code >= 400 else ""
        texts = tuple(_WARNING.sub(r"\1", each).replace('\\"', '"') for each in warnings)
        asked = (request.verb, request.group, request.resource, namespace, name)
        self._latest.append(OperatorRequest(time.time(), *asked, code, message, texts, source, request.is_work))
        self.length += 1

    def since(self, position: int) -> tuple[list[OperatorRequest], int]:
        """With the position after them."""
        return [*islice(reversed(self._latest), self.length - position)][::-1], self.length


def _text(answer: bytes, keys: tuple[str, ...], numbers: tuple[int, ...]) -> str:
    """A field by its keys in JSON, or by its numbers in protobuf. Empty if the answer has none that can be read."""
    try:
        if answer.startswith(b"k8s\0"):
            content = answer[4:]
            for number in (2, *numbers):  # The object is field 2 of its envelope.
                content = _field(content, number)
            return content.decode(errors="replace")
        value = json.loads(answer)
        for key in keys:
            value = value[key]
        return str(value)
    except (ValueError, LookupError, TypeError):
        return ""


def _field(message: bytes, wanted: int) -> bytes:
    """Kubernetes' metadata has only varints and fields with a length."""
    position = 0
    while True:
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        if tag & 7 == 2:
            if tag >> 3 == wanted:
                return message[position : position + value]
            position += value


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (message[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if message[position - 1] < 0x80:
            return value, position
