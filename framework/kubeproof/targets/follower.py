"""Following a Deployment or a StatefulSet of an install: whether it is up, why not, and what its pods print."""

import contextlib
import threading
import time
from collections.abc import Iterator
from functools import partial

from kubeproof.api import (
    Event,
    Object,
    Watch,
    condition,
    describe,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    parse_time,
    reference,
    uid_of,
)
from kubeproof.clusters.ownership import INSTALLER, creating_run
from kubeproof.errors import ClusterError, KubeproofError, OperatorExited
from kubeproof.nodes.container_status import is_ours
from kubeproof.nodes.images import IMAGE_ERRORS
from kubeproof.nodes.pod_status import container_statuses
from kubeproof.system.console import say
from kubeproof.system.processes import LONGEST_LOG_MIB, last_lines
from kubeproof.targets.base import AnyRunner
from kubeproof.targets.digest import image_digest

_STUCK_SECONDS = 5
_JUST_BEFORE_SECONDS = 2
_MOST_RESTARTS = 3


class Follower:
    """From now until `close`, or the environment's end."""

    def __init__(self, runner: AnyRunner, workload: Object, container: str, *, is_operator: bool) -> None:
        self.container = container
        self.expects_exits = True
        self.is_operator = is_operator
        self._runner = runner
        self._workload = workload
        self._on_error = runner.setup.on_error
        self._seconds = runner.seconds("operator_start")
        self._began = time.monotonic()
        self._changed = threading.Condition()
        self._pods: dict[str, Object] = {}
        self._followed: set[tuple[str, int]] = set()
        self._doomed: set[str] = set()
        self._exit: OperatorExited | None = None
        watch = partial(Watch, runner.client, namespace=workload["metadata"]["namespace"])
        self._watches = [
            watch("v1/Pod", self._on_pods, labels=_selector(workload)).start(),
            watch(
                f"apps/v1/{workload['kind']}", self._on_workload, fields=f"metadata.name={name_of(workload)}"
            ).start(),
        ]
        runner.setup.exits.callback(self.close)

    def close(self) -> None:
        self.expects_exits = True
        for each in self._watches:
            each.stop()

    @property
    def has_met_exit(self) -> bool:
        return self._exit is not None

    def pods(self) -> list[Object]:
        with self._changed:
            return list(self._pods.values())

    def expect_exit_of(self, pod: Object) -> None:
        self._doomed.add(uid_of(pod))

    def await_available(self, generation: int) -> None:
        def is_available() -> bool:
            self._raise_if_failed()
            status, replicas = self._workload.get("status", {}), self._workload["spec"]["replicas"]
            counts = {status.get(each, 0) for each in ("replicas", "updatedReplicas", "availableReplicas")}
            return status.get("observedGeneration", 0) >= generation and counts == {replicas} and replicas > 0

        with self._changed:
            self._exit, began, stuck = None, time.monotonic(), dict[str, str | None]()
            while not self._changed.wait_for(is_available, min(self._runner.seconds(_STUCK_SECONDS), self._seconds)):
                earlier, stuck = stuck, {uid: self._runner.why_stuck(pod) for uid, pod in self._pods.items()}
                waited = time.monotonic() - began
                if waited >= self._seconds or any(why and why == earlier.get(uid) for uid, why in stuck.items()):
                    raise ClusterError(
                        f"{describe(self._workload)} was not available in {waited:.0f} s: {self._state()}"
                    )
                if not earlier and stuck and any(map(self._runner.last_words, self._pods.values())):
                    say(f"waiting for {describe(self._workload)}: {self._state().partition('; its last lines')[0]}")
            self.expects_exits = False
            self._note_builds()

    def await_no_pods(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._pods, self._seconds):
                raise ClusterError(f"{describe(self._workload)} still has pods {self._seconds:g} s after its stop")

    def await_no_terminating_pods(self, earlier: list[Object]) -> list[Object]:
        """Returns those of the earlier pods that are gone."""
        with self._changed:
            if not self._changed.wait_for(lambda: not any(map(is_terminating, self._pods.values())), self._seconds):
                raise ClusterError(
                    f"{describe(self._workload)} still has old pods {self._seconds:g} s after its rollout"
                )
            return [pod for pod in earlier if uid_of(pod) not in self._pods]

    def _state(self) -> str:
        pods = sorted(self._pods.values(), key=lambda pod: dig(condition(pod, "Ready"), "status") == "True")
        states = "; ".join(_state(pod, self._runner.why_stuck(pod)) for pod in pods) or "it has no pods"
        return states + "".join(map(self._runner.last_words, pods[:1]))

    def _raise_if_failed(self) -> None:
        if self._exit:
            raise self._exit
        if dig(refused := condition(self._workload, "ReplicaFailure"), "status") == "True":
            raise ClusterError(f"{describe(self._workload)} cannot create its pods: {dig(refused, 'message')}")
        for pod in self._pods.values():
            for status in container_statuses(pod):
                message = dig(status, "state", "waiting", "message", default="")
                if dig(status, "state", "waiting", "reason") in IMAGE_ERRORS:
                    raise ClusterError(f"the operator's image {status['image']} cannot be pulled: {message}")
                if "runAsNonRoot" in message:  # Other configuration errors, such as a missing Secret, may pass.
                    raise ClusterError(f"the operator's image {status['image']} cannot be started: {message}")

    def _on_workload(self, events: list[Event]) -> None:
        with self._changed:
            for event in events:
                self._workload = event.object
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
            if exited and uid_of(pod) in self._doomed:
                self._doomed.remove(uid_of(pod))
                exited = False
            if exited and self._is_part_of_its_start(pod, status):
                exited = False
            report = OperatorExited(self._exit_report(pod, status)) if exited else self._failed_helper(event)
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

    def _is_part_of_its_start(self, pod: Object, status: Object) -> bool:
        """Some operators write their certificates or their CRDs, exit, and count on being started again."""
        ending, waited = _ending(status), time.monotonic() - self._began
        if status["restartCount"] >= _MOST_RESTARTS or waited > self._seconds / 2:
            return False
        is_early = ending.get("exitCode") == 0 and self.expects_exits and not status["restartCount"]
        with contextlib.suppress(KubeproofError, KeyError, TypeError):
            since = max(parse_time(ending["startedAt"]), parse_time(ending["finishedAt"]) - _JUST_BEFORE_SECONDS)
            if made := next((obj for obj in self._what_a_start_makes(pod) if _is_written(obj, since)), None):
                how = f"exited with status {ending['exitCode']} just after {describe(made)} was written"
                with self._runner.log.open("a", encoding="utf-8") as log:
                    log.write(f"--- {describe(pod)} {how}, and is started again\n")
                return True
        return is_early

    def _what_a_start_makes(self, pod: Object) -> Iterator[Object]:
        client = self._runner.client
        names = filter(None, (dig(each, "secret", "secretName") for each in pod["spec"].get("volumes", [])))
        yield from filter(None, (client.find(reference("v1", "Secret", name, namespace_of(pod))) for name in names))
        definitions = client.list_metadata("apiextensions.k8s.io/v1/CustomResourceDefinition")
        yield from (each | {"kind": "CustomResourceDefinition"} for each in definitions if not creating_run(each))

    def _failed_helper(self, event: Event) -> OperatorExited | None:
        """An init container or a sidecar that fails while the operator starts would otherwise only cost time."""
        others = [each for each in container_statuses(event.object) if each["name"] != self.container]
        failed = next((each for each in others if dig(each, "state", "terminated", "exitCode")), None)
        if (
            failed
            and failed["restartCount"]
            and is_ours(failed)
            and self.expects_exits
            and not is_terminating(event.object)
        ):
            return OperatorExited(self._exit_report(event.object, failed))
        return None

    def _note_builds(self) -> None:
        statuses = [self._status(pod) for pod in self._pods.values() if not is_terminating(pod)]
        if self.is_operator:
            self._runner.builds.update(image_digest(each) for each in statuses if "running" in each.get("state", {}))

    def _status(self, pod: Object) -> Object:
        return next((each for each in container_statuses(pod) if each["name"] == self.container), {})

    def _follow(self, pod: Object, was_running: bool) -> None:
        if is_ours(self._status(pod)):  # It prints nothing, or already writes to the log.
            return
        backlog = 20 if was_running else None
        with contextlib.suppress(KubeproofError, OSError), self._runner.log.open("ab", buffering=0) as log:
            log.write(f"--- {describe(pod)}, restart {self._status(pod)['restartCount']}\n".encode())
            for line in self._runner.client.logs(pod, container=self.container, follow="true", tailLines=backlog):
                log.write(line)
                if log.tell() > LONGEST_LOG_MIB << 20:
                    self._on_error(ClusterError(f"the operator has logged more than {LONGEST_LOG_MIB} MiB"))
                    return

    def _exit_report(self, pod: Object, status: Object) -> str:
        ending = _ending(status)
        # A local pod may have been restarted already, and its previous run is always the last that has ended.
        previous = "true" if "running" in status["state"] or is_ours(status) else None
        try:
            lines = b"".join(self._runner.client.logs(pod, container=status["name"], previous=previous, tailLines=20))
            output = last_lines(lines.decode(errors="replace"))
        except KubeproofError as error:
            output = f"; its log is out of reach: {error}"
        why = ": ".join(ending[key].strip()[:300] for key in ("reason", "message") if ending.get(key))
        how = f"exited with status {ending.get('exitCode')} ({why})"
        is_own = self.is_operator and status["name"] == self.container
        who = "the operator" if is_own else f"the container {status['name']}"
        return f"{who} ({describe(pod)}) {how}{output}"


def _is_written(obj: Object, since: float) -> bool:
    writes = dig(obj, "metadata", "managedFields", default=[])
    return any(each["manager"] != INSTALLER and parse_time(each["time"]) >= since for each in writes if "time" in each)


def _ending(status: Object) -> Object:
    return dict(dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={}))


def _exits(status: Object) -> int:
    """How often the container has ended. The restart count rises only once it runs again."""
    is_down = "running" not in status.get("state", {}) and _ending(status)
    return int(status.get("restartCount", 0)) + bool(is_down)


def _state(pod: Object, known: str | None) -> str:
    waits = [dig(status, "state", "waiting") for status in container_statuses(pod)]
    unmet = [each for each in dig(pod, "status", "conditions", default=[]) if each["status"] != "True"]
    why = known or next((each.get("message") or each.get("reason") for each in (*waits, *unmet) if each), None)
    return f"{describe(pod)} is {dig(pod, 'status', 'phase')}" + (f" ({why})" if why else "")


def _selector(workload: Object) -> str:
    selector = workload["spec"]["selector"]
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
