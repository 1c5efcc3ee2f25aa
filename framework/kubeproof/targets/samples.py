"""The files with the samples that a target gives to `check`."""

from pathlib import Path

from kubeproof.api import Object
from kubeproof.api.documents import read_manifests
from kubeproof.errors import BadTarget, KubeproofError
from kubeproof.targets.schema import Claim
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables

_SUITE = "operator"
_SUFFIXES = (".yaml", ".yml", ".json")


def paths_of(target: Target) -> list[Path]:
    given = target.file.suites.get(_SUITE, Claim()).dialect.get("samples", [])
    return [*map(target.resolve, Variables(target).expand(given))]


def read_samples(paths: list[Path]) -> dict[Path, list[Object]]:
    """A folder stands for each file in it."""
    files = []
    for path in paths:
        listed = sorted(path.iterdir()) if path.is_dir() else []
        found = [each for each in listed if each.suffix.lower() in _SUFFIXES and each.stem.lower() != "kustomization"]
        if path.is_dir() and not found:
            raise BadTarget(f"{path} holds no sample")
        files += found or [path]
    try:
        return {file: read_manifests(file) for file in files}
    except KubeproofError as error:
        raise BadTarget(str(error)) from None
