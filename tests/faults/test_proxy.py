"""The proxy in front of a real API server, with the test in the operator's place."""

import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeproof.api import ApiError, Conflict, Unreachable, name_of, reference, timestamp, version_of
from kubeproof.faults.fault import SILENCE_SECONDS, Fault
from kubeproof.faults.request import Request
from kubeproof.faults.traffic import HOT_LOOP_WRITES, RequestLog
from tests.faults.bench import PATIENCE, PROTOBUF
from tests.samples import config_map, placed, pod


def test_only_the_operators_credentials_open_it(bench, client):
    assert bench.raw("GET", bench.path).status == 200
    for wrong in ("", "Bearer", "Bearer é", client.connection.authorization()):
        assert bench.raw("POST", bench.path, {"Authorization": wrong}, json=config_map("intruder")).status == 401
    assert bench.stored() == set()


def test_protobuf_passes_both_ways_and_is_counted(bench):
    created = bench.raw("POST", bench.path, {"Accept": PROTOBUF}, json=config_map("a"))
    assert (created.status, created.headers["Content-Type"], created.data[:4]) == (201, PROTOBUF, b"k8s\0")
    assert bench.raw("PUT", f"{bench.path}/a", {"Content-Type": PROTOBUF}, body=created.data).status == 200
    stream = bench.raw("GET", f"{bench.path}?watch=1&resourceVersion=0", {"Accept": PROTOBUF}, preload_content=False)
    assert b"ADDED" in stream.read(int.from_bytes(stream.read(4)))
    stream.close()
    for _ in range(2):
        assert bench.raw("DELETE", f"{bench.path}/a", {"Accept": PROTOBUF}).status == 200
        bench.create("a")
    assert bench.traffic().counts == {"configmaps created": 3, "configmaps deleted": 2}


def test_an_upgraded_connection_is_tunnelled_and_can_be_refused(bench):
    disarm = bench.arm("500 at create pods/exec")
    path = f"/api/v1/namespaces/{bench.namespace}/pods/absent/exec"
    upgrade = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
    refused, tunnelled = (bench.raw("POST", path, upgrade).json() for _ in range(2))
    assert (refused["code"], tunnelled["message"]) == (500, 'pods "absent" not found')
    assert disarm().at


def test_a_large_object_and_a_long_selector_pass(bench):
    bench.client.create(placed(config_map("large", text="\x01" * 300_000), bench.namespace))
    selector = ",".join(f"label-{number}!=value" for number in range(1000))
    assert "large" in map(name_of, bench.client.list("ConfigMap", bench.namespace, selector))


@pytest.mark.parametrize(("fault", "code"), [("500", 500), ("429", 429), ("timeout", 504)])
def test_the_chosen_request_is_refused_and_not_carried_out(bench, fault, code):
    disarm = bench.arm(f"{fault} at create configmaps 2" + " for 0.01" * (fault == "timeout"))
    answers = [bench.raw("POST", bench.path, json=config_map(name)) for name in "aabc"]
    assert [answer.status for answer in answers] == [201, code, 201, 201]
    assert answers[1].headers.get("Retry-After") == ("1" if code == 429 else None)
    assert answers[1].json()["code"] == code
    assert disarm().at


def test_a_write_that_the_server_refuses_is_not_the_nth(bench):
    disarm = bench.arm("lost-reply at create configmaps 2")
    bench.create("a")
    with pytest.raises(ApiError):
        bench.create("a")
    with pytest.raises(Unreachable):
        bench.create("b")
    assert disarm().at
    assert bench.stored() == {"a", "b"}
    assert bench.traffic().requests == [
        {"verb": "create", "resource": "configmaps", "group": "", "count": 3, "refused": 1, "not_found": 0}
    ]


def test_what_is_not_found_is_counted_apart(bench):
    with pytest.raises(ApiError):
        bench.client.get(reference("v1", "ConfigMap", "absent", bench.namespace))
    assert [(each["refused"], each["not_found"]) for each in bench.traffic().requests] == [(1, 1)]


def test_a_conflict_has_another_writer_behind_it(bench):
    made = bench.create("a")
    bench.arm("409 at update configmaps")
    with pytest.raises(Conflict):
        bench.client.replace(made)
    assert version_of(bench.direct.get(made)) != version_of(made)


def test_a_fault_that_meets_nothing_has_not_fired(bench):
    bench.watch()
    disarms = [bench.arm(text) for text in ("500 at delete configmaps", "hold configmaps", "cut secrets")]
    assert [disarm().at for disarm in disarms] == [None, None, None]


def test_a_held_watch_delivers_everything_late(bench):
    bench.watch()
    disarm = bench.arm("hold configmaps")
    bench.direct.delete(bench.create("brief"))
    with pytest.raises(queue.Empty):
        bench.events.get(timeout=0.3)
    assert disarm().at
    assert bench.seen(2) == ["+brief", "-brief"]


def test_a_cut_watch_is_resumed_without_loss(bench):
    bench.watch()
    disarm = bench.arm("cut configmaps at create configmaps")
    bench.create("during")
    assert bench.seen(1) == ["+during"]
    assert disarm().at
    assert {
        "verb": "watch",
        "resource": "configmaps",
        "group": "",
        "count": 2,
        "refused": 0,
        "not_found": 0,
    } in bench.traffic().requests


def test_an_expired_watch_never_shows_a_short_lived_state(bench):
    bench.watch()
    disarm = bench.arm("expire configmaps")
    bench.direct.delete(bench.create("brief"))
    bench.create("lasting")
    assert disarm().at
    bench.create("later")
    assert bench.seen(3) == ["gap", "+lasting", "+later"]


def test_while_a_watch_lags_a_spec_may_write_only_to_its_kind(bench):
    def write(path):
        with bench.proxy.write_lock.writing(path):
            return path

    with ThreadPoolExecutor() as pool, bench.proxy.write_lock.close(except_for="pods"):
        other = pool.submit(write, "/api/v1/nodes")
        assert pool.submit(write, "/api/v1/namespaces/a/pods/b/status").result(PATIENCE)
        with pytest.raises(TimeoutError):
            other.result(0.2)
    assert other.result(PATIENCE)


def test_deleting_what_is_already_terminating_counts_once(bench):
    held = placed(pod(), bench.namespace)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    made = bench.client.create(held)
    for _ in range(2):
        bench.client.delete(made)
    bench.direct.patch(made, {"metadata": {"finalizers": None}})
    assert bench.traffic().counts == {"pods created": 1, "pods deleted": 1}


def test_writes_that_change_only_a_time_are_a_hot_loop_and_progress_is_not(bench):
    busy, idle = bench.create("busy"), bench.create("idle")
    for number in range(HOT_LOOP_WRITES):
        assert bench.traffic().hot_loops == []
        busy = bench.client.replace(busy | {"data": {"done": str(number)}})
        idle = bench.client.patch(idle, {"data": {"seen": timestamp(micro=True)}})
    [loop] = bench.traffic().hot_loops
    assert loop.startswith(f"the same patch of configmaps idle was sent {HOT_LOOP_WRITES} times")


def test_two_groups_with_one_plural_are_told_apart(bench):
    made = {"metadata": {"name": "x"}, "involvedObject": {"namespace": bench.namespace}}
    for prefix in ("/api/v1", "/apis/events.k8s.io/v1"):
        bench.raw("POST", f"{prefix}/namespaces/{bench.namespace}/events", json=made)
    rows = [(each["resource"], each["group"], each["count"]) for each in bench.traffic().requests]
    assert rows == [("events", "", 1), ("events", "events.k8s.io", 1)]


def test_counts_and_hot_loops_name_the_group():
    log = RequestLog()
    for group in ("batch", "batch.volcano.sh"):
        log.note(Request.of("POST", f"/apis/{group}/v1/namespaces/a/jobs"), 201)
        for _ in range(HOT_LOOP_WRITES):
            log.note(Request.of("PUT", f"/apis/{group}/v1/namespaces/a/jobs/b/status"), 409)
    log.note(Request.of("DELETE", "/apis/batch/v1/namespaces/a/jobs/b"), 200)
    traffic = log.traffic()
    assert traffic.counts == {"jobs.batch created": 1, "jobs.batch.volcano.sh created": 1, "jobs.batch deleted": 1}
    assert [loop.split()[4] for loop in traffic.hot_loops] == ["jobs.batch/status", "jobs.batch.volcano.sh/status"]
    assert {write.resource for write in traffic.writes} == {"jobs"}  # As a fault names them.


def test_another_specs_requests_are_neither_counted_nor_faulted(bench, client):
    bench.arm("500 at list")
    bench.client.list("ConfigMap", "default")
    assert bench.traffic().requests == []


def test_a_silence_is_counted_only_after_a_write(bench):
    first, second = (bench.proxy.arm(bench.spec, Fault.parse(f"pause at silence {n} for 0.01"), bench) for n in (1, 2))
    bench.create("a")
    written = bench.traffic().writes[0].at
    assert bench.proxy.disarm(bench.spec, first, PATIENCE).at > written + SILENCE_SECONDS / 2
    assert bench.proxy.disarm(bench.spec, second, 1.5 * SILENCE_SECONDS).at is None
    bench.create("b")
    assert bench.traffic().timers == [1]
