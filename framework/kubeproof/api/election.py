"""Leader election on a Lease."""

import contextlib
import threading
from collections.abc import Callable

from kubeproof.api.client import Client
from kubeproof.api.objects import reference
from kubeproof.errors import KubeproofError


class Election:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity

    def start(self, on_elected: Callable[[], None], on_lost: Callable[[], None]) -> None:
        """Try to become the leader, in the background. `on_lost` is also called if the election itself breaks."""
        from kubernetes import client
        from kubernetes.leaderelection import electionconfig, leaderelection
        from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

        lock = LeaseLock(self._name, self._namespace, self._identity)
        lock.api_instance = client.CoordinationV1Api(self._client.connection.library_client())
        config = electionconfig.Config(
            lock,
            lease_duration=15,
            renew_deadline=10,
            retry_period=2,
            onstarted_leading=on_elected,
            onstopped_leading=lambda: None,
        )

        def run() -> None:
            try:
                leaderelection.LeaderElection(config).run()
            finally:
                on_lost()

        threading.Thread(target=run, name="election", daemon=True).start()

    def release(self) -> None:
        """Give the lease up just before exiting, so that a successor need not wait for it to expire."""
        lease = reference("coordination.k8s.io/v1", "Lease", self._name, self._namespace)
        holder = "/spec/holderIdentity"
        with contextlib.suppress(KubeproofError):  # Someone else holds it, or it will expire anyway.
            self._client.patch(
                lease, [{"op": "test", "path": holder, "value": self._identity}, {"op": "remove", "path": holder}]
            )
