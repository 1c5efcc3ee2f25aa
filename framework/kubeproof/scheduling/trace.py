"""What happened in each scheduling attempt, from the scheduler's log and from the calls that it made to us."""

import json
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.api import Object, dig

PodKey = tuple[str | None, str]
_NO_FIT = ("Unable to schedule pod", "Error scheduling pod")
# Most of a log at this level is the bodies of API requests, which are not worth parsing.
_OF_INTEREST = (b'"pod":{', b" event for node")


@dataclass
class Attempt:
    nodes: set[str]
    """All that the scheduler knew of."""
    survivors: list[str] = field(default_factory=list)
    """Of the built-in filters."""
    versions: dict[str, int] = field(default_factory=dict)
    """For the pod that lists nodes: the resourceVersion of each node in the scheduler's cache."""
    nominated: str | None = None
    verdicts: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By Python plugin and node."""
    feasible: list[str] = field(default_factory=list)
    """The survivors of every filter."""
    scores: defaultdict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    """By node and built-in plugin, weighted."""
    extender_scores: defaultdict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    """By node and extender's URL, as the extender gave them."""
    totals: dict[str, int] = field(default_factory=dict)
    failed_plugins: set[str] = field(default_factory=set)
    failure: str | None = None
    """The scheduler's words, if the pod got no node."""
    is_error: bool = False


class Trace:
    """The scheduler takes one pod at a time and does not buffer its log, so a call is part of the last attempt."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._offset = 0
        self._lock = threading.Lock()
        self._nodes: set[str] = set()
        self._attempts: defaultdict[PodKey, deque[Attempt]] = defaultdict(lambda: deque(maxlen=2))

    def attempts(self, pod: PodKey) -> list[Attempt]:
        """Its last two, of which the later may still be going on."""
        with self._lock, self._log.open("rb") as log:
            log.seek(self._offset)
            while (line := log.readline()).endswith(b"\n"):
                self._offset += len(line)
                if line.startswith(b"{") and any(mark in line for mark in _OF_INTEREST):
                    self._take(json.loads(line))
            return list(self._attempts[pod])

    def _take(self, entry: Object) -> None:
        message, node = entry.get("msg", ""), dig(entry, "node", "name") or entry.get("node", "")
        if message == "Add event for node":
            self._nodes.add(node)
        elif message == "Delete event for node":
            self._nodes.discard(node)
        attempts = self._attempts[dig(entry, "pod", "namespace"), dig(entry, "pod", "name")]
        if message == "Attempting to schedule pod":
            attempts.append(Attempt(set(self._nodes)))
        elif not attempts:
            return
        elif message == "Plugin scored node for pod":
            attempts[-1].scores[node][entry["plugin"]] = entry["score"]
        elif message == "Extender scored node for pod":
            attempts[-1].extender_scores[node][entry["extender"]] = entry["score"]
        elif message == "Calculated node's final score for pod":
            attempts[-1].totals[node] = entry["score"]
        elif message.startswith(_NO_FIT):
            attempts[-1].failure = entry.get("err") or message
            attempts[-1].is_error = message.startswith("Error")
