"""Reading the user's samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubeproof import ApiError, BadTarget, Kube, KubeproofError, Object, dig, name_of, read_manifests
from kubeproof_e2e.operator.kinds import Kind, Kinds, is_custom, namespace_of

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, eq=False)
class Sample:
    file: Path
    manifest: Object
    """Of the custom resource."""
    beside: list[Object]
    kind: Kind
    schema: Object
    namespace: str | None
    """The one that the file names."""

    @property
    def name(self) -> str:
        return name_of(self.manifest)


def files_in(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        listed = sorted(path.iterdir()) if path.is_dir() else []
        found = [each for each in listed if each.suffix.lower() in _SUFFIXES and each.stem.lower() != "kustomization"]
        if path.is_dir() and not found:
            raise BadTarget(f"{path} holds no sample")
        files += found or [path]
    return list(dict.fromkeys(files))


def load(kube: Kube, kinds: Kinds, file: Path) -> Sample:
    try:
        objects = [obj for obj in read_manifests(file) if obj["kind"] != "Namespace"]
    except KubeproofError as error:
        raise BadTarget(str(error)) from None
    for obj in objects:
        if kinds.of(obj) is None:
            raise BadTarget(f"{file} has a {obj['kind']} of {obj['apiVersion']}, which the install does not define")
    objects = [*map(_as_manifest, objects)]
    candidates = [(obj, schema) for obj in objects if is_custom(obj) and (schema := _schema(kube, kinds, obj))]
    if not candidates:
        listed = ", ".join(obj["kind"] for obj in objects) or "a Namespace"
        raise BadTarget(f"{file} is no sample: it has no custom resource, only {listed}")

    def rank(candidate: tuple[Object, Object]) -> tuple[bool, int]:
        """What another resource names stands beside it. Of the rest, the richest kind is the main one."""
        obj, schema = candidate
        others = (other for other, _ in candidates if name_of(other) != name_of(obj))
        return not any(name_of(obj) in texts_in(other.get("spec")) for other in others), len(str(schema))

    manifest, schema = max(candidates, key=rank)
    beside, kind = [obj for obj in objects if obj is not manifest], kinds.of(manifest)
    assert kind
    return Sample(file, manifest, beside, kind, schema, namespace_of(manifest))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
    elif value is not None:
        yield str(value)


def replaced(value: Any, old: str, new: str, *, under: str | None = None, key: str = "") -> Any:
    """With each text that is exactly `old` replaced: under keys that end in `under`, or else all but images."""
    if isinstance(value, dict):
        return {name: replaced(each, old, new, under=under, key=name) for name, each in value.items()}
    if isinstance(value, list):
        return [replaced(each, old, new, under=under, key=key) for each in value]
    applies = key.lower().endswith(under) if under else key not in ("image", "repository", "kind", "command", "args")
    return new if value == old and applies else value


def _as_manifest(obj: Object) -> Object:
    """It may have been exported from a cluster."""
    given = dig(obj, "metadata", default={})
    metadata = {key: given[key] for key in ("name", "namespace", "labels", "annotations") if given.get(key)}
    metadata.setdefault("name", f"{given.get('generateName') or ''}sample")
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _schema(kube: Kube, kinds: Kinds, obj: Object) -> Object | None:
    kind = kinds.of(obj)
    assert kind
    try:
        definition = kube.request("GET", f"{_DEFINITIONS}/{kind.plural}.{kind.group}")
    except ApiError:  # An aggregated API.
        return None
    [version] = [each for each in definition["spec"]["versions"] if f"{kind.group}/{each['name']}" == kind.api_version]
    return dict(version["schema"]["openAPIV3Schema"])
