"""One run of a real container: its probes, its hooks and its stop."""

import math
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from kubeproof.api import Object, dig, uid_of
from kubeproof.runtime.actions import Actions
from kubeproof.runtime.command import Command
from kubeproof.runtime.logs import Log
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.process import LoggedProcess

_FIRST_PAUSE = 0.05
_HOOK_SECONDS = 120


class RunningContainer:
    def __init__(
        self,
        network: PodNetwork,
        pod: Object,
        spec: Object,
        command: Command,
        settings: Path,
        log: Log,
        on_change: Callable[[], None],
    ) -> None:
        """`settings` is the file by which a further command is started in it."""
        self.log = log
        self.stop_signal: int = signal.SIGTERM
        self.image_id = ""
        self.is_started = False
        self.is_ready = False
        self.complaints: dict[str, str] = {}
        """By the name of a probe or hook that is failing, why."""
        self._spec = spec
        self._grace_seconds = pod["spec"].get("terminationGracePeriodSeconds", 30)
        self._on_change = on_change
        self._is_stopping = False
        self._process = LoggedProcess(network, uid_of(pod), command, log.write, self._on_exit)
        self.actions = Actions(network, pod, spec, self._process, settings)
        self.ended = self._process.ended
        threading.Thread(target=self._supervise, name="probes", daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code

    @property
    def pid(self) -> int | None:
        """As the agent knows it, while it runs."""
        program = self._process.program
        return program.result() if program.done() and not self.ended.is_set() else None

    def stop(self, grace_seconds: float | None = None) -> None:
        """Does not wait."""
        if not self._is_stopping:
            self._is_stopping = True
            grace = self._grace_seconds if grace_seconds is None else grace_seconds
            threading.Thread(target=self._stop, args=(grace,), name="stop", daemon=True).start()

    def kill(self) -> None:
        self._process.signal()

    def _on_exit(self) -> None:
        self.log.close()
        self._on_change()

    def _stop(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        self._process.program.result()
        hook = dig(self._spec, "lifecycle", "preStop")
        if hook and (failure := self.actions.failure(hook, grace)):
            self.log.write(f"--- its preStop hook failed: {failure}\n".encode())
        self._process.signal(self.stop_signal)
        if not self.ended.wait(max(deadline - time.monotonic(), 2)):  # The least that a kubelet grants.
            self.kill()

    def _supervise(self) -> None:
        began = time.monotonic()
        self._process.program.result()
        hook = dig(self._spec, "lifecycle", "postStart")
        if hook and (failure := self.actions.failure(hook, _HOOK_SECONDS)):
            self._complain("PostStart hook", failure)
            self.stop()
        elif self._await_success("Startup", self._patience("startupProbe")):
            self.is_started = True
            self.is_ready = "readinessProbe" not in self._spec
            self._on_change()
            threading.Thread(target=self._probe_liveness, args=(began,), name="liveness", daemon=True).start()
            while "readinessProbe" in self._spec and self._await_success("Readiness", math.inf):
                self._set_ready(True)
                self._await_failure("Readiness")
                self._set_ready(False)
        else:
            self.stop()

    def _probe_liveness(self, began: float) -> None:
        if probe := self._spec.get("livenessProbe"):
            self.ended.wait(began + probe.get("initialDelaySeconds", 0) - time.monotonic())
            self._await_failure("Liveness")
            self.stop()

    def _await_success(self, name: str, seconds: float) -> bool:
        """Sooner and more often than the probe says, whose delays are only a guess at how long a start takes."""
        probe, began = self._spec.get(f"{name.lower()}Probe"), time.monotonic()
        while probe and (failure := self._failure_in_a_row(probe)):
            waited = time.monotonic() - began
            if waited > probe.get("initialDelaySeconds", 0) + 1:
                self._complain(f"{name} probe", failure)
            if self.ended.wait(min(max(_FIRST_PAUSE, waited / 20), probe["periodSeconds"])) or waited > seconds:
                return False
        self.complaints.pop(f"{name} probe", None)
        return not self.ended.is_set()

    def _failure_in_a_row(self, probe: Object) -> str | None:
        """The first among as many tries as must succeed."""
        for number in range(probe.get("successThreshold", 1)):
            self.ended.wait(probe["periodSeconds"] if number else 0)
            if failure := self.actions.probe_failure(probe):
                return failure
        return None

    def _await_failure(self, name: str) -> None:
        probe, failures = self._spec[f"{name.lower()}Probe"], 0
        while failures < probe["failureThreshold"] and not self.ended.wait(probe["periodSeconds"]):
            if failure := self.actions.probe_failure(probe):
                self._complain(f"{name} probe", failure)
            failures = failures + 1 if failure else 0

    def _patience(self, field: str) -> float:
        probe = self._spec.get(field, {})
        return float(
            probe.get("initialDelaySeconds", 0) + probe.get("periodSeconds", 0) * probe.get("failureThreshold", 0)
        )

    def _set_ready(self, is_ready: bool) -> None:
        self.is_ready = is_ready
        self._on_change()

    def _complain(self, what: str, failure: str) -> None:
        if self.complaints.get(what) != failure:
            self.complaints[what] = failure
            self._on_change()
