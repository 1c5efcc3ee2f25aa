"""What a spec that has passed is seen to have exercised. It only reads, and no operator can tell that it has."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof import labels
from kubeproof.api import Object, dig, labels_of, name_of, namespace_of, reference, uid_of
from kubeproof.errors import KubeproofError
from kubeproof.kube.context import SpecContext
from kubeproof.plugin.running.admission import Admissions, selects
from kubeproof.supervisor.protocol import ReadTraffic
from kubeproof.system import binaries
from kubeproof.targets.installer import WEBHOOK_KINDS
from kubeproof.targets.schema import Named
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables
from kubeproof_reports.certificate.exercise import SCHEDULING
from kubeproof_reports.results import Exercised, Requests

if TYPE_CHECKING:
    from kubeproof.scheduling import Scheduler

_QUIET = 0.25  # Of the timeout `quiet`.
_NO_OPERATORS = {
    *("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"),
    *("kubeproof", "kubeproof-kubelet", "helm"),
}
"""Field managers. So is each of kubectl's."""


class Exercise:
    """Made before the spec's body runs, and asked after it."""

    def __init__(self, context: SpecContext, target: Target, suite: str) -> None:
        self._context = context
        self._target = target
        self._suite = suite
        self._admissions = Admissions(context)
        self._run_as = context.reservation.facts.operator.run_as if context.reservation.facts.operator else None

    def exercised(self) -> Exercised:
        try:
            found = {self._of_scheduler(each) for each in self._context.schedulers}
            # An operator may meddle with every pod, and has still placed none.
            if "operator" not in found and self._suite != SCHEDULING:
                found.add(self._of_operator())
        except KubeproofError:
            return "unknown"
        best_first: tuple[Exercised, ...] = ("operator", "dialect", "unknown")
        return next((each for each in best_first if each in found), "nothing")

    def _of_scheduler(self, scheduler: "Scheduler") -> Exercised:
        context, run, expand = self._context, self._target.file.run, Variables(self._target).expand
        files = {file.resolve() for file in scheduler.files}
        artifact = expand(run.installed.artifact) if self._run_as == "installed" and run.installed else None
        if artifact and any(file.is_relative_to(self._target.resolve(artifact).resolve()) for file in files):
            return "operator"
        given = list(_values_in(expand(self._target.file.suites[self._suite].dialect)))
        assets = binaries.assets_folder(context.settings.assets)
        stock = [binaries.cache_folder(), assets and assets / "kube-scheduler", Path(__file__).parents[1]]
        own = {file for file in files if not any(each and file.is_relative_to(each.resolve()) for each in stock)}
        named = [file for text in given if isinstance(text, str) for file in _files_named_by(text, context.folder)]
        is_named = any(_is_within(own, file) for file in named)
        return "dialect" if is_named or any(setting in given for setting in scheduler.settings) else "nothing"

    def _of_operator(self) -> Exercised:
        context, run = self._context, self._target.file.run
        if context.write_lock:
            return "operator" if self._process_took_part() else "nothing"
        way = run.pods if self._run_as == "pods" else run.installed if self._run_as == "installed" else None
        if way and way.deployment:
            return "operator" if self._deployment_took_part(way.deployment) else "nothing"
        return "unknown"

    def _process_took_part(self) -> bool:
        seconds = self._context.history.timeouts.seconds
        # The spec may have seen a write whose reply has not yet passed the proxy.
        for quiet in (0, seconds("quiet") * _QUIET):
            requests = self._context.reservation.traffic(ReadTraffic(quiet, seconds("reaction"))).requests
            if any(Requests(**each).is_work for each in requests):
                return True
        # A replica that only stands by serves the webhooks too, while another does the work.
        if self._written_by_operators():
            return False
        installed = f"{labels.RUN}={self._context.reservation.facts.simulator}"
        return any("url" in hook["clientConfig"] for hook in self._hooks_reached(installed))

    def _deployment_took_part(self, named: Named) -> bool:
        """Kubernetes does not say who wrote, so this goes by who could have."""
        client = self._context.client
        pod = client.get(reference("apps/v1", "Deployment", named.name, named.namespace))["spec"]["template"]
        if written := self._written_by_operators():
            account = pod["spec"].get("serviceAccountName") or "default"
            return any(self._may_write(named.namespace, account, *each) for each in sorted(written))
        for hook in self._hooks_reached():
            if (service := dig(hook, "clientConfig", "service")) and service["namespace"] == named.namespace:
                found = client.find(reference("v1", "Service", service["name"], named.namespace))
                if (selector := dig(found, "spec", "selector")) and selects({"matchLabels": selector}, pod):
                    return True
        return False

    def _hooks_reached(self, selector: str | None = None) -> Iterator[Object]:
        for kind in WEBHOOK_KINDS:
            for configuration in self._context.client.list(f"admissionregistration.k8s.io/v1/{kind}", labels=selector):
                yield from filter(self._admissions.reached, configuration.get("webhooks", []))

    def _written_by_operators(self) -> set[tuple[str, str, str]]:
        """The groups, resources and subresources of the spec's objects that neither it nor Kubernetes wrote."""
        context, written = self._context, set()
        made = {uid_of(obj) for obj in context.created}
        for (resource, namespace), stream in context.history.streams.items():
            # The history has no managedFields, and the server has nothing of what is gone.
            for obj in filter(self._is_the_specs, (change.object for change in stream.changes[:])):
                owners = dig(obj, "metadata", "ownerReferences", default=[])
                if uid_of(obj) not in made and any(_is_custom(each["apiVersion"]) for each in [obj, *owners]):
                    written.add((resource.group, resource.plural, ""))
            if resource.kind in ("Node", "Namespace"):  # A cluster's add-ons write on every one.
                continue
            for obj in filter(self._is_the_specs, context.client.list(resource, namespace)):
                for entry in dig(obj, "metadata", "managedFields", default=[]):
                    manager = entry.get("manager", "")
                    if manager not in _NO_OPERATORS and not manager.startswith("kubectl"):
                        written.add((resource.group, resource.plural, entry.get("subresource", "")))
        return written

    def _is_the_specs(self, obj: Object) -> bool:
        token = self._context.token
        return token in f"{namespace_of(obj)}/{name_of(obj)}" or labels_of(obj).get(labels.SPEC) == token

    def _may_write(self, namespace: str, account: str, group: str, resource: str, subresource: str) -> bool:
        who = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
        }
        what = {"namespace": self._context.namespace, "group": group, "resource": resource, "subresource": subresource}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
        reviews = (
            review | {"spec": who | {"resourceAttributes": what | {"verb": verb}}}
            for verb in ("create", "update", "patch")
        )
        return any(self._context.client.create(each)["status"]["allowed"] for each in reviews)


def _is_custom(api_version: str) -> bool:
    group = api_version.rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def _is_within(files: set[Path], named: Path) -> bool:
    """A package may export a class from any of its modules."""
    return any(file == named or (named.name == "__init__.py" and file.is_relative_to(named.parent)) for file in files)


def _files_named_by(text: str, beside: Path) -> set[Path]:
    """What it may be the name of: a file, a program, or a plugin as file.py:Class or package.module:Class."""
    source = text.rpartition(":")[0]
    module = getattr(sys.modules.get(source), "__file__", None)
    return {Path(each).resolve() for each in (text, beside / text, shutil.which(text), source, module) if each}


def _values_in(value: object) -> Iterator[object]:
    yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _values_in(each)
