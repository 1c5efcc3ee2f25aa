"""Putting an operator's objects into a cluster, under the label by which they are taken out again."""

from kubeproof import labels
from kubeproof.api import AlreadyExists, Client, Object, describe, dig, labels_of, reference, with_labels
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.errors import ClusterError
from kubeproof.system.console import say
from kubeproof.system.processes import poll

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod")
_NEED_THE_OPERATOR = (*WEBHOOK_KINDS, *WORKLOAD_KINDS, "APIService")


class Installer:
    def __init__(self, client: Client, setup: EnvironmentSetup) -> None:
        self._client = client
        self._setup = setup
        self._implied: set[str] = set()
        """Namespaces that were made only because an object needed them."""

    def install(self, objects: list[Object]) -> None:
        """Create what is missing. What is already there is used as it is, unless it would then run the operator."""
        found = []
        definitions = [obj for obj in objects if is_definition(obj)]
        others = sorted((obj for obj in objects if not is_definition(obj)), key=_turn)
        for group in (definitions, others):
            found += [obj for obj in group if not self._create(obj)]
            for definition in filter(is_definition, group):
                await_served(self._client, definition, self._setup.settings.timeouts.seconds("reaction"))
        if kept := [describe(obj) for obj in found if obj["kind"] != "Namespace"]:
            more = f" and {len(kept) - 3} more" if len(kept) > 3 else ""
            say(f"already in the cluster, so used as found: {', '.join(kept[:3])}{more}")

    def install_early(self, objects: list[Object]) -> list[Object]:
        """Install what a chart may look for. Returns the rest: what runs or calls the operator, or has no CRD yet."""
        definitions = [obj for obj in objects if is_definition(obj)]
        self.install(definitions)
        served = self._await_listed(definitions)
        now: list[Object] = []
        later: list[Object] = []
        for obj in objects:
            if not is_definition(obj):
                group = obj["apiVersion"].rpartition("/")[0]
                is_ready = (group, obj["kind"]) in served and obj["kind"] not in _NEED_THE_OPERATOR
                (now if is_ready else later).append(obj)
        self.install(now)
        return later

    def _await_listed(self, definitions: list[Object]) -> set[tuple[str, str]]:
        """Every group and kind. Helm reads this list, which follows a group's own after a moment."""

        def listed() -> set[tuple[str, str]]:
            return {(each.group, each.kind) for each in self._client.discovery.served()}

        specs = [each["spec"] for each in definitions if any(version["served"] for version in each["spec"]["versions"])]
        wanted = {(spec["group"], spec["names"]["kind"]) for spec in specs}
        seconds = self._setup.settings.timeouts.seconds("reaction")
        if not poll(lambda: wanted <= listed(), seconds):
            raise ClusterError(f"discovery does not list the target's CRDs {seconds:g} s after they were installed")
        return listed()

    def _create(self, obj: Object) -> bool:
        obj = with_labels(obj, {labels.RUN: self._setup.name})
        namespace = obj["metadata"].pop("namespace", None) or "default"
        if self._client.resource(obj).namespaced:
            obj["metadata"]["namespace"] = namespace
            if not self._client.find(reference("v1", "Namespace", namespace)):
                self._create(reference("v1", "Namespace", namespace))
                self._implied.add(namespace)
        if obj["kind"] == "Namespace" and dig(obj, "metadata", "name") in self._implied:  # A later step defines it.
            self._implied.remove(obj["metadata"]["name"])
            self._client.patch(obj, {"metadata": {key: dig(obj, "metadata", key) for key in ("labels", "annotations")}})
        # Looked up first: a webhook may refuse the create before the server says that the name is taken.
        present = self._client.find(obj) if dig(obj, "metadata", "name") else None
        if present is None:
            try:
                self._client.create(obj)
            except AlreadyExists:
                return False
            return True
        if labels_of(present).get(labels.RUN) == self._setup.name:
            return True
        if obj["kind"] in (*WEBHOOK_KINDS, *WORKLOAD_KINDS):
            advice = (
                "remove it with `kubeproof clean`" if labels.RUN in labels_of(present) else "use --run-as installed"
            )
            raise ClusterError(f"{describe(obj)} is already in the cluster and is not this run's; {advice}")
        return False


def _turn(obj: Object) -> int:
    """Webhooks go in last, since they refuse requests while the operator is down."""
    kind = obj["kind"]
    return 0 if kind == "Namespace" else 3 if kind in WEBHOOK_KINDS else 2 if kind in WORKLOAD_KINDS else 1
