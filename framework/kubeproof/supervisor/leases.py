"""Who may use the cluster and the operator at the same time."""

import threading
from dataclasses import dataclass


@dataclass(eq=False)
class Ticket:
    exclusive: bool
    configuration: str
    cancelled: bool = False


class Leases:
    """Shared or exclusive, in order of arrival, and for one operator configuration at a time."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[Ticket] = []
        self._holding: list[Ticket] = []
        self._configuration: str | None = None

    def acquire(self, ticket: Ticket) -> bool:
        """Wait for the ticket's turn; False if it was cancelled first."""
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: ticket.cancelled or self._is_due(ticket))
            self._waiting.remove(ticket)
            if not ticket.cancelled:
                self._holding.append(ticket)
                self._configuration = ticket.configuration
            self._changed.notify_all()
            return not ticket.cancelled

    def release(self, ticket: Ticket) -> None:
        with self._changed:
            if ticket in self._holding:
                self._holding.remove(ticket)
            self._changed.notify_all()

    def cancel(self, ticket: Ticket) -> None:
        with self._changed:
            ticket.cancelled = True
            self._changed.notify_all()

    def _is_due(self, ticket: Ticket) -> bool:
        # Those that need no restart of the operator go first.
        queue = [each for each in self._waiting if each.configuration == self._configuration] or self._waiting
        if ticket is not queue[0]:
            return False
        sharing = ticket.configuration == self._configuration and not ticket.exclusive
        return all(sharing and not holder.exclusive for holder in self._holding)
