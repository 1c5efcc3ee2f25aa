"""Rendering a target's install steps into objects."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from kubeproof.api import Object, dig
from kubeproof.api.documents import manifests_in, parse_documents, read_manifests
from kubeproof.errors import KubeproofError
from kubeproof.system.binaries import tool
from kubeproof.system.processes import run
from kubeproof.targets.base import Installation
from kubeproof.targets.charts import Chart
from kubeproof.targets.schema import InstallStep


def render(
    installation: Installation, first: Sequence[Object] = (), adapt: Callable[[list[Object]], list[Object]] = list
) -> list[Object]:
    """What is still to be installed of `first` and the steps' objects. Each of those goes through `adapt` once.

    A chart looks at the cluster, so its crds/ and the steps before it are installed first, as far as they can be.
    """
    objects = list(first)
    for number, step in enumerate(installation.target.file.install):
        step = InstallStep.model_validate(installation.variables.expand(step.model_dump(by_alias=True)))
        if step.helm:
            source = step.helm.chart if "://" in step.helm.chart else installation.target.resolve(step.helm.chart)
            with _blaming(installation, number):
                chart = Chart(step.helm, source, installation.setup)
                definitions = chart.definitions()
            objects = installation.installer.install_early(objects + adapt(_kept(definitions, step)))
        with _blaming(installation, number):
            rendered = chart.templates() if step.helm else _read(installation, step)
        objects += adapt(_kept(rendered, step))
    return objects


@contextlib.contextmanager
def _blaming(installation: Installation, number: int) -> Iterator[None]:
    try:
        yield
    except KubeproofError as error:
        raise installation.target.wrong(f"install[{number}]", str(error)) from None


def _kept(objects: list[Object], step: InstallStep) -> list[Object]:
    return [obj for obj in objects if not {obj["kind"], f"{obj['kind']}/{dig(obj, 'metadata', 'name')}"} & {*step.omit}]


def _read(installation: Installation, step: InstallStep) -> list[Object]:
    """Not strictly: these files are as the vendor ships them, and whoever tests them may be unable to mend them."""
    if step.kustomize:
        folder = installation.target.resolve(step.kustomize)
        output = run([tool("kubectl", installation.setup.settings.assets), "kustomize", folder])
        return list(manifests_in(parse_documents(output, folder, strict=False), folder))
    return read_manifests(installation.target.resolve(step.manifests or ""), strict=False)
