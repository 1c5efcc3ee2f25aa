"""What happens in the cluster during one spec, for all its trials: objects, and the operator's requests and log."""

import re
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from kubeproof import ClusterError, Kube, Object, OperatorRequest, dig, name_of, parse_time, uid_of
from kubeproof_e2e.operator.kinds import Kind, Kinds, namespace_of
from kubeproof_e2e.operator.state import without_times

Key: TypeAlias = tuple[str, str | None, str | None]
"""A kind, a namespace and a name."""
_ALWAYS_WATCHED = {"": ("pods", "events", "persistentvolumeclaims"), "apps": ("replicasets",)}
_NEVER_WATCHED = (
    *("Lease", "Node", "Endpoints", "EndpointSlice", "ControllerRevision", "PersistentVolume", "VolumeAttachment"),
    *("IPAddress", "ComponentStatus", "CSINode", "CustomResourceDefinition", "FlowSchema", "APIService"),
)
_OF_A_RULE = re.compile(r"op-\d\d-\w{12}")
# A stack trace belongs to the line before it.
_LOG_ENTRY = re.compile(
    r"\n(?={|\[(?!signal )|[IWEF]?\d{4}|\d\d[:/]|(?:time|ts|level)=|panic: |kubeproof: |(?:DEBUG|INFO|WARN|ERROR)\b)"
)


class Stopped(Exception):
    """The spec is ending, so its trials must."""


@dataclass(frozen=True)
class Change:
    at: float
    object: Object
    previous: Object | None
    is_deletion: bool
    is_structural: bool
    """More than the status or a time has changed."""
    is_only_of_times: bool


class Recorder:
    def __init__(self, kube: Kube, kinds: Kinds) -> None:
        self.kinds = kinds
        self.changed = threading.Condition()
        self.is_stopped = False
        self.watched: dict[tuple[str, str], Kind] = {}
        self.first_seen: dict[str, float] = {}
        """By uid. It is 0 for what was there before its kind was watched, unless the operator had just made it."""
        self.made_by_operator: set[Key] = set()
        self.last_requests: dict[str | None, float] = {}
        """When the operator last asked for something in each namespace, and under None in any."""
        self.elsewhere: list[str] = []
        """The namespaces beside the rules' own in which the operator may have created something."""
        self._listed: dict[Key, Object] = {}
        self._requests_read = 0.0
        self.changes: defaultdict[str | None, list[Change]] = defaultdict(list)
        self._kube = kube
        self._current: defaultdict[str | None, dict[str, Object]] = defaultdict(dict)
        self._timeless: dict[str, Object] = {}
        self._versions: dict[str, int] = {}
        self._listing: Kind | None = None
        self._reading = threading.RLock()
        self._requests: list[OperatorRequest] = []
        self._log: list[tuple[float, str]] = []
        self.sees_requests = kube.operator.requests() is not None
        usual = (kinds.by_plural(group, plural) for group, plurals in _ALWAYS_WATCHED.items() for plural in plurals)
        for kind in filter(None, usual if self.sees_requests else kinds.every()):
            self.watch(kind)

    def watch(self, kind: Kind) -> None:
        with self._reading:
            is_noise = kind.name in _NEVER_WATCHED or kind.group == "events.k8s.io"
            is_noise = is_noise or (kind.name == "Secret" and self._kube.is_shared)
            if (kind.group, kind.plural) not in self.watched and not is_noise:
                self.watched[kind.group, kind.plural] = self._listing = kind
                self._kube.watch(str(kind), self._note)
                self._listing = None

    def objects(self, namespace: str | None) -> list[Object]:
        with self.changed:
            return list(self._current[namespace].values())

    def current(self, obj: Object) -> Object | None:
        with self.changed:
            return self._current[namespace_of(obj)].get(uid_of(obj))

    def requests(self, since: float = 0) -> list[OperatorRequest]:
        self.read_requests(if_older_than=0)
        return self._requests[bisect_left(self._requests, since, key=lambda each: each.at) :]

    def read_requests(self, if_older_than: float = 0.03) -> None:
        """Each kind that the operator has created is watched from here on."""
        with self._reading:
            if time.time() - self._requests_read < if_older_than:
                return
            self._requests_read = time.time()
            known, self._requests = len(self._requests), self._kube.operator.requests() or []
            for each in self._requests[known:]:
                if each.verb != "watch" and each.resource != "leases":
                    self.last_requests[None] = self.last_requests[each.namespace or ""] = each.at
                if each.is_write and each.code == 201 and (kind := self.kinds.by_plural(each.group, each.resource)):
                    self.watch(kind)
                    self._note_creation((kind.name, each.namespace if kind.is_namespaced else None, each.name), each.at)

    def _note_creation(self, key: Key, at: float) -> None:
        with self.changed:
            self.made_by_operator.add(key)
            self._note_place(key[1])
            if (obj := self._listed.pop(key, None)) and parse_time(obj["metadata"]["creationTimestamp"]) > at - 5:
                self.first_seen[uid_of(obj)] = at

    def _note_place(self, namespace: str | None) -> None:
        if namespace and not _OF_A_RULE.match(namespace) and namespace not in self.elsewhere:
            self.elsewhere.append(namespace)

    def is_of_a_rule(self, text: str) -> bool:
        """Whether it names the namespace of any trial, also of an earlier rule's."""
        return _OF_A_RULE.search(text) is not None

    def log(self, since: float) -> list[str]:
        """Its entries count as written when they were first read."""
        with self._reading:
            if text := self._kube.operator.log(new=True).rstrip():
                self._log += [(time.time(), entry) for entry in _LOG_ENTRY.split(text)]
            start = len(self._log)
            while start and self._log[start - 1][0] > since:
                start -= 1
            return [entry for _, entry in self._log[start:]]

    def catch_up(self, namespace: str | None, kinds: set[str]) -> None:
        """Returns once the record of these kinds there is at least as new as the server was at the call."""
        for kind in [each for each in [*self.watched.values()] if each.name in kinds]:
            recorded = {
                uid_of(obj) for obj in self.objects(namespace if kind.is_namespaced else None) if _is(obj, kind)
            }
            items = self._kube.request("GET", kind.path(namespace))["items"]
            listed = {uid_of(obj): _version(obj) for obj in items}

            def has_caught_up(
                kind: Kind = kind, listed: dict[str, int] = listed, recorded: set[str] = recorded
            ) -> bool:
                present = self._current[namespace if kind.is_namespaced else None]
                is_new = all(self._versions.get(uid, -1) >= version for uid, version in listed.items())
                return is_new and not any(uid in present for uid in recorded - listed.keys())

            if not self.wait(has_caught_up, self._kube.seconds("catch_up")):
                raise ClusterError(f"the watch of {kind.plural} has not caught up with the server")

    def wait(self, predicate: Callable[[], object], seconds: float) -> bool:
        with self.changed:
            holds = self.changed.wait_for(lambda: self.is_stopped or predicate(), seconds)
        if self.is_stopped:
            raise Stopped
        return bool(holds)

    def stop(self) -> None:
        with self.changed:
            self.is_stopped = True
            self.changed.notify_all()

    def _note(self, obj: Object, is_deletion: bool) -> None:
        uid, namespace, now = uid_of(obj), namespace_of(obj), time.time()
        if self._listing and _is(obj, self._listing):
            now, self._listed[obj["kind"], namespace, name_of(obj)] = 0, obj
        elif not self.sees_requests:
            self._note_place(namespace)
        previous = self._current[namespace].get(uid)
        before, after = self._timeless.pop(uid, None), {} if obj["kind"] == "Event" else without_times(obj)
        if not is_deletion:
            self._timeless[uid] = after
        is_only_of_times = before == after and not is_deletion
        is_of_status = before and after and before | {"status": None} == after | {"status": None}
        is_structural = obj["kind"] != "Event" and (is_deletion or not is_of_status)
        with self.changed:
            self.first_seen.setdefault(uid, now)
            self._versions[uid] = _version(obj)
            self._current[namespace][uid] = obj
            if is_deletion:
                del self._current[namespace][uid]
            self.changes[namespace].append(Change(now, obj, previous, is_deletion, is_structural, is_only_of_times))
            self.changed.notify_all()


def _is(obj: Object, kind: Kind) -> bool:
    return (obj["apiVersion"], obj["kind"]) == (kind.api_version, kind.name)


def _version(obj: Object) -> int:
    text = dig(obj, "metadata", "resourceVersion", default="")
    return int(text) if text.isdecimal() else 0
