"""Rendering a target's install steps into objects."""

import json
from pathlib import Path

from kubeproof.api import Object, dig
from kubeproof.api.documents import manifests_in, parse_documents, read_manifests
from kubeproof.clusters.base import Site
from kubeproof.errors import KubeproofError
from kubeproof.system.binaries import tool
from kubeproof.system.processes import run
from kubeproof.targets.schema import Helm, InstallStep
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables


def render(target: Target, variables: Variables, site: Site) -> list[Object]:
    objects = []
    for number, step in enumerate(target.file.install):
        step = InstallStep.model_validate(variables.expand(step.model_dump(by_alias=True)))
        try:
            rendered = _render_step(step, target, site)
        except KubeproofError as error:
            raise target.wrong(f"install[{number}]", str(error)) from None
        objects += [
            obj for obj in rendered if not {obj["kind"], f"{obj['kind']}/{dig(obj, 'metadata', 'name')}"} & {*step.omit}
        ]
    return objects


def _render_step(step: InstallStep, target: Target, site: Site) -> list[Object]:
    if step.helm:
        return _render_chart(step.helm, target, site)
    if step.kustomize:
        folder = target.resolve(step.kustomize)
        return _objects(run([tool("kubectl", site.settings.assets), "kustomize", folder]), folder)
    return read_manifests(target.resolve(step.manifests or ""))


def _render_chart(helm: Helm, target: Target, site: Site) -> list[Object]:
    chart = helm.chart if "://" in helm.chart else target.resolve(helm.chart)
    values = site.folder / "helm-values.json"
    values.write_text(json.dumps(helm.values))
    options = [f"--namespace={helm.namespace}", f"--values={values}", f"--kubeconfig={site.kubeconfig}"]
    command = [tool("helm", site.settings.assets), "template", "--include-crds", "--no-hooks", *options]
    objects = _objects(run([*map(str, command), "--", helm.release, chart]), chart)
    for obj in objects:  # As `helm install` would; it is dropped again from what is cluster-scoped.
        obj.setdefault("metadata", {}).setdefault("namespace", helm.namespace)
    return objects


def _objects(output: bytes, source: Path | str) -> list[Object]:
    return list(manifests_in(parse_documents(output, source), source))
