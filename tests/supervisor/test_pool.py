import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeproof.runtime.usage import Usage
from kubeproof.supervisor.memory import MemoryBudget
from kubeproof.supervisor.pool import Need, Pool

A, B, C = (Need(name, alone=False) for name in "abc")
A_ALONE, B_ALONE = Need("a", alone=True), Need("b", alone=True)
MUCH = 10_000


def pool_of(size):
    return Pool(lambda count: count <= size)


def places(*tickets):
    return [ticket.environment for ticket in tickets]


def test_specs_of_one_configuration_share_an_environment_however_many_there_could_be():
    pool = pool_of(9)
    assert places(*(pool.request(A, MUCH) for _ in range(3))) == [0, 0, 0]


def test_a_spec_that_is_to_be_alone_waits_for_all_and_is_not_overtaken():
    pool = pool_of(1)
    first, second, alone, late = (pool.request(need) for need in (A, A, A_ALONE, A))
    pool.release(first)
    assert places(second, alone, late) == [0, None, None]
    pool.release(second)
    assert places(alone, late) == [0, None]
    pool.release(alone)
    assert places(late) == [0]


def test_configurations_never_overlap_and_the_one_in_force_goes_first():
    pool = pool_of(1)
    a1, b1, c1, b2, a2 = (pool.request(need) for need in (A_ALONE, B, C, B, A_ALONE))
    pool.release(a1)
    assert places(a2, b1, c1, b2) == [0, None, None, None]
    pool.release(a2)
    assert places(b1, b2, c1) == [0, 0, None]


def test_a_cancelled_ticket_ends_its_wait_and_lets_those_behind_it_in():
    pool = pool_of(1)
    _, alone, behind = (pool.request(need) for need in (A, A_ALONE, A))
    with ThreadPoolExecutor() as threads:
        waits = [threads.submit(pool.wait, ticket) for ticket in (alone, behind)]
        pool.cancel(alone)
        assert [wait.result() for wait in waits] == [None, 0]


def test_a_place_is_kept_until_each_hold_is_released():
    pool = pool_of(1)
    held, waiting = pool.hold(pool.choose([A_ALONE])), pool.request(A)
    pool.release(held)
    assert places(waiting) == [None]
    pool.release(held)
    assert places(waiting) == [0]


@pytest.mark.parametrize(("backlog", "room", "size"), [(5, 9, 1), (20, 9, 2), (100, 9, 3), (MUCH, 3, 3), (MUCH, 0, 1)])
def test_it_grows_while_that_saves_time_and_there_is_room(backlog, room, size):
    pool = pool_of(room)
    assert sum(pool.choose([A_ALONE], backlog) is not None for _ in range(9)) == size


def test_the_choice_puts_an_idle_environment_to_use_without_a_restart_if_it_can():
    pool = pool_of(2)
    shared, alone = pool.choose([A, B_ALONE], MUCH), pool.choose([A, B_ALONE], MUCH)
    assert [shared.need, alone.need, pool.choose([B_ALONE, A]).need, pool.choose([C])] == [A, B_ALONE, A, None]
    pool.release(alone)
    assert pool.choose([A, C, B]).need == B


@pytest.mark.parametrize("seed", range(30))
def test_on_random_histories_no_environment_is_shared_wrongly_and_every_ticket_is_served(seed):
    chance, needs = random.Random(seed), [A, B, C, A_ALONE, B_ALONE]
    size, tickets = chance.randint(1, 3), []
    pool = pool_of(size)
    for step in range(400):
        placed = [ticket for ticket in tickets if ticket.environment is not None]
        assert placed or not tickets
        for ticket in placed:
            others = [each.need for each in placed if each is not ticket and each.environment == ticket.environment]
            assert ticket.environment < size
            assert set(others) <= (set() if ticket.need.alone else {ticket.need})
        if step < 200 and chance.random() < 0.3:
            tickets.append(pool.request(chance.choice(needs), chance.choice([0, MUCH])))
        elif step < 200 and chance.random() < 0.3:
            tickets += filter(None, [pool.choose(chance.sample(needs, 2), MUCH)])
        elif placed:
            pool.release(done := chance.choice(placed))
            tickets.remove(done)
    assert tickets == []


@pytest.mark.parametrize(("size", "fits"), [("0", False), ("1G", False), ("1Ti", True)])
def test_the_memory_budget(size, fits):
    assert MemoryBudget(size).fits(2, 1, os.getpid(), Usage()) == fits
