"""Putting an operator's objects into a cluster, under the label by which they are taken out again."""

from kubeproof import labels
from kubeproof.api import AlreadyExists, Client, Object, describe, dig, labels_of, reference, with_labels
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.clusters.base import Site
from kubeproof.errors import EnvironmentFault
from kubeproof.system.console import say

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod")


class Installer:
    def __init__(self, client: Client, site: Site) -> None:
        self._client = client
        self._site = site

    def install(self, objects: list[Object]) -> None:
        """Create what is missing. What is already there is used as it is, unless it would then run the operator."""
        found = []
        definitions = [obj for obj in objects if is_definition(obj)]
        others = sorted((obj for obj in objects if not is_definition(obj)), key=_turn)
        for group in (definitions, others):
            found += [obj for obj in group if not self._create(obj)]
            for definition in filter(is_definition, group):
                await_served(self._client, definition, self._site.settings.timeouts.seconds("reaction"))
        if kept := [describe(obj) for obj in found if obj["kind"] != "Namespace"]:
            more = f" and {len(kept) - 3} more" if len(kept) > 3 else ""
            say(f"already in the cluster, so used as found: {', '.join(kept[:3])}{more}")

    def _create(self, obj: Object) -> bool:
        obj = with_labels(obj, {labels.RUN: self._site.name})
        namespace = obj["metadata"].pop("namespace", None) or "default"
        if self._client.resource(obj).namespaced:
            obj["metadata"]["namespace"] = namespace
            if not self._client.find(reference("v1", "Namespace", namespace)):
                self._create(reference("v1", "Namespace", namespace))
        # Looked up first: a webhook may refuse the create before the server says that the name is taken.
        present = self._client.find(obj) if dig(obj, "metadata", "name") else None
        if present is None:
            try:
                self._client.create(obj)
            except AlreadyExists:
                return False
            return True
        if labels_of(present).get(labels.RUN) == self._site.name:
            return True
        if obj["kind"] in (*WEBHOOK_KINDS, *WORKLOAD_KINDS):
            advice = (
                "remove it with `kubeproof clean`" if labels.RUN in labels_of(present) else "use --run-as installed"
            )
            raise EnvironmentFault(f"{describe(obj)} is already in the cluster and is not this run's; {advice}")
        return False


def _turn(obj: Object) -> int:
    """Webhooks go in last, since they refuse requests while the operator is down."""
    kind = obj["kind"]
    return 0 if kind == "Namespace" else 3 if kind in WEBHOOK_KINDS else 2 if kind in WORKLOAD_KINDS else 1
