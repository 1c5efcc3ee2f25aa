"""Showing the operator the cluster as it was, as an API server does whose cache lags."""

import asyncio
import time

from kubeproof.faults.request import Request


class OlderView:
    """Only a list with resourceVersion=0 allows that. A watch from there on is kept waiting for some seconds."""

    def __init__(self) -> None:
        self._version: str | None = None
        self._group: str | None = None
        self._seconds = 0.0
        self._lists = 0
        self._until = 0.0

    def begin(self, version: str, seconds: float, group: str | None = None) -> None:
        """With an API group, only its kinds lag."""
        self._version, self._seconds, self._group, self._lists = version, seconds, group, 0

    def end(self) -> int:
        """Returns how many lists it has answered."""
        self._version = None
        return self._lists

    async def query_for(self, request: Request) -> dict[str, str] | None:
        """The query to send in place of the request's own, if any."""
        version, asked = self._version, request.query.get("resourceVersion")
        if self._group not in (None, request.group):
            return None
        if version and request.verb == "list" and asked == "0":
            self._lists += 1
            self._until = time.time() + self._seconds
            kept = {key: value for key, value in request.query.items() if key != "limit"}  # A cache ignores it too.
            return kept | {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        while version and request.verb == "watch" and asked == version and time.time() < self._until:
            await asyncio.sleep(self._until - time.time())
        return None
