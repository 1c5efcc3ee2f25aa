"""Telling simulated pods what to do, and reaching into real ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pytest

from kubeproof.api import Object, describe, dig, is_terminating
from kubeproof.clusters import containers
from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube import eviction
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations
from kubeproof.labels import RUNS_FOR_REAL
from kubeproof.nodes import pod_status, references
from kubeproof.nodes.container_status import REAL, has_run, state_of
from kubeproof.nodes.manifest import Host, is_simulated
from kubeproof.nodes.references import Reference
from kubeproof.runtime.operands import Scope

__tracebackhide__ = True  # A failure shows the spec's line.


class Pods:
    def __init__(self, kube: Expectations, context: SpecContext) -> None:
        self._kube = kube
        self._context = context
        self._hosts: dict[str, Host] = {}

    def ready(self, pod: Object) -> Object:
        """It runs, and is Ready."""
        return self._act(pod, lambda fresh, _: _set_ready(fresh, True))

    def unready(self, pod: Object) -> Object:
        """It runs, and is not Ready."""
        return self._act(pod, lambda fresh, _: _set_ready(fresh, False))

    def succeed(self, pod: Object) -> Object:
        """Its containers exit with 0."""
        if dig(pod, "spec", "restartPolicy") == "Always":
            raise BadInput(f"{describe(pod)} has restartPolicy Always, so it can never succeed")
        return self._act(pod, lambda fresh, host: pod_status.finish(fresh, host, 0))

    def fail(self, pod: Object, exit_code: int = 1, *, reason: str | None = None) -> Object:
        """It fails for good, whatever its restart policy, as on an eviction."""
        if exit_code == 0:
            raise BadInput("a pod cannot fail with exit code 0")
        return self._act(
            pod, lambda fresh, host: pod_status.finish(fresh, host, exit_code, reason), must_be_able_to_run=False
        )

    def crash(self, pod: Object, times: int = 1, *, container: str | None = None, exit_code: int = 1) -> Object:
        """A container, the first by default, exits and is restarted."""

        def crash(fresh: Object, host: Host) -> None:
            name = container or fresh["spec"]["containers"][0]["name"]
            crashing = next((each for each in pod_status.containers(fresh) if each.spec["name"] == name), None)
            if crashing is None:
                raise BadInput(f"{describe(fresh)} has no container {name}")
            if not pod_status.restarts_after(fresh, crashing, exit_code):
                raise BadInput(f"by its restartPolicy, {describe(fresh)} would not restart {name}; use `fail`")
            for _ in range(times):
                pod_status.end_container(crashing, exit_code)
                _run(fresh, crashing, host)

        return self._act(pod, crash)

    def evict(self, pod: Object) -> None:
        """Through the Eviction API, on any node. A disruption budget may refuse it, with an ApiError of code 429."""
        eviction.evict(self._context, pod if dig(pod, "metadata", "uid") else self._kube.get(pod))

    def run_for_real(self, images: Mapping[str, str | Path] | None = None) -> None:
        """The pods that start in the spec's namespaces from now on really run, as they always do on a real cluster.

        On the local one, `images` has other images, or the paths of archives, for those that the pods name.
        """
        context = self._context
        if context.reservation.facts.cluster == "local":
            given = {old: new.absolute() if isinstance(new, Path) else new for old, new in (images or {}).items()}
            tokens = tuple(each.token for each in context.with_module)
            context.reservation.run_operands(Scope(tokens, tuple(context.all_namespaces), given))
        elif not context.reservation.facts.real_containers:
            pytest.skip("this cluster's nodes are all simulated")

    def exec(
        self,
        pod: Object,
        *command: str,
        container: str | None = None,
        stdin: str | None = None,
        timeout: float | str = "pod_start",
    ) -> containers.Outcome:
        """Run a command in a container, the first by default. Returns its `exit_code`, `stdout` and `stderr`."""
        if not command:
            raise BadInput("name the command to run, word by word")
        pod, seconds = self._kube.get(pod), self._context.history.timeouts.seconds(timeout)
        name = container or pod["spec"]["containers"][0]["name"]
        return containers.execute(self._kubectl(), pod, [*command], name, stdin, seconds)

    def port_forward(self, pod: Object, port: int) -> AbstractContextManager[int]:
        """A `with` block. It gives the port on 127.0.0.1 that leads to this one of the pod."""
        return containers.forwarded(self._kubectl(), self._kube.get(pod), port)

    def _kubectl(self) -> list[str]:
        return containers.kubectl_for(self._context.reservation.facts.kubeconfig, self._context.settings.assets)

    @contextmanager
    def cut_off(self, pod: Object) -> Iterator[None]:
        """A `with` block in which a real pod and all others are out of each other's reach. The API server is not."""
        reservation, pod = self._context.reservation, self._kube.get(pod)
        if reservation.facts.cluster != "local":
            pytest.skip(f"only the local cluster can cut a pod off, and this one is {reservation.facts.cluster}")
        reservation.cut_off(pod)
        try:
            yield
        finally:
            reservation.reconnect(pod)

    def _act(self, pod: Object, change: Callable[[Object, Host], None], *, must_be_able_to_run: bool = True) -> Object:
        if not _bound_to_a_node(pod):
            pod = self._kube.eventually(pod, timeout="pod_start").satisfies(_bound_to_a_node)
        host = self._host_of(pod)
        if must_be_able_to_run and not pod_status.has_started(pod):
            for reference in references.of_pod(pod):
                self._await(pod, reference)

        def act(fresh: Object) -> None:
            if pod_status.is_finished(fresh):
                seen = f"it has already {fresh['status']['phase'].lower()}"
                details = [f"{seen}, on being deleted" if is_terminating(fresh) else seen]
                headline = f"Expected {describe(fresh)} to be unfinished:"
                raise ExpectationFailed(headline, details, "It cannot be told what to do.")
            is_real = any(each.get("containerID", "").startswith(REAL) for each in pod_status.container_statuses(fresh))
            if is_real or RUNS_FOR_REAL in dig(fresh, "metadata", "annotations", default={}):
                raise BadInput(f"{describe(fresh)} really runs, so its containers alone decide its status")
            if not pod_status.has_started(fresh):
                self._start(fresh, host)
            change(fresh, host)
            if not pod_status.is_finished(fresh):
                pod_status.summarise(fresh, host)

        return self._kube.update_status(pod, act)

    def _await(self, pod: Object, reference: Reference) -> None:
        """No kubelet would run the pod before that object is there."""
        context, target = self._context, reference.target
        if reference.problem_with(context.client.find(target)) is None or pod_status.has_started(self._kube.get(pod)):
            return
        stream = context.history.stream(context.client.resource(target), reference.namespace)

        def problem() -> str | None:
            named = (each for each in stream.current.values() if each["metadata"]["name"] == reference.name)
            return reference.problem_with(next(named, None))

        seconds = context.history.timeouts.seconds("reaction")
        if not context.history.wait(lambda: not problem(), seconds):
            headline = f"Expected {describe(pod)} to be able to start:"
            raise ExpectationFailed(headline, [str(problem())], f"Waited {seconds:g} s. It cannot be told to run.")

    def _start(self, pod: Object, host: Host) -> None:
        if not pod_status.is_admitted(pod, host):
            pod_status.admit(pod, host)
        pod_status.start_sandbox(pod, pod["status"].get("podIP") or self._context.reservation.pod_address())
        for each in pod_status.containers(pod):
            if not (pod_status.is_initialized(each) if each.role == "init" else has_run(each.status)):
                if state_of(each.status) == "running":
                    pod_status.end_container(each, 0)
                else:
                    _run(pod, each, host)

    def _host_of(self, pod: Object) -> Host:
        name = pod["spec"]["nodeName"]
        if name not in self._hosts:
            if not is_simulated(node := self._kube.get("v1/Node", name)):
                raise BadInput(f"{describe(pod)} is on the real node {name}, whose kubelet alone writes its status")
            self._hosts[name] = Host.of(node)
        return self._hosts[name]


def _run(pod: Object, container: pod_status.Container, host: Host) -> None:
    pod_status.run_container(pod, container, host)
    if container.role == "init":
        pod_status.end_container(container, 0)


def _set_ready(pod: Object, ready: bool) -> None:
    for each in pod["status"].get("containerStatuses", []):
        each["ready"] = ready and state_of(each) == "running"


def _bound_to_a_node(pod: Object) -> bool:
    return bool(dig(pod, "spec", "nodeName"))
