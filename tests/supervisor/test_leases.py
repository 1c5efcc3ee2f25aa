import threading
from concurrent.futures import Future

import pytest

from kubeproof.supervisor.leases import Leases, Ticket

PATIENCE = 30


class Desk:
    """Asks for leases, each from a thread of its own, and tells without a sleep which of them wait."""

    def __init__(self):
        self.leases = Leases()
        self.asked = {}

    def ask(self, configuration="a", *, exclusive=False):
        ticket, answer = Ticket(exclusive, configuration), Future()
        self.asked[ticket] = answer
        arrived = threading.Event()

        class Announcing(list):
            def append(self, item):
                super().append(item)
                arrived.set()

        with self.leases._changed:
            self.leases._waiting = Announcing(self.leases._waiting)
        threading.Thread(target=lambda: answer.set_result(self.leases.acquire(ticket)), daemon=True).start()
        assert arrived.wait(PATIENCE)
        return ticket

    def holders(self):
        """Once everyone whose turn it is has taken it."""
        leases = self.leases
        with leases._changed:
            assert leases._changed.wait_for(
                lambda: not any(each.cancelled or leases._is_due(each) for each in leases._waiting), PATIENCE
            )
            holding = list(leases._holding)
        assert all(self.asked[ticket].result(PATIENCE) for ticket in holding)
        return holding

    def release(self, ticket):
        self.leases.release(ticket)
        return self.holders()


@pytest.fixture
def desk():
    desk = Desk()
    yield desk
    for ticket in desk.asked:
        desk.leases.cancel(ticket)


def test_shared_leases_overlap(desk):
    tickets = [desk.ask() for _ in range(3)]
    assert desk.holders() == tickets


def test_an_exclusive_lease_waits_for_all_and_is_not_overtaken(desk):
    first, second = desk.ask(), desk.ask()
    alone, late, later = desk.ask(exclusive=True), desk.ask(), desk.ask()
    assert desk.holders() == [first, second]
    assert desk.release(first) == [second]
    assert desk.release(second) == [alone]
    assert desk.release(alone) == [late, later]


def test_exclusive_leases_follow_one_another_in_order_of_arrival(desk):
    first, second, third = (desk.ask(exclusive=True) for _ in range(3))
    assert [desk.holders(), desk.release(first), desk.release(second)] == [[first], [second], [third]]


def test_configurations_never_overlap_and_the_one_in_force_goes_first(desk):
    a1, b1, c1, b2, a2 = (desk.ask(name) for name in "abcba")
    assert desk.holders() == [a1, a2]
    assert desk.release(a1) == [a2]
    assert desk.release(a2) == [b1, b2]
    assert desk.release(b1) == [b2]
    assert desk.release(b2) == [c1]


def test_a_cancelled_ticket_is_refused_and_lets_those_behind_it_in(desk):
    holder, alone, behind = desk.ask(), desk.ask(exclusive=True), desk.ask()
    assert desk.holders() == [holder]
    desk.leases.cancel(alone)
    assert desk.asked[alone].result(PATIENCE) is False
    assert desk.holders() == [holder, behind]


def test_a_ticket_cancelled_beforehand_is_refused_even_when_all_is_free():
    leases, ticket = Leases(), Ticket(False, "a")
    leases.cancel(ticket)
    assert leases.acquire(ticket) is False


def test_releasing_a_lease_that_was_never_granted_frees_nothing(desk):
    holder, waiting = desk.ask(exclusive=True), desk.ask()
    assert desk.release(Ticket(True, "a")) == [holder]
    assert desk.release(holder) == [waiting]
