import queue
import threading

import pytest

from kubeproof.api import AlreadyExists, ApiError, NotFound, UnknownKind, Unreachable, Watch, name_of, reference, uid_of
from kubeproof.api import client as client_module
from kubeproof.api import watch as watch_module
from kubeproof.clusters.kubeconfig import write_kubeconfig
from kubeproof.errors import BadInput
from kubeproof.system.ports import reserve_port
from kubeproof.system.processes import poll
from tests.project import client_for
from tests.samples import config_map, placed


def test_a_list_is_read_to_its_last_page(kube, client, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    names = [name_of(kube.create(config_map(f"map-{number}"))) for number in range(5)]
    listed = client.list("ConfigMap", kube.namespace, labels="kubeproof.dev/spec")
    assert [(obj["kind"], name_of(obj)) for obj in listed] == [("ConfigMap", name) for name in names]


def test_an_update_that_loses_a_race_starts_again(kube, client):
    original, calls = kube.create(config_map("map", a="0")), []

    def change(fresh):
        if not calls:
            kube.patch(original, {"data": {"rival": "1"}})
        calls.append(1)
        fresh["data"]["ours"] = "1"

    assert client.update(original, change)["data"] == {"a": "0", "rival": "1", "ours": "1"}
    assert len(calls) == 2


def test_a_namesake_is_neither_deleted_nor_updated(kube, client):
    first = kube.create(config_map("map"))
    kube.delete(first)
    second = kube.create(config_map("map"))
    assert client.delete(first) is None
    with pytest.raises(NotFound, match="another object has taken its name"):
        client.update(first, lambda fresh: fresh.update(data={"a": "1"}))
    assert uid_of(client.get(second)) == uid_of(second)


def test_refusals_carry_the_servers_own_words(kube, client):
    kube.create(config_map("map"))
    with pytest.raises(AlreadyExists, match=r"create ConfigMap map was refused \(409"):
        kube.create(config_map("map"))
    with pytest.raises(ApiError, match='unknown field "dta"'):
        kube.create(config_map("typo") | {"dta": {}})


def test_a_name_cannot_reach_another_path(kube, client):
    kube.create(config_map("map"))
    with pytest.raises(ApiError):
        client.get(placed(config_map("../configmaps/map"), kube.namespace))
    with pytest.raises(BadInput, match=r"no metadata\.name"):
        client.delete(placed(config_map(""), kube.namespace))


@pytest.mark.parametrize(
    ("kind", "hint"),
    [("Deploymnet", "did you mean apps/v1/Deployment"), ("v1/Deployment", "apps/v1/Deployment"), ("Zebra", "CRD")],
)
def test_an_unknown_kind_gets_a_hint(client, kind, hint):
    with pytest.raises(UnknownKind, match=hint):
        client.resource(kind)


def test_a_server_that_is_not_there_is_named(tmp_path):
    server = f"https://127.0.0.1:{reserve_port()}"
    write_kubeconfig(tmp_path / "kubeconfig", {"server": server}, {})
    with pytest.raises(Unreachable, match=f"cannot reach {server}.*refused"):
        client_for(tmp_path / "kubeconfig").list("v1/Pod")


def test_a_brief_watch_goes_on_after_its_first_seconds(kube, client, monkeypatch):
    monkeypatch.setattr(watch_module, "_BRIEF_SECONDS", 1)
    seen = queue.SimpleQueue()
    watch = Watch(client, "Secret", lambda events: [*map(seen.put, events)], namespace=kube.namespace, is_brief=True)
    watch.start()
    try:
        kube.create(reference("v1", "Secret", "early"))
        assert name_of(seen.get(timeout=20).object) == "early"
        assert poll(lambda: watch._seconds > 1, 20)
        kube.create(reference("v1", "Secret", "late"))
        assert name_of(seen.get(timeout=20).object) == "late"
    finally:
        watch.stop()


def test_a_brief_watch_that_is_stopped_hands_nothing_over_and_gives_its_connection_back(kube, client, monkeypatch):
    monkeypatch.setattr(watch_module, "_BRIEF_SECONDS", 1)
    seen, threads = [], {*threading.enumerate()}
    watch = Watch(client, "Secret", seen.extend, namespace=kube.namespace, is_brief=True)
    watch._open = stopping_once_open(watch)
    watch.start()
    followers = [each for each in threading.enumerate() if each not in threads and each.name == "watch secrets"]
    kube.create(reference("v1", "Secret", "unseen"))
    assert poll(lambda: not any(each.is_alive() for each in followers), 20)
    assert seen == []
    pool = client.connection._pool.connection_from_url(client.connection.server)
    assert [each.is_connected for each in pool.pool.queue if each] == [True]


def stopping_once_open(watch):
    def open_and_stop(*arguments, open_=watch._open):
        response = open_(*arguments)
        watch.stop()
        return response

    return open_and_stop


def test_a_watch_that_is_cut_resumes_without_loss_or_repeat(kube, client):
    seen = queue.SimpleQueue()
    watch = Watch(
        client,
        "ConfigMap",
        lambda events: [seen.put(event.object["data"]["n"]) for event in events],
        namespace=kube.namespace,
        fields="metadata.name=map",
    ).start()
    try:
        counter = kube.create(config_map("map", n="0"))
        assert seen.get(timeout=20) == "0"
        watch._response.shutdown()
        for number in "123":
            kube.patch(counter, {"data": {"n": number}})
        assert [seen.get(timeout=20) for _ in range(3)] == ["1", "2", "3"]
    finally:
        watch.stop()
