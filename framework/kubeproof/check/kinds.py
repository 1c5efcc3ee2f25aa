"""What sort of object something is."""

from collections.abc import Iterator
from typing import Any

from kubeproof.api import Object, condition, dig, labels_of
from kubeproof.nodes.images import IMAGE_ERRORS
from kubeproof.nodes.pod_status import container_statuses

HOLD_DATA = ("PersistentVolumeClaim", "Secret")
ROLL_OUT = ("Deployment", "StatefulSet", "DaemonSet")
_WORKLOADS = (*ROLL_OUT, "ReplicaSet", "Job", "CronJob", "Pod")
_BUILT_IN = (
    "admissionregistration apiextensions apiregistration authentication authorization certificates coordination "
    "discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling "
    "storage storagemigration"
)
_BUILT_IN_GROUPS = {f"{name}.k8s.io" for name in _BUILT_IN.split()}


def group_of(obj: Object) -> str:
    return str(obj["apiVersion"].rpartition("/")[0])


def is_custom(obj: Object) -> bool:
    return "." in group_of(obj) and group_of(obj) not in _BUILT_IN_GROUPS


def is_workload(obj: Object) -> bool:
    return obj["kind"] in _WORKLOADS and not is_custom(obj)


def is_leader_lock(obj: Object) -> bool:
    """As client-go made them before there were Leases, and as the Operator SDK makes its leader for life."""
    is_for_life = obj["kind"] == "ConfigMap" and not obj.get("data") and [x["kind"] for x in owners_of(obj)] == ["Pod"]
    return is_for_life or "control-plane.alpha.kubernetes.io/leader" in dig(obj, "metadata", "annotations", default={})


def is_finished(obj: Object) -> bool:
    """Of a Job or a pod."""
    has_ended = any(dig(condition(obj, each), "status") == "True" for each in ("Complete", "Failed"))
    return has_ended or dig(obj, "status", "phase") in ("Succeeded", "Failed")


def is_ready(pod: Object) -> bool:
    return bool(dig(condition(pod, "Ready"), "status") == "True")


def cannot_start(pod: Object) -> bool:
    """No node fits it, or it has an image that there is not."""
    waits = (dig(each, "state", "waiting", "reason") for each in container_statuses(pod))
    return dig(condition(pod, "PodScheduled"), "reason") == "Unschedulable" or any(
        each in IMAGE_ERRORS for each in waits
    )


def template_of(obj: Object) -> Object | None:
    template: Object | None = dig(dig(obj, "spec", "jobTemplate", default=obj), "spec", "template")
    return template if isinstance(template, dict) and dig(template, "spec", "containers") else None


def owners_of(obj: Object) -> list[Object]:
    return list(dig(obj, "metadata", "ownerReferences", default=[]))


def finalizers_of(obj: Object | None) -> list[str]:
    return list(dig(obj, "metadata", "finalizers", default=[]))


def selected_by(service: Object, pods: list[Object]) -> list[Object]:
    selector = dig(service, "spec", "selector", default={}) if service["kind"] == "Service" else {}
    return [pod for pod in pods if selector and selector.items() <= labels_of(pod).items()]


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
    elif value is not None:
        yield str(value)
