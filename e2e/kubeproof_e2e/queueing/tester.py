"""The tester for kueue.x-k8s.io queues of batch/v1 Jobs. Sizes and quotas count pods of one CPU each."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from kubeproof import ApiError, Kube, Object, dig, name_of, quantity, uid_of
from kubeproof_e2e.common import active, without_none
from kubeproof_e2e.queueing.rules import excess, has_admission, job_name, says

__tracebackhide__ = True  # A failure shows the spec's line.

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
PRIORITY_LABEL = f"{GROUP}/priority-class"
UID_LABEL = f"{GROUP}/job-uid"


@dataclass(frozen=True)
class Queue:
    cluster: Object
    local: Object


class QueueTester:
    """From its creation to the end of the spec, no admission may exceed a quota that it has set."""

    def __init__(self, kube: Kube, version: str = "v1beta2") -> None:
        self._kube = kube
        self._api_version = f"{GROUP}/{version}"
        self._workloads: dict[str, Object] = {}
        self._ever_admitted: set[str] = set()
        self.workloads = kube.select(f"{self._api_version}/Workload")
        """All in the spec's namespace."""
        self._await_webhook()
        self._sizes: dict[str, int] = {}
        self._quotas: dict[tuple[str, str], int] = {}
        self._quota_check = ExitStack()
        self._open_quota_check()
        kube.throughout(self._quota_check)

    def flavor(self, name: str | None = None, **spec: Any) -> str:
        return name_of(self._create("ResourceFlavor", name or self._kube.name(cluster_wide=True), spec=spec))

    def cluster_queue(self, quotas: Mapping[str, int], name: str | None = None, **spec: Any) -> Object:
        """The quotas are by flavor, in order of preference."""
        name = name or self._kube.name(cluster_wide=True)
        self._quotas |= {(name, flavor): quota for flavor, quota in quotas.items()}
        return self._create("ClusterQueue", name, spec={"namespaceSelector": {}, **_resource_groups(quotas), **spec})

    def local_queue(self, cluster_queue: str, name: str | None = None) -> Object:
        return self._create("LocalQueue", name or self._kube.name(), spec={"clusterQueue": cluster_queue})

    def create(self, quota: int | Mapping[str, int], **spec: Any) -> Queue:
        """A ClusterQueue and a LocalQueue for it. A bare number gets a flavor that asks nothing of nodes."""
        cluster = self.cluster_queue({self.flavor(): quota} if isinstance(quota, int) else quota, **spec)
        return Queue(cluster, self.local_queue(name_of(cluster)))

    def raise_quota(self, queue: Queue, quota: int) -> None:
        flavors = self._flavors_of(queue)
        self._quota_check.close()  # Each state of the Workloads is checked by the quotas of its own time.
        self._quotas |= {(name_of(queue.cluster), flavor): quota for flavor in flavors}
        self._open_quota_check()
        self._kube.patch(queue.cluster, {"spec": _resource_groups(dict.fromkeys(flavors, quota))})

    def close(self, queue: Queue) -> None:
        """Take its quota away until `raise_quota`. What it has admitted runs on."""
        self._kube.patch(queue.cluster, {"spec": _resource_groups(dict.fromkeys(self._flavors_of(queue), 0))})

    def priority_class(self, value: int) -> str:
        return name_of(self._create("WorkloadPriorityClass", self._kube.name(cluster_wide=True), value=value))

    def manifest(
        self,
        queue: Queue | str | None,
        size: int = 1,
        *,
        name: str | None = None,
        priority: str | None = None,
        requests: Mapping[str, str] | None = None,
        pod: Object | None = None,
        **spec: Any,
    ) -> Object:
        """A Job for this spec's nodes, whose parallelism and completions are `size`. None leaves a field out."""
        labels = {QUEUE_LABEL: name_of(queue.local) if isinstance(queue, Queue) else queue, PRIORITY_LABEL: priority}
        container = {"name": "main", "image": self._kube.workload_image, "command": ["sleep", "3600"]}
        containers = [container | {"resources": {"requests": {"cpu": "1", **(requests or {})}}}]
        pod_spec = {"restartPolicy": "Never", "containers": containers, **self._kube.nodes.placement, **(pod or {})}
        job_spec = {"parallelism": size, "completions": size, "backoffLimit": 0, "template": {"spec": pod_spec}, **spec}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name or self._kube.name(), "labels": without_none(labels)},
            "spec": without_none(job_spec),
        }

    def submit(self, queue: Queue | str | None, size: int = 1, **fields: Any) -> Object:
        """Create a Job from `manifest`."""
        manifest = self.manifest(queue, size, **fields)
        self._sizes[name_of(manifest)] = min(size, manifest["spec"].get("completions", size))
        return self._kube.create(manifest)

    def running(self, queue: Queue, size: int = 1, **fields: Any) -> Object:
        """Submit a Job, and wait for its admission."""
        job = self.submit(queue, size, **fields)
        self.admitted(job)
        return job

    def workload(self, job: Object) -> Object:
        """The Job's one Workload, as it first appeared."""
        if uid_of(job) not in self._workloads:
            owned = self._kube.select(f"{self._api_version}/Workload", owner=job)
            [self._workloads[uid_of(job)]] = self._kube.eventually(owned).count(1)
        return self._workloads[uid_of(job)]

    def shows(self, job: Object, type_: str, holds: bool, reason: str | None = None, *, after: float = 0) -> Object:
        """Wait for a condition of the Job's Workload. `after` is the seconds that a timer needs on top."""
        timeout = self._kube.reaction_after(after) if after else "reaction"
        return self._kube.eventually(self.workload(job), timeout=timeout).has(says(type_, holds, reason))

    def admitted(self, job: Object) -> Object:
        """Wait until the Workload has quota and the Job is resumed, and return the Workload."""
        conditions = [{"type": "Admitted", "status": "True"}, {"type": "QuotaReserved", "status": "True"}]
        workload = self._kube.eventually(self.workload(job)).has({"status": {"conditions": conditions}})
        assert dig(workload, "status", "admission"), "the Workload is Admitted, and has no status.admission"
        self._kube.eventually(job).has({"spec": {"suspend": False}})
        self._ever_admitted.add(name_of(job))
        return workload

    def evicted(self, job: Object, reason: str, *, after: float = 0) -> Object:
        """Wait for all the stages of an eviction, and return the Workload as it gives up its quota."""
        self.shows(job, "Evicted", True, reason, after=after)
        own = placement(job)

        def is_stopped_and_restored(current: Object) -> None:
            assert current["spec"].get("suspend"), "it is not suspended"
            assert dig(current, "status", "startTime") is None, "it still has a startTime"
            assert not dig(current, "status", "active"), "it still has active pods"
            assert placement(current) == own, "its nodeSelector and tolerations are not the user's"

        self._kube.eventually(job).satisfies(is_stopped_and_restored)
        lost = [{"type": "QuotaReserved", "status": "False"}, {"type": "Admitted", "status": "False"}]
        return self._kube.eventually(self.workload(job)).has({"status": {"admission": None, "conditions": lost}})

    @contextmanager
    def held(self, *jobs: Object) -> Iterator[None]:
        """Throughout the block these Jobs have no admission, and stay suspended without pods."""
        names = [name_of(job) for job in jobs]
        for job in jobs:
            self.workload(job)
        workloads = self.workloads.where(lambda each: job_name(each) in names, f"of {', '.join(names)}")
        batch = self._kube.select("batch/v1/Job").where(lambda each: name_of(each) in names, ", ".join(names))
        unadmitted = self._kube.always(workloads, from_start=self._ever_admitted.isdisjoint(names))
        with unadmitted.count(0, has_admission), self._kube.always(batch).count(0, _resumed_or_with_pods):
            yield

    def waits(self, *jobs: Object) -> None:
        """As `held`, for a stated time: a Workload that waits need not say so."""
        with self.held(*jobs):
            self.pause()

    def pause(self) -> None:
        """Give the operator half the quiet time in which to break an open block."""
        self._kube.quiet(self._kube.unscaled(self._kube.seconds("quiet") / 2))

    def counts(self, queue: Queue, *, pending: int, admitted: int) -> None:
        """Wait for the queues' counters. One that is zero may be left out."""
        wanted = {"pendingWorkloads": pending, "reservingWorkloads": admitted, "admittedWorkloads": admitted}

        def has_the_counts(current: Object) -> None:
            assert {counter: current["status"].get(counter, 0) for counter in wanted} == wanted

        # Kueue's LocalQueue leaves out the Workload that is being tried, as the head under StrictFIFO nearly always is.
        is_strict = queue.cluster["spec"].get("queueingStrategy") == "StrictFIFO"
        for each in (queue.cluster,) if is_strict else (queue.cluster, queue.local):
            self._kube.eventually(each).satisfies(has_the_counts)

    def set_active(self, job: Object, is_active: bool) -> None:
        self._kube.patch(self.workload(job), {"spec": {"active": is_active}})

    def pods(self, job: Object, count: int) -> list[Object]:
        """Wait until the Job has this many pods that are neither finished nor terminating."""
        return self._kube.eventually(self._kube.select("v1/Pod", owner=job).where(active)).count(count)

    def next_second(self) -> None:
        """Return as the API server's clock turns. Timestamps are whole seconds, for queue order and timers alike."""
        probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "clock"}}

        def server_time() -> str:
            return str(self._kube.create(probe, dry_run=True)["metadata"]["creationTimestamp"])

        began = server_time()
        time.sleep(-time.time() % 1)
        while server_time() == began:  # Its clock is behind ours.
            time.sleep(0.05)

    def _open_quota_check(self) -> None:
        def stay_within_quota(workloads: list[Object]) -> None:
            if exceeded := excess(workloads, self._sizes, self._quotas):
                raise AssertionError("\n".join(exceeded))

        self._quota_check.enter_context(self._kube.always(self.workloads).satisfies(stay_within_quota))

    def _flavors_of(self, queue: Queue) -> list[str]:
        return [flavor for name, flavor in self._quotas if name == name_of(queue.cluster)]

    def _create(self, kind: str, name: str, **fields: Any) -> Object:
        return self._kube.create({"apiVersion": self._api_version, "kind": kind, "metadata": {"name": name}, **fields})

    def _await_webhook(self) -> None:
        """A Service reaches a new pod a little after the pod is Ready, and no event says when."""
        deadline = time.monotonic() + self._kube.seconds("reaction")
        while True:
            try:
                self._kube.create(self.manifest("none", name="probe"), dry_run=True)
                return
            except ApiError as error:
                if "failed calling webhook" not in error.message or time.monotonic() > deadline:
                    raise
            self._kube.quiet(0.1)


def placement(job: Object) -> tuple[Object, list[Object]]:
    """The nodeSelector and the tolerations of its pods."""
    pod = job["spec"]["template"]["spec"]
    return pod.get("nodeSelector", {}), sorted(pod.get("tolerations", []), key=lambda each: each.get("key", ""))


def assignment(workload: Object) -> tuple[str, int, object]:
    """An admitted Workload's flavor, count of pods and CPUs."""
    [pods] = workload["status"]["admission"]["podSetAssignments"]
    return pods["flavors"]["cpu"], pods["count"], quantity(pods["resourceUsage"]["cpu"])


def _resource_groups(quotas: Mapping[str, int]) -> Object:
    flavors = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": quota}]} for name, quota in quotas.items()]
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}


def _resumed_or_with_pods(job: Object) -> bool:
    return not job["spec"].get("suspend") or bool(dig(job, "status", "active"))
