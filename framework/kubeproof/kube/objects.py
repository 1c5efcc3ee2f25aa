"""Creating, reading, changing and deleting objects on a spec's behalf."""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, overload

from kubeproof.api import AlreadyExists, Object, describe, dig, namespace_of, reference, uid_of, with_labels
from kubeproof.api.client import Objects, Patch, Propagation
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.api.documents import manifests_in, parse_documents, read_manifests
from kubeproof.errors import BadInput
from kubeproof.expect.history import mark_of
from kubeproof.expect.matching import without_exactly
from kubeproof.expect.subjects import Filter, Selection
from kubeproof.expect.subsets import why_unmatchable
from kubeproof.kube import changes, selections
from kubeproof.kube.context import SpecContext

__tracebackhide__ = True  # A failure shows the spec's line.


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
        created = [self._create(manifest, dry_run) for manifest in self._manifests(source)]
        return created[0] if len(created) == 1 else created

    def create_namespace(self) -> str:
        """One more namespace for this spec, ready for pods."""
        made = len(self._context.namespaces)
        name = f"{self.namespace}-{made + 1}" if made else self.namespace
        namespace = self._client.create(with_labels(reference("v1", "Namespace", name), self._context.labels))
        self._context.created.append(namespace)
        with contextlib.suppress(AlreadyExists):  # No pod is admitted without it, and its controller may be slow.
            self._client.create(reference("v1", "ServiceAccount", "default", name))
        return name

    def get(self, what: Object | str, name: str | None = None, *, namespace: str | None = None) -> Object:
        """The current state of an object, or of a kind and a name."""
        if isinstance(what, str):
            kind = selections.of_kind(self._history, what, namespace or self.namespace)
            kind.refuse_mistakes()
            what = reference(kind.resource.api_version, kind.resource.kind, name or "", namespace)
        _refuse_contradiction("name", name, dig(what, "metadata", "name"))
        _refuse_contradiction("namespace", namespace, namespace_of(what))
        return self._client.get(self._placed(what, namespace))

    def select(
        self,
        kind: str,
        *,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        owner: Object | None = None,
        ancestor: Object | None = None,
        namespace: str | None = None,
    ) -> Selection:
        """Objects to list or to check, whichever they are at each moment. Their history is recorded from now on.

        `owner` selects an object's own children, and `ancestor` all that descend from it, such as a Deployment's pods.
        """
        namespace = namespace or dig(owner or ancestor, "metadata", "namespace") or self.namespace
        selection = selections.of_kind(self._history, kind, namespace)
        if name is not None:
            selection = selections.named(selection, name)
        if labels:
            selection = selections.labelled(selection, labels)
            selections.refuse_illegal_labels(labels)
        if owner is not None:
            selection = selections.owned(selection, self._history, owner)
        if ancestor is not None:
            selection = selections.descended(selection, self._history, ancestor)
        if "watch" in selection.resource.verbs:
            self._history.stream(selection.resource, selection.namespace)
        return selection

    def list(
        self, what: Selection | str, *, labels: Mapping[str, str] | None = None, namespace: str | None = None
    ) -> Objects:
        """What the server holds now of a kind or a selection."""
        selection = what if isinstance(what, Selection) else self.select(what, namespace=namespace)
        _refuse_contradiction("namespace", namespace, selection.namespace)
        self._refuse_unmatchable(selection, *selection.filters)
        if labels:
            selection = selections.labelled(selection, labels)
        found = [obj for obj in self._client.list(selection.resource, selection.namespace) if selection.includes(obj)]
        selection.refuse_mistakes()
        return found

    def patch(self, obj: Object, patch: Patch) -> Object:
        """Apply a merge patch (a dict, in which None removes a field) or a JSON patch (a list)."""
        self._refuse_dropped(obj, changes.patched_fields(patch), through_status=False)
        return self._write(obj, lambda placed: self._client.patch(placed, patch))

    def patch_status(self, obj: Object, status: Object) -> Object:
        """Merge these fields into the object's status."""
        return self._write(obj, lambda placed: self._client.patch(placed, {"status": status}, "status"))

    def update(self, obj: Object, change: Callable[[Object], object]) -> Object:
        """Let `change` edit a fresh copy in place, or return a new one. On a conflict it is called again."""
        return self._update(obj, change, None)

    def update_status(self, obj: Object, change: Callable[[Object], object]) -> Object:
        """As `update`, through the status subresource. `change` is given the whole object."""
        return self._update(obj, change, "status")

    def delete(self, obj: Object, *, propagation: Propagation = "Background", force: bool = False) -> None:
        """Delete without waiting; `force` skips a pod's grace period. It is no error if the object is gone."""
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
        manifest = with_labels(self._placed(manifest), self._context.labels)
        if dry_run:
            return self._client.create(manifest, dry_run=True)
        return self._write_new(manifest, self._client.create)

    def _write_new(self, manifest: Object, request: Callable[[Object], Object]) -> Object:
        if namespace_of(manifest):  # Whatever this object causes to happen to pods belongs in the timeline.
            self._history.stream(self._client.resource("v1/Pod"), namespace_of(manifest))
        created = self._write(manifest, request)
        if dig(created, "metadata", "uid"):
            self._context.created.append(copy.deepcopy(created))
        if is_definition(created):
            await_served(self._client, created, self._history.timeouts.seconds("reaction"))
        return created

    def _update(self, obj: Object, change: Callable[[Object], object], subresource: str | None) -> Object:
        def edit(fresh: Object) -> None:
            self._refuse_dropped(obj, changes.edit(fresh, change), through_status=subresource is not None)

        return self._write(obj, lambda placed: self._client.update(placed, edit, subresource))

    def _refuse_dropped(self, obj: Object, fields: set[str], *, through_status: bool) -> None:
        """With a status subresource, each of the two ways to write ignores the other's fields."""
        if through_status and fields and not fields & {"status", "metadata"}:
            raise BadInput(f"a write of the status of {describe(obj)} cannot change its {min(fields)}; use update")
        is_only_status = not through_status and fields == {"status"}
        if is_only_status and self._client.discovery.has_status(self._client.resource(obj)):
            raise BadInput(f"the server would ignore this status of {describe(obj)}; use patch_status or update_status")

    def _refuse_unmatchable(self, selection: Selection, *filters: Filter | None) -> None:
        for filter_ in filters:
            if isinstance(filter_, Mapping) and selection.schema:
                self._note_wanted(selection, filter_)
                if problem := why_unmatchable(filter_, selection.schema):
                    kind = selection.resource.kind
                    raise BadInput(f"no {kind} can match this, so the check would prove nothing: {problem}")

    def _note_wanted(self, selection: Selection, subset: Mapping[str, Any] | None) -> None:
        """A failure shows it, and it may hold a secret that never reaches the server."""
        if subset:
            self._context.secrets.append({"kind": selection.resource.kind, **without_exactly(subset)})

    def _write(self, obj: Object, request: Callable[[Object], Object]) -> Object:
        placed = self._placed(obj)
        with self._history.writing(self._client.resource(placed), namespace_of(placed)) as marks:
            written = request(placed)
            if dig(written, "metadata", "uid"):  # A review, such as a TokenReview, is answered and not stored.
                marks.append(mark_of(written))
        return written

    def _placed(self, obj: Object, namespace: str | None = None) -> Object:
        metadata = {key: value for key, value in dig(obj, "metadata", default={}).items() if key != "namespace"}
        if self._client.resource(obj).namespaced:
            metadata["namespace"] = dig(obj, "metadata", "namespace") or namespace or self.namespace
        return {**obj, "metadata": metadata}


def _refuse_contradiction(argument: str, given: str | None, own: str | None) -> None:
    if given and own and given != own:
        raise BadInput(f"the {argument} {given} was given with something whose {argument} is {own}")
