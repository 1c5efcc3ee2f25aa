"""Server-side apply, subresources and raw requests."""

import copy
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, overload

from kubeproof.api import Object, UnknownKind, dig, labels_of, namespace_of, with_labels
from kubeproof.errors import BadInput
from kubeproof.kube.expectations import Expectations

__tracebackhide__ = True  # A failure shows the spec's line.

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Requests(Expectations):
    @overload
    def apply(self, source: Mapping[str, Any], *, manager: str = ..., force: bool = ...) -> Object: ...
    @overload
    def apply(self, source: str | os.PathLike[str], *, manager: str = ..., force: bool = ...) -> Any: ...
    def apply(
        self, source: Mapping[str, Any] | str | os.PathLike[str], *, manager: str = "kubeproof", force: bool = False
    ) -> Any:
        """As `create`, by server-side apply. With `force`, it takes over the fields that another manager owns."""
        applied = [self._apply(self._placed(manifest), manager, force) for manifest in self._manifests(source)]
        return applied[0] if len(applied) == 1 else applied

    def scale(self, obj: Object, replicas: int) -> Object:
        """Through the scale subresource, as kubectl and autoscalers do. Returns the object itself."""
        scale = {"spec": {"replicas": replicas}}
        self._write(obj, lambda placed: self._client.patch(placed, scale, "scale"))
        return self.get(obj)

    def request(
        self,
        method: str,
        what: Object | str,
        subresource: str | None = None,
        *,
        body: object = None,
        query: Mapping[str, object] | None = None,
        content_type: str | None = None,
    ) -> Any:
        """Send any request, to an object's subresource or to a path. Returns the answer's JSON, or else its text."""
        method, obj = method.upper(), None if isinstance(what, str) else self._placed(what)
        if method not in _METHODS:
            raise BadInput(f"the method is one of {', '.join(_METHODS)}, not {method!r}")
        path = self._client.path_of(obj) if obj else str(what)
        if not path.startswith("/") or "?" in path:
            raise BadInput(f"{path!r} is no path such as /apis/apps/v1; a query goes in query=")
        path += f"/{subresource}" if subresource else ""
        if method == "PATCH" and not content_type:
            content_type = f"application/{'json' if isinstance(body, list) else 'merge'}-patch+json"
        if method != "GET":
            query = {"fieldValidation": "Strict", **(query or {})}
            self._history.note_write()
        sent = (query, body, content_type or "application/json", "application/json, */*", obj)
        answer = self._client.request(method, path, f"{method} {path}", *sent)
        if method == "POST" and "dryRun" not in (query or {}) and self._is_created_at(path, answer):
            self._context.created.append(copy.deepcopy(answer))
        return answer

    def _apply(self, manifest: Object, manager: str, force: bool) -> Object:
        send = partial(self._client.apply, manager=manager, force=force, strict=True)
        if (current := self._client.find(manifest)) is None:
            return self._write_new(with_labels(manifest, self._context.labels), send)
        # What another party made gets no labels of ours, or it would be removed with the run.
        theirs = labels_of(current).items()
        owner = next((each for each in self._context.with_module if each.labels.items() <= theirs), None)
        return self._write(with_labels(manifest, owner.labels) if owner else manifest, send)

    def _is_created_at(self, path: str, answer: Any) -> bool:
        """A subresource's answer, such as a token, is no object to remove."""
        if not (dig(answer, "metadata", "uid") and dig(answer, "metadata", "resourceVersion")):
            return False
        try:
            return self._client.resource(answer).path(namespace_of(answer)) == path.rstrip("/")
        except UnknownKind:
            return False
