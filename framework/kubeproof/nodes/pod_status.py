"""A pod's status as a real kubelet writes it: its phase and conditions follow from its containers' states."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kubeproof.api import Object, condition, dig, timestamp, uid_of
from kubeproof.nodes import container_status
from kubeproof.nodes.container_status import KILLED_BY_SIGTERM, exit_code, has_run, state_of
from kubeproof.nodes.manifest import Host

SANDBOX = "PodReadyToStartContainers"
# The versions of Kubernetes that first have these by default.
_OBSERVED_GENERATION = (1, 34)
_RESIZE = (1, 33)


class Container(NamedTuple):
    role: Literal["init", "sidecar", "main", "ephemeral"]
    spec: Object
    status: Object


def containers(pod: Object) -> Iterator[Container]:
    """Those that have a status, in the order in which they start."""
    for field in ("initContainer", "container", "ephemeralContainer"):
        statuses = {each["name"]: each for each in dig(pod, "status", f"{field}Statuses", default=[])}
        for spec in pod["spec"].get(f"{field}s", []):
            if status := statuses.get(spec["name"]):
                if field == "initContainer":
                    yield Container("sidecar" if spec.get("restartPolicy") == "Always" else "init", spec, status)
                else:
                    yield Container("main" if field == "container" else "ephemeral", spec, status)


def container_statuses(pod: Object) -> list[Object]:
    """Those of the init containers, then the others."""
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def is_finished(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def has_started(pod: Object) -> bool:
    return dig(pod, "status", "phase") not in (None, "Pending")


def is_admitted(pod: Object, host: Host) -> bool:
    """A status that a spec wrote by hand is not."""
    return bool(dig(pod, "status", "hostIP") == host.address and dig(pod, "status", "startTime"))


def has_sandbox(pod: Object) -> bool:
    return bool(dig(condition(pod, SANDBOX), "status") == "True")


def is_initialized(container: Container) -> bool:
    return bool(container.status.get("started") if container.role == "sidecar" else exit_code(container.status) == 0)


def restarts_after(pod: Object, container: Container, code: int) -> bool:
    for rule in container.spec.get("restartPolicyRules", []):  # These and a container's own policy came with 1.35.
        if (code in rule["exitCodes"].get("values", [])) == (rule["exitCodes"]["operator"] == "In"):
            return True
    policy = "Never" if container.role == "ephemeral" else container.spec.get("restartPolicy")
    policy = policy or pod["spec"].get("restartPolicy")
    return policy != "Never" if code else policy == "Always" and container.role != "init"


def first_reason(pod: Object) -> str:
    """What its containers wait for until something else is known."""
    return "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"


def admit(pod: Object, host: Host) -> None:
    """The kubelet has taken it on, and has started nothing yet."""
    status, init_containers = pod.setdefault("status", {}), pod["spec"].get("initContainers", [])
    reason = first_reason(pod)
    status |= {"startTime": timestamp(), "hostIP": host.address, "hostIPs": [{"ip": host.address}]}
    by_name = sorted(pod["spec"]["containers"], key=lambda each: each["name"])
    status["containerStatuses"] = [container_status.new(each, reason) for each in by_name]
    if init_containers:
        status["initContainerStatuses"] = [container_status.new(each, reason) for each in init_containers]
    if pod["spec"].get("hostNetwork"):
        status |= {"podIP": host.address, "podIPs": [{"ip": host.address}]}
    set_condition(pod, SANDBOX, False)


def start_sandbox(pod: Object, address: str) -> None:
    pod["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
    set_condition(pod, SANDBOX, True)


def run_container(pod: Object, container: Container, host: Host, *, ready: bool = True) -> None:
    ready = ready and container.role in ("main", "sidecar")
    container_status.run(container.status, container.spec, uid_of(pod), ready=ready)
    if host.version >= _RESIZE and container.role != "ephemeral":
        container_status.allocate(container.status, container.spec)


def end_container(container: Container, code: int) -> None:
    container_status.terminate(container.status, code)
    container.status["ready"] = container.role == "init" and code == 0


def finish(pod: Object, host: Host, exit_code: int, reason: str | None = None) -> None:
    for each in containers(pod):
        if each.role == "main" and state_of(each.status) != "terminated":
            end_container(each, exit_code)
    stop(pod, host)
    if reason:
        pod["status"]["reason"] = reason


def stop(pod: Object, host: Host, code: int = KILLED_BY_SIGTERM) -> None:
    """It ends for good, and the containers that still run exit with `code`."""
    every = list(containers(pod))
    is_past_init = all(is_initialized(each) for each in every if each.role == "init")
    for each in every:
        if state_of(each.status) == "running":
            end_container(each, 0 if each.role == "sidecar" else code)
        elif state_of(each.status) == "waiting" and (has_run(each.status) or (each.role == "main" and is_past_init)):
            container_status.abandon(each.status)
    codes = {exit_code(each.status) for each in every if each.role == "main"}
    _set_phase(pod, host, "Succeeded" if codes == {0} else "Failed")


def is_over(pod: Object) -> bool:
    """Whether nothing is left to run but sidecars."""

    def has_ended(container: Container) -> bool:
        code = exit_code(container.status)
        return code is not None and not restarts_after(pod, container, code)

    every = list(containers(pod))
    has_failed_init = any(each.role == "init" and has_ended(each) and exit_code(each.status) for each in every)
    return has_failed_init or all(has_ended(each) for each in every if each.role == "main")


def summarise(pod: Object, host: Host) -> None:
    """Bring the phase and the conditions of a pod that goes on in line with its containers."""
    have_run = all(has_run(each.status) for each in containers(pod) if each.role == "main")
    _set_phase(pod, host, "Running" if have_run else "Pending")


def is_behind(pod: Object, host: Host) -> bool:
    observed = dig(pod, "status", "observedGeneration")
    return host.version >= _OBSERVED_GENERATION and observed != pod["metadata"].get("generation")


def set_condition(pod: Object, type_: str, holds: bool, reason: str | None = None, message: str | None = None) -> None:
    entry = condition(pod, type_)
    if entry is None:
        entry = {"type": type_, "lastProbeTime": None}
        pod["status"].setdefault("conditions", []).append(entry)
    if entry.get("status") != str(holds):
        entry |= {"status": str(holds), "lastTransitionTime": timestamp()}
    for field, value in (("reason", reason), ("message", message)):
        entry.pop(field, None)
        if value:
            entry[field] = value


def _set_phase(pod: Object, host: Host, phase: str) -> None:
    status, every = pod.setdefault("status", {}), list(containers(pod))
    status["phase"] = phase
    ended = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase)
    set_condition(pod, SANDBOX, has_sandbox(pod) and not ended)

    incomplete = [each for each in every if each.role in ("init", "sidecar") and not is_initialized(each)]
    if incomplete and not any(each.role == "main" and has_run(each.status) for each in every):
        message = f"containers with incomplete status: {_names(incomplete)}"
        set_condition(pod, "Initialized", False, "ContainersNotInitialized", message)
    else:
        set_condition(pod, "Initialized", bool(every), ended if phase == "Succeeded" else None)

    unready = [each for each in every if each.role in ("sidecar", "main") and not each.status.get("ready")]
    why_not: tuple[str, ...] = ()
    if ended:
        why_not = (ended,)
    elif unready:
        why_not = ("ContainersNotReady", f"containers with unready status: {_names(unready)}")
    why_unready = why_not or _why_gated(pod)
    set_condition(pod, "Ready", not why_unready, *why_unready)
    set_condition(pod, "ContainersReady", not why_not, *why_not)
    set_condition(pod, "PodScheduled", True)

    if host.version >= _OBSERVED_GENERATION and (generation := pod["metadata"].get("generation")):
        own = (SANDBOX, "Initialized", "Ready", "ContainersReady", "PodScheduled")
        for each in (status, *(entry for entry in status["conditions"] if entry["type"] in own)):
            each["observedGeneration"] = generation


def _why_gated(pod: Object) -> tuple[str, ...]:
    problems = []
    for type_ in (gate["conditionType"] for gate in pod["spec"].get("readinessGates", [])):
        if (found := condition(pod, type_)) is None:
            problems.append(f'corresponding condition of pod readiness gate "{type_}" does not exist.')
        elif found.get("status") != "True":
            problems.append(f'the status of pod readiness gate "{type_}" is not "True", but {found.get("status")}')
    return ("ReadinessGatesNotReady", ", ".join(problems)) if problems else ()


def _names(chosen: list[Container]) -> str:
    return f"[{' '.join(each.spec['name'] for each in chosen)}]"
