"""The real pods of one environment: those whose template it has adopted, and the operands that a spec has asked for."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kubeproof.api import Client, Object, dig, key_of, namespace_of, uid_of
from kubeproof.errors import BadInput, ClusterError
from kubeproof.labels import RUNS_FOR_REAL
from kubeproof.nodes import pod_status
from kubeproof.nodes.manifest import START
from kubeproof.nodes.pod_sync import PodMemory, PodSync, Surroundings
from kubeproof.runtime import storage
from kubeproof.runtime.images import Images
from kubeproof.runtime.name_server import NameServer
from kubeproof.runtime.network import Line, PodNetwork
from kubeproof.runtime.operands import Operands, Scope
from kubeproof.runtime.pod import Machinery, Origin, RealPod
from kubeproof.runtime.pod_sync import RealPodSync
from kubeproof.runtime.services import Services
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.support import refuse_unsupported
from kubeproof.runtime.usage import Usage
from kubeproof.runtime.volumes import SharedFiles
from kubeproof.system.processes import LONGEST_LOG_MIB
from kubeproof.system.sockets import serve, splice


class Runtime:
    def __init__(
        self,
        client: Client,
        bwrap: Path,
        images: Images,
        folder: Path,
        log: Path,
        on_error: Callable[[Exception], None],
        api_server: tuple[str, int],
    ) -> None:
        """`api_server` is the address of its Service, and its port on this machine's loopback."""
        self.images = images
        self.network = network = PodNetwork(bwrap, folder)
        self.operands = Operands()
        self.services = Services(client, network, self.pods, lambda name: bool(self.operands.scope_of(name)))
        self._on_error = on_error
        self._api_server = api_server
        self._log = log.open("ab", buffering=0)
        self._shared = Machinery(
            *(client, bwrap, network, images, SharedFiles(client, network), folder / "pods"),
            *(self.services.linked_to, self.services.outside, self._copy, self._pass_to_api_server),
        )
        self._templates: dict[str, tuple[str, Origin]] = {}
        self._pods: dict[str, RealPod] = {}
        self._name_server: NameServer | None = None

    def launch(self, registry: Path, exits: ExitStack) -> None:
        """It comes up while the install is rendered."""
        exits.callback(self._log.close)
        self.network.launch(registry, lambda report: self._on_error(ClusterError(report)))
        exits.callback(self.network.close)
        exits.callback(lambda: self._name_server.stop() if self._name_server else None)
        exits.callback(self._kill_all)
        exits.callback(self._shared.files.stop)
        self.services.start()
        exits.callback(self.services.stop)

    def await_launch(self, seconds: float) -> None:
        self.network.await_launch(seconds)
        self._name_server = self._name_server or NameServer(self.network, self.services.records, self._tell_of_name)

    def adopt(self, template: Object, namespace: str, sources: Mapping[str, Source], loans: Mapping[str, Loan]) -> None:
        """Pods of this template are to run for real. `sources` replace the images of containers, by name."""
        spec = dig(template, "spec", default={})
        refuse_unsupported(template)
        for container in (*(spec.get("initContainers") or []), *(spec.get("containers") or [])):
            source = sources.get(container.get("name"), container.get("image"))
            if image := source.over if isinstance(source, Binary) else source:
                self.images.get(image)  # Now, while progress and errors still reach the user directly.
            # It takes nothing of a simulated node, and must find room there again however full the specs make it.
            if (resources := container.get("resources")) and "requests." not in str(template):
                resources["requests"] = (resources.get("requests") or {}) | {"cpu": "0", "memory": "0"}
        # A key that means nothing outside this run, so that no manifest can ask for a program of this machine's.
        origin = Origin(lambda container: sources.get(container["name"], container["image"]), loans)
        self._templates[key := secrets.token_hex(4)] = namespace, origin
        metadata = template["metadata"] = dig(template, "metadata", default={})
        metadata["annotations"] = dig(metadata, "annotations", default={}) | {RUNS_FOR_REAL: key}

    def run_operands(self, scope: Scope) -> None:
        """Those that start from now on."""
        self.operands.scopes.append(scope)
        self.services.update_all()

    def end_operands(self, scope: Scope) -> None:
        self.operands.scopes = [each for each in self.operands.scopes if each is not scope]
        for real in self.pods():
            if real.is_operand and not self.operands.scope_of(str(namespace_of(real.object))):
                real.disconnect()

    def cut_off(self, pod: Object) -> Line:
        if (real := self.pod(pod)) is None or not real.address:
            raise BadInput("only a pod that really runs can be cut off")
        return self.network.cut_off(uid_of(pod))

    def usage(self) -> Usage:
        runs = [run for pod in self.pods() if pod.is_operand for run in pod.latest.values()]
        return self.network.usage([*filter(None, (each.pid for each in runs))]) if runs else Usage()

    def entries_of(self, claim: Object) -> dict[int, bool]:
        return self.network.with_files(storage.entries_of, self._shared.files.of_claim(claim))

    def pods(self) -> list[RealPod]:
        return list(self._pods.values())

    def pod(self, obj: Object) -> RealPod | None:
        return self._pods.get(uid_of(obj))

    def sync(self, pod: Object, memory: PodMemory, surroundings: Surroundings) -> PodSync | None:
        if (real := self.pod(pod)) is None:
            if (origin := self._origin_of(pod, surroundings.node)) is None:
                return None
            real = self._pods[uid_of(pod)] = RealPod(pod, origin, self._shared, surroundings.retry)
        return RealPodSync(pod, memory, surroundings, real, partial(self.services.update, str(namespace_of(pod))))

    def forget_others(self, key: tuple[str | None, str], current: Object | None) -> None:
        for real in self.pods():
            if key_of(real.object) == key and uid_of(real.object) != dig(current, "metadata", "uid"):
                self._pods.pop(uid_of(real.object)).remove()
                self.services.update(str(key[0]))

    def pod_named(self, namespace: str, name: str) -> RealPod | None:
        return next((each for each in self.pods() if key_of(each.object) == (namespace, name)), None)

    def _origin_of(self, pod: Object, node: Object) -> Origin | None:
        namespace, origin = self._templates.get(dig(pod, "metadata", "annotations", RUNS_FOR_REAL), (None, None))
        if namespace == namespace_of(pod):
            return origin
        scope = self.operands.scope_of(str(namespace_of(pod)))
        is_automatic = dig(node, "metadata", "annotations", START) == "scripted"
        if scope and is_automatic and not pod_status.has_sandbox(pod) and not pod_status.has_started(pod):
            return Origin(partial(self.operands.source_of, scope), is_operand=True)
        return None

    def _pass_to_api_server(self, uid: str) -> socket.socket:
        """An operand's requests are not the operator's, so they are neither counted nor meet its faults."""
        address, port = self._api_server
        listener = self.network.listen(address, 443, only_for=uid)
        serve(listener, lambda near: splice(near, socket.create_connection(("127.0.0.1", port))))
        return listener

    def _tell_of_name(self, sender: str, name: str) -> None:
        if any(each.address == sender and not each.is_operand for each in self.pods()):
            self._copy(f"kubeproof: the pod looked up {name!a}, which has no address in this cluster\n".encode())

    def _copy(self, line: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # The disk is full, or the environment has ended.
            self._log.write(line)
            if self._log.tell() > LONGEST_LOG_MIB << 20:
                self._log.close()
                self._on_error(ClusterError(f"the operator has logged more than {LONGEST_LOG_MIB} MiB"))
                threading.Thread(target=self._kill_all, daemon=True).start()

    def _kill_all(self) -> None:
        self._templates.clear()
        self.operands.scopes.clear()
        for pod in self.pods():
            pod.disconnect()
