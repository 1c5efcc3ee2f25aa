"""One entry of a pod's container statuses. The functions that change it edit it in place."""

from kubeproof.api import Object, dig, timestamp

SCHEME = "simulated://"
REAL = "bubblewrap://"
KILLED_BY_SIGTERM = 143


def new(container: Object, reason: str) -> Object:
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    progress = {"lastState": {}, "ready": False, "started": False, "restartCount": 0}
    return {**identity, "state": {"waiting": {"reason": reason}}, **progress}


def state_of(status: Object) -> str:
    return next(iter(status.get("state", {})), "waiting")


def waiting_reason(status: Object) -> str | None:
    reason: str | None = dig(status, "state", "waiting", "reason")
    return reason


def exit_code(status: Object) -> int | None:
    code: int | None = dig(status, "state", "terminated", "exitCode")
    return code


def has_run(status: Object) -> bool:
    return state_of(status) != "waiting" or bool(status.get("lastState"))


def is_simulated(status: Object) -> bool:
    return bool(status.get("containerID", "").startswith(SCHEME))


def is_ours(status: Object) -> bool:
    """Simulated or really run by kubeproof, and not written by hand."""
    return bool(status.get("containerID", "").startswith((SCHEME, REAL)))


def run(status: Object, container: Object, pod_uid: str, *, ready: bool) -> None:
    """Its first start, or a restart."""
    status["restartCount"] = status.get("restartCount", 0) + has_run(status)
    _enter(status, {"running": {"startedAt": timestamp()}})
    status |= {"image": container["image"], "imageID": SCHEME + container["image"], "ready": ready, "started": True}
    status["containerID"] = f"{SCHEME}{pod_uid}-{container['name']}-{status['restartCount']}"


def allocate(status: Object, container: Object) -> None:
    """It now has the resources that its spec names."""
    status["resources"] = container.get("resources", {})
    status.pop("allocatedResources", None)
    if requests := status["resources"].get("requests"):
        status["allocatedResources"] = requests


def wait(status: Object, reason: str, message: str) -> None:
    _enter(status, {"waiting": {"reason": reason, "message": message}})


def terminate(status: Object, code: int) -> None:
    ending = {
        "exitCode": code,
        "reason": "Error" if code else "Completed",
        "startedAt": dig(status, "state", "running", "startedAt", default=timestamp()),
        "finishedAt": timestamp(),
        **{key: status[key] for key in ("containerID",) if key in status},
    }
    status |= {"state": {"terminated": ending}, "ready": False, "started": False}


def abandon(status: Object) -> None:
    """Its pod is stopped while it waits."""
    if status.get("lastState"):
        status |= {"state": status["lastState"], "lastState": {}}
    else:
        message = "The container could not be located when the pod was terminated"
        ending = {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": message}
        status["state"] = {"terminated": ending | {"startedAt": None, "finishedAt": None}}


def _enter(status: Object, state: Object) -> None:
    if state_of(status) == "terminated":
        status["lastState"] = status["state"]
    status |= {"state": state, "ready": False, "started": False}
