"""The supervisor's end of one spec's reservation."""

import contextlib
from collections.abc import Callable

from kubeproof import labels
from kubeproof.errors import KubeproofError
from kubeproof.faults.fault import Fault, Firing
from kubeproof.faults.proxy import Proxy
from kubeproof.faults.traffic import Traffic
from kubeproof.supervisor import leftovers
from kubeproof.supervisor.environment import Environment
from kubeproof.supervisor.pool import Ticket
from kubeproof.supervisor.protocol import Facts


class ServedReservation:
    """`client.Reservation` calls its methods by name, and describes them."""

    def __init__(self, ticket: Ticket, prepare: Callable[[Ticket], Environment]) -> None:
        """`prepare` waits for the ticket's environment, and runs its operator in the ticket's configuration."""
        self.ticket = ticket
        self.token = ""
        self._prepare = prepare
        self._environment: Environment | None = None

    def begin(self, token: str) -> Facts:
        self.token, environment = token, self._prepare(self.ticket)
        if environment.proxy:
            environment.proxy.begin_spec(token, self.ticket.need.alone)
        self._environment = environment
        return environment.facts

    def set_operator(self, running: bool) -> None:
        if running:
            self._prepare(self.ticket)
        elif self._environment and self._environment.operator:
            self._environment.operator.stop()

    def arm(self, fault: Fault) -> int:
        assert self._environment
        assert self._environment.operator
        return self._proxy.arm(self.token, fault, self._environment.operator)

    def disarm(self, number: int, timeout: float) -> Firing:
        return self._proxy.disarm(self.token, number, timeout)

    def traffic(self, quiet: float, timeout: float, at_least: dict[str, int]) -> Traffic:
        return self._proxy.traffic(self.token, quiet, timeout, at_least)

    def has_met_fault(self) -> bool:
        return bool(self._environment and self._environment.proxy and self._proxy.has_fired(self.token))

    def end(self, *, worker_died: bool) -> None:
        if self._environment and self._environment.proxy:
            self._proxy.end_spec(self.token)
        if self._environment and worker_died:  # Clear its objects away before the next spec can meet them.
            with contextlib.suppress(KubeproofError):
                client = self._environment.client
                leftovers.start_removing(client, leftovers.find_objects(client, labels=f"{labels.SPEC}={self.token}"))

    @property
    def _proxy(self) -> Proxy:
        assert self._environment
        assert self._environment.proxy
        return self._environment.proxy
