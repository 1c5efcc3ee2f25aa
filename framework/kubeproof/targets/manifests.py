"""Rendering a target's install steps into objects."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kubeproof.api import Object, dig
from kubeproof.api.documents import KUSTOMIZATIONS, manifests_in, parse_documents, read_manifests
from kubeproof.errors import BadInput
from kubeproof.system.binaries import check_tool, tool
from kubeproof.system.processes import run
from kubeproof.targets import rivals
from kubeproof.targets.base import AnyRunner
from kubeproof.targets.charts import Chart, chart_source, check_chart
from kubeproof.targets.installer import Installer
from kubeproof.targets.schema import InstallStep


def render(
    runner: AnyRunner,
    installer: Installer,
    first: Sequence[Object] = (),
    adapt: Callable[[list[Object]], list[Object]] = list,
    hooks: bool = False,
) -> list[Object]:
    """What is still to be installed of `first` and the steps' objects. Each of those goes through `adapt` once.

    A chart looks at the cluster, so its crds/ and the steps before it are installed first, as far as they can be.
    """
    objects = list(first)
    if runner.is_shared:  # All that is known so far, before any of it is installed.
        _refuse_rivals(runner, preview(runner)[0])
    for field, step in _steps(runner):
        if step.helm:
            with runner.target.blaming(field):
                chart = Chart(step.helm, runner.target, runner.setup)
                definitions = chart.definitions()
            _refuse_rivals(runner, _kept(definitions, step))
            objects = installer.install_early(objects + adapt(_kept(definitions, step)))
        with runner.target.blaming(field):
            rendered = chart.templates(hooks=hooks) if step.helm else _read(runner, step, tool)
        _refuse_rivals(runner, _kept(rendered or [], step))
        objects += adapt(_kept(rendered or [], step))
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
    return [obj for obj in objects if not {obj["kind"], f"{obj['kind']}/{dig(obj, 'metadata', 'name')}"} & {*step.omit}]


def _read(runner: AnyRunner, step: InstallStep, find: Callable[[str, str | None], Path | None]) -> list[Object] | None:
    """Not strictly: these files are as the vendor ships them, and whoever tests them may be unable to fix them."""
    if not step.kustomize:
        return read_manifests(runner.target.resolve(step.manifests or ""), strict=False)
    folder = runner.target.resolve(step.kustomize)
    if not any((folder / name).is_file() for name in KUSTOMIZATIONS):
        raise BadInput(f"{folder} has no kustomization.yaml")
    if kubectl := find("kubectl", runner.setup.settings.assets):
        return list(manifests_in(parse_documents(run([kubectl, "kustomize", folder]), folder, strict=False), folder))
    return None
