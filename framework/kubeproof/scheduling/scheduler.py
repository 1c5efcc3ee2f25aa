"""A private scheduler, and asking it to place a pod."""

import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubeproof import labels
from kubeproof.api import Object, condition, describe, dig, key_of, labels_of, name_of, namespace_of, uid_of, version_of
from kubeproof.api.client import Client
from kubeproof.api.watch import Event, Watch
from kubeproof.errors import BadInput, ClusterError, KubeproofError
from kubeproof.scheduling.deciding import Scorer, decide
from kubeproof.scheduling.decision import ANNOTATIONS_LIMIT, PREFIXES, Decision, annotations, size_of
from kubeproof.scheduling.extender import PROBE, Extender
from kubeproof.scheduling.plugins import SCALE, PluginFailed, as_plugins
from kubeproof.scheduling.process import SchedulerProcess
from kubeproof.scheduling.profiles import ConfigSource, PathLike, Profiles, filters_in, probe_name
from kubeproof.scheduling.trace import Attempt, Trace
from kubeproof.timeouts import Timeouts

__tracebackhide__ = True  # A failure shows the spec's line.


@dataclass(frozen=True)
class Host:
    """What a scheduler needs of whoever starts it."""

    client: Client
    kubeconfig: Path
    children: Path
    """The registry for child processes, in a private folder."""
    timeouts: Timeouts
    namespace: str
    create: Callable[[Object], Object]
    spec: str | None = None
    """Nodes of other specs than this one are left out of decisions."""
    on_error: Callable[[], None] = lambda: None


class Scheduler:
    """Made by `kube.scheduler`."""

    def __init__(
        self, host: Host, plugins: Sequence[object], *, config: ConfigSource, binary: PathLike, probe: bool
    ) -> None:
        self._host = host
        self._plugins = as_plugins(plugins)
        self._profiles = Profiles(config, f"kubeproof-{secrets.token_hex(4)}")
        if not (found := shutil.which(binary)):
            raise BadInput(f"there is no scheduler binary {binary}")
        self._binary = Path(found).absolute()
        self.files = {self._binary}.union(*(plugin.files for plugin in self._plugins))
        """What it is made of. With `settings`, this tells whose scheduler a spec has exercised."""
        if isinstance(config, str | os.PathLike):
            self.files.add(Path(config))
        self.settings = self._profiles.settings
        self._is_probing = probe
        self._filters: dict[str, list[str]] = {}
        self._changed = threading.Condition()
        self._errors: dict[tuple[str, str], KubeproofError | None] = {}
        """By pod and plugin, as the scheduler's retries repeat them. None once it has been raised."""
        self._exit: KubeproofError | None = None
        self._exits = ExitStack()
        self.name = self._profiles.name_for(None)
        """The schedulerName of its first profile, for pods that something else creates."""
        self.decisions: list[Decision] = []
        """All that have been asked for, oldest first."""

    def __enter__(self) -> Self:
        host = self._host
        with ExitStack() as exits:
            folder = Path(exits.enter_context(tempfile.TemporaryDirectory(dir=host.children.parent)))
            process = SchedulerProcess(self._binary, folder, self._profiles.folder, host.children)
            self._trace = Trace(process.log)
            seconds = host.timeouts.seconds("plugin")
            self._extender = Extender(host.client, self._plugins, self._trace, seconds, self._on_error)
            extenders = exits.enter_context(self._extender).entries(self._profiles.extenders)
            if self._is_probing:
                self._filters = filters_in(process.completed(self._profiles.whole(host.kubeconfig, extenders, {})))
            child = process.start(self._profiles.whole(host.kubeconfig, extenders, self._filters), self._on_exit)
            exits.callback(child.stop)
            self._nodes_seen()  # Returns once it is up, and raises if it never will be.
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def place(self, pod: Object) -> Decision:
        """Create the pod for this scheduler, and return the decision on it, which is also written on the pod."""
        profile = self._profiles.name_for(dig(pod, "spec", "schedulerName"))
        for field in ("nodeName", "schedulingGates"):
            if dig(pod, "spec", field):
                raise BadInput(f"{describe(pod)} has spec.{field}, so no scheduler would look at it")
        self._await_nodes()
        filters = self._filters.get(profile, [])
        attempts = self._probe([(pod, probe_name(profile, name)) for name in filters])
        probes = {name: {*attempt.survivors} for name, attempt in zip(filters, attempts, strict=True)}
        created = self._host.create(pod | {"spec": dig(pod, "spec", default={}) | {"schedulerName": profile}})
        return self._decision(created, probes)

    def decision(self, pod: Object) -> Decision:
        """The latest decision on a pod that has this scheduler's `name`; waits for the first."""
        return self._decision(self._host.client.get(pod), {})

    def raise_errors(self) -> None:
        """Raise the scheduler's exit, or a plugin's error that has not been raised yet."""
        if self._exit:
            raise self._exit
        for key, error in list(self._errors.items()):
            if error:
                self._errors[key] = None
                raise error

    def _decision(self, pod: Object, probes: Mapping[str, set[str]]) -> Decision:
        [(pod, attempt)] = self._await_attempts([pod])
        hidden = attempt.nodes - {name_of(node) for node in self._own_nodes()}
        selected = pod["spec"].get("nodeName")
        decision = decide(name_of(pod), selected, attempt, hidden=hidden, scorers=self._scorers(), probes=probes)
        self.decisions.append(decision)
        present = dig(pod, "metadata", "annotations", default={})
        room = ANNOTATIONS_LIMIT - size_of({key: present[key] for key in present if not key.startswith(PREFIXES)})
        self._host.client.patch(pod, {"metadata": {"annotations": annotations(decision, room)}})
        self.raise_errors()
        self._raise_if_passed_over(decision, attempt)
        return decision

    def _scorers(self) -> dict[str, Scorer]:
        scoring = [plugin for plugin in self._plugins if plugin.scores]
        ours = {self._extender.url_of(plugin): Scorer(plugin.name, plugin.weight * SCALE) for plugin in scoring}
        return ours | {
            each["urlPrefix"]: Scorer(f"extender {number}", each["weight"] * SCALE)
            for number, each in enumerate(self._profiles.extenders, 1)
            if each.get("prioritizeVerb")
        }

    def _raise_if_passed_over(self, decision: Decision, attempt: Attempt) -> None:
        for plugin in self._plugins:
            scored = any(self._extender.url_of(plugin) in scores for scores in attempt.extender_scores.values())
            for verb, is_due, was_called in (
                ("filter", plugin.filters and attempt.feasible, plugin.name in attempt.verdicts),
                ("score", plugin.scores and attempt.totals, scored),
            ):
                if is_due and not was_called and plugin.name not in attempt.failed_plugins:
                    method = f"{plugin.name}.{verb}"
                    raise PluginFailed(f"{method} was not called for {decision.pod}, although its phase ran")

    def _own_nodes(self) -> list[Object]:
        spec, nodes = self._host.spec, self._host.client.list("v1/Node")
        return [node for node in nodes if spec is None or labels_of(node).get(labels.SPEC, spec) == spec]

    def _await_nodes(self) -> None:
        """Nodes and pods reach the scheduler by different watches, so ask it which nodes it has until it has all."""
        deadline = time.monotonic() + self._host.timeouts.seconds("reaction")
        while True:
            wanted = {name_of(node): int(version_of(node)) for node in self._own_nodes()}
            seen = self._nodes_seen()
            if not (behind := [name for name, version in wanted.items() if seen.get(name, 0) < version]):
                return
            if time.monotonic() > deadline:
                raise ClusterError(f"the scheduler does not show its extenders the present state of {behind[0]}")

    def _nodes_seen(self) -> dict[str, int]:
        """The version of each node that the scheduler has."""
        container = {"name": "probe", "image": "none", "resources": {"limits": {PROBE: "1"}}}
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}
        return self._probe([(pod, probe_name(self.name, None))])[0].versions

    def _probe(self, probes: list[tuple[Object, str]]) -> list[Attempt]:
        """What becomes of a copy of each pod under a profile. No copy is ever bound."""
        client, copies = self._host.client, []
        try:
            for pod, profile in probes:
                metadata = {
                    "generateName": "kubeproof-probe-",
                    "namespace": namespace_of(pod) or self._host.namespace,
                    "labels": labels_of(pod),
                    "annotations": dig(pod, "metadata", "annotations", default={}) | {PROBE: "true"},
                }
                spec = dig(pod, "spec", default={}) | {"schedulerName": profile}
                copies.append(client.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
            return [attempt for _, attempt in self._await_attempts(copies)] if copies else []
        finally:
            for each in copies:
                client.delete(each, force=True)

    def _await_attempts(self, pods: list[Object]) -> list[tuple[Object, Attempt]]:
        """The pods, all of one namespace, once each is bound or found unschedulable, with the attempt that did it."""
        current = {uid_of(pod): pod for pod in pods}

        def on_events(events: list[Event]) -> None:
            with self._changed:
                current.update({uid_of(each.object): each.object for each in events if uid_of(each.object) in current})
                self._changed.notify_all()

        def undecided() -> list[Object]:
            return [pod for pod in current.values() if not _is_decided(pod)]

        named = f"metadata.name={name_of(pods[0])}" if len(pods) == 1 else None
        watch = Watch(self._host.client, "v1/Pod", on_events, namespace=namespace_of(pods[0]), fields=named).start()
        seconds = self._host.timeouts.seconds("pod_start")
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._exit or not undecided(), seconds)
                decided, late = list(current.values()), undecided()
        finally:
            watch.stop()
        if self._exit or late:
            self.raise_errors()
            raise ClusterError(f"the scheduler has not decided on {describe(late[0])} after {seconds:g} s")
        return [(pod, self._attempt_on(pod)) for pod in decided]

    def _attempt_on(self, pod: Object) -> Attempt:
        ended = [each for each in self._trace.attempts(key_of(pod)) if each.failure or pod["spec"].get("nodeName")]
        if not ended:
            raise BadInput(f"this scheduler has made no attempt on {describe(pod)}; is its schedulerName {self.name}?")
        return ended[-1]

    def _on_error(self, pod: Object, plugin: str, error: KubeproofError) -> None:
        self._errors.setdefault((uid_of(pod), plugin), error)
        self._host.on_error()

    def _on_exit(self, error: KubeproofError) -> None:
        with self._changed:
            self._exit = error
            self._changed.notify_all()
        self._host.on_error()


def _is_decided(pod: Object) -> bool:
    reason = dig(condition(pod, "PodScheduled"), "reason")
    return bool(pod["spec"].get("nodeName")) or reason in ("Unschedulable", "SchedulerError")
