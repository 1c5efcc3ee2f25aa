"""A list followed by a watch that resumes where it broke off."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Self, cast

import urllib3

from kubeproof.api.client import Client
from kubeproof.api.discovery import Resource
from kubeproof.api.errors import Forbidden, Gone, Unreachable, refusal
from kubeproof.api.objects import Object, namespace_of, uid_of, version_of
from kubeproof.errors import KubeproofError

_WATCH_SECONDS = 300
_BRIEF_SECONDS = 4
_DRAINED_SECONDS = 0.005


@dataclass(frozen=True, slots=True)
class Event:
    object: Object
    previous: Object | None
    deleted: bool = False


class Watch:
    """Hands each change to `on_events`, in the server's order, from a thread of its own.

    A list arrives as one batch. If the server has lost the history to resume from, `on_gap` is called and
    the next batch is the difference between the last known state and a new list.

    To break a watch off costs its connection. So one that `is_brief` first asks for a few seconds only, and if it is
    stopped within those, lets them run out.
    """

    def __init__(
        self,
        client: Client,
        kind: str | Resource,
        on_events: Callable[[list[Event]], None],
        *,
        namespace: str | None = None,
        labels: str | None = None,
        fields: str | None = None,
        on_gap: Callable[[], None] = lambda: None,
        is_brief: bool = False,
    ) -> None:
        self.resource = client.resource(kind)
        self.error: KubeproofError | None = None
        """Why the watch is not connected, while it is not."""
        self.outage: Unreachable | None = None
        """The last time, if ever, that the server itself was gone."""
        self._client = client
        self._scope = (namespace, labels, fields)
        self._on_events = on_events
        self._on_gap = on_gap
        self._seconds = _BRIEF_SECONDS if is_brief else _WATCH_SECONDS
        self._known: dict[str, Object] = {}
        self._version = ""
        self._stopped = threading.Event()
        self._response: urllib3.BaseHTTPResponse | None = None

    def start(self) -> Self:
        """Returns once the first list has been handed over."""
        self._list()
        threading.Thread(target=self._follow, name=f"watch {self.resource.plural}", daemon=True).start()
        return self

    def stop(self) -> None:
        self._stopped.set()
        if self._seconds != _BRIEF_SECONDS and (response := self._response):
            with contextlib.suppress(ValueError, RuntimeError, OSError):  # It has just closed by itself.
                response.shutdown()

    def snapshot(self) -> list[Object]:
        """What the server holds now, whatever this watch has seen."""
        return self._client.list(self.resource, *self._scope)

    def undelivered(self) -> tuple[list[Event], int]:
        """What the server has yet to send, and the version up to which that is all. Call it after `snapshot`.

        A quiet watch does not say how far it has got, and a write that made it say so could wake an operator. So new
        watches replay the kind's events, in all namespaces, until one has the version of the server's cache. If the
        kind has been quiet no event has it, and the replay ends when a new watch has nothing to send.
        """
        position, end = self._version, ordinal(self._probe("0"))
        events: list[Event] = []
        while not 0 < end <= ordinal(position) and (backlog := self._backlog(position, end)):
            position = version_of(backlog[-1].object)
            events += [event for event in backlog if self._scope[0] in (None, namespace_of(event.object))]
        return events, end

    def _backlog(self, version: str, end: int) -> list[Event]:
        """The events that the server has ready for a new watch. It sends them before it answers a later request."""
        try:
            response = self._open(version, _WATCH_SECONDS, everywhere=True)
        except Forbidden:
            response = self._open(version, _WATCH_SECONDS)
        with contextlib.closing(response):
            self._probe(None)
            if connection := response.connection:
                cast(HTTPConnection, connection).sock.settimeout(_DRAINED_SECONDS)
            events = []
            for type_, obj in self._read(response, until_drained=True):
                if type_ != "BOOKMARK":
                    events.append(Event(obj, None, type_ == "DELETED"))
                    if 0 < end <= ordinal(version_of(obj)):
                        break
            return events

    def _probe(self, version: str | None) -> str:
        """The version of an empty list: the cache's for "0", and the latest for None."""
        query = {"resourceVersion": version, "fieldSelector": "metadata.name=kubeproof-no-such-object"}
        path, what = self.resource.path(self._scope[0]), f"list {self.resource.plural}"
        return str(self._client.call("GET", path, what=what, query=query)["metadata"].get("resourceVersion", ""))

    def _list(self) -> None:
        items, version = self._client.snapshot(self.resource, *self._scope)
        listed = {uid_of(item): _trimmed(item) for item in items}
        events = [Event(obj, obj, deleted=True) for uid, obj in self._known.items() if uid not in listed]
        for uid, obj in listed.items():
            previous = self._known.get(uid)
            if previous is None or version_of(previous) != version_of(obj):
                events.append(Event(obj, previous))
        self._known = listed
        self._on_events(events)
        self._version = version

    def _follow(self) -> None:
        pause = 0.0
        lost = False
        while not self._stopped.wait(pause):
            pause = min(2 * pause or 0.02, 2)
            self._response = None
            try:
                if lost:
                    self._list()
                    lost = False
                self._response = self._open(self._version, self._seconds)
                self.error = None
                if self._stopped.is_set() and self._seconds != _BRIEF_SECONDS:
                    self._response.close()
                    return
                for type_, obj in self._read(self._response):
                    pause = 0
                    if not self._stopped.is_set():
                        self._deliver(type_, obj)
                self._seconds = _WATCH_SECONDS
            except Gone:
                lost = True
                self._on_gap()
            except KubeproofError as error:
                self.error = error
                if isinstance(error, Unreachable) and self._response is None:
                    self.outage = error

    def _deliver(self, type_: str, obj: Object) -> None:
        if type_ != "BOOKMARK":
            previous = self._known.pop(uid_of(obj), None)
            if type_ != "DELETED":
                self._known[uid_of(obj)] = obj
            self._on_events([Event(obj, previous, type_ == "DELETED")])
        self._version = version_of(obj)

    def _open(self, version: str, seconds: int, *, everywhere: bool = False) -> urllib3.BaseHTTPResponse:
        namespace, labels, fields = (None, *self._scope[1:]) if everywhere else self._scope
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
            "labelSelector": labels,
            "fieldSelector": fields,
        }
        what = f"watch {self.resource.plural}"
        return self._client.stream(self.resource.path(namespace), what=what, query=query, read_seconds=seconds + 30)

    def _read(self, response: urllib3.BaseHTTPResponse, *, until_drained: bool = False) -> Iterator[tuple[str, Object]]:
        what = f"watch {self.resource.plural}"
        try:
            for line in response:
                event = json.loads(line)
                obj = event["object"]
                if event["type"] == "ERROR":
                    raise refusal(what, obj.get("code", 500), obj.get("reason", ""), obj.get("message", ""))
                yield event["type"], _trimmed(obj)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            if not (until_drained and isinstance(error, urllib3.exceptions.ReadTimeoutError)):
                raise Unreachable(f"the connection broke during {what}: {error}") from None
        finally:
            response.close()


def ordinal(version: str) -> int:
    """The versions of one kind are ordered. Only an aggregated API may have ones that are not numbers."""
    return int(version) if version.isdecimal() else 0


def _trimmed(obj: Object) -> Object:
    obj["metadata"].pop("managedFields", None)  # Often half of the object, and a write may leave it out.
    return obj
