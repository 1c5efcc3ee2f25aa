"""One cluster with its operator, as the engine holds it for a whole run."""

import contextlib
import itertools
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof import labels
from kubeproof.api import (
    AlreadyExists,
    ApiError,
    Client,
    Connection,
    Object,
    dig,
    is_terminating,
    name_of,
    namespace_of,
    reference,
    uid_of,
    with_labels,
)
from kubeproof.check import logs
from kubeproof.check.execution.copies import Copy, key_of
from kubeproof.check.execution.operands import Operands
from kubeproof.check.execution.recorder import Recorder
from kubeproof.check.execution.removal import Remover
from kubeproof.check.execution.restarts import Restarts, Wish
from kubeproof.check.execution.supplies import Supplies
from kubeproof.check.execution.turns import Turns
from kubeproof.check.kinds import group_of, owners_of
from kubeproof.check.others import DANGER
from kubeproof.check.patches import replaced
from kubeproof.check.rule import Need
from kubeproof.check.scenario import Sample
from kubeproof.check.trace import Baseline, Change
from kubeproof.clusters.ownership import Ownership, located
from kubeproof.errors import BadInput, BadTarget, ClusterError, KubeproofError, OperatorExited
from kubeproof.supervisor.client import Reservation
from kubeproof.supervisor.location import folder_of
from kubeproof.system.redaction.shared import SharedSecrets
from kubeproof.targets.inference import Controller
from kubeproof.timeouts import Timeouts

_REMEMBERED_COPIES = 500
_ELECTION_SECONDS = 60  # For a lock that kubeproof does not know how to release.
_POLL_SECONDS = 0.08  # Nothing tells of a new request or log line.


class Stopped(Exception):
    """The run is ending, so its trials must."""


class Disturbed(Exception):
    """The operator has exited or stalled, so no trial can go on."""


@dataclass(frozen=True)
class Shared:
    """What all of a run's environments have in common."""

    run: str
    timeouts: Timeouts
    previous: Path | None
    """The target file of the previous release."""
    assets: str | None
    salt: bytes
    stopping: threading.Event
    on_supplied: Callable[[str], None]
    on_left: Callable[[str], None]
    """Given a line about an object that stays in a shared cluster."""
    has_exited: threading.Event = field(default_factory=threading.Event)
    """The operator has, in any of them."""


class Environment:
    def __init__(self, reservation: Reservation, shared: Shared) -> None:
        """Returns once the operator is ready."""
        self.reservation = reservation
        self.shared = shared
        self.seconds = shared.timeouts.seconds
        self.token = shared.run + secrets.token_hex(3)
        self.exits: list[str] = []
        self.has_stalled = False
        self.blamed: Copy | None = None
        """For the exit or the stall. Beside other copies it is a guess."""
        self.error: Exception | None = None
        self.last_served = 0.0
        """When the latest copy that the operator has acted on was created."""
        self.last_progress = 0.0
        """When it last acted on a new copy."""
        self._served: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_COPIES)
        """When each copy was created, and when it was first acted on."""
        self.held_until = 0.0
        """A fault holds one of the operator's watches back until then, for every copy."""
        self.has_another_install = False
        """An upgrade has been tried. `recover` puts the target's own back."""
        self.operator_pods: dict[str, str] = {}
        """By address."""
        self.restarts = Restarts(self._restart)
        self._numbers = itertools.count(1)
        self._probing = threading.Lock()
        self._reading = threading.Lock()
        self._probing_specs = threading.Lock()
        self._dry_runs = ""
        """Their namespace."""
        self._groups: set[str] = set()
        self._strangers: list[Object] = []
        self._probed: tuple[Sample, Baseline] | None = None
        self._closed = threading.Event()
        began = time.time()
        reservation.begin(self.token)
        self.facts = facts = reservation.facts
        if facts.operator is None:
            raise BadInput("there is no operator to check; name a target")
        self.operator = facts.operator
        # What it did as it started counts too, unless that was in an earlier run.
        self._since = began if facts.simulator != shared.run else 0
        self._log_read = self.operator.log.stat().st_size if self._since else 0
        reservation.allow_exits(self.exits)
        reservation.rewind_requests()
        self.run_folder = folder_of(facts.simulator)
        self.secrets = SharedSecrets(self.run_folder)
        watching = Client(Connection(facts.kubeconfig), "kubeproof/check")
        self.client = watching.named("kubeproof/check")
        self.client.on_sent = self.secrets.sent
        self._nodes = 0 if facts.is_shared else sum(not dig(x, "spec", "taints") for x in self.client.list("v1/Node"))
        self.recorder = Recorder(
            watching, shared.salt, is_shared=facts.is_shared, sees_requests=Need.REQUESTS in self.can
        )
        self.turns = Turns(lambda: self.recorder.last_request)
        self.recorder.on_change = self._on_change
        self.supplies = Supplies(watching, facts, lambda: reservation.node_addresses(1)[0], shared.on_supplied)
        self.remover = Remover(self.client, facts, shared.run, shared.timeouts, shared.on_left)
        self.operands = Operands(reservation, self.client)
        self.recorder.start()
        self.supplies.start()
        threading.Thread(target=self._follow_operator, name="operator", daemon=True).start()

    @property
    def can(self) -> frozenset[Need]:
        operator = self.operator
        able = {
            Need.REQUESTS: operator.write_lock,
            Need.RESTARTS: operator.fixed_configuration is None,
            Need.ACCOUNT: operator.service_account,
            Need.REPLICAS: operator.write_lock and operator.controller,
            Need.NODES: self._nodes > 1,
            Need.CUTS: self.facts.cluster == "local",
            Need.PREVIOUS: self.shared.previous,
        }
        return frozenset(need for need, is_able in able.items() if is_able)

    @property
    def is_disturbed(self) -> bool:
        return bool(self.exits or self.has_stalled)

    def raise_if_broken(self) -> None:
        if error := self.error or self.reservation.error:
            raise error
        if self.shared.stopping.is_set():
            raise Stopped

    def prepare_for(self, sample: Sample, baseline: Baseline | None) -> None:
        self._groups.add(group_of(sample.manifest))
        self.supplies.prepare_for(sample)
        for kind in (sample.manifest, *sample.beside, *(baseline.kinds if baseline else ())):
            self.recorder.watch(self.client.resource(kind))
        if baseline and baseline.allows_neighbours and baseline.settles:
            self._probed = self._probed or (sample, baseline)

    def new_copy(self, sample: Sample, baseline: Baseline, *, is_alone: bool) -> Copy:
        name = baseline.fixed_namespace or self._next_name()
        copy = Copy(sample, name, has_own_namespace=not baseline.fixed_namespace, is_alone=is_alone)
        if copy.has_own_namespace or not self.client.find(reference("v1", "Namespace", name)):
            self._new_namespace(name)
        self.recorder.add(copy)
        self.operands.run_for(copy, baseline)
        return copy

    def placed(self, copy: Copy, baseline: Baseline, manifest: Object) -> Object:
        """For the copy's namespace. A cluster-scoped sample gets that in its name instead."""
        if copy.sample.namespace:
            manifest = replaced(manifest, copy.sample.namespace, copy.namespace, under="namespace")
        metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
        if self.client.resource(manifest).namespaced:
            metadata["namespace"] = copy.namespace
        elif manifest["kind"] == copy.sample.kind and not baseline.keeps_name and len(metadata["name"]) < 63:
            metadata["name"] = f"{metadata['name'][:30]}-{copy.namespace}"
        return manifest | {"metadata": metadata}

    def dry_run(self, sample: Sample, baseline: Baseline, manifest: Object) -> str | None:
        """The server's words, if it refuses this spec. Whatever else goes wrong is for a scenario to show."""
        if self.is_disturbed or self.shared.stopping.is_set():
            return None
        with self._probing_specs:
            place = baseline.fixed_namespace or self._dry_runs or self._new_namespace(self._next_name())
            self._dry_runs = self._dry_runs if baseline.fixed_namespace else place
        copy = Copy(sample, place, has_own_namespace=False, is_alone=False)
        try:
            self.client.create(self.placed(copy, baseline, manifest), dry_run=True)
        except ApiError as error:
            is_deliberate = error.code in (400, 422) or "denied the request" in error.message
            return error.message if is_deliberate and not logs.panic_in(error.message) else None
        return None

    def create(self, copy: Copy, manifest: Object) -> Object:
        """Of one that is placed."""
        self.recorder.watch(self.client.resource(manifest))
        copy.touched = time.time()
        copy.expected.add(key := key_of(manifest))
        try:
            made = self.client.create(manifest)
            made["metadata"].pop("managedFields", None)
            copy.made[uid_of(made)] = made
        finally:
            copy.expected.discard(key)
        return made

    def create_beside(self, copy: Copy, baseline: Baseline) -> None:
        for manifest in (self.placed(copy, baseline, each) for each in copy.sample.beside):
            if namespace_of(manifest):
                if key_of(manifest) not in map(key_of, copy.objects.copy().values()):
                    self.create(copy, manifest)
            else:
                with contextlib.suppress(AlreadyExists):  # A cluster-scoped one serves all copies.
                    self.remover.note_common(self.client.create(manifest))

    def create_sample(self, copy: Copy, manifest: Object) -> None:
        # A name that is used again may still have its old place in the operator's queue, and proves nothing.
        copy.created_at = 0 if copy.written else time.time()
        copy.written = self.create(copy, manifest)

    def remove(self, copy: Copy, baseline: Baseline) -> None:
        """With no verdict. While the operator is down, that is left to `recover`."""
        is_ending = self.shared.stopping.is_set() or self.error or self.reservation.error
        if self.is_disturbed or (is_ending and not self.facts.is_shared):
            return
        self.remover.remove(copy, baseline.patience, lambda: self.is_disturbed, waits=not baseline.allows_neighbours)
        self.operands.end_for(copy)
        if not self.is_disturbed:
            self.recorder.drop(copy)

    def has_had_its_turn(self, since: float, quiet: float) -> bool:
        """Whether the operator has worked off what was queued then: it has served a later copy, or is idle."""
        now = time.time()
        # With several workers, the later copy may be begun while an earlier one is still in hand.
        has_served = any(created > since and served < now - quiet / 2 for created, served in self._served.copy())
        return has_served or (Need.REQUESTS in self.can and self.recorder.last_request < now - quiet)

    def prove_service(self, since: float, *, after_a_start: bool = False) -> None:
        """Returns once the operator has acted on a copy that was created after then. One is made if there is none."""
        with self._probing:
            if self.last_served > since or self._probed is None:
                return
            sample, baseline = self._probed
            copy, began = self.new_copy(sample, baseline, is_alone=False), time.time()
            seconds = max(self.seconds("reaction"), 4 * baseline.patience) + baseline.recovery
            seconds += self.seconds(_ELECTION_SECONDS) if after_a_start else 0
            while self.last_served <= since and not self.is_disturbed:
                self.raise_if_broken()
                if not copy.written:
                    with contextlib.suppress(ApiError):  # Its webhook may not be back yet.
                        self.create_beside(copy, baseline)
                        self.create_sample(copy, self.placed(copy, baseline, sample.manifest))
                if time.time() > max(began, self.last_progress) + seconds:
                    self._blame(but=copy)
                    self.has_stalled = True
                copy.wake.wait(0.2)
                copy.wake.clear()
        self.remove(copy, baseline)
        if self.is_disturbed:
            raise Disturbed

    def switch_operator(self, controller: Controller) -> None:
        """No trial may be running."""
        if controller != self.operator.controller:
            self.reservation.switch_operator(controller)
            self.facts = self.reservation.facts
            assert self.facts.operator
            self.operator, self.operator_pods = self.facts.operator, {}
            for pod in self.client.list("v1/Pod", controller.namespace):
                self._note_operators_pod(pod)
            self.prove_service(time.time(), after_a_start=True)

    def recover(self) -> None:
        """Take away what may have brought the operator down, and start it again. No trial may be running."""
        can_restart = Need.RESTARTS in self.can
        if can_restart:
            self.reservation.kill_operator()
        for copy in self.recorder.copies():
            self.operands.end_for(copy)
            self.remover.remove(copy, 0, lambda: False, waits=not copy.has_own_namespace)
            self.recorder.drop(copy)
        if self.has_another_install:
            self.reservation.install(None, is_upgrade=False)
            self.has_another_install = False
        self.read_operator()
        self.exits.clear()
        self.has_stalled, self.blamed, self.turns.holder = False, None, None
        self.reservation.set_operator(running=True)
        with contextlib.suppress(Disturbed):  # It is then recovered again.
            self.prove_service(time.time(), after_a_start=True)

    def read_operator(self) -> None:
        """Its new requests and log lines."""
        with self._reading:
            if Need.REQUESTS in self.can:
                self.recorder.note_requests(
                    [each for each in self.reservation.new_requests() if each.at >= self._since]
                )
            with self.operator.log.open("rb") as file:
                file.seek(self._log_read)
                content = file.read()
            self._log_read += (length := content.rfind(b"\n") + 1)
            if length:
                self.recorder.note_log(content[:length].decode(errors="replace"))
            if self.exits and not self.blamed:
                self._blame()

    def close(self) -> None:
        self._closed.set()
        try:
            if self.facts.is_shared and not self.reservation.error:
                for copy in self.recorder.copies():
                    self.remover.remove(copy, self.seconds("cleanup"), lambda: False, waits=False)
                self.remover.finish()
        finally:
            self.supplies.stop()
            self.recorder.stop()
            self.reservation.release()

    def _next_name(self) -> str:
        return f"op-{self.token}-{next(self._numbers):04}"

    def _new_namespace(self, name: str) -> str:
        own = {labels.RUN: self.shared.run, labels.SPEC: self.token}
        self.remover.note_namespace(self.client.create(with_labels(reference("v1", "Namespace", name), own)))
        with contextlib.suppress(AlreadyExists):  # No pod is admitted without it, and its controller may be slow.
            self.client.create(reference("v1", "ServiceAccount", "default", name))
        return name

    def _blame(self, but: Copy | None = None) -> None:
        """The copy that the operator last spoke of, unless it has yet to get past an earlier one."""
        copies = [each for each in self.recorder.copies() if each is not but and each.written]
        everyone = copies
        if self.exits:  # The sample as it is has been seen to do no harm.
            copies = [each for each in copies if each.has_new_spec or each is self.turns.holder] or copies
        unserved = [each for each in copies if each.created_at]
        mentioned = self.recorder.last_mentioned
        is_telling = mentioned in copies and (mentioned in unserved or not unserved)
        if self.exits:
            self.shared.has_exited.set()
            mentioned = self.turns.holder or mentioned
            is_telling = mentioned in copies and bool(is_telling or self.turns.holder or mentioned.has_new_spec)
        latest = max(copies, key=lambda each: each.touched, default=None)
        self.blamed = mentioned if is_telling else min(unserved, key=lambda each: each.created_at, default=latest)
        for copy in everyone:
            copy.wake.set()

    def _follow_operator(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self.read_operator()
                self._refuse_strangers()
                if outage := self.recorder.outage:
                    raise ClusterError(f"the API server was away during the run: {outage}")
            except Exception as error:
                self.error = self.error or error
                return

    def _refuse_strangers(self) -> None:
        while self._strangers:
            obj = self.client.find(self._strangers.pop())
            if obj and not Ownership(self.client).proves(obj) and not self.remover.is_common(obj):
                raise BadTarget(f"someone else now has {located(obj)}, so the run stops. {DANGER}")

    def _on_change(self, copy: Copy | None, change: Change) -> None:
        obj = change.object
        if copy is None:
            self._note_operators_pod(obj)
            is_new = not (change.previous or change.is_deletion or owners_of(obj))
            if self.facts.is_shared and is_new and group_of(obj) in self._groups:
                self._strangers.append(obj)
            return
        is_by_operator = change.previous or obj["kind"] == "Event" or key_of(obj) not in copy.expected
        if copy.created_at and is_by_operator and self._shows_service(copy, change):
            self.last_served, self.last_progress = max(self.last_served, copy.created_at), change.at
            self._served.append((copy.created_at, change.at))
            copy.created_at = 0
        may_need_supplies = obj["kind"] in ("Pod", "PersistentVolumeClaim") and not change.is_deletion
        if may_need_supplies and (not self.facts.is_shared or copy.is_proved_ours(obj)):
            self.supplies.note(obj)

    def _shows_service(self, copy: Copy, change: Change) -> bool:
        obj = change.object
        if obj["kind"] == "Event":
            return bool(dig(obj, "involvedObject", "kind") == copy.sample.kind)
        if obj["kind"] == copy.sample.kind:
            return change.previous is not None and not (is_terminating(obj) or change.is_deletion)
        is_new_child = not change.previous and uid_of(obj) not in copy.made and name_of(obj) != "default"
        return is_new_child and name_of(obj) != "kube-root-ca.crt"

    def _note_operators_pod(self, obj: Object) -> None:
        is_its = (
            obj["kind"] == "Pod" and self.operator.controller and Controller.of_pod(obj) == self.operator.controller
        )
        if is_its and (address := dig(obj, "status", "podIP")):
            self.operator_pods[address] = name_of(obj)

    def _restart(self, wishes: list[Wish]) -> None:
        self.raise_if_broken()
        if self.is_disturbed:
            raise Disturbed
        if any(each.is_kill for each in wishes):
            self.reservation.kill_operator()
        else:
            self.reservation.set_operator(running=False)
        for wish in wishes:
            if wish.while_stopped:
                wish.while_stopped()
        try:
            self.reservation.set_operator(running=True)
        except OperatorExited as error:
            self.exits.append(str(error))
            raise Disturbed from None
        except KubeproofError as error:
            self.error = error
            raise
        self.prove_service(time.time(), after_a_start=True)
