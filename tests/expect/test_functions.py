import functools
import unittest

import pytest

from kubeproof.api import dig
from kubeproof.errors import BadInput
from kubeproof.expect.functions import ask
from kubeproof.expect.matching import Match

RUNNING, FAILED = {"phase": "Running"}, {"phase": "Failed", "reason": "Evicted"}


def has_failed(status, phase="Failed"):
    assert status["phase"] == phase


def returns_early(status):
    if "reason" in status:
        return
    raise AssertionError("it has no reason")


def objects_by_returning_false(status):  # noqa: RET503
    if "reason" not in status:
        return False


def agrees_by_returning_true(status):  # noqa: RET503
    if "reason" in status:
        return True


def looks_up(status):
    return status.get("reason")


def asserts_and_looks_up(status):
    has_failed(status, status["phase"])
    return status.get("reason")


def either(status):
    return "reason" in status or None


def hands_on(status):
    return has_failed(status)


def calls(status):
    has_failed(status)


def asserts_in_a_loop(status):
    for key in ("phase", "reason"):
        with open(__file__):  # noqa: PTH123
            assert key in status


class Checker:
    def __call__(self, status):
        has_failed(status)

    def method(self, status):
        return status.get("reason")


def decorated(function):
    return lambda *arguments: function(*arguments)


@pytest.mark.parametrize(
    "function",
    [
        has_failed,
        returns_early,
        objects_by_returning_false,
        agrees_by_returning_true,
        looks_up,
        asserts_and_looks_up,
        either,
        hands_on,
        calls,
        asserts_in_a_loop,
        Checker(),
        Checker().method,
        functools.partial(has_failed, phase="Failed"),
        functools.partial(looks_up),
        decorated(has_failed),
        decorated(looks_up),
        lambda status: has_failed(status),
        lambda status: dig(status, "reason"),
        lambda status: unittest.TestCase().assertIn("reason", status),  # noqa: PT009
        lambda status: ["reason" in status, status["phase"] == "Failed"],
        lambda status: [status.get("reason")],
        lambda status: [len(status.get("reason", ""))],
        lambda status: [key for key in status if key == "reason"],
    ],
)
def test_every_way_to_say_that_it_has_failed_tells_the_two_apart(function):
    assert (ask(function, FAILED).match, ask(function, RUNNING).match) == (Match.YES, Match.NO)


@pytest.mark.parametrize("result", [[True, False], (False, "why"), "False", "Unknown"])
def test_an_answer_that_is_true_only_to_python_is_unsure(result):
    assert ask(lambda _: result, RUNNING).match is Match.UNSURE


def test_the_end_of_a_function_that_both_asserts_and_returns_true_is_unsure():
    def mixes_the_two(status):  # noqa: RET503
        if status["phase"] == "Succeeded":
            return True
        assert "reason" in status

    assert ask(mixes_the_two, FAILED).match is Match.UNSURE


async def coroutine(status):
    raise AssertionError


def generator(status):
    yield False


def forgets_to_return(status):
    status.get("phase") == "Failed"  # noqa: B015


@pytest.mark.parametrize(
    "function",
    [coroutine, generator, forgets_to_return, lambda status: map(bool, status), lambda status: status.keys],
)
def test_a_function_that_could_never_say_no_is_refused(function):
    with pytest.raises(BadInput):
        ask(function, RUNNING)
