"""What an operator asked of the API server for the sake of one spec."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubeproof.faults.request import Request
from kubeproof_reports.results import with_group

HOT_LOOP_WRITES = 20
"""A backoff that doubles from 5 ms takes over 40 minutes to make this many."""
_REMEMBERED = 50_000

# Times and resource versions, in JSON and then in protobuf, where the version is field 6 of the metadata.
_VOLATILE = re.compile(rb'\d{4}-\d\d-\d\dT[\d:.]+Z|"resourceVersion": ?"\d*"|\x32[\x01-\x14]\d+')
# In protobuf an object's own uid comes before any other, after its length, which is 36 and reads as $.
_PROTOBUF_UID = re.compile(rb"\$([0-9a-f]{8}-[0-9a-f-]{27})")


class Write(NamedTuple):
    verb: str
    resource: str
    is_conditional: bool
    at: float


@dataclass
class Traffic:
    """Plain data, as it travels from the supervisor to a worker and on to the controller."""

    requests: list[dict[str, Any]] = field(default_factory=list)
    hot_loops: list[str] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    """Those that were committed."""
    counts: dict[str, int] = field(default_factory=dict)
    """Such as {"pods created": 3, "jobs.batch deleted": 1}."""
    watched: list[str] = field(default_factory=list)
    """The resources whose watches told the operator of the spec's objects."""
    timers: list[int] = field(default_factory=list)
    """The numbers of the silences that the operator itself ended."""
    deleted: dict[str, str] = field(default_factory=dict)
    """The resource, with its group, of each uid that the operator deleted."""

    def discount(self, uids: Iterable[str]) -> None:
        """Leave the deletions of these objects out of the counts."""
        for resource in filter(None, (self.deleted.pop(uid, None) for uid in uids)):
            self.counts[f"{resource} deleted"] -= 1


class RequestLog:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.watched: set[str] = set()
        self.timers: list[int] = []
        self._requests: dict[tuple[str, str, str], dict[str, Any]] = {}
        self._writes: list[Write] = []
        self._deleted: dict[str, str] = {}
        self._repeats: dict[int, tuple[int, float]] = {}
        self._hot_loops: dict[int, str] = {}

    def note(self, request: Request, status: int, answer: bytes = b"") -> None:
        new: dict[str, Any] = {"verb": request.verb, "resource": request.resource, "group": request.group}
        new |= {"count": 0, "refused": 0, "not_found": 0}
        row = self._requests.setdefault((request.resource, request.group, request.verb), new)
        row["count"] += 1
        row["refused"] += status >= 400
        row["not_found"] += status == 404
        if not request.is_work:
            return
        if status != 201:
            self._note_repeat(request, status)
        if status >= 300:
            return
        if len(self._writes) < _REMEMBERED:
            self._writes.append(Write(request.verb, request.resource, request.is_conditional, time.time()))
        name = with_group(request.plural, request.group)
        if status == 201 and request.resource == request.plural:  # Server-side apply creates too.
            self.counts[f"{name} created"] += 1
        elif request.verb == "delete":  # Deleting what is already on its way out deletes nothing more.
            uid = _uid_in(answer) or request.path
            self.counts[f"{name} deleted"] += uid not in self._deleted
            self._deleted[uid] = name

    def traffic(self) -> Traffic:
        requests = [dict(row) for _, row in sorted(self._requests.items())]
        loops, writes, watched = [*self._hot_loops.values()], [*self._writes], sorted(self.watched)
        return Traffic(requests, loops, writes, dict(self.counts), watched, [*self.timers], dict(self._deleted))

    def _note_repeat(self, request: Request, status: int) -> None:
        key = hash((request.verb, request.path, _VOLATILE.sub(b"", request.body)))
        if key not in self._repeats and len(self._repeats) >= _REMEMBERED:
            return
        earlier, began = self._repeats.get(key, (0, time.monotonic()))
        self._repeats[key] = (earlier + 1, began)
        if earlier + 1 >= HOT_LOOP_WRITES:
            name = f" {request.object_path.rpartition('/')[2]}" if request.object_path else ""
            what = with_group(request.resource, request.group) + name
            self._hot_loops[key] = (
                f"the same {request.verb} of {what} was sent {earlier + 1} times in "
                f"{time.monotonic() - began:.1f} s{f', and refused with {status}' if status >= 400 else ''}"
            )


def _uid_in(answer: bytes) -> str | None:
    """A delete is answered with the object, or with a Status that names it."""
    if not answer.startswith(b"{"):
        return found[1].decode() if (found := _PROTOBUF_UID.search(answer)) else None
    body = json.loads(answer)
    uid: str | None = body.get("details" if body.get("kind") == "Status" else "metadata", {}).get("uid")
    return uid
