"""What a pod may ask for that cannot be given to it here."""

from collections.abc import Iterator

from kubeproof.api import Object, dig
from kubeproof.errors import BadInput
from kubeproof.runtime.identity import USUAL_CAPABILITIES
from kubeproof.runtime.volumes import PROJECTED, WRITABLE

_OF_A_POD = ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace", "runtimeClassName", "resourceClaims")
_SOURCES = ("configMap", "secret", "downwardAPI", "serviceAccountToken")
_NEEDLESS = {"NET_BIND_SERVICE"}  # Any port may be bound.
_OF_OPERANDS = {*USUAL_CAPABILITIES, "IPC_LOCK", "SYS_NICE", "SYS_RESOURCE"}


def refuse_unsupported(template: Object) -> None:
    if fields := [*unsupported(dig(template, "spec", default={}))]:
        raise BadInput(f"the local cluster cannot run a pod with {', '.join(fields)}; omit it, or use --cluster kind")


def unsupported(spec: Object, *, is_operand: bool = False) -> Iterator[str]:
    """The names of the fields."""
    yield from (field for field in _OF_A_POD if spec.get(field))
    if dig(spec, "securityContext", "sysctls"):
        yield "securityContext.sysctls"
    for volume in spec.get("volumes") or []:
        kinds = [kind for kind in volume if volume[kind] is not None and kind not in ("name", *PROJECTED, *WRITABLE)]
        sources = dig(volume, "projected", "sources", default=[])
        kinds += [f"projected.{kind}" for source in sources for kind in source if kind not in _SOURCES]
        yield from (f"volumes[{volume.get('name')}].{kind}" for kind in kinds)
    for field in ("initContainers", "containers"):
        for container in spec.get(field) or []:
            refused = _of_container(container, _OF_OPERANDS if is_operand else _NEEDLESS)
            yield from (f"{field}[{container.get('name')}].{each}" for each in refused)


def _of_container(container: Object, capabilities: set[str]) -> Iterator[str]:
    if dig(container, "securityContext", "privileged"):
        yield "securityContext.privileged"
    if {*dig(container, "securityContext", "capabilities", "add", default=[])} - capabilities:
        yield "securityContext.capabilities.add"
    if container.get("volumeDevices"):
        yield "volumeDevices"
    if any(dig(each, "valueFrom", "fileKeyRef") for each in container.get("env") or []):
        yield "env.valueFrom.fileKeyRef"
    yield from (
        f"{probe}Probe.grpc"
        for probe in ("startup", "readiness", "liveness")
        if dig(container, f"{probe}Probe", "grpc")
    )
