"""Everything that the watches of one spec have seen."""

import marshal
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kubeproof.api import Client, Event, Gone, Object, Resource, Watch, uid_of, version_of
from kubeproof.api.watch import ordinal
from kubeproof.errors import ClusterError
from kubeproof.timeouts import Timeouts

Mark = tuple[str, str | None]
"""One change to wait for: a uid and its resourceVersion, or None for its deletion."""
UNPACKED_CHANGES = 2000
"""Of each stream. Older ones are kept compressed, at about a twentieth of the size."""
MOST_CHANGES = 500_000
"""Of each stream."""


@dataclass(slots=True)
class Change:
    at: float
    uid: str
    deleted: bool
    settled: bool
    """False inside a list, whose items one by one are no state that the server was ever in."""
    _object: Object | bytes

    @property
    def object(self) -> Object:
        kept = self._object
        unpacked: Object = marshal.loads(zlib.decompress(kept)) if isinstance(kept, bytes) else kept
        return unpacked

    def pack(self) -> None:
        self._object = zlib.compress(marshal.dumps(self._object), 1)


class Stream:
    """The changes to one kind in one namespace, in the server's order. A position is a count of changes."""

    def __init__(self, client: Client, resource: Resource, namespace: str | None, changed: threading.Condition) -> None:
        self.resource = resource
        self.changes: list[Change] = []
        self.current: dict[str, Object] = {}
        self.gaps: list[int] = []
        self.is_full = False
        self.complete_to = 0
        """The version up to which a block has taken the record to be whole."""
        self.was_late = False
        self.own_writes: list[Mark] = []
        """Those that a check must still see before it looks."""
        self.before_write = 0
        """The position just before the spec's last write."""
        self._positions: dict[Mark, int] = {}
        self._changed = changed
        self.watch = Watch(client, resource, self._record, namespace=namespace, on_gap=self._note_gap, is_brief=True)
        self.origin = -1
        self.watch.start()
        self.cursor = self.origin
        """Where `eventually` starts looking: at the spec's last write, or the last state that a check passed."""

    def position_of(self, mark: Mark) -> int | None:
        # An object's last version may arrive only as its deletion.
        return self._positions.get(mark, self._positions.get((mark[0], None)))

    def raise_if_incomplete(self) -> None:
        if self.is_full:
            often = f"changed more than {MOST_CHANGES:,} times"
            raise ClusterError(f"the {self.resource.plural} {often}, which is more than one spec can record")
        if self.was_late:
            raise ClusterError(f"a change of the {self.resource.plural} arrived after a block had closed without it")

    def _record(self, events: list[Event]) -> None:
        with self._changed:
            for event in events:
                if len(self.changes) >= MOST_CHANGES:
                    self.is_full = True
                    break
                uid = uid_of(event.object)
                self.was_late |= 0 < ordinal(version_of(event.object)) <= self.complete_to and not self.gaps
                self.changes.append(Change(time.time(), uid, event.deleted, event is events[-1], event.object))
                if len(self.changes) > UNPACKED_CHANGES:
                    self.changes[-UNPACKED_CHANGES - 1].pack()
                self._positions.setdefault(mark_of(event.object, event.deleted), len(self.changes))
                if event.deleted:
                    self.current.pop(uid, None)
                else:
                    self.current[uid] = event.object
            if self.origin < 0:
                self.origin = len(self.changes)
            self._changed.notify_all()

    def _note_gap(self) -> None:
        with self._changed:
            self.gaps.append(len(self.changes))
            self._changed.notify_all()


def mark_of(obj: Object, deleted: bool = False) -> Mark:
    return uid_of(obj), None if deleted else version_of(obj)


class History:
    def __init__(self, client: Client, timeouts: Timeouts) -> None:
        self.client = client
        self.timeouts = timeouts
        self.changed = threading.Condition()
        self.streams: dict[tuple[Resource, str | None], Stream] = {}
        self.guards: list[Callable[[], None]] = []
        """Called whenever a wait wakes; each raises if waiting on has become pointless."""
        self.deferred: list[Exception] = []
        """Problems of blocks that another exception has left. They fail a spec that catches that exception."""
        self.fellow: History | None = None
        """A spec's and its module's point to each other, as a write through either is the spec's."""
        self._last_write: Mark | None = None
        self._is_in_foreign_writes = False

    def stream(self, resource: Resource, namespace: str | None) -> Stream:
        key = (resource, namespace if resource.namespaced else None)
        if key not in self.streams:
            with self.changed:  # A filter may ask for a stream while a check holds this lock, so no other will do.
                if key not in self.streams:
                    self.streams = {**self.streams, key: Stream(self.client, *key, self.changed)}
        return self.streams[key]

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def wait(self, is_done: Callable[[], object], seconds: float) -> bool:
        """Sleep until an event makes `is_done` true, or the time is up."""
        deadline = time.monotonic() + seconds
        with self.changed:
            while True:
                for guard in list(self.guards):
                    guard()
                for stream in self.streams.values():
                    stream.raise_if_incomplete()
                if is_done():
                    return True
                left = deadline - time.monotonic()
                if left <= 0:
                    return False
                self.changed.wait(left)

    @contextmanager
    def writing(self, resource: Resource, namespace: str | None) -> Iterator[list[Mark]]:
        """Brackets one of the spec's writes; append to the list what the watch must then show."""
        stream = self.stream(resource, namespace) if "watch" in resource.verbs else None
        self.note_write()
        marks: list[Mark] = []
        yield marks
        if stream and marks:
            stream.own_writes += marks
            self._last_write = marks[-1]

    def note_write(self, *, may_be_an_operators: bool = False) -> None:
        """Call before a write. Of those that may be an operator's, only the first since a check or a write counts."""
        for history in filter(None, (self, self.fellow)):
            if not (may_be_an_operators and history._is_in_foreign_writes):
                history._last_write = None
                for stream in history.streams.values():  # Without the lock, as a check's function may be writing.
                    stream.cursor = stream.before_write = len(stream.changes)
            history._is_in_foreign_writes = may_be_an_operators

    def passed(self, stream: Stream, position: int) -> None:
        """Later waits start from the state that this one has found."""
        stream.cursor = max(stream.cursor, position)
        self._is_in_foreign_writes = False

    def see_own_writes(self, stream: Stream) -> None:
        writes, stream.own_writes = stream.own_writes, []
        position = self.reach(stream, writes)
        stream.cursor = max(stream.cursor, position)
        stream.before_write = max(stream.before_write, position - (self._last_write in writes))

    def see_present(self, stream: Stream) -> int:
        """Wait until the stream shows what a list shows now, and return that position."""
        with self.changed:
            known, position = set(stream.current), len(stream.changes)
        listed = stream.watch.snapshot()
        marks = [mark_of(obj) for obj in listed] + [(uid, None) for uid in known - {uid_of(obj) for obj in listed}]
        return max(position, self.reach(stream, marks))

    def see_every_change(self, stream: Stream) -> None:
        """As `see_present`, and also for objects that came and went, of which a list shows nothing."""
        self.see_present(stream)
        try:
            undelivered, version = stream.watch.undelivered()
        except Gone:
            raise gap_in(stream) from None
        self.reach(stream, [mark_of(event.object, event.deleted) for event in undelivered])
        stream.complete_to = max(stream.complete_to, version)

    def reach(self, stream: Stream, marks: list[Mark]) -> int:
        """Wait until the stream holds these changes, and return the position after the last."""
        gaps, pending, positions = len(stream.gaps), list(marks), [0]

        def arrived() -> bool:
            while pending and (position := stream.position_of(pending[-1])) is not None:
                positions.append(position)
                pending.pop()
            if pending and len(stream.gaps) > gaps:
                raise gap_in(stream)
            return not pending

        seconds = self.timeouts.seconds("catch_up")
        if not self.wait(arrived, seconds):
            why = f": {stream.watch.error}" if stream.watch.error else ""
            raise ClusterError(f"the watch of {stream.resource.plural} did not catch up in {seconds:g} s{why}")
        return max(positions)

    def close(self) -> None:
        for stream in self.streams.values():
            stream.watch.stop()


def gap_in(stream: Stream) -> ClusterError:
    return ClusterError(
        f"the history of {stream.resource.plural} has a gap, as the server expired the watch (410 Gone); "
        "nothing can be said of what happened meanwhile"
    )
