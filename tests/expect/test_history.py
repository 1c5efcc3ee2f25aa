"""A very long history. The events are handed straight to the stream, as a server needs minutes to make so many."""

import json

import psutil
import pytest

from kubeproof.api import Event
from kubeproof.errors import ClusterError
from kubeproof.expect import history
from kubeproof.expect.failure import ExpectationFailed
from tests.samples import pod


def flood(kube, obj, states):
    stream, text = kube._history.stream(kube._client.resource(obj), kube.namespace), json.dumps(obj)
    for number, state in enumerate(states):
        changed = json.loads(text)
        changed["metadata"] |= {"resourceVersion": f"x{number}", "annotations": {"state": state}}
        stream._record([Event(changed, obj)])


@pytest.mark.nightly
def test_one_bad_state_in_100_000_is_found_within_200_mb(kube):
    made = kube.eventually(kube.create(pod(schedulerName="none"))).exists()
    before = psutil.Process().memory_info().rss
    flood(kube, made, ["bad" if number == 90_000 else "good" for number in range(100_000)])
    assert psutil.Process().memory_info().rss - before < 200e6
    never_bad = kube.never(made, from_start=True).has({"metadata": {"annotations": {"state": "bad"}}})
    with pytest.raises(ExpectationFailed, match='"bad", as wanted'), never_bad:
        pass


def test_a_history_that_is_full_gives_no_verdict(kube, monkeypatch):
    made = kube.eventually(kube.create(pod(schedulerName="none"))).exists()
    monkeypatch.setattr(history, "MOST_CHANGES", 50)
    flood(kube, made, ["good"] * 50)
    with pytest.raises(ClusterError, match="pods changed more than 50 times"):
        kube.eventually(made).exists()
    kube._history.close()
    kube._history.streams = {}
