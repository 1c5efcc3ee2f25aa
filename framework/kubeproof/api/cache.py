"""The latest state of one kind, kept current by a watch."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Self, TypeAlias

from kubeproof.api.client import Client
from kubeproof.api.objects import Object, key_of
from kubeproof.api.watch import Event, Watch

Key: TypeAlias = tuple[str | None, str]
Index: TypeAlias = Callable[[Object], Hashable]
Objects: TypeAlias = list[Object]


class Cache:
    """Its objects are shared: copy one before changing it. Add listeners and indexes before `start`."""

    def __init__(self, client: Client, kind: str, *, labels: str | None = None, fields: str | None = None) -> None:
        self._watch = Watch(client, kind, self._store, labels=labels, fields=fields)
        self._lock = threading.Lock()
        self._objects: dict[Key, Object] = {}
        self._indexes: dict[Index, defaultdict[Hashable, dict[Key, Object]]] = {}
        self._listeners: list[Callable[[Event], None]] = []

    def listen(self, listener: Callable[[Event], None]) -> None:
        """Have `listener` called after each change is stored."""
        self._listeners.append(listener)

    def index(self, index: Index) -> None:
        self._indexes.setdefault(index, defaultdict(dict))

    def start(self) -> Self:
        self._watch.start()
        return self

    def stop(self) -> None:
        self._watch.stop()

    def get(self, namespace: str | None, name: str) -> Object | None:
        with self._lock:
            return self._objects.get((namespace, name))

    def all(self) -> Objects:
        with self._lock:
            return list(self._objects.values())

    def by(self, index: Index, value: Hashable) -> Objects:
        with self._lock:
            return list(self._indexes[index].get(value, {}).values())

    def _store(self, events: list[Event]) -> None:
        with self._lock:
            for event in events:
                self._remove(key_of(event.object))
                if not event.deleted:
                    self._add(event.object)
        for event in events:
            for listener in self._listeners:
                listener(event)

    def _add(self, obj: Object) -> None:
        self._objects[key_of(obj)] = obj
        for index, groups in self._indexes.items():
            groups[index(obj)][key_of(obj)] = obj

    def _remove(self, key: Key) -> None:
        if old := self._objects.pop(key, None):
            for index, groups in self._indexes.items():
                value = index(old)
                del groups[value][key]
                if not groups[value]:
                    del groups[value]
