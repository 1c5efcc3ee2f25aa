"""The real pods of one environment. The simulated kubelet hands it those whose template it has adopted."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from kubeproof.api import Client, Object, dig, key_of, namespace_of, uid_of
from kubeproof.errors import ClusterError
from kubeproof.labels import RUNS_FOR_REAL
from kubeproof.nodes.pod_sync import PodMemory, PodSync, Surroundings
from kubeproof.runtime.images import Images
from kubeproof.runtime.lookups import Lookups
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.pod import Machinery, RealPod
from kubeproof.runtime.pod_sync import RealPodSync
from kubeproof.runtime.services import Services
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.support import refuse_unsupported
from kubeproof.system.processes import LONGEST_LOG_MIB


class Runtime:
    def __init__(
        self,
        client: Client,
        bwrap: Path,
        images: Images,
        folder: Path,
        log: Path,
        on_error: Callable[[Exception], None],
    ) -> None:
        self.images = images
        self.network = PodNetwork(bwrap, folder)
        self.services = Services(client, self.network, self.pods)
        self._on_error = on_error
        self._log = log.open("ab", buffering=0)
        linked_to = self.services.linked_to
        self._shared = Machinery(client, bwrap, self.network, images, folder / "pods", linked_to, self._copy)
        self._templates: dict[str, tuple[str, Mapping[str, Source], Mapping[str, Loan]]] = {}
        self._pods: dict[str, RealPod] = {}
        self._lookups: Lookups | None = None

    def launch(self, registry: Path, exits: ExitStack) -> None:
        """It comes up while the install is rendered."""
        exits.callback(self._log.close)
        self.network.launch(registry, lambda report: self._on_error(ClusterError(report)))
        exits.callback(self.network.close)
        exits.callback(lambda: self._lookups.stop() if self._lookups else None)
        exits.callback(self._kill_all)
        self.services.start()
        exits.callback(self.services.stop)

    def await_launch(self, seconds: float) -> None:
        self.network.await_launch(seconds)
        self._lookups = self._lookups or Lookups(self.network.listen_for_lookups(), self._copy)

    def adopt(self, template: Object, namespace: str, sources: Mapping[str, Source], loans: Mapping[str, Loan]) -> None:
        """Pods of this template are to run for real. `sources` replace the images of containers, by name."""
        spec = dig(template, "spec", default={})
        refuse_unsupported(template)
        for container in (*(spec.get("initContainers") or []), *(spec.get("containers") or [])):
            if not isinstance(source := sources.get(container.get("name"), container.get("image")), Binary | None):
                self.images.get(source)  # Now, while progress and errors still reach the user directly.
            # It takes nothing of a simulated node, and must find room there again however full the specs make it.
            if (resources := container.get("resources")) and "requests." not in str(template):
                resources["requests"] = (resources.get("requests") or {}) | {"cpu": "0", "memory": "0"}
        # A key that means nothing outside this run, so that no manifest can ask for a program of this machine's.
        self._templates[key := secrets.token_hex(4)] = namespace, sources, loans
        metadata = template["metadata"] = dig(template, "metadata", default={})
        metadata["annotations"] = dig(metadata, "annotations", default={}) | {RUNS_FOR_REAL: key}

    def pods(self) -> list[RealPod]:
        return list(self._pods.values())

    def pod(self, obj: Object) -> RealPod | None:
        return self._pods.get(uid_of(obj))

    def sync(self, pod: Object, memory: PodMemory, surroundings: Surroundings) -> PodSync | None:
        if (real := self.pod(pod)) is None:
            key = dig(pod, "metadata", "annotations", RUNS_FOR_REAL)
            namespace, sources, loans = self._templates.get(key, (None, {}, {}))
            if namespace != namespace_of(pod):
                return None
            real = self._pods[uid_of(pod)] = RealPod(pod, sources, loans, self._shared, surroundings.retry)
        return RealPodSync(pod, memory, surroundings, real, self.services.update)

    def forget_others(self, key: tuple[str | None, str], current: Object | None) -> None:
        for real in self.pods():
            if key_of(real.object) == key and uid_of(real.object) != dig(current, "metadata", "uid"):
                self._pods.pop(uid_of(real.object)).remove()
                self.services.update()

    def pod_named(self, namespace: str, name: str) -> RealPod | None:
        return next((each for each in self.pods() if key_of(each.object) == (namespace, name)), None)

    def _copy(self, line: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # The disk is full, or the environment has ended.
            self._log.write(line)
            if self._log.tell() > LONGEST_LOG_MIB << 20:
                self._log.close()
                self._on_error(ClusterError(f"the operator has logged more than {LONGEST_LOG_MIB} MiB"))
                threading.Thread(target=self._kill_all, daemon=True).start()

    def _kill_all(self) -> None:
        self._templates.clear()
        for pod in self.pods():
            pod.disconnect()
