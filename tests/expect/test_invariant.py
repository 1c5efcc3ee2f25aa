import contextlib

import pytest

from kubeproof.api import reference
from kubeproof.errors import EnvironmentFault
from kubeproof.expect.failure import ExpectationFailed
from tests.samples import config_map, definition, placed


def flicker(client, obj):
    for value in ("bad", "good"):
        client.patch(obj, {"data": {"state": value}})


def test_a_violation_that_lasts_a_moment_is_caught(kube, client):
    made = kube.create(config_map("map", state="good"))
    with (
        pytest.raises(ExpectationFailed, match=r'(?s)wanted "good", seen "bad".*into the block'),
        kube.always(made).has({"data": {"state": "good"}}),
    ):
        flicker(client, made)


def test_it_is_caught_where_there_is_no_object_left_to_write_to(kube, client):
    with (
        pytest.raises(ExpectationFailed, match="never to number at least 1"),
        kube.never(kube.select("Secret")).at_least(1),
    ):
        client.delete(client.create(placed(config_map("brief") | {"kind": "Secret"}, kube.namespace)))


def test_a_block_catches_up_with_a_watch_that_lags(kube, client):
    made = kube.create(config_map("map", state="good"))
    [stream] = [each for each in kube._history.streams.values() if each.resource.kind == "ConfigMap"]
    with pytest.raises(ExpectationFailed), kube.always(made).has({"data": {"state": "good"}}):  # noqa: PT012
        kube.eventually(kube.patch(made, {"data": {"connected": "yes"}})).exists()
        stream.watch._response.shutdown()
        flicker(client, made)


def test_what_came_before_the_block_counts_only_from_start(kube, client):
    made = kube.create(config_map("map", state="good"))
    flicker(client, made)
    with kube.never(made).has({"data": {"state": "bad"}}):
        pass
    with pytest.raises(ExpectationFailed), kube.never(made, from_start=True).has({"data": {"state": "bad"}}):
        pass


def test_from_start_one_object_is_checked_from_its_creation(kube):
    made = kube.create(config_map("map", state="good"))
    with kube.always(made, from_start=True).has({"data": {"state": "good"}}):
        pass
    kube.delete(made)
    with pytest.raises(ExpectationFailed, match="none exists"), kube.always(made, from_start=True).exists():
        pass


def test_a_violation_ends_a_wait_inside_the_block_and_cannot_be_swallowed(kube, client):
    made = kube.create(config_map("map", state="good"))
    with (  # noqa: PT012
        pytest.raises(ExpectationFailed, match="always"),
        kube.always(made).has({"data": {"state": "good"}}),
        contextlib.suppress(ExpectationFailed),
    ):
        flicker(client, made)
        kube.eventually(made).has({"data": {"state": "unreachable"}})


def test_a_gap_in_the_history_is_an_error_and_never_a_pass(kube):
    # The server's history of a new kind begins with its CRD, so it really has lost version 1.
    group = f"{kube.namespace}.example.com"
    kube.create(definition("Widget", group))
    made = kube.create(reference(f"{group}/v1", "Widget", "widget"))
    [stream] = [each for each in kube._history.streams.values() if each.resource.kind == "Widget"]
    resume = stream.watch._open

    def from_long_ago(version, seconds):
        stream.watch._open = resume
        return resume("1", seconds)

    with pytest.raises(EnvironmentFault, match="410 Gone"), kube.always(made).exists():  # noqa: PT012
        kube.eventually(kube.patch(made, {"data": {"connected": "yes"}})).exists()
        stream.watch._open = from_long_ago
        stream.watch._response.shutdown()
        kube.quiet("reaction")
