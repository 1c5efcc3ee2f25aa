"""What a request asks for, read from its method and URL as the API server would. Its body stays opaque."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl

from kubeproof.faults.fault import WRITES
from kubeproof_reports.results import with_group

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
# Written by the clock or at best effort, or answered and never stored.
_INCIDENTAL = ("events", "events.events.k8s.io", "leases.coordination.k8s.io", "serviceaccounts/token")
_REVIEWING_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
_OLD_WATCH_PATH = re.compile(r"^(/api/[^/]+|/apis/[^/]+/[^/]+)/watch(?=/)")


@dataclass(frozen=True)
class Request:
    verb: str
    resource: str
    """Such as pods or pods/status; the path, for a request that is about no resource."""
    group: str
    """Empty for the core group, and for a request that is about no resource."""
    path: str
    object_path: str | None
    query: dict[str, str]
    body: bytes
    is_work: bool
    """A write that is part of the operator's work, unlike an event, a lease, a review or a dry run."""

    @classmethod
    def of(cls, method: str, target: str, body: bytes = b"") -> Self:
        path, _, query_text = target.partition("?")
        query, parts = dict(parse_qsl(query_text)), path.strip("/").split("/")
        start = {"api": 2, "apis": 3}.get(parts[0], len(parts))
        if start >= len(parts):
            return cls(method.lower(), path, "", path, None, query, body, is_work=False)
        verb = _VERBS.get(method, "get")
        if parts[start] == "watch" and parts[start + 1 :]:
            verb, start = "watch", start + 1
        if parts[start] == "namespaces" and parts[start + 2 : start + 3] not in ([], ["status"], ["finalize"]):
            start += 2
        plural, *rest = parts[start:]
        if not rest and verb == "get":
            # As in the server, `?watch` with no value is true.
            is_watch = _is_true(dict(parse_qsl(query_text, keep_blank_values=True)).get("watch"))
            verb = "watch" if is_watch else "list"
        elif not rest and verb == "delete":
            verb = "deletecollection"
        resource, group = "/".join([plural, *rest[1:2]]), parts[1] if parts[0] == "apis" else ""
        is_incidental = with_group(resource, group) in _INCIDENTAL or group in _REVIEWING_GROUPS or "dryRun" in query
        object_path = "/" + "/".join(parts[: start + 2]) if rest else None
        return cls(verb, resource, group, path, object_path, query, body, verb in WRITES and not is_incidental)

    @property
    def plural(self) -> str:
        return self.resource.partition("/")[0]

    @property
    def is_conditional(self) -> bool:
        """Whether another writer could really make it fail with a conflict."""
        return self.verb == "update" or (self.verb in ("patch", "delete") and b'"resourceVersion"' in self.body)

    @property
    def scope(self) -> tuple[str, str | None, str | None]:
        """What a watch has in common with the list before it and the watch that resumes it."""
        path, fields = self.path.rstrip("/"), self.query.get("fieldSelector")
        if self.object_path == path:
            path, _, name = path.rpartition("/")
            fields = f"metadata.name={name}"
        return _OLD_WATCH_PATH.sub(r"\1", path), self.query.get("labelSelector"), fields

    @property
    def is_streamed_list(self) -> bool:
        """A WatchList request, which takes the place of a list and the watch after it."""
        return self.verb == "watch" and _is_true(self.query.get("sendInitialEvents"))

    @property
    def resumes(self) -> bool:
        return self.verb == "watch" and self.query.get("resourceVersion", "0") != "0" and not self.is_streamed_list


def _is_true(parameter: str | None) -> bool:
    return parameter is not None and parameter.lower() not in ("0", "false")
