"""A copy of a chart's folder, with the dependencies that it lacks."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kubeproof.api import Object, dig
from kubeproof.api.documents import read_documents, to_yaml

Helm = Callable[..., bytes]
"""Runs it with these arguments."""


def with_dependencies(chart: Path, values: list[Any], scratch: Path, helm: Helm) -> Path:
    """The chart itself if it lacks none. What is turned off is not fetched; of the `values` the last is strongest."""
    described = _read(chart / "Chart.yaml")
    wanted: list[Object] = described.get("dependencies") or []
    missing = [each for each in wanted if not _is_there(chart, each)]
    if not missing:
        return chart
    values = [_read(chart / "values.yaml"), *values]
    unused = [each for each in missing if _is_off(each, values)]
    copy = Path(shutil.copytree(chart, scratch / "chart", copy_function=shutil.copyfile))
    for folder in (copy, *(each for each in copy.rglob("*") if each.is_dir())):
        folder.chmod(0o700)
    (copy / "Chart.lock").unlink(missing_ok=True)
    (copy / "Chart.yaml").write_text(to_yaml(described | {"dependencies": [x for x in wanted if x not in unused]}))
    locked = {each["name"]: each["version"] for each in _read(chart / "Chart.lock").get("dependencies") or []}
    for number, each in enumerate(x for x in missing if x not in unused):
        (place := scratch / f"dependency-{number}").mkdir()
        repository, destination = each.get("repository") or "", f"--destination={copy / 'charts'}"
        (copy / "charts").mkdir(exist_ok=True)
        if repository.startswith("file://"):
            helm(
                "package",
                destination,
                "--",
                with_dependencies(chart / repository.removeprefix("file://"), [], place, helm),
            )
        elif repository:
            version = locked.get(each["name"]) or each.get("version") or ""
            helm("pull", destination, f"--version={version}", *_address(repository, each["name"]))
    return copy


def _address(repository: str, name: str) -> list[str]:
    if repository.startswith(("http://", "https://")):
        return [f"--repo={repository}", "--", name]
    return ["--", f"{repository.removeprefix('@').removeprefix('alias:').rstrip('/')}/{name}"]


def _is_there(chart: Path, dependency: Object) -> bool:
    folders = (_read(each).get("name") for each in chart.glob("charts/*/Chart.yaml"))
    archives = (each.name.removeprefix(f"{dependency.get('name')}-").lstrip("v") for each in chart.glob("charts/*.tgz"))
    return dependency.get("name") in folders or any(each[:1].isdecimal() for each in archives)


def _is_off(dependency: Object, values: list[Any]) -> bool:
    """As in Helm, the first condition that is set decides."""
    paths = (each.strip().split(".") for each in (dependency.get("condition") or "").split(","))
    found = (dig(document, *path) for path in paths for document in reversed(values))
    return next((each for each in found if isinstance(each, bool)), True) is False


def _read(file: Path) -> Object:
    documents = read_documents(file, strict=False) if file.is_file() else []
    return next((each for each in documents if isinstance(each, dict)), {})
