"""Kubernetes' WatchList feature, which breaks ordinary watches when etcd is too old for it.

With the feature on, a watch that names no resourceVersion waits until the server's cache has caught up with etcd. The
cache of a quiet kind can do so only by asking etcd for its progress, which Kubernetes does not ask of an old one.
"""

import contextlib
import json

import urllib3

from kubeproof.api import ApiError, Client, dig
from kubeproof.system.binaries import Version
from kubeproof.system.console import say

GATE_OFF = "WatchList=false"
BROKEN_WATCHES = (
    "this cluster has WatchList on and an etcd that is too old for it, so watches that name no resourceVersion may "
    "fail: a sound operator can look broken, and a broken one idle. "
    f"Use etcd 3.5.13 or later, or start kube-apiserver with --feature-gates={GATE_OFF}"
)
_PROBE = {
    "watch": "true",
    "sendInitialEvents": "true",
    "allowWatchBookmarks": "true",
    "resourceVersionMatch": "NotOlderThan",
    "resourceVersion": "0",
    "fieldSelector": "metadata.name=kubeproof-probe",
    "timeoutSeconds": 2,
}
_ETCD_FEATURE = "RequestWatchProgress"


def must_be_off(kubernetes: Version, etcd: Version) -> bool:
    """Before 1.32 it is off by default, or unknown."""
    return kubernetes >= (1, 32) and (etcd < (3, 4, 31) or (3, 5) <= etcd < (3, 5, 13))


def has_broken_watches(client: Client) -> bool:
    """One read, answered at once: such a server refuses a streamed list, and names what its etcd lacks."""
    try:
        events = client.stream("/api/v1/nodes", what="watch nodes", query=_PROBE, read_seconds=30)
        with contextlib.closing(events):
            return _ETCD_FEATURE in dig(json.loads(next(iter(events), b"{}")), "object", "message", default="")
    except ApiError as error:  # Usually 422, as the feature is off.
        return _ETCD_FEATURE in error.message
    except (urllib3.exceptions.HTTPError, ValueError):  # A broken connection shows in what the run does next.
        return False


def warn_of_broken_watches(client: Client) -> None:
    if has_broken_watches(client):
        say(f"warning: {BROKEN_WATCHES}")
