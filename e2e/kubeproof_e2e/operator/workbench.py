"""What the trials of one rule share: the cluster, the operator, and the samples with their baselines."""

import contextlib
import re
import threading
from collections.abc import Iterable, Iterator

from kubeproof import ApiError, Kube, Object, name_of
from kubeproof_e2e.operator.baseline import Baseline
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.dialect import Dialect
from kubeproof_e2e.operator.kinds import Kinds
from kubeproof_e2e.operator.recorder import Recorder
from kubeproof_e2e.operator.samples import Sample

_WEBHOOKS = [
    f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations" for kind in ("mutating", "validating")
]


class Workbench:
    def __init__(self, kube: Kube, kinds: Kinds, exits: list[str]) -> None:
        self.kube = kube
        self.dialect: Dialect = kube.dialect
        self.resync = kube.seconds(self.dialect.resync)
        self.exits = exits
        self.is_stuck = False
        """The operator runs, and has stopped serving."""
        self.recorder = Recorder(kube, kinds)
        self.baselines: dict[Sample, Baseline] = {}
        self._lock = threading.Lock()

    def patience(self, sample: Sample) -> float:
        baseline = self.baselines[sample]
        return max(
            self.kube.seconds(self.dialect.patience), baseline.quiet, baseline.seconds * self.kube.real_containers
        )

    def new_copy(self, sample: Sample, namespace: str | None = None) -> Copy:
        baseline = self.baselines[sample]
        with self._lock:
            namespace = namespace or baseline.fixed_namespace or self.kube.create_namespace()
        return Copy(self.kube, self.recorder, sample, baseline, namespace)

    def await_baseline(self, copy: Copy) -> bool:
        baseline, patience = copy.baseline, self.patience(copy.sample)

        def is_reached() -> bool:
            return copy.was_acted_on() and not copy.differences_from(baseline.state)

        if not copy.until(is_reached, 2 * patience):
            return False
        copy.until(lambda: copy.ready_pods() >= baseline.ready_pods, patience)
        copy.settle(baseline.quiet / 2)
        return copy.until(is_reached, patience)

    def stop_and_start(self) -> None:
        with self.kube.operator.stopped():
            pass

    def restart(self, sample: Sample) -> None:
        self.stop_and_start()
        self.serves(sample)

    def serves(self, sample: Sample) -> bool:
        """Whether a further copy is acted on. The operator has then worked off what was queued before it."""
        if not self.baselines[sample].allows_neighbours:
            return True
        copy = self.new_copy(sample)
        try:
            copy.add_beside()
            copy.create(sample.manifest)
            expects_children = bool(copy.baseline.state)
            return copy.wait(copy.children if expects_children else copy.was_acted_on, self.kube.seconds("reaction"))
        except ApiError:  # Its webhook is down.
            return False
        finally:
            self.remove([copy], 0)

    def recover(self, copies: Iterable[Copy]) -> None:
        """Take away what may have crashed the operator, and start it again."""
        with self.kube.operator.stopped() if self.kube.operator.can_be_stopped else contextlib.nullcontext():
            self.remove(copies, 0)
        self.exits.clear()
        self.is_stuck = False

    def remove(self, copies: Iterable[Copy], patience: float) -> None:
        with contextlib.ExitStack() as restoring:
            for copy in reversed([*copies]):
                ignored: set[str] = set()
                while True:
                    try:
                        copy.remove(patience)
                        break
                    except ApiError as error:
                        hook = re.search(r'webhook "([^"]+)"', error.message)
                        if hook is None or hook[1] in ignored or self.kube.is_shared:
                            raise
                        ignored.add(hook[1])
                        restoring.enter_context(self._without_webhook(hook[1], copy))

    @contextlib.contextmanager
    def _without_webhook(self, name: str, copy: Copy) -> Iterator[None]:
        """One that is down, or refuses, would keep an input from ever being removed. It skips just that namespace."""
        field = "request.namespace" if copy.sample.kind.is_namespaced else "request.name"
        value = copy.namespace if copy.sample.kind.is_namespaced else name_of(copy.object)
        skip = {"name": f"kubeproof-{copy.namespace}", "expression": f"{field} != '{value}'"}

        def change(configuration: Object, *, skips: bool) -> None:
            for hook in configuration.get("webhooks", []):
                kept = [each for each in hook.get("matchConditions", []) if each != skip]
                hook["matchConditions"] = kept + [skip] * (skips and hook["name"] == name)

        listings = (self.kube.request("GET", path) for path in _WEBHOOKS)
        found = [
            each | {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
            for listing in listings
            for each in listing["items"]
            if any(hook["name"] == name for hook in each.get("webhooks", []))
        ]
        for each in found:
            self.kube.update(each, lambda configuration: change(configuration, skips=True))
        copy.wait(lambda: not self._is_refused(copy), self.kube.seconds("reaction"))
        try:
            yield
        finally:
            for each in found:
                self.kube.update(each, lambda configuration: change(configuration, skips=False))

    def _is_refused(self, copy: Copy) -> bool:
        """Nothing tells when the API server has taken in a webhook's change."""
        try:
            self.kube.request("PATCH", copy.object, body={"metadata": {"finalizers": None}}, query={"dryRun": "All"})
            self.kube.request("DELETE", copy.object, query={"dryRun": "All"})
        except ApiError as error:
            return error.code != 404
        return False
