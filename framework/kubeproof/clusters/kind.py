"""A kind cluster, driven through pytest-kind."""

import contextlib
import importlib.util
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kubeproof.api import Client, Connection, Object, condition, dig, name_of
from kubeproof.api.documents import to_yaml
from kubeproof.clusters import watch_list
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.errors import ClusterError
from kubeproof.nodes.manifest import has_not_ready_taint, is_simulated
from kubeproof.system import binaries
from kubeproof.system.console import say
from kubeproof.system.processes import last_lines, poll, run

_OWNED = "kind-cluster.json"
_UNTHROTTLED = {"extraArgs": {"kube-api-qps": "500", "kube-api-burst": "1000"}}
_TUNING = {"kind": "ClusterConfiguration", "controllerManager": _UNTHROTTLED, "scheduler": _UNTHROTTLED}
_NO_WATCH_LIST = {"apiServer": {"extraArgs": {"feature-gates": watch_list.GATE_OFF}}}
_NODES = [{"role": "control-plane"}, {"role": "worker"}]
_CONFIG = {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": _NODES}


def why_not_kind() -> str | None:
    """What stands in the way of a kind cluster on this machine, if anything."""
    try:
        run(["docker", "info", "--format", "{{.ID}}"], seconds=20)
        run(["docker", "ps", "--quiet"], seconds=20)  # Some clients answer `info` with no engine behind them.
    except ClusterError:
        return "no container engine answers `docker ps`"
    if importlib.util.find_spec("pytest_kind") is None:
        return "pytest-kind is not installed; it comes with kubeproof's extra `kind`"
    return None


class KindCluster(Cluster):
    kind = "kind"

    def __init__(self, setup: EnvironmentSetup) -> None:
        if problem := why_not_kind():
            raise ClusterError(f"cannot use kind: {problem}")
        import pytest_kind

        self._setup = setup
        self.disposable = setup.settings.cluster_name is None
        self._name = setup.settings.cluster_name or f"kubeproof-{setup.name}"
        self._binary = binaries.tool("kind", setup.settings.assets)
        # It makes a .pytest-kind folder in the working directory.
        with contextlib.chdir(setup.folder):
            self._driver = pytest_kind.KindCluster(
                self._name, setup.kubeconfig, image=setup.settings.node_image, kind_path=self._binary
            )

    def start(self) -> Client:
        folder = self._setup.folder
        is_reused = self._name in run([self._binary, "get", "clusters"]).decode().split()
        if is_reused:
            say(f"reusing the kind cluster {self._name}")
            run([self._binary, "export", "kubeconfig", "--name", self._name, "--kubeconfig", self._setup.kubeconfig])
        else:
            say(f"creating the kind cluster {self._name}")
        if self.disposable:
            (folder / _OWNED).write_text(json.dumps({"kind": str(self._binary), "name": self._name}))
            self._setup.exits.callback(delete_owned_cluster, folder)
        client = self._create(_TUNING)
        # Only a running cluster tells: an image's tag need not be its etcd's version.
        if not is_reused and watch_list.has_broken_watches(client):
            say("the node image's etcd is too old for WatchList, so creating the cluster again with that off")
            client.connection.close()
            run([self._binary, "delete", "cluster", "--name", self._name, "--kubeconfig", self._setup.kubeconfig])
            client = self._create(_TUNING | _NO_WATCH_LIST)
        watch_list.warn_of_broken_watches(client)
        self.host_address = self._gateway()
        if _engine_has(self._setup.settings.workload_image):
            self.load_image(self._setup.settings.workload_image)
        return client

    def await_controllers(self, client: Client) -> None:
        def unready() -> list[str]:
            return [name_of(node) for node in client.list("v1/Node") if not is_simulated(node) and not _is_ready(node)]

        seconds = self._setup.settings.timeouts.seconds("cluster_start")
        if not poll(lambda: not unready(), seconds, every=0.2):
            raise ClusterError(f"the kind nodes {', '.join(unready())} were not Ready after {seconds:g} s")

    def load_image(self, image: str) -> None:
        with self._explained(f"load the image {image}"):
            self._driver.load_docker_image(image)

    def export_logs(self, destination: Path) -> None:
        run([self._binary, "export", "logs", destination, "--name", self._name])

    def _create(self, kubeadm_patch: Object) -> Client:
        """Unless it exists."""
        config = self._setup.folder / "kind.yaml"
        config.write_text(to_yaml(_CONFIG | {"kubeadmConfigPatches": [to_yaml(kubeadm_patch)]}))
        with self._explained("create the cluster"):
            self._driver.create(config)
        return Client(Connection(self._setup.kubeconfig))

    def _gateway(self) -> str | None:
        """This machine, as the nodes see it."""
        template = "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}"
        found = run(["docker", "inspect", "--format", template, f"{self._name}-control-plane"]).decode().split()
        return found[0] if found else None

    @contextlib.contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        """pytest-kind lets kind inherit our standard error, which is the user's terminal; send it to a file."""
        terminal = os.dup(2)
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            os.dup2(output.fileno(), 2)
            try:
                yield
            except subprocess.CalledProcessError:
                output.seek(0)
                raise ClusterError(f"kind could not {what}{last_lines(output.read())}") from None
            finally:
                os.dup2(terminal, 2)
                os.close(terminal)


def kubeconfig_of(name: str, assets: str | None) -> bytes | None:
    """None if there is no such cluster."""
    kind = binaries.tool("kind", assets)
    is_there = name in run([kind, "get", "clusters"]).decode().split()
    return run([kind, "get", "kubeconfig", f"--name={name}"]) if is_there else None


def delete_owned_cluster(folder: Path) -> None:
    """Delete the cluster that was made for this folder's run, if there is one."""
    note = folder / _OWNED
    if note.exists():
        owned = json.loads(note.read_text())
        run([owned["kind"], "delete", "cluster", "--name", owned["name"], "--kubeconfig", folder / "kubeconfig"])
        note.unlink()


def _engine_has(image: str) -> bool:
    try:
        run(["docker", "image", "inspect", "--", image])
    except ClusterError:
        return False
    return True


def _is_ready(node: Object) -> bool:
    return dig(condition(node, "Ready"), "status") == "True" and not has_not_ready_taint(node)
