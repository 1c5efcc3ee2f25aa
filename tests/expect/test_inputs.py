"""A function is asked again about an unchanged object unless its answer cannot have changed."""

import time
from functools import partial
from types import SimpleNamespace

import pytest

from kubeproof import dig
from kubeproof.expect.history import Change
from kubeproof.expect.inputs import inputs_of
from kubeproof.expect.matching import Match
from kubeproof.expect.subjects import Replay, Selection

ENDED = ("Succeeded", "Failed")
NAMES = ["a"]


def is_active(pod):
    return dig(pod, "status", "phase") not in ENDED and all(isinstance(each, str) for each in pod)


def is_listed(pod):
    return any(each in NAMES for each in pod)


def is_late(pod):
    import time

    return time.time() > 0


def counting():
    calls = 0

    def is_third(pod):
        nonlocal calls
        calls += 1
        return calls == 3

    return is_third


def test_a_function_of_its_argument_and_of_constants_is_known():
    assert (tuple, ENDED) in inputs_of(lambda pod: not is_active(pod))


@pytest.mark.parametrize(
    "function",
    [
        is_listed,
        is_late,
        counting(),
        lambda pod: is_listed(pod),
        lambda pod: time.time() > 0,
        lambda pod, seen=([],): seen[0],
        lambda pod: input(),
        lambda pod: undefined,  # noqa: F821
        partial(is_active),
        SimpleNamespace(a=1).__eq__,
    ],
)
def test_one_that_may_read_anything_else_is_not(function):
    assert inputs_of(function) is None


def replay_of(count):
    pods = ({"metadata": {"uid": str(number)}, "number": number} for number in range(count))
    stream = SimpleNamespace(changes=[Change(0, pod["metadata"]["uid"], False, True, pod) for pod in pods])
    return Replay(stream, Selection(None, None, "pods"), 0)


def test_a_name_that_gets_another_value_changes_the_answer_about_old_objects():
    limit, replay, counts = 0, replay_of(4), []

    def is_small(pod):
        return pod["number"] < limit

    for _ in replay.new_states():
        counts.append(replay.count(is_small, Match.YES)[0])
        limit = 9 * (replay.position == 2)
    assert counts == [0, 0, 0, 3, 0]


def test_each_change_is_looked_at_once():
    def is_new(pod):
        pod["asked"] = pod.get("asked", 0) + 1
        return True

    replay = replay_of(300)
    assert [replay.count(is_new, Match.YES)[0] for _ in replay.new_states()] == [*range(301)]
    assert {pod["asked"] for pod in replay.members()} == {1}
