"""Every way to list and watch, on a kind that has been quiet while another was written.

`nox -s versions` runs this file on each version of Kubernetes.
"""

import contextlib
import json
import os
import subprocess
from urllib.parse import urlencode

import pytest
import urllib3
import websocket

from kubeproof.api import ApiError, name_of, version_of
from kubeproof.clusters.watch_list import has_broken_watches
from kubeproof.system import binaries
from tests.samples import config_map, definition

PATIENCE = 30
STREAMED_LIST = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan", "allowWatchBookmarks": "true"}
KINDS = {
    "built-in": {"apiVersion": "v1", "kind": "LimitRange", "spec": {"limits": []}},
    "custom": {"apiVersion": "watches.example.com/v1", "kind": "Sample"},
}


class QuietKind:
    def __init__(self, kube, client, template):
        self.kube, self.client, self.template = kube, client, template
        self.first, self.second = self.create("a"), self.create("b")
        self.resource = client.resource(self.first)
        self.path = self.resource.path(kube.namespace)
        self.writes = 0

    def create(self, name):
        return self.kube.create(self.template | {"metadata": {"name": name}})

    def fall_behind(self):
        """Returns a version that the server's cache of this kind has not reached."""
        self.writes += 1
        return version_of(self.kube.create(config_map(f"other-{self.writes}")))

    def page(self, **query):
        # Past the client's retries, which would hide a 504.
        connection = self.client.connection
        with urllib3.PoolManager(ssl_context=connection.tls, retries=False) as pool:
            answer = pool.request("GET", connection.server + self.path, fields=query, headers=self.headers)
        assert answer.status == 200, answer.data
        return answer.json()

    def names(self, **query):
        return [name_of(item) for item in self.page(**query)["items"]]

    @property
    def headers(self):
        return {"Authorization": self.client.connection.authorization()}

    @contextlib.contextmanager
    def http(self, **query):
        query = {"watch": "true", "timeoutSeconds": PATIENCE, **query}
        with contextlib.closing(self.client.stream(self.path, what="watch", query=query)) as lines:
            yield map(json.loads, lines)

    @contextlib.contextmanager
    def websocket(self, **query):
        connection = self.client.connection
        url = f"{connection.server.replace('https', 'wss')}{self.path}?{urlencode({'watch': 'true', **query})}"
        tls = {"context": connection.tls}
        with contextlib.closing(websocket.create_connection(url, PATIENCE, header=self.headers, sslopt=tls)) as socket:
            yield map(json.loads, socket)


def added(events, count):
    names = []
    while len(names) < count:
        event = next(events)
        assert event["type"] in ("ADDED", "BOOKMARK"), event
        names += [name_of(event["object"])] if event["type"] == "ADDED" else []
    return sorted(names)


on_each_kind = pytest.mark.parametrize("quiet", KINDS, indirect=True)


@pytest.fixture
def quiet(request, kube, client):
    kind = getattr(request, "param", "built-in")
    if kind == "custom":
        kube.create(definition("Sample", "watches.example.com"))
    quiet = QuietKind(kube, client, KINDS[kind])
    with quiet.http(resourceVersion="0") as events:  # The cache now has both.
        assert added(events, 2) == ["a", "b"]
    return quiet


@on_each_kind
def test_every_list_is_answered(quiet):
    first = version_of(quiet.first)
    assert quiet.names(resourceVersion=quiet.fall_behind(), resourceVersionMatch="NotOlderThan") == ["a", "b"]
    assert quiet.names(resourceVersion=quiet.fall_behind(), resourceVersionMatch="Exact") == ["a", "b"]
    quiet.fall_behind()
    assert quiet.names() == ["a", "b"]
    assert quiet.names(resourceVersion="0") == ["a", "b"]
    assert quiet.names(resourceVersion=first) == ["a", "b"]
    assert quiet.names(resourceVersion=first, resourceVersionMatch="Exact") == ["a"]
    assert quiet.names(fieldSelector="metadata.name=b") == ["b"]
    page = quiet.page(limit=1)
    quiet.create("c")
    assert [name_of(item) for item in page["items"]] == ["a"]
    assert quiet.names(limit=5, **{"continue": page["metadata"]["continue"]}) == ["b"]


@on_each_kind
def test_every_watch_starts_where_it_should_and_goes_on(quiet):
    ways = [
        ({}, ["a", "b"]),
        ({"allowWatchBookmarks": "true"}, ["a", "b"]),
        ({"resourceVersion": "0"}, ["a", "b"]),
        ({"resourceVersion": version_of(quiet.first)}, ["b"]),
        ({"resourceVersion": quiet.fall_behind(), "allowWatchBookmarks": "true"}, []),
        ({"fieldSelector": "metadata.name=c"}, []),
    ]
    with contextlib.ExitStack() as stack:
        watches = []
        for query, existing in ways:
            for transport in (quiet.http, quiet.websocket):
                quiet.fall_behind()
                watches.append(stack.enter_context(transport(**query)))
                assert added(watches[-1], len(existing)) == existing, query
        quiet.create("c")
        assert [added(events, 1) for events in watches] == [["c"]] * len(watches)


def test_a_watch_of_a_quiet_kind_gets_a_bookmark_before_it_ends(quiet):
    quiet.page(resourceVersion=quiet.fall_behind(), resourceVersionMatch="NotOlderThan")  # So there is news to tell.
    with quiet.http(resourceVersion=version_of(quiet.second), allowWatchBookmarks="true", timeoutSeconds=4) as events:
        assert next(events)["type"] == "BOOKMARK"


def test_a_streamed_list_is_served_as_by_a_stock_cluster_or_refused_at_once(quiet, request):
    options = request.config.option
    folder = binaries.control_plane(options.kube_kubernetes_version, options.kube_assets)
    kubernetes, etcd = (binaries.program_version(folder / name) for name in ("kube-apiserver", "etcd"))
    quiet.fall_behind()
    assert not has_broken_watches(quiet.client)
    if etcd < (3, 5, 13) or kubernetes[:2] in [(1, 29), (1, 30), (1, 31), (1, 33)]:
        with pytest.raises(ApiError, match=r"422.*WatchList"), quiet.http(**STREAMED_LIST):
            pass
        return
    for transport in (quiet.http, quiet.websocket):
        with transport(**STREAMED_LIST) as events:
            assert added(events, 2) == ["a", "b"]
            assert next(events)["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"] == "true"


def test_client_go_syncs_when_it_prefers_a_streamed_list(quiet, kube, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # The machine's own kubectl may be too old to ask for one.
    quiet.fall_behind()
    command = [binaries.tool("kubectl", None), f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={tmp_path}", "-v6"]
    command += ["wait", f"--namespace={kube.namespace}", f"{quiet.resource.plural}/a", f"--timeout={PATIENCE}s"]
    command += ["--for=jsonpath={.metadata.name}=a"]
    done = subprocess.run(command, env=os.environ | {"KUBE_FEATURE_WatchListClient": "true"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"sendInitialEvents=true" in done.stderr
