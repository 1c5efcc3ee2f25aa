"""Each fault of a watch, in each way that an operator may watch."""

import asyncio
import contextlib
import gzip
import json
import queue
import re
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
import urllib3
import websocket
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.api import reference, version_of
from kubeproof.clusters.kubeconfig import write_kubeconfig
from kubeproof.faults import injection
from kubeproof.faults.events import JSON, whole_events
from kubeproof.faults.fault import Fault
from tests.clusters.assets import assets_with
from tests.conftest import project_in
from tests.faults.bench import PATIENCE, PROTOBUF, bench_on
from tests.project import client_for
from tests.samples import config_map, placed

STREAMED_LIST = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan", "allowWatchBookmarks": "true"}
WAYS = ["json", "protobuf", "gzip", "websocket", "websocket protobuf", "streamed", "streamed websocket"]
END = "end"


class Watcher:
    """One connection. Its events read `ADDED cm-a`, `BOOKMARK` or `ERROR Expired`, and then END."""

    def __init__(self, bench, way, version=None, path=None, **query):
        query = {"watch": "true", "fieldSelector": "metadata.name!=kube-root-ca.crt", **query}
        query |= {"resourceVersion": version} if version else STREAMED_LIST if "streamed" in way else {}
        path = path or f"{bench.path}?{urlencode(query)}"
        headers = {"Accept": PROTOBUF if "protobuf" in way else JSON, "Accept-Encoding": "gzip"}
        if "websocket" in way:
            headers["Authorization"] = f"Bearer {bench.proxy.token}"
            url = bench.proxy.url.replace("https", "wss") + path
            self.socket = websocket.create_connection(url, PATIENCE, header=headers, sslopt={"context": bench.tls})
            messages = iter(self.socket.recv, "")
        else:
            self.response = response = bench.raw("GET", path, headers, preload_content=False)
            assert response.status == 200
            messages = (
                iter(lambda: response.read(int.from_bytes(response.read(4))), b"") if way == "protobuf" else response
            )
        self.events = queue.Queue()
        threading.Thread(target=self._read, args=[messages, "protobuf" in way], daemon=True).start()

    def _read(self, messages, is_protobuf):
        with contextlib.suppress(urllib3.exceptions.HTTPError, websocket.WebSocketException, OSError):
            for message in messages:
                text = message.decode("latin-1") if is_protobuf else json.dumps(json.loads(message))
                kind = re.search("ADDED|MODIFIED|DELETED|BOOKMARK|ERROR", text)[0]
                self.events.put(" ".join([kind, *re.findall("cm-[a-z]|Expired", text)[:1]]))
        self.events.put(END)

    def seen(self, count):
        return [self.events.get(timeout=PATIENCE) for _ in range(count)]

    def is_quiet(self):
        with contextlib.suppress(queue.Empty):
            return not self.events.get(timeout=0.2)
        return True


class Compressor(BaseHTTPRequestHandler):
    """Before the API server, it compresses a watch for a client that accepts that, as Kubernetes 1.37 can."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        answer = self.server.client.stream(self.path, what="pass on", query={})
        compresses = "gzip" in self.headers.get("Accept-Encoding", "")
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.headers["Content-Type"])
        self.send_header("Content-Encoding", "gzip" if compresses else "identity")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with contextlib.suppress(OSError, urllib3.exceptions.HTTPError), contextlib.closing(answer):
            for line in answer:
                chunk = gzip.compress(line) if compresses else line
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def streaming_cluster(tmp_path_factory):
    """Without the watch cache, a streamed list works on any etcd."""
    with project_in(tmp_path_factory.mktemp("streaming")) as project:
        yield project.cluster_up(assets_with(project, "--feature-gates=WatchList=true", "--watch-cache=false"))


@pytest.fixture
def bench(streaming_cluster, way, tmp_path):
    client, kubeconfig, namespace = client_for(streaming_cluster), streaming_cluster, f"spec-{secrets.token_hex(6)}"
    client.create(reference("v1", "Namespace", namespace))
    with contextlib.ExitStack() as stack:
        if way == "gzip":
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Compressor))
            server.client, server.block_on_close, kubeconfig = client, False, tmp_path / "compressed"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            write_kubeconfig(kubeconfig, {"server": f"http://127.0.0.1:{server.server_port}"}, {"token": "unused"})
        yield stack.enter_context(bench_on(kubeconfig, namespace, client, tmp_path))


@pytest.fixture
def way():
    return "json"


@pytest.fixture
def watcher(bench, way):
    """It has seen all that there is, up to its `version`."""
    version = version_of(bench.create("cm-a", bench.direct))
    watcher = Watcher(bench, way)
    initial = ["ADDED cm-a", *["BOOKMARK"] * ("streamed" in way)]
    assert watcher.seen(len(initial)) == initial
    watcher.version = version
    return watcher


in_each_way = pytest.mark.parametrize("way", WAYS)


def disarming(disarm):
    """In the background, as it waits for the watch to come back."""
    firings = queue.Queue()
    threading.Thread(target=lambda: firings.put(disarm()), daemon=True).start()
    return lambda: firings.get(timeout=PATIENCE)


@in_each_way
def test_a_held_watch_delivers_everything_late_and_is_known_as_the_specs(bench, watcher):
    disarm = bench.arm("hold configmaps")
    bench.direct.delete(bench.create("cm-b", bench.direct))
    assert watcher.is_quiet()
    assert bench.traffic().watched == ["configmaps"]
    assert disarm().at
    assert watcher.seen(2) == ["ADDED cm-b", "DELETED cm-b"]


@in_each_way
def test_a_pause_holds_its_events(bench, watcher):
    disarm = bench.arm("pause for 0.3")
    bench.create("cm-b", bench.direct)
    assert watcher.seen(1) == ["ADDED cm-b"]
    arrived = time.time()
    assert arrived >= disarm().at + 0.3


@in_each_way
def test_a_cut_watch_can_be_resumed(bench, watcher, way):
    firing = disarming(bench.arm("cut configmaps"))
    bench.create("cm-b", bench.direct)
    assert watcher.seen(1) == [END]
    assert Watcher(bench, way, watcher.version).seen(1) == ["ADDED cm-b"]
    assert firing().at


@in_each_way
def test_an_expired_watch_must_start_afresh_and_never_shows_a_short_lived_state(bench, watcher, way):
    disarm = bench.arm("expire configmaps")
    bench.direct.delete(bench.create("cm-b", bench.direct))
    firing = disarming(disarm)
    assert watcher.seen(1) == [END]
    for _ in range(2):
        assert Watcher(bench, way, watcher.version).seen(2) == ["ERROR Expired", END]
    assert Watcher(bench, way).seen(1) == ["ADDED cm-a"]
    assert firing().at


@pytest.mark.parametrize(
    "path", ["/api/v1/watch/namespaces/{}/configmaps/cm-a?", "/api/v1/namespaces/{}/configmaps?watch&"]
)
def test_an_expired_watch_in_an_older_form_recovers_by_its_own_read(bench, path):
    version = version_of(bench.create("cm-a"))
    path = f"{path.format(bench.namespace)}resourceVersion={version}"
    watcher = Watcher(bench, "json", path=path)
    firing = disarming(bench.arm("expire configmaps"))
    while watcher.seen(1) != [END]:
        pass
    assert Watcher(bench, "json", path=path).seen(1) == ["ERROR Expired"]
    bench.raw("GET", bench.path + "/cm-a" * ("cm-a" in path))
    Watcher(bench, "json", path=path)
    assert firing().at
    assert {
        "verb": "watch",
        "resource": "configmaps",
        "group": "",
        "count": 3,
        "refused": 1,
        "not_found": 0,
    } in bench.traffic().requests


def test_a_websocket_watch_is_refused_by_a_fault_or_in_the_servers_own_words(bench):
    disarm = bench.arm("429 at watch configmaps")
    for query, code, words in [({}, 429, b"injected"), ({"fieldSelector": "nonesuch=1"}, 400, b"nonesuch")]:
        with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
            Watcher(bench, "websocket", **query)
        assert (refusal.value.status_code, words in refusal.value.resp_body) == (code, True)
    assert disarm().at


def test_a_websocket_watch_answers_pings_while_held_and_ends_as_the_server_ends_it(bench):
    url = f"{bench.proxy.url.replace('https', 'wss')}{bench.path}?watch=1&timeoutSeconds=1&labelSelector=none"
    headers = {"Authorization": f"Bearer {bench.proxy.token}"}
    socket = websocket.create_connection(url, PATIENCE, header=headers, sslopt={"context": bench.tls})
    disarm = bench.arm("hold configmaps")
    socket.ping("there?")
    assert socket.recv_data(control_frame=True) == (websocket.ABNF.OPCODE_PONG, b"there?")
    assert socket.recv_data(control_frame=True) == (websocket.ABNF.OPCODE_CLOSE, (1000).to_bytes(2))
    assert disarm().at is None


def test_a_streamed_list_meets_the_faults_of_a_list(bench):
    disarm = bench.arm("500 at list configmaps")
    assert bench.raw("GET", f"{bench.path}?watch=1&{urlencode(STREAMED_LIST)}").status == 500
    assert disarm().at


@pytest.mark.parametrize("then_a_change", [False, True])
def test_holding_back_a_bookmark_is_no_fault(bench, then_a_change):
    disarm = bench.arm("hold configmaps")
    watcher = Watcher(bench, "streamed")
    assert watcher.is_quiet()
    if then_a_change:
        bench.create("cm-a")
        assert watcher.is_quiet()
    assert bool(disarm().at) == then_a_change
    assert watcher.seen(1) == ["BOOKMARK"]


def test_holding_back_what_an_earlier_spec_left_is_no_fault(bench):
    earlier = secrets.token_hex(6)
    bench.proxy.begin_spec(earlier, alone=False)
    bench.proxy.end_spec(earlier)
    watcher = Watcher(bench, "json", path=f"/api/v1/configmaps?watch=1&fieldSelector=metadata.name%3Dcm-z{earlier}")
    disarm = bench.arm("hold configmaps")
    bench.direct.create(placed(config_map(f"cm-z{earlier}"), "default"))
    assert watcher.is_quiet()
    assert disarm().at is None
    assert watcher.seen(1) == ["ADDED cm-z"]


@pytest.mark.parametrize("dies", [True, False])
def test_a_kill_that_the_operator_outlives_has_not_fired(bench, watcher, dies, monkeypatch):
    class Launcher:
        def crash_operator(self, on_killed):
            if dies:
                watcher.response.shutdown()
                assert watcher.seen(1) == [END]
                watcher.response.close()
            on_killed()

    monkeypatch.setattr(injection, "_CLOSE_SECONDS", PATIENCE if dies else 0.1)
    number = bench.proxy.arm(bench.spec, Fault.parse("kill"), Launcher())
    assert bool(bench.proxy.disarm(bench.spec, number, 0).at) == dies


@given(st.lists(st.binary().filter(lambda body: b"\n" not in body)), st.sampled_from([JSON, PROTOBUF]), st.data())
def test_events_are_whole_wherever_the_chunks_end(bodies, content_type, data):
    events = [body + b"\n" if content_type == JSON else len(body).to_bytes(4) + body for body in bodies]

    async def chunks():
        rest = b"".join(events)
        while rest:
            length = data.draw(st.integers(1, len(rest)))
            yield rest[:length]
            rest = rest[length:]

    async def read():
        return [event async for batch in whole_events(chunks(), content_type) for event in batch]

    assert asyncio.run(read()) == events
