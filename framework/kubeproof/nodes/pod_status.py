"""The status that a real kubelet writes as a pod's containers start, end and restart. All edit the pod in place."""

import zlib

from kubeproof.api import Object, condition, dig, timestamp, uid_of


def is_finished(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def has_started(pod: Object) -> bool:
    return dig(pod, "status", "phase") not in (None, "Pending")


def container_statuses(pod: Object) -> list[Object]:
    """Those of the init containers, then the others."""
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def restarts_after(pod: Object, container: str, exit_code: int) -> bool:
    policy = "Always" if container in _sidecars(pod) else pod["spec"].get("restartPolicy", "Always")
    return policy == "Always" or (policy == "OnFailure" and exit_code != 0)


def start(pod: Object, *, ready: bool = True) -> None:
    status = pod.setdefault("status", {})
    number = zlib.crc32(uid_of(pod).encode())
    address = f"198.{18 + number % 2}.{number >> 8 & 255}.{number >> 16 & 255}"  # Reserved for benchmarks; not routed.
    status |= {"startTime": timestamp(), "podIP": address, "podIPs": [{"ip": address}]}
    status["containerStatuses"] = [_running(pod, each, ready) for each in pod["spec"]["containers"]]
    if init_containers := pod["spec"].get("initContainers"):
        status["initContainerStatuses"] = [_running(pod, each, ready=True) for each in init_containers]
        for each in status["initContainerStatuses"]:
            if each["name"] not in _sidecars(pod):
                _terminate(each, 0)
                each["ready"] = True
    _summarise(pod)


def set_ready(pod: Object, ready: bool) -> None:
    for each in pod["status"]["containerStatuses"]:
        each["ready"] = ready and "running" in each["state"]
    _summarise(pod)


def end_container(pod: Object, container: str, exit_code: int) -> None:
    """A container exits, and waits to be restarted if the pod's policy says so."""
    status = _status_of(pod, container)
    _terminate(status, exit_code)
    if restarts_after(pod, container, exit_code):
        status["lastState"], status["state"] = status["state"], {"waiting": {"reason": "CrashLoopBackOff"}}
    _summarise(pod)


def restart_container(pod: Object, container: str) -> None:
    status = _status_of(pod, container)
    status |= {"state": {"running": {"startedAt": timestamp()}}, "ready": True, "started": True}
    status["restartCount"] += 1
    if status in pod["status"].get("initContainerStatuses", []) and container not in _sidecars(pod):
        _terminate(status, 0)
        status["ready"] = True
    _summarise(pod)


def finish(pod: Object, exit_code: int, reason: str | None = None) -> None:
    """Every container that is left exits for good."""
    for each in pod.setdefault("status", {}).get("containerStatuses", []):
        if "terminated" not in each["state"]:
            _terminate(each, exit_code)
    if reason:
        pod["status"]["reason"] = reason
    _summarise(pod)


def _summarise(pod: Object) -> None:
    status = pod["status"]
    containers = status.get("containerStatuses", [])
    exit_codes = [dig(each, "state", "terminated", "exitCode") for each in containers]
    if None in exit_codes:
        status["phase"] = "Running"
    else:
        status["phase"] = "Succeeded" if set(exit_codes) == {0} else "Failed"
        for each in status.get("initContainerStatuses", []):
            if "terminated" not in each["state"]:
                _terminate(each, 0)
    running = status["phase"] == "Running"
    ready = running and all(each["ready"] for each in container_statuses(pod))
    gates = [condition(pod, gate["conditionType"]) for gate in pod["spec"].get("readinessGates", [])]
    why_not = {"Running": "ContainersNotReady", "Succeeded": "PodCompleted", "Failed": "PodFailed"}[status["phase"]]
    _set_condition(pod, "PodReadyToStartContainers", running)
    _set_condition(pod, "Initialized", bool(containers))
    gated = any(dig(gate, "status") != "True" for gate in gates)
    _set_condition(pod, "Ready", ready and not gated, "ReadinessGatesNotReady" if ready else why_not)
    _set_condition(pod, "ContainersReady", ready, why_not)
    _set_condition(pod, "PodScheduled", True)


def _set_condition(pod: Object, type_: str, holds: bool, why_not: str | None = None) -> None:
    entry = condition(pod, type_)
    if entry is None:
        entry = {"type": type_}
        pod["status"].setdefault("conditions", []).append(entry)
    if entry.get("status") != str(holds):
        entry |= {"status": str(holds), "lastTransitionTime": timestamp()}
    entry.pop("reason", None)
    if why_not and not holds:
        entry["reason"] = why_not


def _running(pod: Object, container: Object, ready: bool) -> Object:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": f"simulated://{container['image']}",
        "containerID": f"simulated://{uid_of(pod)}-{container['name']}",
        "state": {"running": {"startedAt": timestamp()}},
        "lastState": {},
        "ready": ready,
        "started": True,
        "restartCount": 0,
    }


def _terminate(status: Object, exit_code: int) -> None:
    ending = {
        "exitCode": exit_code,
        "reason": "Error" if exit_code else "Completed",
        "startedAt": dig(status, "state", "running", "startedAt", default=timestamp()),
        "finishedAt": timestamp(),
        "containerID": status.get("containerID", ""),
    }
    status |= {"state": {"terminated": ending}, "ready": False, "started": False}


def _status_of(pod: Object, container: str) -> Object:
    return next(each for each in container_statuses(pod) if each["name"] == container)


def _sidecars(pod: Object) -> set[str]:
    return {each["name"] for each in pod["spec"].get("initContainers", []) if each.get("restartPolicy") == "Always"}
