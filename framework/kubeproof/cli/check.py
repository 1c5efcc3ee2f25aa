"""`kubeproof check`: making a target of its arguments, and running the suite `operator` on it."""

import contextlib
import json
import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kubeproof.api import Object
from kubeproof.api.documents import to_yaml
from kubeproof.cli import run
from kubeproof.cli.installs import Install, operator_name, readable_again
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.system.console import say
from kubeproof.targets.samples import read_samples
from kubeproof.targets.target import load_target, locate_target
from kubeproof_reports import output

_SUITE = run.CHECK
_INSTALL, _SAMPLES = Path("config/default"), Path("config/samples")
_EXAMPLES = ("config/samples", "example", "examples", "docs", "test", "tests")
_SEED_AGAINST = 1
_Place = Callable[[str | Path], str]


def main(arguments: Namespace) -> int:
    out = Path(arguments.kube_out or output.default_folder(Path.cwd()))
    arguments.kube_out = str(out)
    if arguments.against and arguments.upgrade_from:
        raise BadInput("give only one of --against and --upgrade-from, as the upgrade is tried from the base")
    is_saved = bool(arguments.save_target)
    arguments.sample = [readable_again(each, is_saved=is_saved) for each in arguments.sample]
    arguments.values = [readable_again(each, is_saved=is_saved) for each in arguments.values]
    files = [arguments.binary, arguments.image_archive, arguments.upgrade_from, arguments.against]
    inputs = [*arguments.selection, *arguments.sample, *arguments.example, *arguments.values, *filter(None, files)]
    run.prepare_out(out, Settings.parsed(arguments), inputs)
    if arguments.kube_target:
        _use_given_target(arguments, out)
    else:
        file = Path(arguments.save_target or out / "check-target.yaml").absolute()
        place = _placing(file.parent if arguments.save_target else None)
        _write(file, _target(arguments, file, place), is_saved=is_saved)
        arguments.kube_target = str(file)
    claim = load_target(locate_target(arguments.kube_target)).file.suites.get(_SUITE)
    if arguments.kube_seed is None and (arguments.against or (claim and claim.dialect.get("against"))):
        arguments.kube_seed = _SEED_AGAINST
    arguments.selection, arguments.for_certificate = [_SUITE], False
    if arguments.workers is not None and arguments.workers >= 0:
        arguments.kube_dialect = [*(arguments.kube_dialect or []), f"{_SUITE}.environments={arguments.workers or 1}"]
        arguments.workers = None
    return run.main(arguments)


def _use_given_target(arguments: Namespace, out: Path) -> None:
    given = {"INSTALL": arguments.selection, "--binary": arguments.binary, "--values": arguments.values}
    given |= {"--image-archive": arguments.image_archive, "--save-target": arguments.save_target}
    given |= {"--operator": arguments.operator, "--namespace": arguments.namespace, "--omit": arguments.omit}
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
    given = [Install(each, is_saved=bool(arguments.save_target)) for each in installs or [str(_INSTALL)]]
    if arguments.values and not any(each.is_chart for each in given):
        raise BadInput("--values is for a Helm chart, and none is given")
    samples, steps = samples or [str(_SAMPLES)], _steps(given, None, arguments, place)
    release = next((each.release for each in given if each.is_chart), None)
    return {
        "version": 1,
        "implementation": {
            "name": operator_name(given, arguments.operator, _objects_of(samples), arguments.kube_assets)
        },
        "install": steps,
        "run": {"pods": _pods(arguments, place)},
        "suites": {_SUITE: {"dialect": _dialect(arguments, samples, file, place, release)}},
    } | ({"coverage": True} if arguments.kube_coverage else {})


def _dialect(
    arguments: Namespace, samples: list[str], file: Path, place: _Place, release: str | None = None
) -> dict[str, Any]:
    """`release` is that of the operator's chart."""
    is_in_project, is_saved = not (arguments.selection or arguments.kube_target), bool(arguments.save_target)
    usual = [each for each in _EXAMPLES if is_in_project and Path(each).is_dir() and each not in samples]
    dialect: dict[str, Any] = {"samples": [*map(place, samples)], "examples": [*map(place, arguments.example or usual)]}
    dialect |= {"against": _base(arguments, file, place)}
    dialect |= {"budget": arguments.budget, "operands": arguments.operands}
    if (earlier := arguments.upgrade_from) and not (install := Install(earlier, is_saved=is_saved)).is_target:
        pods = {"operator": arguments.operator} if arguments.operator else {}
        previous = {"version": 1, "implementation": {"name": install.plain_name}}
        previous |= {"install": _steps([install], release, arguments, place), "run": {"pods": pods}}
        _write(earlier := file.with_stem(f"{file.stem}-previous"), previous, is_saved=is_saved)
    return {key: value for key, value in (dialect | {"upgradeFrom": earlier and place(earlier)}).items() if value}


def _base(arguments: Namespace, file: Path, place: _Place) -> str | None:
    """A folder is the base's checkout, in which the same arguments mean its own files."""
    if not (arguments.against and (checkout := Path(arguments.against)).is_dir()):
        return place(arguments.against) if arguments.against else None

    def in_checkout(given: str | Path) -> str:
        relative = Path(os.path.relpath(given))
        return place(given if relative.parts[:1] == ("..",) else checkout / relative)

    if arguments.kube_target:
        return in_checkout(locate_target(arguments.kube_target))
    installs = [Install(each, is_saved=False) for each in arguments.selection or [str(_INSTALL)]]
    base = {
        "version": 1,
        "implementation": {"name": arguments.against},
        "install": _steps(installs, None, arguments, in_checkout),
    }
    base["run"] = {"pods": _pods(arguments, in_checkout)}
    _write(written := file.with_stem(f"{file.stem}-base"), base, is_saved=bool(arguments.save_target))
    return place(written)


def _pods(arguments: Namespace, place: _Place) -> dict[str, str]:
    sources = {"binary": arguments.binary, "imageArchive": arguments.image_archive}
    named = {"operator": arguments.operator} if arguments.operator else {}
    return named | {key: place(value) for key, value in sources.items() if value}


def _steps(installs: list[Install], release: str | None, arguments: Namespace, place: _Place) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    namespace = {"namespace": arguments.namespace} if arguments.namespace else {}
    for each in installs:
        source = each.place.replace("${", "$${") if each.is_address else place(each.place)
        if each.is_chart:
            values = {"valuesFiles": [*map(place, arguments.values)]} if arguments.values else {}
            step: dict[str, Any] = {"helm": {"chart": source, "release": release or each.release} | namespace | values}
        else:
            step = {"kustomize" if each.is_kustomization else "manifests": source} | namespace
        steps.append(step | ({"omit": [*arguments.omit]} if arguments.omit else {}))
    return steps


def _objects_of(samples: list[str]) -> list[Object]:
    with contextlib.suppress(BadInput):  # The run will say what is wrong with them.
        return [obj for each in read_samples([*map(Path, samples)]).values() for obj in each]
    return []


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
