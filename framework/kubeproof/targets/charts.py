"""A Helm chart's objects, as `helm install` would make them on the run's cluster. Helm 3.13 or later."""

import io
import re
import tarfile
import tempfile
from pathlib import Path

from kubeproof.api import Object, dig, with_labels
from kubeproof.api.documents import parse_documents, read_file, read_manifests, to_yaml
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.errors import BadInput
from kubeproof.system.binaries import check_tool, tool
from kubeproof.system.environment import for_own_cluster
from kubeproof.system.processes import run
from kubeproof.targets.dependencies import with_dependencies
from kubeproof.targets.installer import in_namespace
from kubeproof.targets.schema import Helm
from kubeproof.targets.target import Target

_IN_A_CHART = r"[^/]+(/charts/[^/]+)*/"
_TEMPLATE = re.compile(_IN_A_CHART + "templates/.*")
_PACKED_SUBCHART = re.compile(_IN_A_CHART + r"charts/[^/]+\.tgz")
# Helm makes these before what names them: a token's Secret is deleted if its account is missing.
_MADE_FIRST = ("ServiceAccount", "ClusterRole", "Role")


class Chart:
    def __init__(self, step: Helm, target: Target, setup: EnvironmentSetup) -> None:
        self._step = step
        self._source = chart_source(target, step)
        self._setup = setup
        self._helm = tool("helm", setup.settings.assets)
        self._folder = Path(tempfile.mkdtemp(prefix="chart-", dir=setup.folder))
        # Under names of ours, as Helm would split one at a comma.
        values = [*(read_file(target.resolve(each)) for each in step.values_files), to_yaml(step.values).encode()]
        self._values = [f"values-{number}.yaml" for number in range(len(values))]
        for name, content in zip(self._values, values, strict=True):
            (self._folder / name).write_bytes(content)
        # With --dry-run=server alone, Helm 3 still makes up the capabilities. Helm 4 refuses the two together.
        self._validate = ["--validate"] if self._run("version", "--short").startswith(b"v3") else []
        if isinstance(self._source, Path) and self._source.is_dir():
            given = [each for content in values for each in parse_documents(content, "values", strict=False)]
            self._source = with_dependencies(self._source, given, self._folder, self._run)

    def definitions(self) -> list[Object]:
        """What is in crds/, also of the subcharts that are enabled. The templates may fail until that is installed."""
        packed = self._folder / "packed"
        packed.mkdir()
        if isinstance(self._source, str):
            self._run("pull", f"--destination={packed}", "--", self._source)
            self._source = next(packed.iterdir())
        if self._source.is_dir():  # Helm knows what .helmignore leaves out.
            self._run("package", f"--destination={packed}", "--", self._source)
            [archive] = packed.iterdir()
        else:  # So that it is Helm which says what is wrong with an archive.
            self._run("show", "chart", "--", archive := self._source)
        (bare := self._folder / "bare.tgz").write_bytes(_without_templates(archive.read_bytes()))
        return self._render(bare, self._folder / "definitions", "--include-crds", "--no-hooks")

    def templates(self, *, hooks: bool, is_upgrade: bool) -> list[Object]:
        options = ["--skip-tests" if hooks else "--no-hooks", *["--is-upgrade"] * is_upgrade]
        objects = self._render(self._source, self._folder / "templates", *options)
        owner = {
            "meta.helm.sh/release-name": self._step.release,
            "meta.helm.sh/release-namespace": self._step.namespace,
        }
        objects = [with_labels(obj, {"app.kubernetes.io/managed-by": "Helm"}) for obj in objects]
        for obj in objects:
            obj["metadata"]["annotations"] = dig(obj, "metadata", "annotations", default={}) | owner
        return sorted(objects, key=lambda obj: obj["kind"] not in _MADE_FIRST)

    def _render(self, chart: str | Path, output: Path, *more: str) -> list[Object]:
        # Into files, for then Helm does not check the objects against the cluster. It would refuse those that the
        # target omits because their kind is not served, and those that are already there.
        options = ["--dry-run=server", *self._validate, f"--output-dir={output}", f"--values={','.join(self._values)}"]
        cluster = [f"--kubeconfig={self._setup.kubeconfig}", f"--namespace={self._step.namespace}"]
        self._run("template", *options, *cluster, *more, "--", self._step.release, chart)
        files = sorted(each for each in output.rglob("*") if each.is_file())
        objects = [obj for file in files for obj in read_manifests(file, may_be_empty=True, strict=False)]
        return [in_namespace(obj, self._step.namespace) for obj in objects]

    def _run(self, *arguments: str | Path) -> bytes:
        env = {**for_own_cluster({"KUBECACHEDIR": str(self._folder / "cache")}), "HELM_DRIVER": None}
        return run([self._helm, *arguments], cwd=self._folder, env=env)


def chart_source(target: Target, step: Helm) -> str | Path:
    return step.chart if "://" in step.chart else target.resolve(step.chart)


def check_chart(source: str | Path, assets: str | None) -> None:
    """As much as can be told without a cluster."""
    if isinstance(source, Path) and not (needed := source / "Chart.yaml" if source.is_dir() else source).exists():
        raise BadInput(f"{needed} does not exist")
    if helm := check_tool("helm", assets):
        run([helm, "show", "chart", "--", source], seconds=120)


def _without_templates(archive: bytes) -> bytes:
    result = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(archive)) as whole, tarfile.open(fileobj=result, mode="w:gz") as bare:
        for member in whole:
            if member.isfile() and not _TEMPLATE.fullmatch(member.name) and (file := whole.extractfile(member)):
                content = _without_templates(file.read()) if _PACKED_SUBCHART.fullmatch(member.name) else file.read()
                member.size = len(content)
                bare.addfile(member, io.BytesIO(content))
    return result.getvalue()
