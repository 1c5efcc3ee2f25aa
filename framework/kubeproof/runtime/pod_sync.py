"""The kubelet's pass over a real pod. The order of things is the simulation's, and the facts are the processes'."""

import re
from collections.abc import Callable

from kubeproof.api import Object, dig, uid_of
from kubeproof.errors import BadInput, ClusterError, KubeproofError
from kubeproof.nodes import container_status, pod_status, references
from kubeproof.nodes.container_status import has_run
from kubeproof.nodes.pod_status import Container
from kubeproof.nodes.pod_sync import PodMemory, PodSync, Surroundings
from kubeproof.runtime.container import RunningContainer
from kubeproof.runtime.pod import RealPod
from kubeproof.runtime.support import unsupported

_RETRY_SECONDS = 2
_OTHER_USER = re.compile(
    r"(chown|ownership|switch|setpriv|su-exec|set(res|re|e)?[ug]id|setgroups).*(not permitted|invalid argument)", re.I
)


class RealPodSync(PodSync):
    def __init__(
        self, pod: Object, memory: PodMemory, surroundings: Surroundings, real: RealPod, on_change: Callable[[], None]
    ) -> None:
        super().__init__(pod, memory, surroundings)
        self._real = real
        self._on_change = on_change

    def run(self) -> None:
        self._real.object = self._pod
        try:
            super().run()
        except Exception as error:  # It is tried again, and whoever waits for the pod learns why.
            self._real.problem = str(error)
            raise
        waits = (dig(each.status, "state", "waiting", "message") for each in pod_status.containers(self._pod))
        unmounted = (each.message for each in self.events if each.reason == "FailedMount")
        self._real.problem = next(filter(None, (*unmounted, *waits)), None)
        if pod_status.is_finished(self._pod):
            self._real.disconnect()
        self._on_change()

    def _sync_containers(self) -> None:
        for each in references.of_volumes(self._pod, with_optional=True):
            self._around.follow(each)
        self._real.connect()
        self._on_change()  # A container may look its own name up as it starts.
        renewal = self._real.volumes.refresh(self._pod, self._around.node, self._real.find)
        self.again_in = min(self.again_in, renewal)
        if self._real.may_restart:
            super()._sync_containers()

    def _mount_problems(self) -> list[str]:
        fields = unsupported(self._pod["spec"], is_operand=self._real.is_operand)
        refused = [f"kubeproof cannot run a pod with {field}" for field in fields]
        wanted = references.of_volumes(self._pod, with_root_authority=True)
        return refused or [*filter(None, map(self._around.problem_with, wanted))]

    def _launch(self, container: Container) -> bool:
        status = container.status
        try:
            if not self._real.is_pulled(container.spec):
                self._memory.to_start.add(container.spec["name"])
                return False
        except KubeproofError as error:
            self._fail_to_start(container, "ImagePullBackOff", str(error))
            return False
        try:
            self._refuse_for_want_of_users(container)
            run = self._real.start(container.spec, status["restartCount"] + has_run(status), self._around.node)
        except BadInput as error:
            self._fail_to_start(container, "CreateContainerConfigError", str(error), str(error))
            return False
        except ClusterError as error:
            self._fail_to_start(container, "RunContainerError", str(error), str(error))
            self.again_in = min(self.again_in, _RETRY_SECONDS)
            return False
        pod_status.run_container(self._pod, container, self._host, ready=False)
        identity = f"{container_status.REAL}{uid_of(self._pod)}-{container.spec['name']}-{status['restartCount']}"
        status |= {"containerID": identity, "imageID": run.image_id, "started": False}
        return True

    def _refuse_for_want_of_users(self, container: Container) -> None:
        """Whether an image changes to another user shows only when it tries."""
        real, last = self._real, self._real.latest.get(container.spec["name"])
        if real.is_operand and real.why_one_user and last and last.exit_code and _OTHER_USER.search(last.log.ending()):
            raise BadInput(f"the container {container.spec['name']} needs more than one user id: {real.why_one_user}")

    def _observe(self, container: Container) -> None:
        run = self._run_of(container)
        for what, failure in run.complaints.copy().items():
            self._note(container, "Warning", "Unhealthy", f"{what} failed: {failure}")
        if (code := run.exit_code) is not None:
            pod_status.end_container(container, code)
        else:
            container.status.update(started=run.is_started, ready=run.is_ready and container.role != "init")

    def _restart(self, container: Container, why: str) -> None:
        self._note(container, "Normal", "Killing", why)
        self._run_of(container).stop()
        self._observe(container)

    def _stop(self) -> None:
        """Sidecars last, and in reverse order. The pod ends in a later pass, once they all have."""
        for each in self._running():
            self._observe(each)
        running = self._running()
        for each in [each for each in running if each.role != "sidecar"] or running[-1:]:
            self._note(each, "Normal", "Killing", f"Stopping container {each.spec['name']}")
            self._run_of(each).stop(self._pod["metadata"].get("deletionGracePeriodSeconds"))
        if running:
            pod_status.summarise(self._pod, self._host)
        else:
            super()._stop()

    def _run_of(self, container: Container) -> RunningContainer:
        return self._real.runs[container.spec["name"]][int(container.status["restartCount"])]
