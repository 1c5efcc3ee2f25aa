"""The tester for TFJobs and PyTorchJobs. A replica is written as the end of its pod's name, such as `worker-1`."""

import contextlib
import itertools
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from kubeproof import ExpectationFailed, Kube, Object, Selection, is_terminating, labels_of, name_of, timestamp, uid_of
from kubeproof_e2e.common import holds, without_none
from kubeproof_e2e.training import Dialect, KindDialect

__tracebackhide__ = True  # A failure shows the spec's line.

T = TypeVar("T")
Roles: TypeAlias = Mapping[str, int | Object]
"""By replica type: how many, or a whole entry from `TrainingTester.role`."""
ByReplica: TypeAlias = dict[str, Object]


@dataclass(frozen=True)
class Kind:
    """What all operators agree on."""

    name: str
    replicas_field: str
    container: str
    port_name: str
    port: int
    leader_type: str
    first_type: str
    """What the other types wait for, where they start in order."""


TFJOB = Kind("TFJob", "tfReplicaSpecs", "tensorflow", "tfjob-port", 2222, "Chief", "PS")
PYTORCHJOB = Kind("PyTorchJob", "pytorchReplicaSpecs", "pytorch", "pytorchjob-port", 23456, "Master", "Master")


def finished(job: Object) -> bool:
    return holds(job, "Succeeded") or holds(job, "Failed")


def variables(container: Object) -> dict[str, str | None]:
    return {each["name"]: each.get("value") for each in container.get("env", [])}


class TrainingTester:
    """Pods are put on a fake node, where each stays Pending until it is told to run."""

    def __init__(self, kube: Kube, kind: Kind, dialect: Dialect) -> None:
        self.kind = kind
        self.dialect = dialect
        self.kind_dialect: KindDialect = dialect.tf_job if kind == TFJOB else dialect.pytorch_job
        self.leader = f"{kind.leader_type.lower()}-0"
        self._kube = kube

    def led(self, workers: int | Object = 0) -> dict[str, int | Object]:
        """The roles of a job with a Chief or Master, and with workers unless there are to be none."""
        return {self.kind.leader_type: 1, **({"Worker": workers} if workers else {})}

    def container(self, **fields: Any) -> Object:
        return {"name": self.kind.container, "image": self._kube.workload_image, "command": ["sleep", "3600"], **fields}

    def role(
        self, replicas: int | None = 1, *, restart: str | None = "Never", metadata: Object | None = None, **pod: Any
    ) -> Object:
        """An entry for `Roles`. None leaves a field out."""
        entry = {"replicas": replicas, "restartPolicy": restart}
        return without_none(entry) | {"template": {"metadata": metadata or {}, "spec": self._pod_spec(pod)}}

    def manifest(
        self, roles: Roles, *, restart: str = "Never", name: str = "", spec: Object | None = None, **run_policy: Any
    ) -> Object:
        """The restart and clean-pod policies are spelled out, as their defaults differ between operators."""
        entries = {
            type_: self.role(each, restart=restart) if isinstance(each, int) else each for type_, each in roles.items()
        }
        policy = self._run_policy(without_none({"cleanPodPolicy": "None", **run_policy}))
        return {
            "apiVersion": self.dialect.api_version,
            "kind": self.kind.name,
            "metadata": {"name": name or self._kube.name()},
            "spec": {self.kind.replicas_field: entries, **policy, **(spec or {})},
        }

    def create(self, roles: Roles, **fields: Any) -> Object:
        return self._kube.create(self.manifest(roles, **fields))

    def edit(self, job: Object, **run_policy: Any) -> Object:
        return self._kube.patch(job, {"spec": self._run_policy(run_policy)})

    def scale(self, job: Object, workers: int) -> Object:
        return self._kube.patch(job, {"spec": {self.kind.replicas_field: {"Worker": {"replicas": workers}}}})

    def backdate(self, job: Object, seconds: int) -> Object:
        """Move its startTime this far into the past, so that a deadline passes with no wait."""
        return self._kube.patch_status(job, {"startTime": timestamp(time.time() - seconds)})

    def labels(self, job_name: str, replica: str) -> dict[str, str]:
        """Those that a replica's pod and service must have."""
        keys, (type_, _, index) = self.dialect.label_keys, replica.partition("-")
        own = {keys.job_name: job_name, keys.replica_type: type_, keys.replica_index: index}
        return self.kind_dialect.labels | own

    def create_pod(self, job_name: str, replica: str, **metadata: Any) -> Object:
        """Create a pod that claims to be this replica. It has no owner unless it is given one."""
        metadata = {"name": f"{job_name}-{replica}", "labels": self.labels(job_name, replica), **metadata}
        spec = self._pod_spec({"restartPolicy": "Never"})
        return self._kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def replicas(self, job: Object) -> list[str]:
        """All that the job asks for."""
        entries = job["spec"][self.kind.replicas_field].items()
        return [f"{type_.lower()}-{index}" for type_, entry in entries for index in range(entry.get("replicas", 1))]

    def with_service(self, replicas: Iterable[str]) -> list[str]:
        return [each for each in replicas if self.kind_dialect.worker_services or not each.startswith("worker-")]

    def replica_of(self, obj: Object) -> str:
        labels, keys = labels_of(obj), self.dialect.label_keys
        return f"{labels.get(keys.replica_type)}-{labels.get(keys.replica_index)}"

    def main_variables(self, pod: Object) -> dict[str, str | None]:
        return variables(next(each for each in pod["spec"]["containers"] if each["name"] == self.kind.container))

    def tf_config(self, pod: Object) -> Object:
        text = self.main_variables(pod).get("TF_CONFIG")
        assert text, f"{name_of(pod)} has no TF_CONFIG"
        config: Object = json.loads(text)
        return config

    def address(self, job: Object, replica: str, port: int | None = None) -> str:
        """As TF_CONFIG gives it."""
        return f"{name_of(job)}-{replica}.{job['metadata']['namespace']}.svc:{port or self.kind.port}"

    def pods(self, job: Object) -> Selection:
        return self._kube.select("v1/Pod", owner=job)

    def services(self, job: Object) -> Selection:
        return self._kube.select("v1/Service", owner=job)

    def has_pods(self, job: Object, replicas: Iterable[str]) -> ByReplica:
        """Wait until exactly these replicas have a pod, and each has one."""
        return self._exactly(self.pods(job), replicas)

    def has_services(self, job: Object, replicas: Iterable[str]) -> ByReplica:
        """Wait until exactly those of these replicas that are due a service have one."""
        return self._exactly(self.services(job), self.with_service(replicas))

    def launch(self, job: Object) -> ByReplica:
        """Wait for all the job's pods. They are left Pending, but for those that the operator waits for."""
        replicas = self.replicas(job)
        if self.dialect.starts_in_order:
            first = [each for each in replicas if each.startswith(f"{self.kind.first_type.lower()}-")]
            for replica in first if first != replicas else ():
                self._kube.pods.ready(self.pod_of(job, replica))
        return self.has_pods(job, replicas)

    def run(self, job: Object, pending: Sequence[str] = ()) -> ByReplica:
        """Start all the job's pods but these, and wait until its status shows it."""
        pods = self.launch(job)
        for replica, pod in pods.items():
            if replica not in pending and pod["status"]["phase"] != "Running":
                pods[replica] = self._kube.pods.ready(pod)
        # Operators differ on whether a Pending pod that has a node is active.
        active = {
            type_: {"active": entry.get("replicas", 1)}
            for type_, entry in job["spec"][self.kind.replicas_field].items()
            if not any(replica.startswith(f"{type_.lower()}-") for replica in pending)
        }
        self.reaches(job, "Running", **active)
        return pods

    def launched(self, roles: Roles, **fields: Any) -> tuple[Object, ByReplica]:
        """Create a job and `launch` it."""
        job = self.create(roles, **fields)
        return job, self.launch(job)

    def running(self, roles: Roles, **fields: Any) -> tuple[Object, ByReplica]:
        """Create a job and `run` it."""
        job = self.create(roles, **fields)
        return job, self.run(job)

    def succeed_worker(self, job: Object, pod: Object) -> None:
        """Let the first worker succeed, and wait for its count, which shows that earlier changes have been seen."""
        self._kube.pods.succeed(pod)
        self.reaches(job, Worker={"succeeded": 1})

    def complete(self, pods: ByReplica) -> list[str]:
        """Let the fewest pods of a led job succeed that make it succeed, and return their replicas."""
        needed = [] if self.kind_dialect.leader_suffices else [each for each in pods if each.startswith("worker-")]
        for replica in (*needed, self.leader):
            self._kube.pods.succeed(pods[replica])
        return [*needed, self.leader]

    def pod_of(self, job: Object, replica: str, *, after: Object | None = None) -> Object:
        """Wait for this replica's pod; with `after`, for one that takes that pod's place."""

        def is_it(pod: Object) -> bool:
            return self.replica_of(pod) == replica and not (after and uid_of(after) == uid_of(pod))

        described = f"for {replica}" + (" that are new" if after else "")
        return self._kube.eventually(self.pods(job).where(is_it, described)).count(1)[0]

    def reaches(self, job: Object, state: str | None = None, /, **counts: Object) -> Object:
        """Wait for a condition and for counts by type, where None stands for 0. The job must not finish first."""
        seen = self._kube.eventually(job, unless=finished).has(_status(state, counts))
        assert not finished(seen), f"the job has finished too early: {seen['status']['conditions'][-1]}"
        return seen

    def succeeds(self, job: Object, /, **counts: Object) -> Object:
        return self._finishes(job, "Succeeded", "Failed", "reaction", counts)

    def fails(self, job: Object, timeout: float | str = "reaction", /, **counts: Object) -> Object:
        return self._finishes(job, "Failed", "Succeeded", timeout, counts)

    def keeps(self, selection: Selection, objects: Iterable[Object]) -> contextlib.AbstractContextManager[None]:
        """A block in which the selection is these very objects: none is added, replaced or being deleted."""
        wanted = {uid_of(obj): name_of(obj) for obj in objects}

        def the_same_as_before(found: list[Object]) -> None:
            seen = {uid_of(obj): name_of(obj) for obj in found if not is_terminating(obj)}
            if seen != wanted:
                lost = sorted(name for uid, name in wanted.items() if uid not in seen)
                new = sorted(name for uid, name in seen.items() if uid not in wanted)
                raise AssertionError(f"lost: {lost}\nnew: {new}")

        return self._kube.always(selection).satisfies(the_same_as_before)

    def when_nudged(self, job: Object, wait: Callable[[float | str], T]) -> T:
        """Wait for something that need not wake the operator, touching the job after each quiet time."""
        deadline = time.monotonic() + self._kube.seconds("reaction")
        for nudge in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            with contextlib.suppress(ExpectationFailed):
                return wait("quiet")
            self._kube.patch(job, {"metadata": {"annotations": {"kubeproof.dev/nudge": str(nudge)}}})
        return wait("quiet")

    @cached_property
    def _node(self) -> str:
        return name_of(self._kube.nodes.create(start="manual")[0])

    def _pod_spec(self, fields: Object) -> Object:
        # Without a grace period a deleted pod just goes. With one it reports a failure, which may fail its job.
        placed = {"nodeName": self._node, "terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
        return without_none({"containers": [self.container()], **placed, **fields})

    def _run_policy(self, fields: Object) -> Object:
        return fields if self.dialect.run_policy_at == "spec" else {"runPolicy": fields}

    def _exactly(self, selection: Selection, replicas: Iterable[str]) -> ByReplica:
        wanted = sorted(replicas)

        def one_for_each_replica(found: list[Object]) -> None:
            seen = sorted(map(self.replica_of, found))
            if seen != wanted:
                raise AssertionError(f"wanted: {wanted}\nseen:   {seen}")

        found = self._kube.eventually(selection).satisfies(one_for_each_replica)
        return {self.replica_of(obj): obj for obj in sorted(found, key=name_of)}

    def _finishes(self, job: Object, verdict: str, opposite: str, timeout: float | str, counts: Object) -> Object:
        def the_opposite_verdict(seen: Object) -> bool:
            return holds(seen, opposite)

        done = self._kube.eventually(job, timeout=timeout, unless=the_opposite_verdict).has(_status(verdict, counts))
        assert not holds(done, opposite), "the job has both succeeded and failed"
        assert not holds(done, "Running"), f"the job has {verdict.lower()} and is still Running"
        assert done["status"].get("completionTime"), f"the job has {verdict.lower()} and has no completionTime"
        return done


def _status(state: str | None, counts: Object) -> Object:
    conditions = [{"type": state, "status": "True"}] if state else None
    return {"status": without_none({"conditions": conditions, "replicaStatuses": counts or None})}
