"""All that happens in one environment, sorted by the copy that it is for: changes, requests and log lines."""

import base64
import hmac
import json
import re
import threading
import time
from collections.abc import Callable
from functools import partial

from kubeproof import labels
from kubeproof.api import Client, Event, Object, Watch, dig, labels_of, name_of, namespace_of, uid_of, version_of
from kubeproof.api.discovery import Resource
from kubeproof.api.watch import ordinal
from kubeproof.check import logs
from kubeproof.check.execution.copies import Copy, Key, key_of
from kubeproof.check.kinds import is_custom, is_leader_lock, owners_of
from kubeproof.check.state import in_own_terms, without_times
from kubeproof.check.trace import Change, LogEntry
from kubeproof.clusters.ownership import is_made_by_kubernetes
from kubeproof.faults.journal import OperatorRequest

COPY_NAMESPACE = re.compile(r"op-[0-9a-f]{12}-\d{4,}")
_ALWAYS_WATCHED = ("v1/Pod", "v1/Event", "v1/PersistentVolumeClaim", "apps/v1/ReplicaSet")
_NEVER_WATCHED = (
    *("Lease", "Node", "Endpoints", "EndpointSlice", "ControllerRevision", "PersistentVolume", "VolumeAttachment"),
    *("IPAddress", "ComponentStatus", "CSINode", "CustomResourceDefinition", "FlowSchema", "APIService"),
)


class Recorder:
    def __init__(self, client: Client, salt: bytes, *, is_shared: bool, sees_requests: bool) -> None:
        """`salt` is that of the digests which stand for Secrets' values."""
        self.watched: dict[tuple[str, str], Resource] = {}
        self.on_change: Callable[[Copy | None, Change], None] = lambda copy, change: None
        self.other_requests: list[OperatorRequest] = []
        self.other_log: list[LogEntry] = []
        """These two have what concerns no copy."""
        self.last_panics: list[LogEntry] = []
        self.allowed: set[tuple[str, str, str]] = set()
        self.lease_requests: dict[str, float] = {}
        """When each address last asked about a Lease."""
        self.last_request = 0.0
        self.last_mentioned: Copy | None = None
        self.last_stray = 0.0
        """When the operator last created something that was for no copy."""
        self._client = client
        self._salt = salt
        self._is_shared = is_shared
        self._sees_requests = sees_requests
        self._lock = threading.RLock()
        self._watching = threading.RLock()
        self._watches: dict[object, Watch] = {}
        self._served: dict[tuple[str, str], Resource] = {}
        self._copies: dict[str, Copy] = {}
        self._by_uid: dict[str, Copy] = {}
        self._unsorted: dict[Key, Object] = {}
        self._created: dict[Key, float] = {}
        self._locks: set[tuple[str, str | None, str | None]] = set()
        self._timeless: dict[str, Object] = {}

    def start(self) -> None:
        every = () if self._sees_requests else self._client.discovery.served()
        for kind in (*_ALWAYS_WATCHED, *every):
            self.watch(self._client.resource(kind))

    def stop(self) -> None:
        for each in [*self._watches.values()]:
            each.stop()

    @property
    def outage(self) -> Exception | None:
        return next((each.outage for each in [*self._watches.values()] if each.outage), None)

    def watch(self, kind: Resource) -> None:
        is_noise = kind.kind in _NEVER_WATCHED or kind.group == "events.k8s.io" or "watch" not in kind.verbs
        with self._watching:
            if (kind.group, kind.plural) in self.watched or is_noise:
                return
            self.watched[kind.group, kind.plural] = kind
            if not (self._is_shared and kind.plural == "secrets"):
                self._start_watch(kind, None)
            for copy in self.copies():
                self._watch_secrets(copy)

    def add(self, copy: Copy) -> None:
        with self._lock:
            self._copies[copy.namespace] = copy
        with self._watching:
            self._watch_secrets(copy)

    def drop(self, copy: Copy) -> None:
        with self._lock:
            self._copies = {name: each for name, each in self._copies.items() if each is not copy}
            self._by_uid = {uid: each for uid, each in self._by_uid.items() if each is not copy}
        if watch := self._watches.pop(("secrets", copy.namespace), None):
            watch.stop()

    def copies(self) -> list[Copy]:
        with self._lock:
            return [*self._copies.values()]

    def sees(self, copy: Copy, kind: Resource) -> bool:
        is_hidden = self._is_shared and kind.plural == "secrets" and not copy.has_own_namespace
        return (kind.group, kind.plural) in self.watched and not is_hidden

    def lags(self, copy: Copy) -> Callable[[], bool]:
        """Asks the server. The answer says whether the record of the copy is still older than that."""
        kinds = {(each.group, each.resource.partition("/")[0]) for each in copy.requests[:] if each.is_write}
        known = {self._client.resource(obj) for obj in copy.objects.copy().values()}
        known |= {self.watched[each] for each in kinds if each in self.watched}
        versions, gone = dict[str, Object](), set[str]()
        for kind in (each for each in known if each.namespaced and self.sees(copy, each) and each.kind != "ReplicaSet"):
            inside = (obj for obj in copy.objects.copy().values() if namespace_of(obj) == copy.namespace)
            recorded = {
                uid_of(obj) for obj in inside if (obj["apiVersion"], obj["kind"]) == (kind.api_version, kind.kind)
            }
            listed = {uid_of(obj): obj for obj in self._client.list_metadata(kind, copy.namespace)}
            gone |= recorded - listed.keys()
            # Where others have objects too, what is not yet recorded may be theirs.
            versions |= {uid: obj for uid, obj in listed.items() if uid in recorded or self._would_be_noted(copy, obj)}

        def lags() -> bool:
            seen = ((copy.has_seen(obj), obj) for obj in versions.values())
            is_old = any(not mine or ordinal(version_of(mine)) < ordinal(version_of(obj)) for mine, obj in seen)
            return is_old or not gone.isdisjoint(copy.objects.copy())

        return lags

    def note_requests(self, requests: list[OperatorRequest]) -> None:
        """Each kind that the operator creates is watched from then on."""
        for each in requests:
            if each.code != 403:
                self.allowed.add((each.verb, each.group, each.resource))
            is_election = each.resource == "leases" or (each.resource, each.namespace, each.name) in self._locks
            if each.resource == "leases":
                self.lease_requests[each.source] = each.at
            elif each.verb != "watch" and not is_election:
                self.last_request = each.at
            is_about_work = each.verb not in ("list", "watch") and not is_election
            copy = self._mentioned_in(f"{each.namespace} {each.name}", by_default=is_about_work)
            if copy:
                copy.requests.append(each)
                copy.wake.set()
            elif each.code >= 400 or each.warnings:
                self.other_requests.append(each)
            if each.is_write and each.code == 201 and each.name and (kind := self._kind_of(each)):
                self._note_creation((kind.kind, each.namespace if kind.namespaced else None, each.name), each.at, copy)
                self.watch(kind)

    def note_log(self, text: str) -> None:
        for entry in logs.entries_in(text):
            copy = self._mentioned_in(entry, by_default=True)
            is_panic = bool(logs.panic_in(entry))
            if copy is None and is_panic and not COPY_NAMESPACE.search(entry):
                copy = self.last_mentioned  # A guess, which the trial that confirms it puts to the test.
            self.last_panics = [LogEntry(time.time(), entry)] if is_panic else self.last_panics
            if copy:
                copy.log.append(LogEntry(time.time(), entry))
            elif logs.is_error(entry) or is_panic:
                self.other_log.append(LogEntry(time.time(), entry))

    def _start_watch(self, kind: Resource, namespace: str | None) -> None:
        state = {"is_listing": True}
        watch = Watch(self._client, kind, partial(self._on_events, state), namespace=namespace).start()
        self._watches[(kind.plural, namespace) if namespace else kind] = watch

    def _watch_secrets(self, copy: Copy) -> None:
        """In a shared cluster, they are read only in our own namespaces."""
        kind = self.watched.get(("", "secrets"))
        if self._is_shared and kind and copy.has_own_namespace and ("secrets", copy.namespace) not in self._watches:
            self._start_watch(kind, copy.namespace)

    def _kind_of(self, request: OperatorRequest) -> Resource | None:
        key = request.group, request.resource
        if key not in self._served and "/" not in request.resource:
            self._served = {(each.group, each.plural): each for each in self._client.discovery.served()}
        return self._served.get(key)

    def _mentioned_in(self, text: str, *, by_default: bool) -> Copy | None:
        if found := COPY_NAMESPACE.search(text):
            copy = self._copies.get(found[0])
        else:
            copy = self._alone() if by_default else None
        self.last_mentioned = copy or self.last_mentioned
        return copy

    def _alone(self) -> Copy | None:
        return next((each for each in reversed(self.copies()) if each.is_alone), None)

    def _note_creation(self, key: Key, at: float, copy: Copy | None) -> None:
        with self._lock:
            self._created[key] = at
            if copy:
                copy.made_by_operator.add(key)
            elif not COPY_NAMESPACE.search(str(key)):
                self.last_stray = at
            if (obj := self._unsorted.get(key)) and (owner := self._copy_for(obj, is_new=True)):
                del self._unsorted[key]
                self._deliver(owner, Event(obj, None))

    def _on_events(self, state: dict[str, bool], events: list[Event]) -> None:
        is_listing, state["is_listing"] = state["is_listing"], False
        for event in events:
            obj = event.object
            with self._lock:
                copy = self._by_uid.get(uid_of(obj)) or self._copy_for(obj, is_new=not (is_listing or event.previous))
                if copy:
                    self._deliver(copy, event)
                elif obj["kind"] != "Event" and not COPY_NAMESPACE.search(namespace_of(obj) or ""):
                    self._unsorted[key_of(obj)] = obj
                    if event.deleted:
                        del self._unsorted[key_of(obj)]
                    self.on_change(None, Change(time.time(), obj, event.previous, event.deleted, False, False))

    def _copy_for(self, obj: Object, *, is_new: bool) -> Copy | None:
        namespace = namespace_of(obj)
        if obj["kind"] == "Event":
            return self._by_uid.get(dig(obj, "involvedObject", "uid")) or self._own(namespace)
        if COPY_NAMESPACE.fullmatch(namespace or ""):
            return self._own(namespace)
        if labels.RUN in labels_of(obj):  # One of our namespaces, or a pod of the operator's.
            return None
        # Its event may come before the answer to its creation, or after.
        makers = (each for each in self._copies.values() if key_of(obj) in each.expected or uid_of(obj) in each.made)
        if copy := next(makers, None):
            return copy
        if is_leader_lock(obj):
            self._locks.add((self._client.resource(obj).plural, namespace, name_of(obj)))
            return None
        if owners := owners_of(obj):
            known = next((self._by_uid[each["uid"]] for each in owners if each["uid"] in self._by_uid), None)
            if known or obj["kind"] in ("Pod", "ReplicaSet"):
                return known or self._by_its_owners_name(obj, is_new)
        created = self._created.get(key_of(obj), 0)
        is_claim = obj["kind"] == "PersistentVolumeClaim"
        if not (created or (is_new and (is_claim or not self._sees_requests))):
            return None
        named = COPY_NAMESPACE.search(f"{name_of(obj)} {json.dumps(obj)}")
        copy = self._own(named[0]) if named else self._alone()
        if copy is None or 0 < created < copy.began:
            return None
        # Where others work too, to have appeared at the right time is not enough.
        bears_its_name = namespace == copy.namespace and copy.sample.name in name_of(obj) and not owners
        return copy if named or not self._is_shared or bears_its_name or (created and not owners) else None

    def _by_its_owners_name(self, obj: Object, is_new: bool) -> Copy | None:
        """The watch of its owner's kind may be behind."""
        copy = self._alone()
        is_near = copy and namespace_of(obj) == copy.namespace and copy.sample.name in name_of(obj)
        return copy if is_near and is_new else None

    def _would_be_noted(self, copy: Copy, obj: Object) -> bool:
        return copy.has_own_namespace and not is_made_by_kubernetes(obj)

    def _own(self, namespace: str | None) -> Copy | None:
        copy = self._copies.get(namespace or "")
        return copy if copy and copy.has_own_namespace else None

    def _deliver(self, copy: Copy, event: Event) -> None:
        obj, uid = self._without_values(event.object, copy), uid_of(event.object)
        is_structural = is_only_of_times = False
        previous = None if obj["kind"] == "Event" else copy.has_seen(obj)
        if obj["kind"] != "Event":
            self._by_uid[uid] = copy
            is_structural, is_only_of_times = self._classify(obj, previous, event.deleted)
        change = Change(time.time(), obj, previous, event.deleted, is_structural, is_only_of_times)
        copy.note(change)
        self.on_change(copy, change)

    def _classify(self, obj: Object, previous: Object | None, is_deletion: bool) -> tuple[bool, bool]:
        """Whether more than the status has changed, and whether only times have."""
        before = self._timeless.pop(uid_of(obj), None)
        if is_deletion or previous is None:
            return True, False
        if not is_custom(obj) and obj.get("status") != previous.get("status"):  # The commonest, and quick to tell.
            return False, False
        before, after = before or without_times(previous), without_times(obj)
        self._timeless[uid_of(obj)] = after
        return before | {"status": None} != after | {"status": None}, before == after

    def _without_values(self, obj: Object, copy: Copy) -> Object:
        """A Secret's become digests, which are equal for copies that differ only in their namespace."""
        if obj["kind"] != "Secret" or is_custom(obj):
            return obj

        def digest(text: str) -> str:
            plain = in_own_terms(text, {copy.namespace: ""}).encode()
            return f"<secret {hmac.digest(self._salt, plain, 'sha256').hex()[:8]}>"

        values = {key: base64.b64decode(text or "").decode("latin-1") for key, text in (obj.get("data") or {}).items()}
        notes = dig(obj, "metadata", "annotations", default={})  # Some tools keep a copy of the whole Secret in one.
        metadata = obj["metadata"] | {"annotations": {key: digest(x) if "{" in x else x for key, x in notes.items()}}
        return obj | {"metadata": metadata, "data": {key: digest(text) for key, text in values.items()}}
