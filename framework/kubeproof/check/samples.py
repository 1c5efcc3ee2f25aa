"""Reading the user's samples, and finding their kinds in the cluster."""

from pathlib import Path

from kubeproof.api import Client, Object, UnknownKind, dig, name_of, reference
from kubeproof.check.kinds import is_custom, texts_in
from kubeproof.check.scenario import Sample
from kubeproof.errors import BadTarget
from kubeproof.system.processes import poll
from kubeproof.targets.samples import read_samples


def read_files(paths: list[Path]) -> dict[Path, list[Object]]:
    read = read_samples(paths)
    return {
        file: [_as_manifest(obj) for obj in objects if obj["kind"] != "Namespace"] for file, objects in read.items()
    }


def await_kinds(client: Client, objects: list[Object], seconds: float) -> None:
    """An operator may define its kinds itself, some time after it has started."""

    def are_served() -> bool:
        try:
            return all(map(client.resource, objects))
        except UnknownKind:
            client.discovery.forget()
            return False

    poll(are_served, seconds, every=0.25)


def samples_in(client: Client, files: dict[Path, list[Object]]) -> list[Sample]:
    samples = []
    for file, objects in files.items():
        for obj in objects:
            try:
                client.resource(obj)
            except UnknownKind:
                problem = f"has a {obj['kind']} of {obj['apiVersion']}, which the install does not define"
                raise BadTarget(f"{file} {problem}") from None
        candidates = [obj for obj in objects if is_custom(obj) and schema_of(client, obj)]
        if not candidates:
            listed = ", ".join(obj["kind"] for obj in objects) or "a Namespace"
            raise BadTarget(f"{file} is no sample: it has no custom resource, only {listed}")
        manifest = max(candidates, key=lambda obj: _rank(client, obj, candidates))
        has_namesake = sum(each.name == file.name for each in files) > 1
        name = f"{file.parent.name}/{file.name}" if has_namesake else file.name
        samples.append(Sample(name, manifest, tuple(obj for obj in objects if obj is not manifest)))
    return samples


def schema_of(client: Client, obj: Object) -> Object:
    """Empty for a kind of an aggregated API."""
    resource = client.resource(obj)
    named = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{resource.plural}.{resource.group}")
    versions = dig(client.find(named), "spec", "versions", default=[])
    served = (each for each in versions if f"{resource.group}/{each['name']}" == resource.api_version)
    return next((dict(each["schema"]["openAPIV3Schema"]) for each in served), {})


def _rank(client: Client, obj: Object, candidates: list[Object]) -> tuple[bool, int]:
    """What another resource names stands beside it. Of the rest, the richest kind is the main one."""
    others = (other for other in candidates if name_of(other) != name_of(obj))
    is_named = any(name_of(obj) in texts_in(_without_selectors(other.get("spec"))) for other in others)
    return not is_named, len(str(schema_of(client, obj)))


def _without_selectors(value: object) -> object:
    """A label's value is often a resource's name too."""
    if not isinstance(value, dict):
        return [*map(_without_selectors, value)] if isinstance(value, list) else value
    return {
        key: _without_selectors(each) for key, each in value.items() if key not in ("matchLabels", "matchExpressions")
    }


def _as_manifest(obj: Object) -> Object:
    """It may have been exported from a cluster."""
    given = dig(obj, "metadata", default={})
    metadata = {key: given[key] for key in ("name", "namespace", "labels", "annotations") if given.get(key)}
    metadata.setdefault("name", f"{given.get('generateName') or ''}sample")
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
