"""Which spec gets which environment, and when a further one is started. It only decides; the server carries it out."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_START_SECONDS = 10  # What a further environment costs the run, in the processor time that it takes from the specs.


@dataclass(frozen=True)
class Need:
    configuration: str
    alone: bool
    release: Path | None = None
    """Another build, which is installed in the target's place."""


@dataclass(eq=False)
class Ticket:
    """One worker's place: in an environment, or in the queue for one."""

    need: Need
    environment: int | None = None
    holds: int = 1


@dataclass
class _Occupancy:
    configuration: str | None = None
    tickets: list[Ticket] = field(default_factory=list)

    def can_share(self, need: Need) -> bool:
        return not need.alone and any(ticket.need == need for ticket in self.tickets)


class Pool:
    """Environments are numbered from 0. `backlog` is about how many seconds of work wait for one of their own."""

    def __init__(self, has_room: Callable[[int], bool]) -> None:
        """`has_room` says whether there may be that many environments."""
        self._has_room = has_room
        self._changed = threading.Condition()
        self._environments = [_Occupancy()]
        self._queue: list[Ticket] = []

    def request(self, need: Need, backlog: float = 0) -> Ticket:
        """Join the queue."""
        with self._changed:
            self._queue.append(ticket := Ticket(need))
            self._serve_queue()
            if ticket.environment is None and self._grow(backlog):
                self._serve_queue()
            return ticket

    def choose(self, needs: Sequence[Need], backlog: float = 0) -> Ticket | None:
        """A ticket for whichever of these can be met without a wait, earlier ones first."""
        with self._changed:
            if self._queue:
                return None
            unserved = [need for need in needs if not any(each.can_share(need) for each in self._environments)]
            # An idle environment is put to use before a busy one is shared further.
            for need in sorted(unserved, key=lambda need: not self._is_running(need, idle=True)):
                if (number := self._find(need)) is not None:
                    return self._place(Ticket(need), number)
            if unserved and self._grow(backlog):
                return self._place(Ticket(unserved[0]), len(self._environments) - 1)
            for number, each in sorted(enumerate(self._environments), key=lambda pair: len(pair[1].tickets)):
                if shared := next(filter(each.can_share, needs), None):
                    return self._place(Ticket(shared), number)
            return None

    def wait(self, ticket: Ticket) -> int | None:
        """The ticket's environment; None if it was cancelled."""
        with self._changed:
            self._changed.wait_for(lambda: ticket not in self._queue)
            return ticket.environment

    def hold(self, ticket: Ticket) -> Ticket:
        """It then takes one more `release` to free its place."""
        with self._changed:
            ticket.holds += 1
            return ticket

    def release(self, ticket: Ticket) -> None:
        with self._changed:
            ticket.holds -= 1
            if ticket.holds == 0 and ticket.environment is not None:
                self._environments[ticket.environment].tickets.remove(ticket)
            self.cancel(ticket)

    def cancel(self, ticket: Ticket) -> None:
        """Take it out of the queue, if it is still there."""
        with self._changed:
            self._queue = [each for each in self._queue if each is not ticket]
            self._serve_queue()

    def _serve_queue(self) -> None:
        """In order of arrival, except that those which need no restart of the operator go first."""
        while self._queue:
            in_order = sorted(self._queue, key=lambda ticket: not self._is_running(ticket.need))
            for position, ticket in enumerate(in_order):
                # A spec that waits to be alone would never be, if later ones kept joining.
                overtakes = Need(ticket.need.configuration, alone=True) in (each.need for each in in_order[:position])
                if not overtakes and (number := self._find(ticket.need)) is not None:
                    self._queue.remove(self._place(ticket, number))
                    break
            else:
                break
        self._changed.notify_all()

    def _is_running(self, need: Need, *, idle: bool = False) -> bool:
        environments = (each for each in self._environments if not (idle and each.tickets))
        return any(each.configuration == need.configuration for each in environments)

    def _find(self, need: Need) -> int | None:
        """One that is already shared, or else an idle one, best in the same configuration."""
        usable = [
            (not each.tickets, each.configuration != need.configuration, number)
            for number, each in enumerate(self._environments)
            if each.can_share(need) or not each.tickets
        ]
        return min(usable)[-1] if usable else None

    def _place(self, ticket: Ticket, number: int) -> Ticket:
        ticket.environment = number
        self._environments[number].configuration = ticket.need.configuration
        self._environments[number].tickets.append(ticket)
        return ticket

    def _grow(self, backlog: float) -> bool:
        size = len(self._environments)
        if backlog / size - backlog / (size + 1) < _START_SECONDS or not self._has_room(size + 1):
            return False
        self._environments.append(_Occupancy())
        return True
