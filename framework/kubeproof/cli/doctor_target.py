"""For `kubeproof doctor`: whether a target could be installed and started. It does neither."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from kubeproof.api import Client, Object, dig, reference
from kubeproof.api.documents import manifests_in, parse_documents, read_manifests
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.errors import BadInput, KubeproofError
from kubeproof.settings import Settings
from kubeproof.system import binaries
from kubeproof.system.commands import check_command
from kubeproof.system.processes import run
from kubeproof.targets.base import Installation
from kubeproof.targets.choice import choose_runner
from kubeproof.targets.digest import artifact_digest, process_digest
from kubeproof.targets.installer import Installer
from kubeproof.targets.schema import Installed, InstallStep, Pods, Process
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables, parameter_value
from kubeproof.targets.webhooks import service_hooks

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


@dataclass(frozen=True)
class _UnstartedCluster:
    """As much as choosing a runner asks of a cluster."""

    kind: str
    host_address: str | None = None


def check_target(target: Target, settings: Settings, cluster: str, existing: Client | None) -> str:
    """Returns how it would run. `existing` is the existing cluster, if that is the one and it answers."""
    for name in target.file.parameters:
        parameter_value(target, name)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as exits:
        setup = EnvironmentSetup("doctor", settings, Path(folder), Path(folder), exits, lambda _: None)
        client, variables = cast(Client, existing), Variables(target, settings.timeouts)
        installation = Installation(
            target, setup, cast(Cluster, _UnstartedCluster(cluster)), client, Installer(client, setup), variables
        )
        way, _ = choose_runner(installation)  # It also defines the variables of that way.
        ways = target.file.run
        if way == "installed" and ways.installed:
            _check_installed(installation, ways.installed, existing)
        elif way == "pods" and ways.pods:
            _check_pods(installation, ways.pods)
        elif ways.process:
            _check_process(installation, ways.process, is_started=way == "process")
        variables.expand(target.file.implementation.version)
    return way


def _check_process(installation: Installation, process: Process, *, is_started: bool) -> None:
    target, expand, settings = installation.target, installation.variables.expand, installation.setup.settings
    expand(process.ready.http)
    files = Path(expand("${files}"))
    files.mkdir(parents=True)
    for configuration in target.configurations.values():
        expand([configuration.args, configuration.env, configuration.files])
        for name in configuration.files:
            (files / name).touch()
    command, env = expand(process.command), expand(process.env | target.configurations["default"].env)
    if is_started:
        with _blaming(target, "run.process.command"):
            check_command(command, target.path.parent, env)
        process_digest(target, process, installation.variables)
    objects, _ = _objects(installation)
    if installation.cluster.kind == "existing" and service_hooks(objects) and not settings.webhook_host:
        raise BadInput(f"{target.name} has webhooks; give an address of this machine with --webhook-host")


def _check_pods(installation: Installation, pods: Pods) -> None:
    target, expand = installation.target, installation.variables.expand
    if installation.cluster.kind == "local":
        raise BadInput("the local cluster runs no containers; use --cluster kind, or --run-as process")
    if pods.build and not expand(pods.image):
        if installation.cluster.kind != "kind":
            raise target.wrong("run.pods.image", "only kind can take a built image; name one in a registry")
        installation.variables.given["image"] = "image"
        build = expand(pods.build)
        with _blaming(target, "run.pods.build"):
            check_command(build, target.path.parent, {})
    expand([[each.args, each.env, each.files] for each in target.configurations.values()])
    objects, is_all = _objects(installation)
    wanted = (pods.deployment.namespace, pods.deployment.name)
    metadata = [obj.get("metadata", {}) for obj in objects if obj["kind"] == "Deployment"]
    if is_all and wanted not in [(dig(each, "namespace", default="default"), each.get("name")) for each in metadata]:
        raise target.wrong("run.pods.deployment", f"{'/'.join(wanted)} is not among what it installs")


def _check_installed(installation: Installation, installed: Installed, existing: Client | None) -> None:
    target, named = installation.target, installed.deployment
    if artifact := installation.variables.expand(installed.artifact):
        artifact_digest(target, "run.installed.artifact", artifact)
    if named is None:
        return
    if installation.cluster.kind != "existing" and not installation.setup.settings.cluster_name:
        raise target.wrong("run.installed.deployment", f"a new cluster has no {named.name}; use --cluster existing")
    if existing and not existing.find(reference("apps/v1", "Deployment", named.name, named.namespace)):
        raise target.wrong("run.installed.deployment", f"the cluster has no {named.name} in {named.namespace}")


def _objects(installation: Installation) -> tuple[list[Object], bool]:
    """What it installs, and whether that is all. A chart renders only against a cluster."""
    objects, is_all = [], True
    for number, step in enumerate(installation.target.file.install):
        step = InstallStep.model_validate(installation.variables.expand(step.model_dump(by_alias=True)))
        with _blaming(installation.target, f"install[{number}]"):
            found = _read_step(step, installation.target, installation.setup.settings.assets)
        is_all = is_all and found is not None
        objects += [
            obj
            for obj in found or []
            if {obj["kind"], f"{obj['kind']}/{dig(obj, 'metadata', 'name')}"}.isdisjoint(step.omit)
        ]
    return objects, is_all


def _read_step(step: InstallStep, target: Target, assets: str | None) -> list[Object] | None:
    if step.helm:
        chart = step.helm.chart if "://" in step.helm.chart else target.resolve(step.helm.chart)
        if isinstance(chart, Path) and not (needed := chart / "Chart.yaml" if chart.is_dir() else chart).exists():
            raise BadInput(f"{needed} does not exist")
        if helm := binaries.check_tool("helm", assets):
            run([helm, "show", "chart", "--", chart], seconds=120)
        return None
    if step.kustomize:
        folder = target.resolve(step.kustomize)
        if not any((folder / name).is_file() for name in _KUSTOMIZATIONS):
            raise BadInput(f"{folder} has no kustomization.yaml")
        kubectl = binaries.check_tool("kubectl", assets)
        return (
            list(manifests_in(parse_documents(run([kubectl, "kustomize", folder]), folder, strict=False), folder))
            if kubectl
            else None
        )
    return read_manifests(target.resolve(step.manifests or ""), strict=False)


@contextlib.contextmanager
def _blaming(target: Target, field: str) -> Iterator[None]:
    try:
        yield
    except KubeproofError as error:
        raise target.wrong(field, str(error)) from None
