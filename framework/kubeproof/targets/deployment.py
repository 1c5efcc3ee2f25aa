"""Following an operator's Deployment: whether it is up, why not, and what its pods print."""

import contextlib
import threading
from functools import partial

from kubeproof.api import Event, Object, Watch, condition, describe, dig, is_terminating, name_of, uid_of
from kubeproof.errors import BadInput, ClusterError, KubeproofError, OperatorExited
from kubeproof.nodes.pod_status import container_statuses
from kubeproof.system.processes import LONGEST_LOG_MIB, last_lines
from kubeproof.targets.base import AnyRunner
from kubeproof.targets.digest import image_digest

# ErrImagePull is left out: the kubelet's next word on a pull that failed for good is ImagePullBackOff.
IMAGE_ERRORS = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def operator_container(deployment: Object, name: str | None) -> Object:
    containers: list[Object] = dig(deployment, "spec", "template", "spec", "containers", default=[])
    if found := next((each for each in containers if name in (None, each["name"])), None):
        return found
    raise BadInput(f"the Deployment has no container {name}")


class DeploymentFollower:
    """From now until the environment ends."""

    def __init__(self, runner: AnyRunner, deployment: Object, container: str) -> None:
        self._runner = runner
        self._deployment = deployment
        self._container = container
        self._logs = partial(runner.client.logs, container=container)
        self._on_error = runner.setup.on_error
        self._seconds = runner.seconds("operator_start")
        self._changed = threading.Condition()
        self._pods: dict[str, Object] = {}
        self._followed: set[tuple[str, int]] = set()
        self._exit: OperatorExited | None = None
        self.expects_exits = True
        watch = partial(Watch, runner.client, namespace=deployment["metadata"]["namespace"])
        for each in (
            watch("v1/Pod", self._on_pods, labels=_selector(deployment)),
            watch("apps/v1/Deployment", self._on_deployment, fields=f"metadata.name={name_of(deployment)}"),
        ):
            runner.setup.exits.callback(each.start().stop)

    def await_available(self, generation: int) -> None:
        def is_available() -> bool:
            self._raise_if_failed()
            status, replicas = self._deployment.get("status", {}), self._deployment["spec"]["replicas"]
            counts = {status.get(each, 0) for each in ("replicas", "updatedReplicas", "availableReplicas")}
            return status.get("observedGeneration", 0) >= generation and counts == {replicas} and replicas > 0

        with self._changed:
            self._exit = None
            if not self._changed.wait_for(is_available, self._seconds):
                states = "; ".join(_state(pod) for pod in self._pods.values()) or "it has no pods"
                raise ClusterError(f"{describe(self._deployment)} was not available in {self._seconds:g} s: {states}")
            self.expects_exits = False
            self._note_builds()

    def await_no_pods(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._pods, self._seconds):
                raise ClusterError(f"{describe(self._deployment)} still has pods {self._seconds:g} s after its stop")

    def _raise_if_failed(self) -> None:
        if self._exit:
            raise self._exit
        if dig(refused := condition(self._deployment, "ReplicaFailure"), "status") == "True":
            raise ClusterError(f"{describe(self._deployment)} cannot create its pods: {dig(refused, 'message')}")
        for pod in self._pods.values():
            for status in container_statuses(pod):
                message = dig(status, "state", "waiting", "message", default="")
                if dig(status, "state", "waiting", "reason") in IMAGE_ERRORS:
                    raise ClusterError(f"the operator's image {status['image']} cannot be pulled: {message}")
                if "runAsNonRoot" in message:  # Other configuration errors, such as a missing Secret, may pass.
                    raise ClusterError(f"the operator's image {status['image']} cannot be started: {message}")

    def _on_deployment(self, events: list[Event]) -> None:
        with self._changed:
            for event in events:
                self._deployment = event.object
            self._changed.notify_all()

    def _on_pods(self, events: list[Event]) -> None:
        for event in events:
            pod, status = event.object, self._status(event.object)
            run = (uid_of(pod), status.get("restartCount", 0))
            if (
                not event.deleted
                and run not in self._followed
                and {"running", "terminated"} & {*status.get("state", {})}
            ):
                self._followed.add(run)
                threading.Thread(target=self._follow, args=(pod, event.previous is None), daemon=True).start()
            exited = (
                event.previous and not is_terminating(pod) and _exits(status) > _exits(self._status(event.previous))
            )
            report = OperatorExited(self._exit_report(pod, status)) if exited else None
            with self._changed:
                self._pods.pop(uid_of(pod), None)
                if not event.deleted:
                    self._pods[uid_of(pod)] = pod
                self._exit = self._exit or report
                if not self.expects_exits:  # A rollout may bring another image in the middle of a run.
                    self._note_builds()
                self._changed.notify_all()
            if report and not self.expects_exits:
                self._on_error(report)

    def _note_builds(self) -> None:
        statuses = [self._status(pod) for pod in self._pods.values() if not is_terminating(pod)]
        self._runner.builds.update(image_digest(each) for each in statuses if "running" in each.get("state", {}))

    def _status(self, pod: Object) -> Object:
        return next((each for each in container_statuses(pod) if each["name"] == self._container), {})

    def _follow(self, pod: Object, was_running: bool) -> None:
        if dig(self._status(pod), "containerID", default="").startswith("simulated://"):
            return
        backlog = 20 if was_running else None
        with contextlib.suppress(KubeproofError, OSError), self._runner.log.open("ab", buffering=0) as log:
            log.write(f"--- {describe(pod)}, restart {self._status(pod)['restartCount']}\n".encode())
            for line in self._logs(pod, follow="true", tailLines=backlog):
                log.write(line)
                if log.tell() > LONGEST_LOG_MIB << 20:
                    self._on_error(ClusterError(f"the operator has logged more than {LONGEST_LOG_MIB} MiB"))
                    return

    def _exit_report(self, pod: Object, status: Object) -> str:
        ending = dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={})
        previous = "true" if "running" in status["state"] else None
        try:
            lines = b"".join(self._logs(pod, previous=previous, tailLines=20))
            output = last_lines(lines.decode(errors="replace"))
        except KubeproofError as error:
            output = f"; its log is out of reach: {error}"
        why = ": ".join(ending[key].strip()[:300] for key in ("reason", "message") if ending.get(key))
        how = f"exited with status {ending.get('exitCode')} ({why})"
        return f"the operator ({describe(pod)}) {how}{output}"


def _exits(status: Object) -> int:
    """How often the container has ended. The restart count rises only once it runs again."""
    is_down = "running" not in status.get("state", {}) and (
        dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
    )
    return int(status.get("restartCount", 0)) + bool(is_down)


def _state(pod: Object) -> str:
    waits = [dig(status, "state", "waiting") for status in container_statuses(pod)]
    unmet = [each for each in dig(pod, "status", "conditions", default=[]) if each["status"] != "True"]
    why = next((each.get("message") or each.get("reason") for each in (*waits, *unmet) if each), None)
    return f"{describe(pod)} is {dig(pod, 'status', 'phase')}" + (f" ({why})" if why else "")


def _selector(deployment: Object) -> str:
    selector = deployment["spec"]["selector"]
    forms = {
        "In": "{key} in ({values})",
        "NotIn": "{key} notin ({values})",
        "Exists": "{key}",
        "DoesNotExist": "!{key}",
    }
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", []):
        terms.append(forms[each["operator"]].format(key=each["key"], values=",".join(each.get("values", []))))
    return ",".join(terms)
