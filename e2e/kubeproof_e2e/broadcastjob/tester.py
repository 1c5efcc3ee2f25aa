"""The tester for apps.kruise.io BroadcastJobs."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from kubeproof import ExpectationFailed, Kube, Object, Selection, controller_of, dig, is_terminating, name_of, uid_of
from kubeproof_e2e.common import active

__tracebackhide__ = True  # A failure shows the spec's line.

API_VERSION = "apps.kruise.io/v1alpha1"
NAME_LABEL = "broadcastjob-name"
UID_LABEL = "broadcastjob-controller-uid"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NUDGES = 5


def node_of(pod: Object) -> str | None:
    """The node that a pod is bound or pinned to."""
    terms = dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=[])
    pinned = [value for term in terms for field in term.get("matchFields", []) for value in field["values"]]
    node: str | None = pod["spec"].get("nodeName") or next(iter(pinned), None)
    return node


def finished(job: Object) -> bool:
    return dig(job, "status", "phase") in ("completed", "failed")


class BroadcastJobTester:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._is_guarding = False

    def container(self, **fields: Any) -> Object:
        return {"name": "main", "image": self._kube.workload_image, "command": ["sleep", "3600"], **fields}

    def manifest(
        self,
        *,
        name: str | None = None,
        pod: Object | None = None,
        pod_metadata: Object | None = None,
        completion: Object | None = None,
        failure: Object | None = None,
        **spec: Any,
    ) -> Object:
        """A job for this spec's nodes. The policies are spelled out, as an operator may run without its defaults."""
        pod_spec = {"restartPolicy": "Never", "containers": [self.container()], **self._kube.nodes.placement}
        return {
            "apiVersion": API_VERSION,
            "kind": "BroadcastJob",
            "metadata": {"name": name or self._kube.name()},
            "spec": {
                "completionPolicy": {"type": "Always", **(completion or {})},
                "failurePolicy": {"type": "FailFast", **(failure or {})},
                "template": {"metadata": pod_metadata or {}, "spec": pod_spec | (pod or {})},
                **spec,
            },
        }

    def create(self, **fields: Any) -> Object:
        """Create a job from `manifest`. To the end of the spec, no job may have two pods for one node."""
        if not self._is_guarding:
            self._is_guarding = True
            self._kube.throughout(self._kube.always(self._kube.select("v1/Pod")).satisfies(_one_pod_per_job_and_node))
        return self._kube.create(self.manifest(**fields))

    def edit(self, job: Object, **spec: Any) -> Object:
        return self._kube.patch(job, {"spec": spec})

    def pods(self, job: Object) -> Selection:
        return self._kube.select("v1/Pod", owner=job)

    def reaches(self, job: Object, *, timeout: float | str = "reaction", **status: Any) -> Object:
        """Wait for these status fields, giving up at once if the job finishes without them."""
        return self._kube.eventually(job, timeout=timeout, unless=finished).has({"status": status})

    def reaches_when_nudged(self, job: Object, **status: Any) -> Object:
        """As `reaches`, for a change that need not wake the operator: the job is touched until it has looked."""
        for nudge in range(_NUDGES):
            self._kube.patch(job, {"metadata": {"annotations": {"kubeproof.dev/nudge": str(nudge)}}})
            with contextlib.suppress(ExpectationFailed):
                return self.reaches(job, timeout="quiet", **status)
        return self.reaches(job, **status)

    def completes(self, job: Object, *, timeout: float | str = "reaction", **status: Any) -> Object:
        return self._finishes(job, "completed", "Complete", timeout, status)

    def fails(self, job: Object, *, timeout: float | str = "reaction", **status: Any) -> Object:
        return self._finishes(job, "failed", "Failed", timeout, status)

    def runs_on(self, job: Object, nodes: Sequence[Object]) -> list[Object]:
        """Wait until exactly these nodes have an active pod, and return the pods in the nodes' order."""
        wanted = [name_of(node) for node in nodes]

        def one_on_each_wanted_node(pods: list[Object]) -> None:
            seen = Counter(node_of(pod) or "no node" for pod in pods)
            if seen != Counter(wanted):
                missing, extra = [*Counter(wanted) - seen], [*seen - Counter(wanted)]
                raise AssertionError(f"nodes without a pod: {missing}\nnodes with a pod too many: {extra}")

        pods = self._kube.eventually(self.pods(job).where(active)).satisfies(one_on_each_wanted_node)
        return sorted(pods, key=lambda pod: wanted.index(node_of(pod) or ""))

    def active_pods(self, job: Object, count: int) -> list[Object]:
        return self._kube.eventually(self.pods(job).where(active)).count(count)

    def succeed_pods(self, job: Object, count: int) -> None:
        """Let this many pods succeed, each as it appears."""
        for _ in range(count):
            self._kube.pods.succeed(self._kube.eventually(self.pods(job).where(active)).at_least(1)[0])

    def _finishes(self, job: Object, phase: str, how: str, timeout: float | str, status: Object) -> Object:
        conditions = [{"type": how, "status": "True", "reason": how}]
        done = self.reaches(job, timeout=timeout, phase=phase, conditions=conditions, **status)
        assert done["status"].get("completionTime"), f"the job is {phase} and has no completionTime"
        return done


def _one_pod_per_job_and_node(pods: list[Object]) -> None:
    seen: dict[tuple[str, str | None], Object] = {}
    for pod in pods:
        if (owner := controller_of(pod)) and not is_terminating(pod):
            first = seen.setdefault((owner["uid"], node_of(pod)), pod)
            if uid_of(first) != uid_of(pod):
                raise AssertionError(f"{name_of(first)} and {name_of(pod)} are both for {node_of(pod)}")
