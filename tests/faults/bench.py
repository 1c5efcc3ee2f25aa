"""The proxy in front of a real API server, with the test in the operator's place."""

import contextlib
import queue
import ssl

import urllib3

from kubeproof.api import Connection, Watch, name_of
from kubeproof.clusters.kubeconfig import cluster_entry, write_kubeconfig
from kubeproof.faults.fault import Fault
from kubeproof.faults.proxy import Proxy
from tests.project import client_for
from tests.samples import config_map, placed

PROTOBUF = "application/vnd.kubernetes.protobuf"
PATIENCE = 20


class Bench:
    def __init__(self, namespace, direct, proxy, folder):
        self.proxy, self.direct, self.namespace = proxy, direct, namespace
        self.spec = namespace.rpartition("-")[2]
        cluster = cluster_entry(proxy.url, proxy.authority.read_text())
        write_kubeconfig(folder / "kubeconfig", cluster, {"token": proxy.token})
        self.client = client_for(folder / "kubeconfig")
        self.tls = ssl.create_default_context(cafile=proxy.authority)
        self.path = f"/api/v1/namespaces/{namespace}/configmaps"
        self.events, self.watches = queue.Queue(), []
        proxy.begin_spec(self.spec, alone=False)

    def touch(self, path):
        self.direct.call(
            "PATCH", path, what="", body={"data": {"by": "other"}}, content_type="application/merge-patch+json"
        )

    def arm(self, text):
        number = self.proxy.arm(self.spec, Fault.parse(text), self)
        return lambda: self.proxy.disarm(self.spec, number, 0)

    def create(self, name, client=None):
        return (client or self.client).create(placed(config_map(name), self.namespace))

    def stored(self):
        return {name_of(each) for each in self.direct.list("ConfigMap", self.namespace)} - {"kube-root-ca.crt"}

    def traffic(self):
        return self.proxy.traffic(self.spec, 0, 0, {})

    def raw(self, method, path, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.proxy.token}", **dict(headers)}
        pool = urllib3.PoolManager(ssl_context=self.tls, retries=False, timeout=PATIENCE)
        return pool.request(method, self.proxy.url + path, headers=headers, **options)

    def watch(self):
        """Returns once events are flowing."""

        def note(events):
            for event in events:
                self.events.put(("-" if event.deleted else "+") + name_of(event.object))

        scope = {"namespace": self.namespace, "fields": "metadata.name!=kube-root-ca.crt"}
        self.watches.append(
            Watch(self.client, "ConfigMap", note, on_gap=lambda: self.events.put("gap"), **scope).start()
        )
        self.create("first", self.direct)
        assert self.seen(1) == ["+first"]

    def seen(self, count):
        return [self.events.get(timeout=PATIENCE) for _ in range(count)]


@contextlib.contextmanager
def bench_on(kubeconfig, namespace, direct, folder):
    with Proxy(Connection(kubeconfig), folder) as proxy:
        bench = Bench(namespace, direct, proxy, folder)
        yield bench
        for watch in bench.watches:
            watch.stop()
        bench.client.connection.close()
