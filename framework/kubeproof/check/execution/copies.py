"""One copy of a sample in a cluster: the objects that were seen to be for it, and which of them are provably ours."""

import re
import threading
import time

from kubeproof.api import Object, is_terminating, name_of, namespace_of, uid_of, version_of
from kubeproof.check.kinds import is_custom, is_ready, is_workload, owners_of
from kubeproof.check.scenario import Sample
from kubeproof.check.trace import Change, History, LogEntry, Snapshot
from kubeproof.clusters.ownership import is_made_by_kubernetes
from kubeproof.faults.journal import OperatorRequest

Key = tuple[str, str | None, str]
"""A kind, a namespace and a name."""
_NEW_SECONDS = 4
_MADE_BY_WORKLOADS = ("Pod", "ReplicaSet", "Job", "PersistentVolumeClaim")


def key_of(obj: Object) -> Key:
    return obj["kind"], namespace_of(obj), name_of(obj)


class Copy:
    """The recorder writes to it, and its scenario's thread reads it."""

    def __init__(self, sample: Sample, namespace: str, *, has_own_namespace: bool, is_alone: bool) -> None:
        self.sample = sample
        self.namespace = namespace
        self.has_own_namespace = has_own_namespace
        self.is_alone = is_alone
        """What bears no sign of any copy is then taken for this one's."""
        self.began = self.touched = self.changed = self.restructured = time.time()
        self.last_ready = 0.0
        """When one of its pods last became ready for the first time."""
        self.created_at = 0.0
        """Of its sample, until the operator has acted on that."""
        self.written: Object = {}
        self.is_varied = False
        self.may_be_hurried = False
        """It is only on its way up, and no rule is about how it gets there."""
        self.prompts: set[str] = set()
        """The versions of its sample that only asked for a reconcile."""
        self.made: dict[str, Object] = {}
        """All that kubeproof created for it, by uid."""
        self.expected: set[Key] = set()
        """What kubeproof is about to create, whose event may come before the answer."""
        self.made_by_operator: set[Key] = set()
        self.wake = threading.Event()
        self.events: list[Change] = []
        self.requests: list[OperatorRequest] = []
        self.log: list[LogEntry] = []
        self.objects: dict[str, Object] = {}
        self._changes: list[Change] = []
        self._ever: dict[str, Object] = {}
        self._stateful_sets: set[str] = set()
        self._were_ready: set[str] = set()

    def note(self, change: Change) -> None:
        obj = change.object
        if obj["kind"] == "Event":
            self.events.append(change)
        elif not is_made_by_kubernetes(obj) or key_of(obj) in self.expected:
            self._ever[uid_of(obj)] = self.objects[uid_of(obj)] = obj
            if change.is_deletion:
                del self.objects[uid_of(obj)]
            if obj["kind"] == "StatefulSet" and not is_custom(obj):
                self._stateful_sets.add(name_of(obj))
            if obj["kind"] == "Pod" and uid_of(obj) not in self._were_ready and is_ready(obj):
                self._were_ready.add(uid_of(obj))
                self.last_ready = change.at
            self._changes.append(change)
            self.changed = self.changed if change.is_only_of_times else change.at
            self.restructured = change.at if change.is_structural else self.restructured
        self.wake.set()

    @property
    def progressed(self) -> float:
        return max(self.touched, self.restructured, self.last_ready)

    @property
    def has_new_spec(self) -> bool:
        """Other than the sample's, and written so lately that the operator may not have been through it before."""
        return self.is_varied and time.time() < self.touched + _NEW_SECONDS

    def has_seen(self, obj: Object) -> Object | None:
        """Its last state, also if it is gone."""
        return self._ever.get(uid_of(obj))

    def snapshot(self) -> Snapshot:
        objects, uid = self.objects.copy(), uid_of(self.written) if self.written else ""
        own = [obj for obj in objects.values() if not self._is_made(obj) and not self._is_of_a_neighbour(obj)]
        pods = sorted((obj for obj in own if obj["kind"] == "Pod"), key=name_of)  # They come in any order.
        return Snapshot(
            self.namespace,
            self.written,
            objects.get(uid) if uid in self._ever else self.written or None,
            [objects[each] for each in self.made.copy() if each in objects and each != uid],
            [obj for obj in own if not self._is_made_by_a_workload(obj)],
            [pod for pod in pods if not is_terminating(pod)],
            sorted((obj for obj in own if obj["kind"] == "PersistentVolumeClaim"), key=name_of),
            [pod for pod in pods if is_terminating(pod)],
        )

    def history(self) -> History:
        own = (obj for obj in self._ever.copy().values() if not self._is_made(obj))
        children = [
            uid_of(obj) for obj in own if not (self._is_made_by_a_workload(obj) or self._is_of_a_neighbour(obj))
        ]
        changes = [each for each in self._changes[:] if version_of(each.object) not in self.prompts]
        return History(changes, self.events[:], self.requests[:], self.log[:], children)

    def is_proved_ours(self, obj: Object, depth: int = 8) -> bool:
        """What is observed as a child may be a guess. What is deleted or changed in a shared cluster may not."""
        if uid_of(obj) in self.made or (self.has_own_namespace and namespace_of(obj) == self.namespace):
            return True
        if owners := [self._ever.get(each["uid"]) for each in owners_of(obj)]:
            return depth > 0 and all(each and self.is_proved_ours(each, depth - 1) for each in owners)
        return key_of(obj) in self.made_by_operator

    def _is_made(self, obj: Object) -> bool:
        return uid_of(obj) in self.made or key_of(obj) in self.expected

    def _is_made_by_a_workload(self, obj: Object) -> bool:
        if obj["kind"] not in _MADE_BY_WORKLOADS or key_of(obj) in self.made_by_operator:
            return False
        if any(map(is_workload, owners_of(obj))):
            return True
        names = self._stateful_sets.copy() if obj["kind"] == "PersistentVolumeClaim" else ()
        return any(re.search(rf"-{re.escape(name)}-\d+$", name_of(obj)) for name in names)

    def _is_of_a_neighbour(self, obj: Object) -> bool:
        """Whether it descends only from what stands beside the sample, such as a Pooler beside a Cluster."""
        for _ in range(8):
            owners = [self._ever[each["uid"]] for each in owners_of(obj) if each["uid"] in self._ever]
            if not owners:
                return False
            if all(self._is_made(each) for each in owners):
                beside = {(each["kind"], name_of(each)) for each in self.sample.beside}
                return all((each["kind"], name_of(each)) in beside for each in owners)
            obj = owners[0]
        return False
