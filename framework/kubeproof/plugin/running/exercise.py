"""What a spec that has passed is seen to have exercised. It only reads, and no operator can tell that it has."""

from collections.abc import Iterator

from kubeproof import labels
from kubeproof.api import Object, dig, labels_of, name_of, namespace_of, reference, uid_of
from kubeproof.api.access import is_allowed
from kubeproof.errors import KubeproofError
from kubeproof.expect.history import Change
from kubeproof.kube.context import SpecContext
from kubeproof.plugin.running.admission import Admissions, selects
from kubeproof.suites import suite_named
from kubeproof.targets.inference import Controller
from kubeproof.targets.installer import WEBHOOK_KINDS
from kubeproof.targets.target import Target
from kubeproof_reports.results import Exercised, Requests

_QUIET = 0.25  # Of the timeout `quiet`.
_DELETION = "(deletion)"  # In the place of a subresource.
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

    def exercised(self) -> Exercised:
        try:
            answers = self._context.plugins.hook.pytest_kubeproof_exercised(target=self._target, suite=self._suite)
            found = set().union(*answers)
            # An operator may write to every pod, and is still not what such a suite tests.
            if "operator" not in found and suite_named(self._suite).tests_operator:
                found.add(self._of_operator())
        except KubeproofError:
            return "unknown"
        best_first: tuple[Exercised, ...] = ("operator", "dialect", "unknown")
        return next((each for each in best_first if each in found), "nothing")

    def _of_operator(self) -> Exercised:
        operator = self._context.reservation.facts.operator
        if operator and operator.write_lock and self._has_made_requests():
            return "operator"
        if operator and operator.controller:
            return "operator" if self._pods_took_part(operator.controller) else "nothing"
        if operator and operator.write_lock:
            return "operator" if self._process_answered() else "nothing"
        return "unknown"

    def _has_made_requests(self) -> bool:
        seconds = self._context.history.timeouts.seconds
        # The spec may have seen a write whose reply has not yet passed the proxy.
        for quiet in (0, seconds("quiet") * _QUIET):
            requests = self._context.reservation.traffic(quiet, seconds("reaction")).requests
            if any(Requests(**each).is_work for each in requests):
                return True
        return False

    def _process_answered(self) -> bool:
        # A replica that only stands by serves the webhooks too, while another does the work.
        if self._written_by_operators():
            return False
        installed = f"{labels.RUN}={self._context.reservation.facts.simulator}"
        return any("url" in hook["clientConfig"] for hook in self._hooks_reached(installed))

    def _pods_took_part(self, controller: Controller) -> bool:
        """Kubernetes does not say who wrote, so this goes by who could have."""
        client, namespace = self._context.client, controller.namespace
        pod = client.get(controller.reference)["spec"]["template"]
        if written := self._written_by_operators():
            account = pod["spec"].get("serviceAccountName") or "default"
            return any(self._may_write(namespace, account, *each) for each in sorted(written))
        for hook in self._hooks_reached():
            if (service := dig(hook, "clientConfig", "service")) and service["namespace"] == namespace:
                found = client.find(reference("v1", "Service", service["name"], namespace))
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
            deleted = (change for change in stream.changes[:] if change.deleted and change.uid in made)
            if _is_custom(resource.api_version) and any(_was_deleted_by_another(context, each) for each in deleted):
                written.add((resource.group, resource.plural, _DELETION))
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
        verbs, subresource = (
            (("delete",), "") if subresource == _DELETION else (("create", "update", "patch"), subresource)
        )
        what = {"namespace": self._context.namespace, "group": group, "resource": resource, "subresource": subresource}
        return any(is_allowed(self._context.client, namespace, account, what | {"verb": verb}) for verb in verbs)


def _was_deleted_by_another(context: SpecContext, change: Change) -> bool:
    """One that has an owner may have gone to the garbage collector."""
    return change.uid not in context.deleted and not dig(change.object, "metadata", "ownerReferences")


def _is_custom(api_version: str) -> bool:
    group = api_version.rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")
