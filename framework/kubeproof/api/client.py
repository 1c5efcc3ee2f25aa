"""The verbs of the Kubernetes API, on plain dicts of any kind."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Self, TypeAlias

import urllib3

from kubeproof.api.connection import Connection
from kubeproof.api.discovery import Discovery, Resource
from kubeproof.api.errors import Conflict, NotFound
from kubeproof.api.objects import Object, describe, dig, name_of, namespace_of
from kubeproof.errors import BadInput, ClusterError

Propagation: TypeAlias = Literal["Background", "Foreground", "Orphan"]
Objects: TypeAlias = list[Object]
Patch: TypeAlias = Object | list[Object]

PAGE_SIZE = 500
_CONFLICT_ATTEMPTS = 50
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_STRICT = {"fieldValidation": "Strict"}  # Otherwise the server drops a misspelt field with only a warning.


class Client:
    def __init__(self, connection: Connection, user_agent: str = "kubeproof") -> None:
        self.connection = connection
        self._user_agent = user_agent
        self.around_writes: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Entered with the path of each request that is not a read."""
        self.on_sent: Callable[[str, object, Object | None], None] | None = None
        """Given the path and body of each request before it is sent, and the object that a patch is for."""
        self.on_received: Callable[[Object], None] | None = None
        self.discovery = Discovery(lambda path, accept: self.call("GET", path, what=f"read {path}", accept=accept))

    def named(self, user_agent: str) -> Self:
        """The same connection under another name in the server's audit log."""
        twin = copy.copy(self)
        twin._user_agent = user_agent
        return twin

    def resource(self, kind: str | Object | Resource) -> Resource:
        if isinstance(kind, Resource):
            return kind
        return self.discovery.find(kind if isinstance(kind, str) else f"{kind['apiVersion']}/{kind['kind']}")

    def get(self, obj: Object) -> Object:
        """The current state of whatever now has this object's name."""
        return self.call("GET", self.path_of(obj), what=f"get {describe(obj)}")

    def find(self, obj: Object) -> Object | None:
        try:
            return self.get(obj)
        except NotFound:
            return None

    def list(
        self, kind: str | Resource, namespace: str | None = None, labels: str | None = None, fields: str | None = None
    ) -> Objects:
        return self.snapshot(kind, namespace, labels, fields)[0]

    def list_metadata(self, kind: str | Resource, namespace: str | None = None, labels: str | None = None) -> Objects:
        """The objects without their contents, which the server then does not send."""
        return self.snapshot(kind, namespace, labels, accept=_ONLY_METADATA)[0]

    def snapshot(
        self,
        kind: str | Resource,
        namespace: str | None = None,
        labels: str | None = None,
        fields: str | None = None,
        accept: str = "application/json",
    ) -> tuple[Objects, str]:
        """A consistent list, read in pages, and the version from which to watch it."""
        resource = self.resource(kind)
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": PAGE_SIZE}
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        items: Objects = []
        while True:
            page = self.call(
                "GET", resource.path(namespace), what=f"list {resource.plural}", query=query, accept=accept
            )
            items += [identity | item | identity for item in page.get("items") or []]
            if not page["metadata"].get("continue"):
                return items, page["metadata"].get("resourceVersion", "")
            query["continue"] = page["metadata"]["continue"]

    def create(self, obj: Object, *, dry_run: bool = False, strict: bool = True, manager: str | None = None) -> Object:
        query = {**(_STRICT if strict else {}), "dryRun": "All" if dry_run else None, "fieldManager": manager}
        path = self.resource(obj).path(namespace_of(obj))
        return self.call("POST", path, what=f"create {describe(obj)}", query=query, body=obj)

    def replace(self, obj: Object, subresource: str | None = None) -> Object:
        return self.call("PUT", self.path_of(obj, subresource), what=f"update {describe(obj)}", query=_STRICT, body=obj)

    def patch(self, obj: Object, patch: Patch, subresource: str | None = None) -> Object:
        """Apply a merge patch (a dict) or a JSON patch (a list)."""
        content_type = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        path, what = self.path_of(obj, subresource), f"patch {describe(obj)}"
        return self.call("PATCH", path, what=what, query=_STRICT, body=patch, content_type=content_type, patched=obj)

    def apply(self, obj: Object, manager: str = "kubeproof", *, force: bool = True, strict: bool = False) -> Object:
        """Create or overwrite, by server-side apply."""
        return self.call(
            "PATCH",
            self.path_of(obj),
            what=f"apply {describe(obj)}",
            query={"fieldManager": manager, "force": "true" if force else None, **(_STRICT if strict else {})},
            body=obj,
            content_type="application/apply-patch+yaml",
        )

    def update(self, obj: Object, change: Callable[[Object], object], subresource: str | None = None) -> Object:
        """Let `change` edit a fresh copy in place and write it back, again from the start on each conflict."""
        attempt = 0
        while True:
            current = self.get(obj)
            if dig(obj, "metadata", "uid") not in (None, current["metadata"]["uid"]):
                raise NotFound(f"update {describe(obj)}", 404, "NotFound", "another object has taken its name")
            change(current)
            try:
                return self.replace(current, subresource)
            except Conflict:
                attempt += 1
                if attempt == _CONFLICT_ATTEMPTS:
                    raise

    def delete(self, obj: Object, *, propagation: Propagation = "Background", force: bool = False) -> Object | None:
        """Delete this very object, never a namesake. Returns it if it lingers, and None if it is gone."""
        options: Object = {"propagationPolicy": propagation}
        if force:
            options["gracePeriodSeconds"] = 0
        if uid := dig(obj, "metadata", "uid"):
            options["preconditions"] = {"uid": uid}
        try:
            answer = self.call("DELETE", self.path_of(obj), what=f"delete {describe(obj)}", body=options)
        except NotFound:
            return None
        except Conflict as conflict:
            if "UID" in conflict.message:
                return None
            return self.find(obj)  # A namespace that is already terminating answers with a conflict.
        held = dig(answer, "metadata", "finalizers") or dig(answer, "metadata", "deletionGracePeriodSeconds")
        return answer if held or answer.get("kind") == "Namespace" else None

    def logs(self, pod: Object, **options: object) -> Iterator[bytes]:
        """The lines of a container's log; the options are the API's own."""
        response = self.stream(self.path_of(pod, "log"), what=f"read the log of {describe(pod)}", query=options)
        try:
            yield from response
        except urllib3.exceptions.HTTPError:
            return  # The container, or its node, went away: the log ends here.
        finally:
            response.close()

    def stream(
        self, path: str, *, what: str, query: Mapping[str, object], read_seconds: float | None = None
    ) -> urllib3.BaseHTTPResponse:
        timeout = urllib3.Timeout(connect=5, read=read_seconds)
        headers = {"User-Agent": self._user_agent, "Accept": "application/json, */*"}
        return self.connection.send("GET", path, what=what, headers=headers, query=query, stream=True, timeout=timeout)

    def call(
        self,
        method: str,
        path: str,
        *,
        what: str,
        query: Mapping[str, object] | None = None,
        body: object = None,
        content_type: str = "application/json",
        accept: str = "application/json",
        patched: Object | None = None,
    ) -> dict[str, Any]:
        answer = self.request(method, path, what, query, body, content_type, accept, patched)
        if not isinstance(answer, dict):
            raise ClusterError(f"{self.connection.server} did not answer with an object when asked to {what}")
        return answer

    def request(
        self,
        method: str,
        path: str,
        what: str,
        query: Mapping[str, object] | None,
        body: object,
        content_type: str,
        accept: str,
        patched: Object | None,
    ) -> Any:
        """The answer's JSON, or else its text."""
        if (on_sent := self.on_sent) and body is not None:
            on_sent(path, body, patched)
        headers = {"User-Agent": self._user_agent, "Accept": accept, "Content-Type": content_type}
        with nullcontext() if method == "GET" else self.around_writes(path):
            response = self.connection.send(method, path, what=what, headers=headers, query=query, body=body)
        if "json" not in response.headers.get("Content-Type", ""):
            return response.data.decode(errors="replace")
        answer = json.loads(response.data)
        if (on_received := self.on_received) and isinstance(answer, dict):
            on_received(answer)
        return answer

    def path_of(self, obj: Object, subresource: str | None = None) -> str:
        if not dig(obj, "metadata", "name"):  # The path would be the whole collection's.
            raise BadInput(f"this {obj.get('kind')} has no metadata.name")
        return self.resource(obj).path(namespace_of(obj), name_of(obj), subresource)
