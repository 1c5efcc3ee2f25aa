"""One copy of a sample in the cluster: which objects are its own, and waiting on them."""

import contextlib
import json
import re
import time
from collections.abc import Callable

import pytest

from kubeproof import ApiError, Kube, Object, OperatorRequest, condition, dig, is_terminating, name_of, uid_of
from kubeproof_e2e.operator import logs
from kubeproof_e2e.operator.baseline import Baseline
from kubeproof_e2e.operator.kinds import is_custom, is_workload, namespace_of, owners_of
from kubeproof_e2e.operator.recorder import Change, Recorder
from kubeproof_e2e.operator.samples import Sample, replaced, texts_in
from kubeproof_e2e.operator.state import NAMESPACE, Difference, Masks, State, differences, state_of, title_of

_MADE_BY_KUBERNETES = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}
_LONGEST_WAIT = 6  # Times the quiet that was asked for, for a copy that never falls quiet.
_POLL_SECONDS = 0.25  # Nothing tells of a new request, which may be of a kind that is not yet watched.


class Copy:
    def __init__(self, kube: Kube, recorder: Recorder, sample: Sample, baseline: Baseline, namespace: str) -> None:
        self.sample = sample
        self.baseline = baseline
        self.namespace = namespace
        self.is_alone = False
        self.began = self.touched = time.time()
        self.ended = float("inf")
        """Objects that appear later are another copy's."""
        self.adopted: list[Object] = []
        """Outside its namespace, and known to be its own from when it was alone."""
        self.object: Object = {}
        """The sample as it was last written."""
        self.manifest: Object = {}
        self.made: list[Object] = []
        """All that the trial itself created."""
        self.manifests: dict[str, Object] = {}
        """What it created each of those from, by uid."""
        self._removal_began = 0.0
        self._kube = kube
        self._recorder = recorder
        self._mention = re.compile(rf"{re.escape(namespace)}(?!\d)")
        self._state: tuple[object, State] = None, {}
        for obj in (sample.manifest, *sample.beside):
            if kind := recorder.kinds.of(obj):
                recorder.watch(kind)

    def placed(self, manifest: Object) -> Object:
        """For this copy's namespace. A cluster-scoped sample gets that in its name instead."""
        if self.sample.namespace:
            manifest = replaced(manifest, self.sample.namespace, self.namespace, under="namespace")
        metadata, kind = dict(manifest["metadata"]), self._recorder.kinds.of(manifest)
        if kind and kind.is_namespaced:
            metadata["namespace"] = self.namespace
        elif kind == self.sample.kind and not self.baseline.keeps_name and len(metadata["name"]) < 63:
            metadata["name"] = f"{metadata['name'][:30]}-{self.namespace}"
        return manifest | {"metadata": metadata}

    def add(self, manifest: Object) -> Object:
        kind = self._recorder.kinds.of(manifest)
        assert kind
        self._recorder.watch(kind)
        self.touch()
        self.made.append(made := self._kube.request("POST", kind.path(self.namespace), body=self.placed(manifest)))
        self.manifests[uid_of(made)] = manifest
        return dict(made)

    def add_beside(self) -> None:
        for manifest in self.sample.beside:
            try:
                self.add(manifest)
            except ApiError as error:
                if error.reason != "AlreadyExists":  # A cluster-scoped one serves all copies.
                    raise

    def create(self, manifest: Object) -> None:
        self.object, self.manifest, self._removal_began = self.add(manifest), manifest, 0

    def patch(self, obj: Object, patch: Object | list[Object]) -> Object:
        self._require_own(obj)
        self.touch()
        patched: Object = self._kube.request("PATCH", obj, body=patch)
        if uid_of(obj) == uid_of(self.object):
            self.object = patched
        return patched

    def delete(self, obj: Object, propagation: str = "Background") -> None:
        self._require_own(obj)
        self.touch()
        options = {"propagationPolicy": propagation, "preconditions": {"uid": uid_of(obj)}}
        try:
            self._kube.request("DELETE", obj, body=options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    def is_own(self, obj: Object) -> bool:
        """By proof, where the cluster has other users. What is observed as a child may be a guess."""
        is_inside = self.namespace in (namespace_of(obj), name_of(obj)) and not self.baseline.fixed_namespace
        if not self._kube.is_shared or is_inside or uid_of(obj) in map(uid_of, self.made):
            return True
        present = {uid_of(each): each for each in (*self.objects(), *self.made) if uid_of(each) != uid_of(obj)}
        owners = [present.get(each["uid"]) for each in owners_of(obj)]
        return self.was_made_by_operator(obj) or bool(owners and all(each and self.is_own(each) for each in owners))

    def _require_own(self, obj: Object) -> None:
        if not self.is_own(obj):
            pytest.skip(f"{obj['kind']}/{name_of(obj)} may be someone else's")

    def touch(self) -> None:
        """Evidence is taken from here on."""
        self._recorder.log(time.time())
        self.touched = time.time()

    def now(self) -> Object | None:
        """The sample, unless it is gone."""
        return self.current(self.object) if self.object else None

    def current(self, obj: Object) -> Object | None:
        is_seen = uid_of(obj) in self._recorder.first_seen
        return self._recorder.current(obj) if is_seen else obj

    def objects(self) -> list[Object]:
        """All that has appeared for this copy."""
        seen, places = self._recorder.first_seen, self._places()
        new = (obj for place in places for obj in self._recorder.objects(place))
        new = (obj for obj in new if self.began <= seen[uid_of(obj)] < self.ended)
        new = (obj for obj in new if self._bears_its_sign(obj))
        return [obj for obj in new if namespace_of(obj) == self.namespace or self._is_for_it(obj)]

    def _bears_its_sign(self, obj: Object) -> bool:
        """In a namespace that others use too, to have appeared there is not enough."""
        if not (self._kube.is_shared and self.baseline.fixed_namespace):
            return True
        return self.sample.name in name_of(obj) or self.was_made_by_operator(obj) or uid_of(obj) in self.manifests

    def children(self) -> list[Object]:
        own, objects = {*map(uid_of, self.made)}, self.objects()
        return [obj for obj in objects if uid_of(obj) not in own and not self._is_kubernetes_own(obj, objects)]

    def pods(self) -> list[Object]:
        account = self._kube.operator.service_account
        pods = (obj for obj in self.objects() if obj["kind"] == "Pod" and not is_terminating(obj))
        its_own = account and (namespace_of(account), name_of(account))
        return [pod for pod in pods if (namespace_of(pod), pod["spec"].get("serviceAccountName")) != its_own]

    def ready_pods(self) -> int:
        return sum(dig(condition(pod, "Ready"), "status") == "True" for pod in self.pods())

    def state(self, masks: Masks | None = None) -> State:
        masks, children = masks or self.baseline.masks, [obj for obj in self.children() if not is_terminating(obj)]
        key = id(masks), uid_of(self.object), [obj["metadata"]["resourceVersion"] for obj in children]
        if key != self._state[0]:
            self._state = key, state_of(children, self.own_texts(), masks, {*texts_in(self.manifest.get("spec"))})
        return self._state[1]

    def frozen(self) -> Callable[[Masks], State]:
        """Its present state under any masks, for after it has changed or gone."""
        children, own, asked_for = self.children(), self.own_texts(), {*texts_in(self.manifest.get("spec"))}
        return lambda masks: state_of(children, own, masks, asked_for)

    def own_texts(self) -> dict[str, str]:
        return {self.namespace: NAMESPACE, uid_of(self.object): "<the sample's uid>"}

    def differences_from(self, wanted: State, masks: Masks | None = None) -> list[Difference]:
        return differences(wanted, self.state(masks), masks or self.baseline.masks)

    def changes(self, since: float) -> list[Change]:
        seen, own = self._recorder.first_seen, uid_of(self.object) if self.object else None
        changes = (each for place in self._places() for each in self._recorder.changes[place][:] if each.at >= since)
        return [
            each
            for each in changes
            if seen[uid_of(each.object)] >= self.began
            and self._bears_its_sign(each.object)
            and (
                namespace_of(each.object) == self.namespace
                or uid_of(each.object) == own
                or self._is_for_it(each.object)
            )
        ]

    def events(self, since: float) -> list[Object]:
        """About the sample."""
        places = {self.namespace} if self.sample.kind.is_namespaced else {"default"}
        events = (each for place in places for each in self._recorder.changes[place][:] if each.at >= since)
        about = (each.object for each in events if each.object["kind"] == "Event")
        return [each for each in about if dig(each, "involvedObject", "uid") == uid_of(self.object)]

    def requests(self, since: float) -> list[OperatorRequest]:
        return [each for each in self._recorder.requests(since) if self._concerns(f"{each.namespace} {each.name}")]

    def refused_writes(self, since: float) -> list[OperatorRequest]:
        """As wrong in themselves, so that no retry helps."""
        return [each for each in self.requests(since) if each.is_write and each.code in (400, 422)]

    def log(self, since: float) -> list[str]:
        return [each for each in self._recorder.log(since) if self._concerns(each)]

    def cannot_reach_operand(self, since: float) -> bool:
        """Whether the operator has tried to talk to a pod that is only simulated."""
        if self._kube.real_containers:
            return False
        into_pods = ("pods/exec", "pods/portforward", "pods/proxy", "services/proxy")
        log = "\n".join(self.log(since))
        has_dialled = logs.FAILED_CONNECTION.search(log) or any(
            map(self._mention.search, logs.FAILED_LOOKUP.findall(log))
        )
        return bool(has_dialled) or any(each.resource in into_pods for each in self.requests(since))

    def was_acted_on(self) -> bool:
        now = self.now()
        is_written = now is None or now["metadata"]["resourceVersion"] != self.object["metadata"]["resourceVersion"]
        return bool(is_written or self.children() or self.events(self.began) or self.refused_writes(self.began))

    def until(self, predicate: Callable[[], object], quiet: float) -> bool:
        """Wait for it to hold. False once the copy has been still for this long, or has stayed restless."""
        began = time.time()
        while True:
            progress = self._progress()
            self._recorder.read_requests()
            if predicate():
                return True
            left = min(self._still_at(began, quiet), began + self._longest(quiet)) - time.time()
            if left <= 0:
                self.catch_up()
                if time.time() > min(self._still_at(began, quiet), began + self._longest(quiet)):
                    return bool(predicate())
            self._recorder.wait(lambda: self._progress() != progress, min(left, _POLL_SECONDS))  # noqa: B023

    def settle(self, quiet: float | None = None) -> bool:
        """False if it keeps changing."""
        began, quiet = time.time(), quiet or self.baseline.quiet
        self.until(lambda: False, quiet)
        return time.time() < began + self._longest(quiet)

    def wait(self, predicate: Callable[[], object], seconds: float) -> bool:
        """For this long by the clock, whatever else happens."""
        deadline = time.time() + seconds
        while True:
            progress = self._progress()
            self._recorder.read_requests()
            if predicate():
                return True
            if time.time() >= deadline:
                self.catch_up()
                return bool(predicate())
            left = deadline - time.time()
            self._recorder.wait(lambda: self._progress() != progress, min(left, _POLL_SECONDS))  # noqa: B023

    def catch_up(self) -> None:
        written = (each for each in self.requests(self.began) if each.is_write)
        kinds = (self._recorder.watched.get((each.group, each.resource.partition("/")[0])) for each in written)
        names = {kind.name for kind in kinds if kind} | {obj["kind"] for obj in (*self.children(), *self.made)}
        self._recorder.catch_up(self.namespace, names)

    def begin_removal(self) -> None:
        if self.object and not self._removal_began:
            self._removal_began = time.time()
            with contextlib.suppress(ApiError):  # `remove` will meet it again.
                self.delete(self.object)

    def remove(self, patience: float) -> None:
        """Whatever state the operator is in, and with no verdict."""
        own = [obj for obj in reversed(self.made) if namespace_of(obj) or obj["kind"] == self.sample.kind.name]
        if self.object and self.now() and patience:
            self.begin_removal()
            self.wait(lambda: not self.now(), self._removal_began + patience - time.time())
        for obj in [*own, *(obj for obj in self.objects() if obj["kind"] != "Event" and self._would_stay(obj))]:
            if (now := self.current(obj)) and self.is_own(now):
                self.delete(now)
                is_held = now["metadata"].get("finalizers") and obj["kind"] != "PersistentVolumeClaim"
                if is_held and not self._kube.is_shared:
                    self.lift_finalizers(now)
        if not self.baseline.allows_neighbours:  # The next copy's children will have the same names.
            self.wait(
                lambda: not any(map(self.is_own, (*self.children(), *self.pods()))), self._kube.seconds("cleanup")
            )

    def lift_finalizers(self, obj: Object) -> None:
        try:
            self._kube.request("PATCH", obj, body={"metadata": {"finalizers": None}})
        except ApiError as error:
            if error.code != 404:
                raise

    def _would_stay(self, obj: Object) -> bool:
        """The garbage collector sees to the rest."""
        is_held = obj["metadata"].get("finalizers") and obj["kind"] != "PersistentVolumeClaim"
        is_an_operators = obj["kind"] != "Pod" or obj in self.pods()
        return (
            bool(is_held or not owners_of(obj))
            and (obj["kind"], name_of(obj)) not in _MADE_BY_KUBERNETES
            and is_an_operators
        )

    def _concerns(self, text: str) -> bool:
        return bool(self._mention.search(text)) or (self.is_alone and not self._recorder.is_of_a_rule(text))

    def _progress(self) -> int:
        """The changes of its neighbours would wake it hundreds of times."""
        return len(self._recorder.changes[self.namespace]) + len(self._recorder.changes[None])

    def _still_at(self, began: float, quiet: float) -> float:
        """A status may flap for ever, and a busy operator may not have got to this copy. Both count, within limits."""
        changes = [each for each in self.changes(began) if each.object["kind"] != "Event" and not each.is_only_of_times]
        structural = max([began, self.touched, *(each.at for each in changes if each.is_structural)])
        usual, asked = self.baseline.quiet, self._recorder.last_requests
        still_at = max(structural, min(max((each.at for each in changes), default=0), structural + 2 * usual)) + quiet
        has_had_its_turn = asked.get(self.namespace, 0) > structural + usual / 2
        if self.is_alone or has_had_its_turn:
            return still_at
        return max(still_at, min(asked.get(None, 0) + usual / 2, structural + quiet + 6 * usual))

    def _longest(self, quiet: float) -> float:
        return max(_LONGEST_WAIT * quiet, self._kube.seconds("reaction"), 3 * self.baseline.seconds)

    def _places(self) -> list[str | None]:
        """Its namespace, the cluster's scope, and wherever else the operator creates things."""
        return [self.namespace, None, *(each for each in self._recorder.elsewhere if each != self.namespace)]

    def _is_for_it(self, obj: Object) -> bool:
        """Of an object outside its namespace."""
        if obj["kind"] == "Event" or (obj["kind"] == "Namespace" and name_of(obj) == self.namespace):
            return False
        is_made = self.was_made_by_operator(obj)
        if self._recorder.sees_requests and not is_made and obj["kind"] != "Pod":
            return False
        may_be_anonymous = is_made and self.is_alone and self.baseline.has_anonymous_children
        is_anonymous = may_be_anonymous and not self._recorder.is_of_a_rule(json.dumps(obj))
        return is_anonymous or uid_of(obj) in map(uid_of, self.adopted) or self.is_named_in(obj)

    def was_made_by_operator(self, obj: Object) -> bool:
        """As far as its requests are seen."""
        return (obj["kind"], namespace_of(obj), name_of(obj)) in self._recorder.made_by_operator

    def title_of(self, obj: Object) -> str:
        """The same in every copy."""
        return title_of(obj, self.own_texts(), self.baseline.masks)

    def is_named_in(self, obj: Object) -> bool:
        text = json.dumps(obj)
        return bool(self._mention.search(text) or (self.object and uid_of(self.object) in text))

    def _is_kubernetes_own(self, obj: Object, objects: list[Object]) -> bool:
        kind, name = obj["kind"], name_of(obj)
        if self.was_made_by_operator(obj):
            return False
        if kind == "Event" or (kind, name) in _MADE_BY_KUBERNETES:
            return True
        if kind in ("Pod", "ReplicaSet", "Job", "PersistentVolumeClaim") and any(map(is_workload, owners_of(obj))):
            return True
        if self._recorder.sees_requests:
            return True
        sets = (each for each in objects if each["kind"] == "StatefulSet" and not is_custom(each))
        return kind == "PersistentVolumeClaim" and any(re.search(rf"-{name_of(each)}-\d+$", name) for each in sets)
