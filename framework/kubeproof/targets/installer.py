"""Putting an operator's objects into a cluster, under the label by which they are taken out again."""

import base64

from kubeproof import labels
from kubeproof.api import (
    AlreadyExists,
    Client,
    Object,
    describe,
    dig,
    key_of,
    labels_of,
    namespace_of,
    reference,
    with_labels,
)
from kubeproof.api.definitions import await_served, is_definition
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.clusters.ownership import INSTALLER, creating_run
from kubeproof.errors import ClusterError
from kubeproof.system.console import say
from kubeproof.system.processes import poll

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod")
_NEED_THE_OPERATOR = (*WEBHOOK_KINDS, *WORKLOAD_KINDS, "APIService")
# Webhooks go in last, since they refuse requests while the operator is down.
_ORDER = {"Namespace": -1, **dict.fromkeys(WORKLOAD_KINDS, 1), **dict.fromkeys(WEBHOOK_KINDS, 2)}


def identity_of(obj: Object) -> tuple[str, tuple[str | None, str]]:
    """Of an object as a manifest gives it."""
    name = dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName", default="")
    return obj["kind"], (namespace_of(obj) or "default", name)


def in_namespace(obj: Object, namespace: str) -> Object:
    """Unless it names one. The install drops it again from what is cluster-scoped."""
    return obj | {
        "metadata": dig(obj, "metadata", default={}) | {"namespace": dig(obj, "metadata", "namespace") or namespace}
    }


def template_of(obj: Object) -> Object | None:
    """A workload's pod template."""
    if obj["kind"] not in WORKLOAD_KINDS or "." in obj["apiVersion"]:
        return None
    job = dig(obj, "spec", "jobTemplate", default=obj)
    template: Object | None = obj if obj["kind"] == "Pod" else dig(job, "spec", "template")
    return template


class Installer:
    def __init__(self, client: Client, setup: EnvironmentSetup) -> None:
        self._client = client
        self._run = setup.name
        self._seconds = setup.settings.timeouts.seconds("reaction")
        self._done: set[object] = set()
        """Of the install under way, in which the first object of a name wins."""

    def install(self, objects: list[Object]) -> None:
        """Create what is missing, and update what this run installed before, as `kubectl apply --server-side` does.

        Anything else that is already there is used as it is, unless it would then run the operator.
        """
        try:
            self._install(objects)
        finally:
            self._done.clear()

    def remove(self, obj: Object, *, spares_kept: bool = False) -> None:
        """If this run installed it. An upgrade spares what asks Helm to keep it."""
        if dig(obj, "metadata", "name"):
            present = self._client.find(obj | {"metadata": obj["metadata"] | {"namespace": identity_of(obj)[1][0]}})
            is_kept = spares_kept and dig(present, "metadata", "annotations", "helm.sh/resource-policy") == "keep"
            if present and creating_run(present) == self._run and not is_kept:
                self._client.delete(present)

    def install_early(self, objects: list[Object]) -> list[Object]:
        """Install what a chart may look for. Returns the rest: what runs or calls the operator, or has no CRD yet."""
        definitions = [obj for obj in objects if is_definition(obj)]
        self._install(definitions)
        served = self._await_listed(definitions)

        def is_ready(obj: Object) -> bool:
            is_served = (obj["apiVersion"].rpartition("/")[0], obj["kind"]) in served
            is_hook = "helm.sh/hook" in dig(obj, "metadata", "annotations", default={})
            return is_served and obj["kind"] not in _NEED_THE_OPERATOR and not is_hook

        self._install([obj for obj in objects if is_ready(obj) and not is_definition(obj)])
        return [obj for obj in objects if not is_ready(obj)]

    def _install(self, objects: list[Object]) -> None:
        definitions = [obj for obj in objects if is_definition(obj)]
        others = sorted((obj for obj in objects if not is_definition(obj)), key=lambda obj: _ORDER.get(obj["kind"], 0))
        found = [obj for obj in definitions if not self._put(obj)]
        for definition in definitions:
            await_served(self._client, definition, self._seconds)
        found += [obj for obj in others if not self._put(obj)]
        if kept := [describe(obj) for obj in found if obj["kind"] != "Namespace"]:
            more = f" and {len(kept) - 3} more" if len(kept) > 3 else ""
            say(f"already in the cluster, so used as found: {', '.join(kept[:3])}{more}")

    def _await_listed(self, definitions: list[Object]) -> set[tuple[str, str]]:
        """Every group and kind. Helm reads this list, which follows a group's own after a moment."""

        def listed() -> set[tuple[str, str]]:
            return {(each.group, each.kind) for each in self._client.discovery.served()}

        specs = [each["spec"] for each in definitions if any(version["served"] for version in each["spec"]["versions"])]
        wanted = {(spec["group"], spec["names"]["kind"]) for spec in specs}
        if not poll(lambda: wanted <= listed(), self._seconds):
            raise ClusterError(f"discovery does not list the target's CRDs {self._seconds:g} s after their install")
        return listed()

    def _put(self, obj: Object) -> bool:
        """Returns whether the object is this run's."""
        obj, resource = with_labels(obj, {labels.RUN: self._run}), self._client.resource(obj)
        obj["metadata"].pop("managedFields", None)  # Those of the cluster that it was exported from.
        namespace = obj["metadata"].pop("namespace", None) or "default"
        if resource.namespaced:
            obj["metadata"]["namespace"] = namespace
            if not self._client.find(implied := reference("v1", "Namespace", namespace)):
                self._create(with_labels(implied, {labels.RUN: self._run}))
        if not dig(obj, "metadata", "name"):
            return self._create(obj)
        is_repeated = (key := (resource.group, resource.kind, key_of(obj))) in self._done
        self._done.add(key)
        # Looked up first: a webhook may refuse the create before the server says that the name is taken.
        if (present := self._client.find(obj)) is None:
            return self._create(obj)
        if creating_run(present) == self._run:
            if not is_repeated:
                self._update(obj, present)
            return True
        if obj["kind"] in (*WEBHOOK_KINDS, *WORKLOAD_KINDS):
            advice = (
                "remove it with `kubeproof clean`" if labels.RUN in labels_of(present) else "use --run-as installed"
            )
            raise ClusterError(f"{describe(obj)} is already in the cluster and is not this run's; {advice}")
        return False

    def _create(self, obj: Object) -> bool:
        """Not by apply, which would take over an object that someone has just made, and costs the server more."""
        try:
            self._client.create(obj, manager=INSTALLER)
        except AlreadyExists:
            return False
        return True

    def _update(self, obj: Object, present: Object) -> None:
        def mark_as_applied(current: Object) -> None:
            """The server drops only the fields that an apply has set. kubectl takes over its own in the same way."""
            for entry in current["metadata"].get("managedFields", []):
                if entry["manager"] == INSTALLER:
                    entry["operation"] = "Apply"

        self._client.update(present, mark_as_applied)
        obj["metadata"]["uid"] = present["metadata"]["uid"]  # Never a namesake that has taken its place.
        if obj["kind"] == "Secret" and (texts := obj.pop("stringData", None)):  # Its keys would never be dropped.
            encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
            obj["data"] = dig(obj, "data", default={}) | encoded
        applied = self._client.apply(obj, manager=INSTALLER)
        if is_definition(obj) and applied["spec"] != present["spec"]:
            await_served(self._client, applied, self._seconds, is_changed=True)
