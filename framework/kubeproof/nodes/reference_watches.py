"""Reading what pods refer to. As a real kubelet does, it watches single objects, and never lists all Secrets."""

import threading
from collections.abc import Callable

from kubeproof.api import Client, Forbidden, Watch
from kubeproof.api.cache import Key
from kubeproof.nodes.references import Reference


class ReferenceWatches:
    def __init__(self, client: Client, retry: Callable[[Key], None]) -> None:
        self._client = client
        self._retry = retry
        self._lock = threading.Lock()
        self._watches: dict[tuple[str, str, str], tuple[Watch, set[Key]]] = {}

    def problem(self, pod: Key, reference: Reference) -> str | None:
        """If there is one, the pod is retried whenever that object changes, until `forget`."""
        if not reference.name:
            return reference.problem_with(None)
        try:
            if reference.problem_with(self._client.find(reference.target)) is None:
                return None
            self.follow(pod, reference)
            return reference.problem_with(self._client.find(reference.target))  # It may have changed meanwhile.
        except Forbidden as error:
            return f"kubeproof's credentials cannot tell whether this pod may start: {error}"

    def forget(self, pod: Key) -> None:
        with self._lock:
            for target, (watch, pods) in list(self._watches.items()):
                pods.discard(pod)
                if not pods:
                    watch.stop()
                    del self._watches[target]

    def stop(self) -> None:
        with self._lock:
            while self._watches:
                self._watches.popitem()[1][0].stop()

    def follow(self, pod: Key, reference: Reference) -> None:
        target, pods = (reference.kind, reference.namespace, reference.name), set[Key]()

        def changed(_: object) -> None:
            for each in pods.copy():
                self._retry(each)

        name = reference.name.replace("\\", r"\\").replace(",", r"\,").replace("=", r"\=")
        kind, fields = f"v1/{reference.kind}", f"metadata.name={name}"
        with self._lock:
            if target not in self._watches:
                watch = Watch(self._client, kind, changed, namespace=reference.namespace, fields=fields)
                self._watches[target] = watch.start(), pods
            self._watches[target][1].add(pod)
