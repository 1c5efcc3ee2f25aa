"""The supervisor's end of one spec's reservation."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof import labels
from kubeproof.api import Object, uid_of
from kubeproof.errors import KubeproofError
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.journal import OperatorRequest
from kubeproof.faults.traffic import Traffic
from kubeproof.nodes.withheld import Withholding
from kubeproof.runtime.operands import Scope
from kubeproof.supervisor import leftovers
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.pool import Ticket
from kubeproof.supervisor.protocol import Facts

if TYPE_CHECKING:
    from kubeproof.faults.proxy import Proxy
    from kubeproof.runtime.network import Line
    from kubeproof.targets.inference import Controller


class ServedReservation:
    """`client.Reservation` calls its methods by name, and describes them."""

    def __init__(self, ticket: Ticket, prepare: Callable[[Ticket], Environment], memory: Callable[[], float]) -> None:
        """`prepare` waits for the ticket's environment, and runs its operator in the ticket's configuration."""
        self.ticket = ticket
        self.token = ""
        self.allows_exits = False
        self.memory_for_operands = memory
        self._requests_read = 0
        self._prepare = prepare
        self._environment: Environment | None = None
        self._has_upgraded = False
        self._withholdings: set[Withholding] = set()
        self._cuts: dict[str, Line] = {}
        self._scopes: dict[int, Scope] = {}
        self._exits = contextlib.ExitStack()

    def begin(self, token: str, is_module: bool, module: str | None) -> Facts:
        self.token, environment = token, self._prepare(self.ticket)
        environment.use_build(self.ticket.need.release)
        if environment.proxy:
            environment.proxy.begin_spec(token, self.ticket.need.alone and not is_module, module)
            self._requests_read = environment.proxy.by_spec.journal.length
        self._environment = environment
        return environment.facts

    def set_operator(self, running: bool) -> None:
        if running and self.allows_exits:  # Nor does a start that fails then end the run.
            self._started.run_operator(self.ticket.need.configuration)
        elif running:
            self._prepare(self.ticket)
        elif self._environment and self._environment.operator:
            self._environment.operator.stop()

    def allow_exits(self, allowed: bool) -> None:
        self.allows_exits = allowed

    def rewind_requests(self) -> None:
        self._requests_read = 0

    def new_requests(self) -> list[OperatorRequest]:
        requests, self._requests_read = self._proxy.requests(self._requests_read)
        return requests

    def install(self, target: Path | None, is_upgrade: bool) -> None:
        self._has_upgraded = True
        self._started.install(target, is_upgrade=is_upgrade)

    def switch_operator(self, controller: "Controller") -> Facts:
        self._started.switch_operator(controller)
        return self._started.facts

    def kill_leader(self) -> Object:
        assert self._started.operator
        return self._started.operator.kill_leader()

    def kill_operator(self) -> None:
        assert self._started.operator
        self._started.operator.kill()

    def arm(self, fault: Fault, scope: str | None) -> int:
        assert self._started.operator
        return self._proxy.arm(self.token, fault, self._started.operator, scope)

    def has_struck(self, number: int) -> bool:
        return self._proxy.has_struck(self.token, number)

    def disarm(self, number: int, timeout: float) -> Firing:
        return self._proxy.disarm(self.token, number, timeout)

    def serve_older_view(self, version: str, seconds: float, group: str | None) -> None:
        self._proxy.older_view.begin(version, seconds, group)

    def end_older_view(self) -> int:
        return self._proxy.older_view.end()

    def traffic(self, quiet: float, timeout: float, at_least: dict[str, int]) -> Traffic:
        return self._proxy.traffic(self.token, quiet, timeout, at_least)

    def node_addresses(self, count: int) -> list[str]:
        return [self._started.kubelet.node_addresses.take() for _ in range(count)]

    def pod_address(self) -> str:
        return self._started.kubelet.pod_addresses.take()

    def withhold(self, withholding: Withholding) -> None:
        self._withholdings.add(withholding)
        self._started.withheld.add(withholding)

    def stop_withholding(self, withholding: Withholding, timeout: float = 0) -> bool:
        self._withholdings.discard(withholding)
        return self._started.withheld.remove(withholding, timeout)

    def run_operands(self, scope: Scope) -> int:
        self._started.runtime().run_operands(scope)
        self._scopes[id(scope)] = scope
        self._exits.callback(self.end_operands, id(scope))
        return id(scope)

    def end_operands(self, number: int) -> None:
        if scope := self._scopes.pop(number, None):
            self._started.runtime().end_operands(scope)

    def memory_of_operands(self) -> int:
        return self._started.operand_usage().own

    def entries_of(self, claim: Object) -> dict[int, bool]:
        return self._started.runtime().entries_of(claim)

    def cut_off(self, pod: Object) -> None:
        self._cuts[uid_of(pod)] = self._started.runtime().cut_off(pod)
        self._exits.callback(self.reconnect, pod)

    def reconnect(self, pod: Object) -> None:
        if cut := self._cuts.pop(uid_of(pod), None):
            self._started.runtime().network.reconnect(cut)

    def has_met_fault(self) -> bool:
        return bool(self._environment and self._environment.proxy and self._proxy.has_fired(self.token))

    def end(self, *, worker_died: bool) -> None:
        self._exits.close()
        for each in self._withholdings.copy():
            self.stop_withholding(each)
        if self._has_upgraded and not self.ticket.need.release:  # Otherwise the next to begin here does that.
            self._started.undo_upgrade()
        if self._environment and self._environment.proxy:
            self._proxy.older_view.end()
            self._proxy.end_spec(self.token)
        if self._environment and worker_died:  # Clear its objects away before the next spec can meet them.
            with contextlib.suppress(KubeproofError):
                client = self._environment.client
                labelled = leftovers.find_objects(client, labels=f"{labels.SPEC}={self.token}")
                leftovers.start_removing(client, leftovers.sort_out(client, labelled).own)

    @property
    def _started(self) -> Environment:
        assert self._environment
        return self._environment

    @property
    def _proxy(self) -> "Proxy":
        assert self._started.proxy
        return self._started.proxy
