"""The one place that talks to an API server. Objects are plain dicts, as on the wire.

Internal: `__all__` here is what the harness and the bundled operator share.
"""

from kubeproof.api.cache import Cache
from kubeproof.api.client import Client
from kubeproof.api.connection import Connection
from kubeproof.api.discovery import Resource
from kubeproof.api.documents import read_documents
from kubeproof.api.election import Election
from kubeproof.api.errors import AlreadyExists, ApiError, Conflict, Forbidden, Gone, NotFound, UnknownKind, Unreachable
from kubeproof.api.objects import (
    Object,
    condition,
    controller_of,
    describe,
    dig,
    is_terminating,
    key_of,
    labels_of,
    name_of,
    namespace_of,
    owner_reference,
    parse_time,
    quantity,
    reference,
    timestamp,
    uid_of,
    version_of,
    with_labels,
)
from kubeproof.api.watch import Event, Watch
from kubeproof.api.workqueue import WorkQueue
from kubeproof.errors import KubeproofError

__all__ = [
    "AlreadyExists",
    "ApiError",
    "Cache",
    "Client",
    "Conflict",
    "Connection",
    "Election",
    "Event",
    "Forbidden",
    "Gone",
    "KubeproofError",
    "NotFound",
    "Object",
    "Resource",
    "UnknownKind",
    "Unreachable",
    "Watch",
    "WorkQueue",
    "condition",
    "controller_of",
    "describe",
    "dig",
    "is_terminating",
    "key_of",
    "labels_of",
    "name_of",
    "namespace_of",
    "owner_reference",
    "parse_time",
    "quantity",
    "read_documents",
    "reference",
    "timestamp",
    "uid_of",
    "version_of",
    "with_labels",
]
