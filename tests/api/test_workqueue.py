import queue
import threading
import time

import pytest

from kubeproof.api import WorkQueue


@pytest.fixture
def make():
    made = []

    def make(work, on_error=lambda *_: None):
        made.append(WorkQueue(work, on_error))
        return made[-1]

    yield make
    for each in made:
        each.stop()


def test_waiting_requests_for_a_key_become_one(make):
    seen = queue.SimpleQueue()
    work = make(seen.put)
    for key in "aabac":
        work.add(key)
    work.start(1)
    assert [seen.get(timeout=20) for _ in range(3)] == ["a", "b", "c"]


def test_a_key_added_while_in_hand_waits_and_then_runs_again(make):
    seen, release = queue.SimpleQueue(), threading.Event()

    def handle(key):
        seen.put(key)
        if key == "slow":
            release.wait(20)

    work = make(handle)
    work.start(3)
    work.add("slow")
    assert seen.get(timeout=20) == "slow"
    work.add("slow")
    work.add("witness")
    assert seen.get(timeout=20) == "witness"
    release.set()
    assert seen.get(timeout=20) == "slow"


def test_failures_are_reported_and_retried_with_growing_pauses(make):
    times, errors, done = [], [], threading.Event()

    def fail_four_times(key):
        times.append(time.monotonic())
        if len(times) <= 4:
            raise ValueError(len(times))
        done.set()

    work = make(fail_four_times, lambda key, error: errors.append((key, error.args[0])))
    work.start(1)
    work.add("key")
    assert done.wait(20)
    assert errors == [("key", 1), ("key", 2), ("key", 3), ("key", 4)]
    assert times[4] - times[3] >= 0.08


def test_the_earliest_timer_of_a_key_wins(make):
    seen = queue.SimpleQueue()
    work = make(seen.put)
    work.start(1)
    for after in (3600, 0.01, 7200):
        work.add("key", after=after)
    assert seen.get(timeout=20) == "key"
