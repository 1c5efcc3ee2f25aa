"""The Secrets, ConfigMaps and claims without which a pod cannot start, and what a kubelet says of each."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubeproof.api import Object, dig, is_terminating, name_of, reference

CLAIM = "PersistentVolumeClaim"
_EVERYWHERE = "kube-root-ca.crt"  # Every pod mounts it, and Kubernetes puts it in every namespace.


@dataclass(frozen=True)
class Reference:
    kind: str
    namespace: str
    name: str
    keys: tuple[str, ...] = ()
    volume: str | None = None
    """None if the container's environment needs it."""

    @property
    def target(self) -> Object:
        return reference("v1", self.kind, self.name, self.namespace)

    def problem_with(self, found: Object | None) -> str | None:
        if self.kind == CLAIM:
            cause = _why_unusable(found)
            return cause and f"Unable to attach or mount volumes: PVC {self.namespace}/{self.name} {cause}"
        held = {**dig(found, "data", default={}), **(dig(found, "binaryData", default={}) if self.volume else {})}
        missing = next((key for key in self.keys if key not in held), None)
        if found is None:
            cause = f'{self.kind.lower()} "{self.name}" not found'
        elif missing is None:
            return None
        elif self.volume is None:
            cause = f"couldn't find key {missing} in {self.kind} {self.namespace}/{self.name}"
        elif self.kind == "Secret":
            cause = f"references non-existent secret key: {missing}"
        else:
            cause = f"configmap references non-existent config key: {missing}"
        return f'MountVolume.SetUp failed for volume "{self.volume}" : {cause}' if self.volume else cause


def of_volumes(pod: Object, *, with_root_authority: bool = False, with_optional: bool = False) -> Iterator[Reference]:
    """A kubelet passes over a volume that no container uses."""
    namespace, uses = pod["metadata"]["namespace"], ("volumeMounts", "volumeDevices")
    used = {each["name"] for container in _containers(pod) for use in uses for each in container.get(use, [])}
    for volume in (each for each in pod["spec"].get("volumes", []) if each["name"] in used):
        name = volume["name"]
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            yield Reference(CLAIM, namespace, claim, volume=name)
        if "ephemeral" in volume:
            yield Reference(CLAIM, namespace, f"{name_of(pod)}-{name}", volume=name)
        for source in dig(volume, "projected", "sources", default=[volume]):
            for field, kind in (("secret", "Secret"), ("configMap", "ConfigMap")):
                wanted = source.get(field) or {}
                target = wanted.get("secretName") or wanted.get("name")
                is_needed = (with_root_authority or target != _EVERYWHERE) and not wanted.get("optional")
                if target and (is_needed or with_optional):
                    yield Reference(kind, namespace, target, tuple(i["key"] for i in wanted.get("items", [])), name)


def of_environment(pod: Object, container: Object) -> Iterator[Reference]:
    for source in (*container.get("envFrom", []), *(each.get("valueFrom", {}) for each in container.get("env", []))):
        for field in ("secretRef", "secretKeyRef", "configMapRef", "configMapKeyRef"):
            if (wanted := source.get(field)) and not wanted.get("optional"):
                kind = "Secret" if field.startswith("secret") else "ConfigMap"
                keys = (wanted["key"],) if "key" in wanted else ()
                yield Reference(kind, pod["metadata"]["namespace"], wanted.get("name", ""), keys)


def of_pod(pod: Object) -> Iterator[Reference]:
    yield from of_volumes(pod)
    for container in _containers(pod):
        yield from of_environment(pod, container)


def _containers(pod: Object) -> list[Object]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def _why_unusable(claim: Object | None) -> str | None:
    if claim is None:
        return "is not found"
    if is_terminating(claim) and not claim["metadata"].get("finalizers"):
        return "is being deleted"
    return None if dig(claim, "status", "phase") == "Bound" else "is not bound"
