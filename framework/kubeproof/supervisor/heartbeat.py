"""A Lease for each live run, by which any machine can tell its objects from a dead run's."""

import contextlib
import threading
import time
from typing import Self

from kubeproof import labels
from kubeproof.api import Client, Object, dig, labels_of, parse_time, reference, timestamp
from kubeproof.errors import KubeproofError

_NAMESPACE = "kube-node-lease"  # Every cluster has it, and the simulated kubelet writes there anyway.
_LIVE_RUN = "kubeproof.dev/live-run"
_OPERATOR = "kubeproof.dev/operator"
_RENEW_SECONDS = 10
_DURATION_SECONDS = 120  # Generous, since the reader's clock is not the writer's.


class Heartbeats:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._runs: dict[str, str] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._renew_all, name="heartbeats", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for run in list(self._runs):
            self.end(run)

    def begin(self, run: str, operator: str = "") -> None:
        with self._lock:
            if run not in self._runs:
                self._runs[run] = operator
                self._renew(run)

    def end(self, run: str) -> None:
        with self._lock, contextlib.suppress(KubeproofError):  # It expires by itself.
            if self._runs.pop(run, None) is not None:
                self._client.delete(_lease(run))

    def _renew_all(self) -> None:
        while not self._stopped.wait(_RENEW_SECONDS):
            with self._lock, contextlib.suppress(KubeproofError):
                for run in self._runs:
                    self._renew(run)

    def _renew(self, run: str) -> None:
        lease = _lease(run)
        lease["metadata"] |= {"labels": {_LIVE_RUN: run}, "annotations": {_OPERATOR: self._runs[run]}}
        spec = {"holderIdentity": run, "leaseDurationSeconds": _DURATION_SECONDS, "renewTime": timestamp(micro=True)}
        self._client.apply(lease | {"spec": spec})


def heartbeats(client: Client) -> dict[str, Object]:
    """Each run's Lease, live or not."""
    leases = client.list("coordination.k8s.io/v1/Lease", _NAMESPACE, labels=_LIVE_RUN)
    return {labels_of(lease)[_LIVE_RUN]: lease for lease in leases}


def is_beating(lease: Object) -> bool:
    return bool(parse_time(lease["spec"]["renewTime"]) + lease["spec"]["leaseDurationSeconds"] > time.time())


def operator_of(lease: Object) -> str:
    return str(dig(lease, "metadata", "annotations", _OPERATOR, default=""))


def run_of(obj: Object) -> str:
    return labels_of(obj).get(labels.RUN) or labels_of(obj)[_LIVE_RUN]


def _lease(run: str) -> Object:
    return reference("coordination.k8s.io/v1", "Lease", f"kubeproof-run-{run}", _NAMESPACE)
