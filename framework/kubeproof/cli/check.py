"""`kubeproof check`: making a target of its arguments, and running the suite `operator` on it."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kubeproof.api.documents import KUSTOMIZATIONS, read_documents, to_yaml
from kubeproof.cli import run
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.system.console import say
from kubeproof.targets.target import load_target, locate_target
from kubeproof_reports import output

_SUITE = run.CHECK
_INSTALL, _SAMPLES = Path("config/default"), Path("config/samples")
_EXAMPLES = ("config/samples", "example", "examples", "docs", "test", "tests")
_Place = Callable[[str | Path], str]


def main(arguments: Namespace) -> int:
    out = Path(arguments.kube_out or output.default_folder(Path.cwd()))
    arguments.kube_out = str(out)
    files = [arguments.binary, arguments.image_archive, arguments.upgrade_from]
    inputs = [*arguments.selection, *arguments.sample, *arguments.example, *arguments.values, *filter(None, files)]
    run.prepare_out(out, Settings.parsed(arguments), inputs)
    if arguments.kube_target:
        _use_given_target(arguments, out)
    else:
        file = Path(arguments.save_target or out / "check-target.yaml").absolute()
        place = _placing(file.parent if arguments.save_target else None)
        _write(file, _target(arguments, file, place), is_saved=bool(arguments.save_target))
        arguments.kube_target = str(file)
    arguments.selection, arguments.for_certificate = [_SUITE], False
    if arguments.workers is not None and arguments.workers >= 0:
        arguments.kube_dialect = [*(arguments.kube_dialect or []), f"{_SUITE}.environments={arguments.workers or 1}"]
        arguments.workers = None
    return run.main(arguments)


def _use_given_target(arguments: Namespace, out: Path) -> None:
    given = {"INSTALL": arguments.selection, "--binary": arguments.binary, "--values": arguments.values}
    given |= {"--image-archive": arguments.image_archive, "--save-target": arguments.save_target}
    if clash := next((name for name, value in given.items() if value), None):
        raise BadInput(f"--target already says how to run the operator, so it cannot go with {clash}")
    target = load_target(locate_target(arguments.kube_target))
    if not arguments.sample and _SUITE not in target.file.suites:
        raise BadInput(f"{target.path} names no samples for the suite {_SUITE}; give one with --sample")
    dialect = _dialect(arguments, arguments.sample, out / "check-target.yaml", _placing(target.path.parent))
    flags = [f"{_SUITE}.{key}={json.dumps(value)}" for key, value in dialect.items()]
    arguments.kube_dialect = [*flags, *(arguments.kube_dialect or [])]


def _target(arguments: Namespace, file: Path, place: _Place) -> dict[str, Any]:
    installs, samples = arguments.selection, arguments.sample
    if not installs and not _INSTALL.is_dir():
        raise BadInput(f"name the operator's manifests, kustomization or chart: there is no {_INSTALL} here")
    if not samples and (installs or not _SAMPLES.is_dir()):
        raise BadInput("name a file with one of the operator's resources, as --sample FILE")
    if arguments.binary and arguments.image_archive:
        raise BadInput("give only one of --binary and --image-archive")
    pods = {"binary": arguments.binary, "imageArchive": arguments.image_archive}
    return {
        "version": 1,
        "implementation": {"name": _name_of(installs[0] if installs else ".")},
        "install": _steps(installs or [str(_INSTALL)], arguments.values, place),
        "run": {"pods": {key: place(value) for key, value in pods.items() if value}},
        "suites": {_SUITE: {"dialect": _dialect(arguments, samples or [str(_SAMPLES)], file, place)}},
    } | ({"coverage": True} if arguments.kube_coverage else {})


def _dialect(arguments: Namespace, samples: list[str], file: Path, place: _Place) -> dict[str, Any]:
    is_in_project = not (arguments.selection or arguments.kube_target)
    usual = [each for each in _EXAMPLES if is_in_project and Path(each).is_dir() and each not in samples]
    dialect = {"samples": [*map(place, samples)], "examples": [*map(place, arguments.example or usual)]}
    dialect |= {"budget": arguments.budget, "operands": arguments.operands}
    if (earlier := arguments.upgrade_from) and not _is_target(earlier):
        steps = _steps([earlier], arguments.values if _is_chart(earlier) else [], place)
        previous = {"version": 1, "implementation": {"name": _name_of(earlier)}, "install": steps, "run": {"pods": {}}}
        _write(earlier := file.with_stem(f"{file.stem}-previous"), previous, is_saved=bool(arguments.save_target))
    return {key: value for key, value in (dialect | {"upgradeFrom": earlier and place(earlier)}).items() if value}


def _steps(installs: list[str], values: list[str], place: _Place) -> list[dict[str, Any]]:
    if values and not any(map(_is_chart, installs)):
        raise BadInput("--values is for a Helm chart, and none is given")
    steps: list[dict[str, Any]] = []
    for each in installs:
        if _is_chart(each):
            helm = {"chart": each if "://" in each else place(each), "release": _name_of(each)}
            steps.append({"helm": helm | ({"valuesFiles": [*map(place, values)]} if values else {})})
        elif Path(each).name in KUSTOMIZATIONS or any((Path(each) / name).is_file() for name in KUSTOMIZATIONS):
            steps.append({"kustomize": place(Path(each).parent if Path(each).is_file() else each)})
        else:
            steps.append({"manifests": place(each)})
    return steps


def _is_chart(install: str) -> bool:
    if "://" in install and install.endswith((".yaml", ".yml", ".json")):
        raise BadInput(f"download {install} first; only a chart is taken by its address")
    return "://" in install or install.endswith(".tgz") or Path(install, "Chart.yaml").is_file()


def _is_target(install: str) -> bool:
    documents = (
        read_documents(Path(install), strict=False) if Path(install).is_file() and not _is_chart(install) else []
    )
    return len(documents) == 1 and isinstance(documents[0], dict) and "implementation" in documents[0]


def _name_of(install: str) -> str:
    """Also a Helm release's, which an upgrade must keep, so without the version."""
    plain = {
        "config",
        "default",
        "deploy",
        "dist",
        "install",
        "installation",
        "manifests",
        "kustomization",
        "bundle",
        "chart",
        "helm",
    }
    names = (
        re.sub(r"[^a-z0-9]+", "-", part.lower().partition(".")[0]) for part in Path(install).absolute().parts[::-1]
    )
    names = (re.sub(r"-v?[0-9]+$", "", name).strip("-") for name in names)
    return next((name[:40].rstrip("-") for name in names if name and name not in plain), _SUITE)


def _placing(base: Path | None) -> _Place:
    """A saved target has relative paths, so that it can be committed."""

    def place(given: str | Path) -> str:
        if not Path(given).exists():
            raise BadInput(f"{given} does not exist")
        path = os.path.relpath(Path(given).absolute(), base) if base else str(Path(given).absolute())
        return (path if "/" in path else f"./{path}").replace("${", "$${")

    return place


def _write(file: Path, target: dict[str, Any], *, is_saved: bool) -> None:
    """One that is not saved is among the run's reports."""
    text = to_yaml(target)
    if is_saved and file.exists() and file.read_bytes() != text.encode():
        raise BadInput(f"{file} already exists; run it with --target, or remove it first")
    try:
        if is_saved:
            file.write_text(text, encoding="utf-8")
            say(f"saved {file}")
        else:
            output.write(file.parent, file.name, text)
    except OSError as error:
        raise BadInput(f"cannot write to {file.parent}: {error.strerror}") from None
