"""Rendering a target's install steps into objects."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from kubeproof.api import Object, dig
from kubeproof.api.documents import KUSTOMIZATIONS, LARGEST_MIB, manifests_in, parse_documents, read_manifests
from kubeproof.errors import BadInput
from kubeproof.system.binaries import check_tool, tool
from kubeproof.system.console import say
from kubeproof.system.downloads import download, is_url, without_secrets
from kubeproof.system.processes import run
from kubeproof.targets import olm, rivals
from kubeproof.targets.base import AnyRunner
from kubeproof.targets.charts import Chart, chart_source, check_chart
from kubeproof.targets.installer import Installer, in_namespace, template_of
from kubeproof.targets.schema import InstallStep

_Find: TypeAlias = Callable[[str, str | None], Path | None]
_MAPS = ("labels", "annotations", "matchLabels", "nodeSelector")


def render(
    runner: AnyRunner,
    installer: Installer,
    first: Sequence[Object] = (),
    adapt: Callable[[list[Object]], list[Object]] = list,
    hooks: bool = False,
    is_upgrade: bool = False,
) -> list[Object]:
    """What is still to be installed of `first` and the steps' objects. Each of those goes through `adapt` once.

    A chart looks at the cluster, so its crds/ and the steps before it are installed first, as far as they can be.
    As with Helm, an upgrade leaves crds/ alone.
    """
    objects, unmatched = list(first), {each for _, step in _steps(runner) for each in step.omit}
    if runner.is_shared:  # All that is known so far, before any of it is installed.
        _refuse_rivals(runner, preview(runner)[0])
    for field, step in _steps(runner):
        if step.helm:
            with runner.target.blaming(field):
                chart = Chart(step.helm, runner.target, runner.setup)
                definitions = [] if is_upgrade else chart.definitions()
            _refuse_rivals(runner, _kept(definitions, step))
            objects = installer.install_early(objects + adapt(_kept(definitions, step)))
        with runner.target.blaming(field):
            rendered = chart.templates(hooks=hooks, is_upgrade=is_upgrade) if step.helm else _read(runner, step, tool)
        _refuse_rivals(runner, _kept(rendered or [], step))
        objects += adapt(_kept(rendered or [], step))
        unmatched -= {
            name for obj in (*(rendered or []), *(definitions if step.helm else [])) for name in _names_of(obj)
        }
    if unmatched and not is_upgrade:
        say(f"there is nothing to omit by the name {', '.join(sorted(unmatched))}")
    return objects


def _refuse_rivals(runner: AnyRunner, objects: list[Object]) -> None:
    if not runner.is_shared:
        return
    client, run = runner.client, runner.target.file.run
    named = [getattr(run.installed, "deployment", None), getattr(run.process, "service_account", None)]
    definitions = rivals.controlled_definitions(client, objects)
    rivals.refuse_second_copy(client, runner.setup.name, objects, definitions, filter(None, named))
    danger = f"The {runner.target.name} that kubeproof would start or upgrade would take them over."
    rivals.refuse_others_resources(rivals.others_resources(client, definitions, objects), danger)


def preview(runner: AnyRunner) -> tuple[list[Object], bool]:
    """The objects that need neither a cluster nor a tool that has yet to be fetched, and whether they are all."""
    objects, is_all = [], True
    for field, step in _steps(runner):
        with runner.target.blaming(field):
            if step.helm:
                check_chart(chart_source(runner.target, step.helm), runner.setup.settings.assets)
            found = None if step.helm else _read(runner, step, check_tool)
        objects += _kept(found or [], step)
        is_all &= found is not None
    return objects, is_all


def _steps(runner: AnyRunner) -> Iterator[tuple[str, InstallStep]]:
    for number, step in enumerate(runner.target.file.install):
        yield f"install[{number}]", InstallStep.model_validate(runner.variables.expand(step.model_dump(by_alias=True)))


def _kept(objects: list[Object], step: InstallStep) -> list[Object]:
    return [_without_nulls(obj) if template_of(obj) else obj for obj in objects if not _names_of(obj) & {*step.omit}]


def _names_of(obj: Object) -> set[str]:
    return {obj["kind"], f"{obj['kind']}/{dig(obj, 'metadata', 'name')}"}


def _without_nulls(value: Any) -> Any:
    """A chart leaves them where it ranges over nothing. To Kubernetes the field is absent, but a label is empty."""
    if isinstance(value, list):
        return [*map(_without_nulls, value)]
    if not isinstance(value, dict):
        return value
    return {key: each if key in _MAPS else _without_nulls(each) for key, each in value.items() if each is not None}


def _read(runner: AnyRunner, step: InstallStep, find: _Find) -> list[Object] | None:
    source = step.kustomize or step.manifests or ""
    place = source if is_url(source) and step.manifests else runner.target.resolve(source)
    objects = read_install(place, runner.setup.settings.assets, find, is_kustomization=bool(step.kustomize))
    if objects and any(map(olm.is_service_version, objects)):
        return olm.expand(objects, step.namespace)
    return [in_namespace(obj, step.namespace) for obj in objects] if objects and step.namespace else objects


def read_install(place: Path | str, assets: str | None, find: _Find, *, is_kustomization: bool) -> list[Object] | None:
    """A text is a URL. Not strictly: these files are the vendor's, and their tester may be unable to fix them."""
    if isinstance(place, str):
        return _parse(_downloaded(place), without_secrets(place))
    if not is_kustomization:
        return read_manifests(olm.manifests_folder(place), strict=False)
    if not any((place / name).is_file() for name in KUSTOMIZATIONS):
        raise BadInput(f"{place} has no kustomization.yaml")
    kubectl = find("kubectl", assets)
    return _parse(run([kubectl, "kustomize", place]), place) if kubectl else None


@cache  # Each cluster of a run gets the same release.
def _downloaded(url: str) -> bytes:
    return download(url, LARGEST_MIB << 20)


def _parse(content: bytes, source: object) -> list[Object]:
    if not (objects := [*manifests_in(parse_documents(content, source, strict=False), source)]):
        raise BadInput(f"{source} holds no objects")
    return objects
