"""The steps that write to a copy."""

import time

from kubeproof.api import Object, is_terminating, name_of, namespace_of, owner_reference, reference, uid_of, version_of
from kubeproof.api.client import Propagation
from kubeproof.api.watch import ordinal
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.generation import contents
from kubeproof.check.kinds import is_custom
from kubeproof.check.patches import patched, replaced
from kubeproof.check.rule import NotJudged
from kubeproof.check.scenario import (
    Action,
    Add,
    Create,
    CreateBeside,
    Delete,
    DeleteAll,
    DeleteBeside,
    Edit,
    LabelNamespace,
    Supply,
    Tamper,
)
from kubeproof.check.state import NAMESPACE
from kubeproof.check.trace import Baseline
from kubeproof.errors import ClusterError


class Actions:
    def __init__(self, environment: Environment, copy: Copy, baseline: Baseline, waiter: Waiter) -> None:
        self._environment = environment
        self._client = environment.client
        self._copy = copy
        self._baseline = baseline
        self._waiter = waiter
        self._unseen: list[tuple[Object, bool]] = []

    def send(self, step: Action) -> None:
        """Raises the server's refusal."""
        copy, environment = self._copy, self._environment
        copy.touched = time.time()
        match step:
            case Create():
                environment.supplies.supply_classes([step.patch])
                if step.with_beside:
                    environment.create_beside(copy, self._baseline)
                environment.create_sample(copy, self._placed(patched(copy.sample.manifest, step.patch)))
            case CreateBeside():
                environment.create_beside(copy, self._baseline)
            case Add():
                self._add(step)
            case Supply():
                self._supply(step)
            case DeleteBeside():
                self._delete(self._require_beside(step.kind, step.name))
            case Edit():
                environment.supplies.supply_classes([step.patch])
                old = copy.sample.namespace
                patch = replaced(step.patch, old, copy.namespace, under="namespace") if old else step.patch
                copy.written = self._patch(copy.written, patch)
            case Tamper():
                self._patch(self._child(step.child), step.patch)
            case Delete():
                self._delete(self._child(step.child) if step.child else copy.written, step.propagation)
            case DeleteAll():
                self._delete_all(step)
            case LabelNamespace():
                self._client.patch(reference("v1", "Namespace", copy.namespace), {"metadata": {"labels": step.labels}})

    def await_record(self) -> None:
        """What was there before a write must not satisfy a rule."""

        def is_recorded(obj: Object, is_deletion: bool) -> bool:
            seen = self._copy.has_seen(obj)
            if seen is None or not is_deletion:
                return seen is not None and ordinal(version_of(seen)) >= ordinal(version_of(obj))
            return is_terminating(seen) or uid_of(obj) not in self._copy.objects

        unseen, self._unseen = self._unseen, []
        watched = [
            each for each in unseen if self._environment.recorder.sees(self._copy, self._client.resource(each[0]))
        ]
        seconds = self._environment.seconds("catch_up")
        if not self._waiter.at_most(lambda: all(is_recorded(*each) for each in watched), seconds):
            raise ClusterError("kubeproof's watches have not caught up with its own writes")

    def _placed(self, manifest: Object) -> Object:
        return self._environment.placed(self._copy, self._baseline, manifest)

    def _add(self, step: Add) -> None:
        metadata = step.manifest["metadata"] | {"name": name_of(step.manifest).replace(NAMESPACE, self._copy.namespace)}
        if step.is_dependent:
            metadata["ownerReferences"] = [owner_reference(self._copy.written) | {"controller": False}]
        manifest = self._placed(step.manifest | {"metadata": metadata})
        if not self._environment.recorder.sees(self._copy, kind := self._client.resource(manifest)):
            self._environment.recorder.watch(kind)
        self._unseen.append((self._environment.create(self._copy, manifest), False))

    def _supply(self, step: Supply) -> None:
        manifest = contents.manifest_of(step)
        if present := self._beside(step.kind, step.name):
            self._patch(present, {key: manifest[key] for key in ("data", "stringData") if key in manifest})
        else:
            self._add(Add(manifest=manifest))

    def _beside(self, kind: str, name: str) -> Object | None:
        """One that kubeproof has made for the copy, and has not seen go."""
        copy = self._copy
        made = (obj for obj in reversed(copy.made.copy().values()) if (obj["kind"], name_of(obj)) == (kind, name))
        return next((obj for obj in made if uid_of(obj) in copy.objects or not copy.has_seen(obj)), None)

    def _require_beside(self, kind: str, name: str) -> Object:
        if (present := self._beside(kind, name)) is None:
            raise NotJudged(f"the sample has no {kind}/{name} beside it")
        return present

    def _child(self, title: str) -> Object:
        if (child := self._copy.snapshot().state(self._baseline.masks).get((title, 0))) is None:
            raise NotJudged(f"a fresh copy of the sample has no {title}")
        return child.object

    def _require_own(self, obj: Object) -> None:
        if self._environment.facts.is_shared and not self._copy.is_proved_ours(obj):
            problem = f"{obj['kind']}/{name_of(obj)} cannot be proved to be the sample's"
            raise NotJudged(f"{problem}, so it is left alone; use a cluster that ends with the run")

    def _patch(self, obj: Object, patch: Object | list[Object]) -> Object:
        self._require_own(obj)
        # Never a namesake that has taken its place.
        if isinstance(patch, list):
            patch = [{"op": "test", "path": "/metadata/uid", "value": uid_of(obj)}, *patch]
        else:
            patch = patch | {"metadata": patch.get("metadata", {}) | {"uid": uid_of(obj)}}
        written = self._client.patch(obj, patch)
        written["metadata"].pop("managedFields", None)
        self._unseen.append((written, False))
        return written

    def _delete(self, obj: Object, propagation: Propagation = "Background") -> None:
        self._require_own(obj)
        self._client.delete(obj, propagation=propagation)
        self._unseen.append((obj, True))

    def _delete_all(self, step: DeleteAll) -> None:
        copy, now = self._copy, self._copy.snapshot()
        if step.what == "namespace":
            if not copy.has_own_namespace:
                raise NotJudged("the operator serves only one namespace, which is not kubeproof's to delete")
            self._client.delete(reference("v1", "Namespace", copy.namespace))
            return
        inside = (obj for obj in (*now.added, *now.children) if namespace_of(obj) == copy.namespace)
        groups = {"contents": [obj for obj in inside if not is_custom(obj)], "children": now.children, "pods": now.pods}
        for obj in groups[step.what]:
            if not is_terminating(obj):
                self._delete(obj)
