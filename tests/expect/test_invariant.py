import contextlib
import threading

import pytest

from kubeproof.api import Event, reference
from kubeproof.errors import BadInput, ClusterError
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

    with pytest.raises(ClusterError, match="410 Gone"), kube.always(made).exists():  # noqa: PT012
        kube.eventually(kube.patch(made, {"data": {"connected": "yes"}})).exists()
        stream.watch._open = from_long_ago
        stream.watch._response.shutdown()
        kube.quiet("reaction")


def test_closing_a_block_writes_nothing(kube, monkeypatch):
    made, methods = kube.create(config_map("map")), set()
    send = kube._client.connection.send

    def noting(method, *arguments, **options):
        methods.add(method)
        return send(method, *arguments, **options)

    monkeypatch.setattr(kube._client.connection, "send", noting)
    with kube.always(made).exists(), kube.always(kube.select("ConfigMap")).at_least(1):
        pass
    assert methods == {"GET"}


@pytest.mark.parametrize("others", [0, 40])
def test_an_object_that_came_and_went_while_the_watch_lagged_is_caught(kube, client, others):
    secrets, elsewhere = kube.select("Secret"), kube.create_namespace()
    [stream] = [each for each in kube._history.streams.values() if each.resource.kind == "Secret"]
    deliver, replay, has_replayed = stream.watch._deliver, stream.watch.undelivered, threading.Event()

    def late(*event):
        has_replayed.wait(60)
        deliver(*event)

    def undelivered():
        try:
            return replay()
        finally:
            has_replayed.set()

    stream.watch._deliver, stream.watch.undelivered = late, undelivered
    secret = config_map("brief") | {"kind": "Secret"}
    with pytest.raises(ExpectationFailed, match="Secret brief"), kube.always(secrets).count(0):  # noqa: PT012
        for _ in range(others):
            client.delete(client.create(placed(secret, elsewhere)))
        client.delete(client.create(placed(secret, kube.namespace)))


def test_a_change_that_arrives_after_its_block_has_closed_is_an_error(kube):
    made = kube.create(config_map("map"))
    with kube.always(kube.select("ConfigMap", name="map")).count(1):
        pass
    [stream] = [each for each in kube._history.streams.values() if each.resource.kind == "ConfigMap"]
    stream._record([Event(made, made)])
    with pytest.raises(ClusterError, match="after a block had closed"):
        kube.quiet(0)
    stream.was_late = False


@pytest.mark.parametrize("leaving", [KeyError("expected"), pytest.skip.Exception("never mind")])
def test_a_violation_outranks_an_exception_that_leaves_the_block(kube, client, leaving):
    made = kube.create(config_map("map", state="good"))
    with pytest.raises(ExpectationFailed, match="always"), kube.always(made).has({"data": {"state": "good"}}):  # noqa: PT012
        flicker(client, made)
        raise leaving
    with pytest.raises(type(leaving)), kube.always(made).has({"data": {"state": "good"}}):
        raise leaving


def test_a_function_that_never_answers_proves_nothing(kube):
    made = kube.create(config_map("map"))
    with pytest.raises(BadInput, match=r"KeyError\('data'\) on every state"):  # noqa: SIM117
        with kube.never(made).satisfies(lambda obj: obj["data"]["state"] == "bad"):
            pass
    with pytest.raises(BadInput, match="on every state"):  # noqa: SIM117
        with kube.never(kube.select("Secret")).satisfies(lambda found: any(each["dta"] for each in found)):
            kube.create(config_map("secret") | {"kind": "Secret"})
    with kube.never(made).satisfies(lambda obj: obj["data"]["state"] == "bad"):
        kube.patch(made, {"data": {"state": "good"}})


def test_blocks_that_outlive_a_statement_fail_their_spec_once(warm_project):
    warm_project.write(
        "test_it.py",
        """
        import pytest

        GOOD, BAD = {"data": {"state": "good"}}, {"data": {"state": "bad"}}

        @pytest.fixture
        def made(kube):
            return kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, **GOOD})

        @pytest.fixture
        def guarded(kube, made):
            with kube.always(made).has(GOOD):
                yield made

        @pytest.fixture
        def forgetful(kube, made):
            yield
            kube.eventually(made)

        def test_kept(guarded):
            pass

        def test_broken(kube, guarded):
            kube.patch(guarded, BAD)

        def test_fails_otherwise(guarded):
            assert 1 == 2

        def test_never_closed(kube, made):
            kube.always(made).has(GOOD).__enter__()
            kube.patch(made, BAD)

        def test_caught_with_another_failure(kube, made):
            with pytest.raises(AssertionError), kube.always(made).has(GOOD):
                kube.patch(made, BAD)
                assert 1 == 2

        def test_forgotten_at_teardown(forgetful):
            pass
        """,
    )
    finished = warm_project.run("test_it.py").expect(1, "4 failed, 2 passed, 1 error")
    assert "ValueError" not in finished.output
    assert warm_project.outcomes == {
        "test_kept": "passed",
        "test_broken": "failed",
        "test_fails_otherwise": "failed",
        "test_never_closed": "failed",
        "test_caught_with_another_failure": "failed",
        "test_forgotten_at_teardown": "error",
    }
