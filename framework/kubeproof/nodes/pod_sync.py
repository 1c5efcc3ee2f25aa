"""One pass of the simulated kubelet over one pod. It edits the pod in place, and writes nothing."""

import copy
import math
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from kubeproof.api import Object, condition, dig, is_terminating, name_of, uid_of
from kubeproof.nodes import container_status, images, pod_status, references, resizing
from kubeproof.nodes.container_status import KILLED_BY_SIGTERM, exit_code, has_run, state_of, waiting_reason
from kubeproof.nodes.events import Occurrence
from kubeproof.nodes.manifest import START, Host
from kubeproof.nodes.pod_status import Container
from kubeproof.nodes.references import Reference
from kubeproof.nodes.script import FOREVER, Script, script_of

_BACKING_OFF = "CrashLoopBackOff"
_READINESS = ("Ready", "ContainersReady")
_FIELDS = {"main": "containers", "ephemeral": "ephemeralContainers"}


@dataclass
class PodMemory:
    """What the kubelet knows of a pod beyond its status."""

    address: str | None = None
    since: dict[Hashable, float] = field(default_factory=dict)
    """When each state began. The API keeps whole seconds, too coarse for `sleep 0.5`."""
    to_start: set[str] = field(default_factory=set)
    """The containers that the kubelet itself left waiting. One that a spec wrote as waiting stays so."""
    recorded: set[Occurrence] = field(default_factory=set)


@dataclass(frozen=True)
class Surroundings:
    node: Object
    has_been_unready: bool
    """Of the node. The node controller then marks its pods, and the kubelet must correct that."""
    problem_with: Callable[[Reference], str | None]
    is_withheld: Callable[[str], bool]
    """Given an image."""
    take_address: Callable[[], str]
    neighbours: Callable[[], Iterable[Object]]
    retry: Callable[[], None]
    """Asks for another pass."""
    follow: Callable[[Reference], None]
    """Asks for another pass whenever that object changes."""


class RealPods(Protocol):
    def sync(self, pod: Object, memory: PodMemory, surroundings: Surroundings) -> "PodSync | None":
        """None if the pod is to be simulated."""

    def forget_others(self, key: tuple[str | None, str], current: Object | None) -> None:
        """Any other pod that had this name is gone."""


class PodSync:
    def __init__(self, pod: Object, memory: PodMemory, surroundings: Surroundings) -> None:
        self.events: list[Occurrence] = []
        self.again_in = math.inf
        self._pod = pod
        self._memory = memory
        self._around = surroundings
        self._host = Host.of(surroundings.node)
        self._start_mode = dig(surroundings.node, "metadata", "annotations", START)
        self._is_scripted = self._start_mode == "scripted"

    def run(self) -> None:
        pod = self._pod
        if is_terminating(pod):
            self._delete()
        elif pod_status.is_admitted(pod, self._host):
            self._advance()
        elif self._start_mode != "manual" and not pod_status.has_started(pod):
            pod_status.admit(pod, self._host)
            pod_status.summarise(pod, self._host)
            if not self._host.is_shared:  # Suites start pods by the thousand, so fake nodes spare this write.
                self._advance()

    def _advance(self) -> None:
        pod, before = self._pod, copy.deepcopy(self._pod["status"])
        if self._has_elapsed("pod", pod["spec"].get("activeDeadlineSeconds", math.inf)):
            message = "Pod was active on the node longer than the specified deadline"
            self.events.append(Occurrence("Normal", "DeadlineExceeded", message))
            self._stop()
            if pod_status.is_finished(pod):
                pod["status"] |= {"phase": "Failed", "reason": "DeadlineExceeded", "message": message}
            return
        if pod_status.has_started(pod) or pod_status.has_sandbox(pod) or self._start_sandbox():
            self._resize()
            self._sync_containers()
        has_changed = pod["status"] != before
        may_be_stale = self._around.has_been_unready or pod["spec"].get("readinessGates")
        # On a shared worker, the state in which only sidecars are left is written first.
        if (
            self._is_scripted
            and pod_status.is_over(pod)
            and not (has_changed and self._host.is_shared and self._running())
        ):
            self._stop()
        elif has_changed or may_be_stale or pod_status.is_behind(pod, self._host):
            pod_status.summarise(pod, self._host)

    def _delete(self) -> None:
        pod, status = self._pod, self._pod.get("status", {})
        if self._host.is_shared and pod_status.is_admitted(pod, self._host):  # What it was like is written first.
            before = copy.deepcopy(status)
            for each in pod_status.containers(pod):
                if not has_run(each.status):
                    each.status["state"] = {"waiting": {"reason": pod_status.first_reason(pod)}}
            if self._around.has_been_unready:
                pod_status.summarise(pod, self._host)
            if status != before:
                return
        never_ran = not pod_status.has_started(pod)
        readiness = {each["type"]: dict(each) for each in status.get("conditions", []) if each["type"] in _READINESS}
        self._stop()
        if never_ran:  # A real kubelet fails such a pod without looking at its readiness again.
            status["conditions"] = [readiness.get(each["type"], each) for each in status.get("conditions", [])]

    def _stop(self) -> None:
        for each in self._running():
            self._note(each, "Normal", "Killing", f"Stopping container {each.spec['name']}")
        pod_status.stop(self._pod, self._host)

    def _mount_problems(self) -> list[str]:
        return [*filter(None, map(self._around.problem_with, references.of_volumes(self._pod)))]

    def _start_sandbox(self) -> bool:
        problems = self._mount_problems()
        self.events += [Occurrence("Warning", "FailedMount", problem) for problem in problems]
        if not problems:
            self._memory.address = (
                self._memory.address or self._pod["status"].get("podIP") or self._around.take_address()
            )
            pod_status.start_sandbox(self._pod, self._memory.address)
        return not problems

    def _sync_containers(self) -> None:
        every = list(pod_status.containers(self._pod))
        self._admit_ephemeral_containers()  # They start in the next pass.
        is_past_init, is_held_up = any(each.role == "main" and has_run(each.status) for each in every), False
        for each in every:
            if each.role == "ephemeral" or not (is_held_up or (is_past_init and each.role == "init")):
                self._sync_container(each)
            if each.role in ("init", "sidecar") and not is_past_init:
                is_held_up = is_held_up or not pod_status.is_initialized(each)

    def _admit_ephemeral_containers(self) -> None:
        for spec in self._pod["spec"].get("ephemeralContainers", []):
            statuses = self._pod["status"].setdefault("ephemeralContainerStatuses", [])
            if all(each["name"] != spec["name"] for each in statuses):
                statuses.append(container_status.new(spec, "ContainerCreating"))
                statuses.sort(key=lambda each: each["name"])
                self._memory.to_start.add(spec["name"])

    def _sync_container(self, container: Container) -> None:
        status, name = container.status, container.spec["name"]
        state, code = state_of(status), exit_code(status)
        has_new_image = container_status.is_ours(status) and status["image"] != container.spec["image"]
        if state == "running":
            self._memory.to_start.discard(name)
        if state == "running" and has_new_image:
            self._restart(container, f"Container {name} definition changed, will be restarted")
        elif state == "running":
            self._observe(container)
        elif code is not None:
            if self._is_scripted and pod_status.restarts_after(self._pod, container, code):
                self._restart_after_exit(container)
        elif waiting_reason(status) == _BACKING_OFF and not has_new_image:
            if self._is_scripted and self._has_elapsed((name, status["restartCount"], state), _backoff(status)):
                self._start(container)
        elif has_new_image or name in self._memory.to_start or not pod_status.has_started(self._pod):
            self._start(container)

    def _observe(self, container: Container) -> None:
        """One that was running."""
        script, status = self._script(container), container.status
        if self._has_elapsed((status["name"], status["restartCount"], "running"), script.seconds):
            pod_status.end_container(container, script.exit_code)

    def _launch(self, container: Container) -> bool:
        pod_status.run_container(self._pod, container, self._host, ready=self._is_ready(container))
        if container.role == "init" and not self._host.is_shared and self._script(container) == Script(0):
            pod_status.end_container(container, 0)
        return True

    def _script(self, container: Container) -> Script:
        """An init container whose command is not understood has done its job at once."""
        otherwise = Script(0) if container.role == "init" else FOREVER
        return script_of(container.spec, otherwise) if self._is_scripted else otherwise

    def _restart_after_exit(self, container: Container) -> None:
        status, seconds = container.status, _backoff(container.status)
        if seconds and not self._has_elapsed((container.spec["name"], status["restartCount"], "waiting"), seconds):
            name, pod = container.spec["name"], f"{name_of(self._pod)}_{self._pod['metadata']['namespace']}"
            pod += f"({uid_of(self._pod)})"
            duration = f"{seconds // 60}m{seconds % 60}s".removeprefix("0m")
            message = f"back-off {duration} restarting failed container={name} pod={pod}"
            if self._pod["spec"]["restartPolicy"] != "Never":  # There a sidecar backs off without showing it.
                container_status.wait(status, _BACKING_OFF, message)
            self._note(container, "Warning", "BackOff", f"Back-off restarting failed container {name} in pod {pod}")
        else:
            self._start(container)

    def _restart(self, container: Container, why: str) -> None:
        self._note(container, "Normal", "Killing", why)
        pod_status.end_container(container, KILLED_BY_SIGTERM)
        self._start(container)

    def _start(self, container: Container) -> None:
        name = container.spec["name"]
        if not self._pull(container):
            return
        if problem := self._configuration_problem(container):
            self._fail_to_start(container, "CreateContainerConfigError", problem, problem)
        elif self._launch(container):
            self._note(container, "Normal", "Created", f"Created container: {name}")
            self._note(container, "Normal", "Started", f"Started container {name}")

    def _pull(self, container: Container) -> bool:
        image, policy = container.spec["image"], container.spec.get("imagePullPolicy")
        if not images.is_well_formed(image):
            message = f'Failed to apply default image tag "{image}": invalid reference format'
            self._note(container, "Warning", "InspectFailed", message)
            self._fail_to_start(container, "InvalidImageName", message)
        elif not self._around.is_withheld(image):
            if policy == "Always":
                self._note(container, "Normal", "Pulling", f'Pulling image "{image}"')
            present = f'Container image "{image}" already present on machine'
            self._note(
                container, "Normal", "Pulled", f'Successfully pulled image "{image}"' if policy == "Always" else present
            )
            return True
        elif policy == "Never":
            message = f'Container image "{image}" is not present with pull policy of Never: {images.WITHHELD}'
            self._note(container, "Warning", "ErrImageNeverPull", message)
            self._fail_to_start(container, "ErrImageNeverPull", message)
        elif waiting_reason(container.status) in ("ErrImagePull", "ImagePullBackOff"):
            self._note(container, "Normal", "BackOff", f'Back-off pulling image "{image}"')
            self._fail_to_start(container, "ImagePullBackOff", f'Back-off pulling image "{image}": {images.WITHHELD}')
        else:
            self._note(container, "Normal", "Pulling", f'Pulling image "{image}"')
            self._fail_to_start(container, "ErrImagePull", f'failed to pull image "{image}": {images.WITHHELD}')
        return False

    def _configuration_problem(self, container: Container) -> str | None:
        security = self._pod["spec"].get("securityContext", {}) | container.spec.get("securityContext", {})
        if security.get("runAsNonRoot") and security.get("runAsUser") == 0:
            return "container's runAsUser breaks non-root policy"
        problems = map(self._around.problem_with, references.of_environment(self._pod, container.spec))
        return next(filter(None, problems), None)

    def _fail_to_start(self, container: Container, reason: str, message: str, error: str | None = None) -> None:
        container_status.wait(container.status, reason, message)
        self._memory.to_start.add(container.spec["name"])
        self._note(container, "Warning", "Failed", f"Error: {error or reason}")

    def _is_ready(self, container: Container) -> bool:
        probe = dig(container.spec, "readinessProbe", "exec")
        if self._is_scripted and probe and script_of(probe).exit_code:
            self._note(container, "Warning", "Unhealthy", "Readiness probe failed: ")
            return False
        return self._start_mode != "unready" or container.role != "main"

    def _resize(self) -> None:
        pod, resized = self._pod, resizing.resized(self._pod)
        why_not = resizing.why_not(pod, self._around.node, self._around.neighbours()) if resized else None
        state = None
        if why_not:
            pod_status.set_condition(pod, state := resizing.PENDING, True, *why_not)
        elif resized and not condition(pod, resizing.IN_PROGRESS):
            pod_status.set_condition(pod, state := resizing.IN_PROGRESS, True)
        elif resized:
            for each in resized:
                if resizing.needs_restart(each):
                    self._restart(each, f"Container {each.spec['name']} resize requires restart")
                container_status.allocate(each.status, each.spec)
            self.events.append(Occurrence("Normal", "ResizeCompleted", "Pod resize completed"))
        over = {resizing.PENDING, resizing.IN_PROGRESS} - {state}
        pod["status"]["conditions"] = [each for each in pod["status"].get("conditions", []) if each["type"] not in over]

    def _has_elapsed(self, state: Hashable, seconds: float) -> bool:
        left = self._memory.since.setdefault(state, time.monotonic()) + seconds - time.monotonic()
        if left > 0:
            self.again_in = min(self.again_in, left)
        return left <= 0

    def _running(self) -> list[Container]:
        return [each for each in pod_status.containers(self._pod) if state_of(each.status) == "running"]

    def _note(self, container: Container, type_: str, reason: str, message: str) -> None:
        path = f"spec.{_FIELDS.get(container.role, 'initContainers')}{{{container.spec['name']}}}"
        self.events.append(Occurrence(type_, reason, message, path))


def _backoff(status: Object) -> int:
    """Like the real one: the first restart is at once, then after 10 s, doubling up to 5 minutes."""
    restarts: int = status["restartCount"]
    return min(5 << min(restarts, 6), 300) if restarts else 0
