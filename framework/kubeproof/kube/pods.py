"""Telling pods on simulated nodes what to do. Each method waits for the pod to be bound, and returns it."""

from collections.abc import Callable

from kubeproof import labels
from kubeproof.api import Object, describe, dig, is_terminating, labels_of
from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations
from kubeproof.nodes import pod_status

__tracebackhide__ = True  # A failure shows the spec's line.


class Pods:
    def __init__(self, kube: Expectations, context: SpecContext) -> None:
        self._kube = kube
        self._context = context
        self._simulated: set[str] = set()

    def ready(self, pod: Object) -> Object:
        """It runs, and is Ready."""
        return self._act(pod, lambda fresh: pod_status.set_ready(fresh, True))

    def unready(self, pod: Object) -> Object:
        """It runs, and is not Ready."""
        return self._act(pod, lambda fresh: pod_status.set_ready(fresh, False))

    def succeed(self, pod: Object) -> Object:
        """Its containers exit with 0."""
        if dig(pod, "spec", "restartPolicy") == "Always":
            raise BadInput(f"{describe(pod)} has restartPolicy Always, so it can never succeed")
        return self._act(pod, lambda fresh: pod_status.finish(fresh, 0))

    def fail(self, pod: Object, exit_code: int = 1, *, reason: str | None = None) -> Object:
        """It fails for good, whatever its restart policy, as on an eviction."""
        if exit_code == 0:
            raise BadInput("a pod cannot fail with exit code 0")
        return self._act(pod, lambda fresh: pod_status.finish(fresh, exit_code, reason))

    def crash(self, pod: Object, times: int = 1, *, container: str | None = None, exit_code: int = 1) -> Object:
        """A container, the first by default, exits and is restarted."""

        def crash(fresh: Object) -> None:
            name = container or fresh["spec"]["containers"][0]["name"]
            if name not in [status["name"] for status in pod_status.container_statuses(fresh)]:
                raise BadInput(f"{describe(fresh)} has no container {name}")
            if not pod_status.restarts_after(fresh, name, exit_code):
                raise BadInput(f"by its restartPolicy, {describe(fresh)} would not restart {name}; use `fail`")
            for _ in range(times):
                pod_status.end_container(fresh, name, exit_code)
                pod_status.restart_container(fresh, name)

        return self._act(pod, crash)

    def _act(self, pod: Object, change: Callable[[Object], None]) -> Object:
        if not _bound_to_a_node(pod):
            pod = self._kube.eventually(pod, timeout="pod_start").satisfies(_bound_to_a_node)
        self._refuse_real_node(pod)

        def act(fresh: Object) -> None:
            if pod_status.is_finished(fresh):
                seen = f"it has already {fresh['status']['phase'].lower()}"
                details = [f"{seen}, on being deleted" if is_terminating(fresh) else seen]
                headline = f"Expected {describe(fresh)} to be unfinished:"
                raise ExpectationFailed(headline, details, "It cannot be told what to do.")
            if not pod_status.has_started(fresh):
                pod_status.start(fresh)
            change(fresh)

        return self._kube.update_status(pod, act)

    def _refuse_real_node(self, pod: Object) -> None:
        name = pod["spec"]["nodeName"]
        if name not in self._simulated:
            if labels.SIMULATOR not in labels_of(self._kube.get("v1/Node", name)):
                raise BadInput(f"{describe(pod)} is on the real node {name}, whose kubelet alone writes its status")
            self._simulated.add(name)


def _bound_to_a_node(pod: Object) -> bool:
    return bool(dig(pod, "spec", "nodeName"))
