"""What a scenario made happen, as one sequence of values for each aspect, such as a pod's phase."""

import itertools

from kubeproof import condition, dig, name_of

_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready", "DisruptionTarget")
_CONDITIONS += ("PodResizePending", "PodResizeInProgress")


def aspects_of(obj):
    if obj["kind"] == "Pod":
        return dict(_of_pod(obj))
    if obj["kind"] == "Node":
        taints = sorted(
            each["effect"] for each in dig(obj, "spec", "taints", default=[]) if "unreachable" in each["key"]
        )
        return {"Ready": _condition(obj, "Ready"), "tainted as unreachable": str(bool(taints))}
    return {"phase": dig(obj, "status", "phase")}


def sequences_of(name, changes):
    """A value that stays is given once. The order between aspects is left out, as a kubelet batches as it likes."""
    states = [aspects_of(change.object) for change in changes]
    sequences = {}
    for aspect in dict.fromkeys(itertools.chain(*states)):
        values = [value for value, _ in itertools.groupby(state.get(aspect) for state in states)]
        if values := [*itertools.dropwhile(lambda value: value is None, values)]:
            sequences[f"{name}: {aspect}"] = " > ".join(value or "none" for value in values)
    return sequences


def differences(simulated, recorded):
    """kind's own runs differ, as its kubelet misses brief states. Each sequence must be one that it has shown."""
    for aspect in sorted(simulated.keys() | recorded.keys()):
        if (sequence := simulated.get(aspect)) not in (seen := recorded.get(aspect, [None])):
            yield "\n".join([aspect, f"  here:    {sequence}", *(f"  on kind: {each}" for each in seen)])


def _of_pod(pod):
    status = pod["status"]
    yield "phase", _joined(status["phase"], status.get("reason"))
    yield "observedGeneration", _joined(status.get("observedGeneration"))
    yield "has hostIP", _joined("hostIP" in status or None)
    for type_ in _CONDITIONS:
        yield type_, _condition(pod, type_)
    for field in ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"):
        yield field, _joined(*(each["name"] for each in status.get(field, [])))
        for each in status.get(field, []):
            yield f"{each['name']} state", _joined(f"#{each['restartCount']}", _state(each["state"]))
            yield f"{each['name']} last state", _state(each["lastState"])
            yield f"{each['name']} ready", str(each["ready"])
            yield f"{each['name']} cpu", dig(each, "resources", "requests", "cpu")


def _condition(obj, type_):
    found = condition(obj, type_)
    return found and _joined(found["status"], found.get("reason"))


def _state(state):
    return next((_joined(name, each.get("reason"), each.get("exitCode")) for name, each in state.items()), None)


def _joined(*parts):
    return " ".join(str(part) for part in parts if part is not None) or None


def event_reasons(pod, events):
    own = [each for each in events if each["involvedObject"].get("uid") == pod["metadata"]["uid"]]
    own = [each for each in own if '"kube-api-access' not in each["message"]]  # It can fail on a busy node.
    reasons = {f"{each['type']} {each['reason']}" for each in own if dig(each, "source", "component") == "kubelet"}
    return {f"{name_of(pod)}: events": ", ".join(sorted(reasons)) or "none"}
