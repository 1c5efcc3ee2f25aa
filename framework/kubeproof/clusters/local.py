"""Real etcd, API server, controller manager and scheduler on loopback, with simulated nodes, volumes and addresses."""

import os
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof.api import Client, Connection, dig, quantity, timestamp
from kubeproof.clusters import egress, watch_list
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.clusters.kubeconfig import cluster_entry, write_kubeconfig
from kubeproof.clusters.load_balancers import SimulatedLoadBalancers
from kubeproof.clusters.volumes import SimulatedVolumes
from kubeproof.errors import BadInput, ClusterError, KubeproofError
from kubeproof.nodes.addresses import CONTROL_PLANE
from kubeproof.nodes.manifest import add_shared_workers
from kubeproof.system import binaries, certificates
from kubeproof.system.ports import reserve_port
from kubeproof.system.processes import Child, last_lines, poll, read_from
from kubeproof.system.scratch import scratch_is_full, scratch_shortage

if TYPE_CHECKING:
    from kubeproof.runtime.runtime import Runtime

# Sockets in the private folder, so no other user can reach etcd. It insists on names shaped like host:port.
_ETCD_SOCKET = "etcd:0"
_ETCD_PEER_SOCKET = "etcd-peer:0"
_UNTHROTTLED = ("--kube-api-qps=2000", "--kube-api-burst=4000")
API_SERVER = str(egress.SERVICES[1])
API_SERVER_NAMES = (API_SERVER, "kubernetes", *(f"kubernetes.default{x}" for x in ("", ".svc", ".svc.cluster.local")))
_FRONT_PROXY = "front-proxy-client"
_AGGREGATION = (
    "--proxy-client-cert-file=front-proxy/tls.crt",
    "--proxy-client-key-file=front-proxy/tls.key",
    "--requestheader-client-ca-file=front-proxy/ca.crt",
    f"--requestheader-allowed-names={_FRONT_PROXY}",
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
)
_ENVIRONMENT = {
    "GOGC": "200",
    # Where the parts outnumber the cores, each would spend a fifth of its CPU on waking idle threads.
    "GOMAXPROCS": str(max(1, (os.cpu_count() or 1) // 2)),
    "ETCD_UNSUPPORTED_ARCH": "arm64",  # etcd 3.4 refuses Arm unless told.
}
_SHARE_OF_MEMORY = 0.5
_LEAST_MEMORY_LIMIT = 1e9  # Below what it needs, a Go program spends half of its time on collecting garbage.


def _memory_limit(budget: str | None) -> dict[str, str]:
    """With large CRDs, the API server's garbage alone would grow beyond the run's budget."""
    size = float(quantity(budget or "0"))
    return {"GOMEMLIMIT": str(int(max(_SHARE_OF_MEMORY * size, _LEAST_MEMORY_LIMIT)))} if size else {}


class LocalCluster(Cluster):
    kind = "local"
    disposable = True
    real_containers = False
    node_grace_seconds = 3600  # On a busy machine, late heartbeats must not cost a spec its nodes.
    host_address: str | None = "127.0.0.1"

    def __init__(self, setup: EnvironmentSetup) -> None:
        if shortage := scratch_shortage():
            raise ClusterError(shortage)
        self._setup = setup
        self.authority = certificates.Authority()
        self.runtime: Runtime | None = None
        self._launching = threading.Lock()
        self._parts: dict[str, Child] = {}
        folder = binaries.control_plane(setup.settings.kubernetes_version, setup.settings.assets)
        assert folder
        self._binaries = folder
        self._etcd_version = binaries.program_version(folder / "etcd")

    def start(self) -> Client:
        folder, port, token = self._setup.folder, reserve_port(), secrets.token_urlsafe(32)
        authority, self._port = self.authority, port
        authority.issue("127.0.0.1", "localhost", *API_SERVER_NAMES).write(folder / "tls")
        certificates.Authority("front-proxy-ca").issue_to_client(_FRONT_PROXY).write(folder / "front-proxy")
        (folder / "tls/ca.key").write_text(authority.key)
        (folder / "tls/service-accounts.key").write_text(certificates.private_key())
        (folder / "tls/tokens.csv").write_text(f"{token},kubeproof,kubeproof,system:masters\n")
        cluster = cluster_entry(f"https://127.0.0.1:{port}", authority.certificate)
        write_kubeconfig(self._setup.kubeconfig, cluster, {"token": token})

        self._launch(
            "etcd",
            "--data-dir=etcd-data",
            f"--listen-client-urls=unix://{_ETCD_SOCKET}",
            f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
            f"--listen-peer-urls=unix://{_ETCD_PEER_SOCKET}",
            f"--initial-advertise-peer-urls=unix://{_ETCD_PEER_SOCKET}",
            f"--initial-cluster=default=unix://{_ETCD_PEER_SOCKET}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",
            "--election-timeout=50",
            # Lets the API server's cache of a quiet kind catch up within the 3 s that a read of a newer version waits
            # for it. That can take two intervals.
            f"--{'experimental-' * (self._etcd_version < (3, 6))}watch-progress-notify-interval=1s",
        )
        self._egress = self._setup.exits.enter_context(egress.Egress(folder, folder / "tls"))
        # The API server would otherwise wait a whole second before it tries etcd again.
        self._await("etcd", (folder / _ETCD_SOCKET).is_socket)
        self._launch(
            "kube-apiserver",
            *self._feature_gates(),
            f"--etcd-servers=unix://{_ETCD_SOCKET}",
            "--bind-address=127.0.0.1",
            f"--advertise-address={CONTROL_PLANE[254]}",  # For the Service `kubernetes`, which cannot name loopback.
            f"--egress-selector-config-file={egress.CONFIGURATION}",
            "--kubelet-preferred-address-types=InternalIP,Hostname",
            f"--secure-port={port}",
            "--tls-cert-file=tls/tls.crt",
            "--tls-private-key-file=tls/tls.key",
            "--token-auth-file=tls/tokens.csv",
            "--client-ca-file=tls/ca.crt",
            *_AGGREGATION,
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tls/service-accounts.key",
            "--service-account-signing-key-file=tls/service-accounts.key",
            f"--service-cluster-ip-range={egress.SERVICES}",
            # Simulated nodes are born Ready, so the not-ready taint would only be added to be removed again.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--allow-privileged=true",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        )
        client = Client(Connection(self._setup.kubeconfig))
        self._await("kube-apiserver", lambda: _is_ready(client))
        check_version(self._setup.settings.kubernetes_version, server_version(client), self._binaries)
        return client

    def start_controllers(self, client: Client, *, with_endpoints: bool = True) -> None:
        """Started this late because the garbage collector takes 30 s to notice a CRD that came after it."""
        if "kube-controller-manager" in self._parts:  # A chart's hooks have needed it early.
            return
        common = (f"--kubeconfig={self._setup.kubeconfig}", "--secure-port=0", "--leader-elect=false", *_UNTHROTTLED)
        self._launch(
            "kube-controller-manager",
            *common,
            "--controllers=*" if with_endpoints else "--controllers=*,-endpoint",
            f"--node-monitor-grace-period={self.node_grace_seconds}s",
            "--pvclaimbinder-sync-period=1s",  # A claim whose binding has lost a race is retried only then.
            "--root-ca-file=tls/ca.crt",
            "--cluster-signing-cert-file=tls/ca.crt",
            "--cluster-signing-key-file=tls/ca.key",
            "--service-account-private-key-file=tls/service-accounts.key",
        )
        self._launch("kube-scheduler", *common)
        setup, version = self._setup, server_version(client)
        add_shared_workers(client, setup.name, version)
        setup.exits.enter_context(SimulatedVolumes(client, setup.withheld))
        setup.exits.enter_context(SimulatedLoadBalancers(client, binaries.numbers(version[1:]), setup.withheld))
        _age_definitions(client)

    def await_controllers(self, client: Client) -> None:
        self._await("kube-controller-manager", lambda: client.list("v1/ServiceAccount", "default"))

    def launch_runtime(self, client: Client, log: Path) -> "Runtime":
        """For real pods, unless there is one. `log` gets the output of those that it adopts."""
        from kubeproof.runtime import bubblewrap  # A run without real pods does without their libraries.
        from kubeproof.runtime.images import Images
        from kubeproof.runtime.runtime import Runtime

        with self._launching:
            if self.runtime is None:
                setup, bwrap = self._setup, bubblewrap.find(self._setup.settings.assets)
                assert bwrap
                images = Images(setup.settings.assets)
                runtime = Runtime(client, bwrap, images, setup.folder, log, setup.on_error, (API_SERVER, self._port))
                runtime.launch(setup.children, setup.exits)
                self.runtime = self._egress.runtime = self.kubelet.real_pods = runtime
            return self.runtime

    def load_image(self, image: str) -> None:
        raise BadInput("the local cluster runs no containers; use --cluster kind, or --run-as process")

    def export_logs(self, destination: Path) -> None:
        destination.mkdir(parents=True, exist_ok=True)
        for name in self._parts:
            (destination / f"{name}.log").write_text(read_from(self._setup.folder / f"{name}.log", 0), encoding="utf-8")

    def _feature_gates(self) -> list[str]:
        kubernetes, etcd = binaries.program_version(self._binaries / "kube-apiserver"), self._etcd_version
        return [f"--feature-gates={watch_list.GATE_OFF}"] if watch_list.must_be_off(kubernetes, etcd) else []

    def _launch(self, name: str, *arguments: str) -> None:
        self._parts[name] = Child(
            name,
            [self._binaries / name, *arguments],
            log=self._setup.folder / f"{name}.log",
            registry=self._setup.children,
            cwd=self._setup.folder,
            env=_ENVIRONMENT | _memory_limit(self._setup.settings.memory),
            on_exit=self._on_part_exit,
        )
        self._setup.exits.callback(self._parts[name].stop)

    def _on_part_exit(self, report: str) -> None:
        self._setup.on_error(ClusterError(f"the local cluster broke: {scratch_is_full() or report}"))
        # Without etcd the API server would let each request hang for a minute.
        if server := self._parts.get("kube-apiserver"):
            server.stop()

    def _await(self, name: str, is_up: Callable[[], object]) -> None:
        def is_up_and_all_alive() -> object:
            for part in self._parts.values():
                if part.exit_report:
                    raise ClusterError(f"the local cluster did not start: {part.exit_report}")
            return is_up()

        seconds = self._setup.settings.timeouts.seconds("cluster_start")
        if not poll(is_up_and_all_alive, seconds):
            raise ClusterError(f"{name} was not ready after {seconds:g} s{last_lines(self._parts[name].output())}")


def check_version(wanted: str | None, actual: str, folder: Path) -> None:
    if wanted and not f"{actual}.".startswith(f"v{wanted}."):
        raise BadInput(f"Kubernetes {wanted} was asked for, but the binaries in {folder} are {actual}")


def server_version(client: Client) -> str:
    version: str = client.call("GET", "/version", what="read the version")["gitVersion"]
    return version.partition("+")[0].partition("-")[0]


def _age_definitions(client: Client) -> None:
    """Skip the 2 s for which each create of a kind under 5 s old is held, for the sake of other API servers."""
    long_ago = timestamp(time.time() - 60)

    for definition in client.list("apiextensions.k8s.io/v1/CustomResourceDefinition"):
        conditions = dig(definition, "status", "conditions", default=[])
        numbers = (number for number, each in enumerate(conditions) if each["type"] == "Established")
        paths = (f"/status/conditions/{number}/lastTransitionTime" for number in numbers)
        client.patch(definition, [{"op": "add", "path": path, "value": long_ago} for path in paths], "status")


def _is_ready(client: Client) -> bool:
    try:
        client.connection.send("GET", "/readyz", what="check readiness", headers={})
    except KubeproofError:
        return False
    return True
