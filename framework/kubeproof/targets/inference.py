"""Telling which of an install's Deployments and containers is the operator."""

import re

from kubeproof.api import Object, dig
from kubeproof.errors import BadInput
from kubeproof.targets.schema import Named

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_OPERATOR = re.compile(r"operator|controller|manager")
_HELPER = re.compile(r"webhook|admission|cainjector|dashboard|exporter")


def operator_deployment(objects: list[Object], named: Named | None) -> Object:
    deployments = {
        f"{dig(obj, 'metadata', 'namespace', default='default')}/{dig(obj, 'metadata', 'name')}": obj
        for obj in objects
        if obj["kind"] == "Deployment"
    }
    listed = ", ".join(deployments) or "none"
    if named:
        if (key := f"{named.namespace}/{named.name}") not in deployments:
            raise BadInput(f"{key} is not among the Deployments that it installs: {listed}")
        return deployments[key]
    candidates = list(deployments.values())
    if len(candidates) > 1:
        names = ((each, dig(each, "metadata", "name", default="")) for each in candidates)
        candidates = [each for each, name in names if _OPERATOR.search(name) and not _HELPER.search(name)]
    if len(candidates) != 1:
        raise BadInput(f"name the operator's, as it cannot be told from the Deployments that it installs: {listed}")
    return candidates[0]


def operator_container(deployment: Object, name: str | None) -> Object:
    """Unless one is named: kubectl's default container, or else the first that is not the usual metrics proxy."""
    template = dig(deployment, "spec", "template", default={})
    containers: list[Object] = dig(template, "spec", "containers", default=[])
    default = dig(template, "metadata", "annotations", _DEFAULT_CONTAINER)
    in_order = sorted(containers, key=lambda each: (each["name"] != default, each["name"] == "kube-rbac-proxy"))
    if found := next((each for each in in_order if name in (None, each["name"])), None):
        return found
    raise BadInput(f"the Deployment has no container {name}")


def service_account_of(deployment: Object) -> Named:
    pod = dig(deployment, "spec", "template", "spec", default={})
    name = pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
    return Named(namespace=dig(deployment, "metadata", "namespace", default="default"), name=name)
