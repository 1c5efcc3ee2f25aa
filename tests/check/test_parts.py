"""Logs, the request journal, batches and the budget."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeproof.faults.journal import Journal
from kubeproof.faults.request import Request
from kubeproof_e2e.operator.batch import Batch
from kubeproof_e2e.operator.budget import Budget
from kubeproof_e2e.operator.logs import panic_in

GO_STACK = (
    "k8s.io/apimachinery/pkg/util/runtime/runtime.go:107\n\t/go/src/runtime/panic.go:787\n\t/w/app/site.go:42 +0x1"
)


@pytest.mark.parametrize(
    ("entry", "panic"),
    [
        (
            json.dumps(
                {"msg": "Observed a panic", "panic": "runtime error: index out of range [0]", "stack": GO_STACK}
            ),
            "runtime error: index out of range at app/site.go:42",
        ),
        (
            'Traceback (most recent call last):\n  File "/a/b.py", line 1\n  File "/a/c.py", line 2\nKeyError: \'x\'',
            "KeyError: 'x' at a/c.py:2",
        ),
        ("java.lang.NullPointerException\n\tat a.Site.run(Site.java:7)", "NullPointerException at Site.java:7"),
        (json.dumps({"level": "error", "msg": "Reconciler error", "stack": GO_STACK}), None),
        ("starting with recoverPanic=true and no-panic", None),
    ],
)
def test_panics_are_told_from_errors(entry, panic):
    assert panic_in(entry) == panic


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize(
    ("code", "answer", "name", "message"),
    [
        (201, b'{"metadata": {"name": "web-x"}}', "web-x", ""),
        (201, b"k8s\0" + field(1, b"type") + field(2, field(1, field(1, b"web-x"))), "web-x", ""),
        (422, b'{"message": "invalid"}', None, "invalid"),
        (422, b"k8s\0" + field(2, b"\x30\xa6\x03" + field(2, b"Failure") + field(3, b"invalid")), None, "invalid"),
        (502, b"k8s\0\x12", None, ""),
    ],
)
def test_the_journal_reads_names_and_refusals(code, answer, name, message):
    journal = Journal()
    for _ in range(2):
        journal.note(Request.of("POST", "/api/v1/namespaces/a/pods"), code, "ip", answer, ['299 - "field \\"x\\""'])
    [request], position = journal.since(1)
    assert (request.namespace, request.name, request.message, request.warnings) == ("a", name, message, ('field "x"',))
    assert journal.since(position) == ([], 2)


def test_trials_share_one_action_and_do_not_wait_for_those_that_have_left():
    batch, actions = Batch(5), []

    def trial(turns):
        done = [batch.together(lambda: actions.append(None) or len(actions)) for _ in range(turns)]
        batch.leave()
        return done

    with ThreadPoolExecutor(5) as threads:
        assert [*threads.map(trial, [0, 1, 1, 2, 2])] == [[], [1], [1], [1, 2], [1, 2]]


def test_rules_that_wait_for_an_environment_keep_their_share_of_the_budget(tmp_path):
    first = Budget(tmp_path, "a", 2, time.time() + 100_000)
    assert first.seconds_left() == pytest.approx(50_000, rel=0.01)
    Budget(tmp_path, "b", 2, time.time() + 100_000)
    assert first.seconds_left() == pytest.approx(100_000, rel=0.01)
