"""Creating, reading, changing and deleting objects on a spec's behalf."""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, overload

from kubeproof.api import (
    AlreadyExists,
    Object,
    describe,
    dig,
    labels_of,
    name_of,
    namespace_of,
    reference,
    uid_of,
    with_labels,
)
from kubeproof.api.client import Objects, Patch, Propagation
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.api.documents import manifests_in, parse_documents, read_manifests
from kubeproof.errors import BadInput
from kubeproof.expect.history import mark_of
from kubeproof.expect.subjects import Selection
from kubeproof.kube.context import SpecContext


class ObjectVerbs:
    """A kind is written "Pod", or with its API version "apps/v1/Deployment"."""

    def __init__(self, context: SpecContext) -> None:
        self._context = context
        self._client = context.client
        self._history = context.history
        self.namespace = context.namespace
        """The spec's own namespace, where objects go unless they name another."""

    @overload
    def create(self, source: Mapping[str, Any], *, dry_run: bool = False) -> Object: ...
    @overload
    def create(self, source: str | os.PathLike[str], *, dry_run: bool = False) -> Any: ...
    def create(self, source: Mapping[str, Any] | str | os.PathLike[str], *, dry_run: bool = False) -> Any:
        """Create from a dict, YAML text or a path, and return the server's object; a list, if there are several."""
        __tracebackhide__ = True
        created = [self._create(manifest, dry_run) for manifest in self._manifests(source)]
        return created[0] if len(created) == 1 else created

    def create_namespace(self) -> str:
        """One more namespace for this spec, ready for pods."""
        made = len(self._context.namespaces)
        name = f"{self.namespace}-{made + 1}" if made else self.namespace
        self._context.created.append(
            self._client.create(with_labels(reference("v1", "Namespace", name), self._context.labels))
        )
        with contextlib.suppress(AlreadyExists):  # No pod is admitted without it, and its controller may be slow.
            self._client.create(reference("v1", "ServiceAccount", "default", name))
        return name

    def get(self, what: Object | str, name: str | None = None, *, namespace: str | None = None) -> Object:
        """The current state of an object, or of a kind and a name."""
        __tracebackhide__ = True
        if isinstance(what, str):
            resource = self._client.resource(what)
            what = reference(resource.api_version, resource.kind, name or "", namespace)
        return self._noted(self._client.get(self._placed(what)))

    def select(
        self,
        kind: str,
        *,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        owner: Object | None = None,
        namespace: str | None = None,
    ) -> Selection:
        """Objects to list or to check, whichever they are at each moment. Their history is recorded from now on."""
        __tracebackhide__ = True
        resource = self._client.resource(kind)
        namespace = namespace or (owner and namespace_of(owner)) or self.namespace
        selection = Selection(resource, namespace if resource.namespaced else None, f"the {resource.plural}")
        if name is not None:
            selection = selection.where(lambda obj: name_of(obj) == name, f"named {name}")
        if labels:
            shown = ",".join(f"{key}={value}" for key, value in labels.items())
            selection = selection.where(lambda obj: labels.items() <= labels_of(obj).items(), f"with {shown}")
        if owner is not None:
            owned = {"metadata": {"ownerReferences": [{"uid": uid_of(owner)}]}}
            selection = selection.where(owned, f"of {describe(owner)}")
        if "watch" in resource.verbs:
            self._history.stream(resource, selection.namespace)
        return selection

    def list(
        self, what: Selection | str, *, labels: Mapping[str, str] | None = None, namespace: str | None = None
    ) -> Objects:
        """What the server holds now of a kind or a selection."""
        __tracebackhide__ = True
        selection = self.select(what, namespace=namespace) if isinstance(what, str) else what
        found = self._client.list(selection.resource, selection.namespace)
        wanted = (labels or {}).items()
        return [self._noted(obj) for obj in found if selection.includes(obj) and wanted <= labels_of(obj).items()]

    def patch(self, obj: Object, patch: Patch) -> Object:
        """Apply a merge patch (a dict, in which None removes a field) or a JSON patch (a list)."""
        __tracebackhide__ = True
        if obj.get("kind") == "Secret" and isinstance(patch, dict):
            self._context.secrets.append(patch)
        return self._write(obj, lambda placed: self._client.patch(placed, patch))

    def patch_status(self, obj: Object, status: Object) -> Object:
        """Merge these fields into the object's status."""
        __tracebackhide__ = True
        return self._write(obj, lambda placed: self._client.patch(placed, {"status": status}, "status"))

    def update(self, obj: Object, change: Callable[[Object], object]) -> Object:
        """Let `change` edit a fresh copy in place and write it back; on a conflict it is called again."""
        __tracebackhide__ = True
        return self._write(obj, lambda placed: self._client.update(placed, change))

    def update_status(self, obj: Object, change: Callable[[Object], object]) -> Object:
        """As `update`, through the status subresource. `change` is given the whole object."""
        __tracebackhide__ = True
        return self._write(obj, lambda placed: self._client.update(placed, change, "status"))

    def delete(self, obj: Object, *, propagation: Propagation = "Background", force: bool = False) -> None:
        """Delete without waiting; `force` skips a pod's grace period. It is no error if the object is gone."""
        __tracebackhide__ = True
        obj = self._placed(obj)
        with self._history.writing(self._client.resource(obj), namespace_of(obj)) as marks:
            current = self._client.find(obj)
            if current and dig(obj, "metadata", "uid") in (None, uid_of(current)):
                self._context.deleted.setdefault(uid_of(current), time.time())
                lingering = self._client.delete(current, propagation=propagation, force=force)
                marks.append(mark_of(lingering or current, deleted=lingering is None))

    def _manifests(self, source: Mapping[str, Any] | str | os.PathLike[str]) -> Objects:
        if isinstance(source, Mapping):
            return [*manifests_in([copy.deepcopy(dict(source))], "the manifest")]
        if isinstance(source, str) and ("\n" in source or source.startswith("{")):
            if manifests := [*manifests_in(parse_documents(source.encode(), "the manifest"), "the manifest")]:
                return manifests
            raise BadInput("the manifest holds no objects")
        if not isinstance(source, str | os.PathLike):
            raise BadInput(f"expected a dict, YAML text or a path, not a {type(source).__name__}")
        candidates = dict.fromkeys([self._context.folder / source, Path(source).absolute()])
        for path in candidates:
            if path.exists():
                return read_manifests(path)
        raise BadInput(f"no such manifest: {' or '.join(map(str, candidates))}")

    def _create(self, manifest: Object, dry_run: bool) -> Object:
        __tracebackhide__ = True
        manifest = self._noted(with_labels(self._placed(manifest), self._context.labels))
        if dry_run:
            return self._client.create(manifest, dry_run=True)
        if namespace_of(manifest):  # Whatever this object causes to happen to pods belongs in the timeline.
            self._history.stream(self._client.resource("v1/Pod"), namespace_of(manifest))
        created = self._write(manifest, self._client.create)
        if dig(created, "metadata", "uid"):
            self._context.created.append(copy.deepcopy(created))
        if is_definition(created):
            await_served(self._client, created, self._history.timeouts.seconds("reaction"))
        return created

    def _write(self, obj: Object, request: Callable[[Object], Object]) -> Object:
        __tracebackhide__ = True
        placed = self._placed(obj)
        with self._history.writing(self._client.resource(placed), namespace_of(placed)) as marks:
            written = self._noted(request(placed))
            if dig(written, "metadata", "uid"):  # A review, such as a TokenReview, is answered and not stored.
                marks.append(mark_of(written))
        return written

    def _placed(self, obj: Object) -> Object:
        metadata = {key: value for key, value in dig(obj, "metadata", default={}).items() if key != "namespace"}
        if self._client.resource(obj).namespaced:
            metadata["namespace"] = dig(obj, "metadata", "namespace") or self.namespace
        return {**obj, "metadata": metadata}

    def _noted(self, obj: Object) -> Object:
        if obj.get("kind") == "Secret":
            self._context.secrets.append(obj)
        return obj
