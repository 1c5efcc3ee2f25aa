"""One real pod: its network, its files and the runs of its containers."""

import contextlib
import marshal
import os
import shutil
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.api import Client, Object, dig, name_of, reference, uid_of
from kubeproof.errors import BadInput
from kubeproof.runtime import filesystem, identity, invocation, resolver
from kubeproof.runtime.command import Command, User
from kubeproof.runtime.container import RunningContainer
from kubeproof.runtime.filesystem import Mount
from kubeproof.runtime.images import Image, Images
from kubeproof.runtime.logs import Log
from kubeproof.runtime.names import full_name_of, hostname_of
from kubeproof.runtime.network import Line, PodNetwork
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.users import MOST_IDS
from kubeproof.runtime.volumes import SharedFiles, Volumes
from kubeproof.system.sockets import shut

_ISOLATED = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")
_UNATTENDED = ("--die-with-parent", "--new-session", "--clearenv")
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Machinery:
    """What all the real pods of an environment share."""

    client: Client
    bwrap: Path
    network: PodNetwork
    images: Images
    files: SharedFiles
    folder: Path
    services_for: Callable[[Object], list[Object]]
    """Those whose addresses a pod finds in its environment."""
    outside: Mapping[str, str]
    """The addresses of the names that the install's pods may reach."""
    copy_output: Callable[[bytes], None]
    pass_to_api_server: Callable[[str], socket.socket]
    """Given a pod's uid, it listens for that pod's requests, which then go around the proxy."""


@dataclass(frozen=True)
class Origin:
    source_of: Callable[[Object], Source]
    """Given a container."""
    loans: Mapping[str, Loan] = field(default_factory=dict)
    is_operand: bool = False


class RealPod:
    def __init__(self, pod: Object, origin: Origin, shared: Machinery, retry: Callable[[], None]) -> None:
        self.object = pod
        """As of the kubelet's last pass."""
        self.is_operand = origin.is_operand
        self.why_one_user = shared.network.why_one_user
        self.runs: dict[str, list[RunningContainer]] = {}
        """By the container's name, and then by its restart count."""
        self.may_restart = True
        self.problem: str | None = None
        """What it is waiting for, if anything."""
        self.folder = shared.folder / uid_of(pod)
        self._has_many_users = origin.is_operand and not self.why_one_user
        self.volumes = Volumes(shared.client, shared.files, uid_of(pod), has_many_users=self._has_many_users)
        self._origin = origin
        self._shared = shared
        self._retry = retry
        self._network: Line | None = None
        self._api_server: socket.socket | None = None
        self.folder.mkdir(parents=True)

    @property
    def address(self) -> str | None:
        return dig(self.object, "status", "podIP") if self._network else None

    @property
    def latest(self) -> dict[str, RunningContainer]:
        return {name: runs[-1] for name, runs in self.runs.copy().items()}

    def connect(self) -> None:
        if self._network is None and self.may_restart:
            pod, shared = self.object, self._shared
            for name, text in resolver.files_of(pod, {} if self.is_operand else shared.outside).items():
                (self.folder / name).write_text(text)
                (self.folder / name).chmod(0o644)
            self._network = shared.network.add_pod(uid_of(pod), pod["status"]["podIP"])
            self._api_server = shared.pass_to_api_server(uid_of(pod)) if self.is_operand else None

    def find(self, kind: str, name: str) -> Object | None:
        return self._shared.client.find(reference("v1", kind, name, self.object["metadata"]["namespace"]))

    def is_pulled(self, container: Object) -> bool:
        """If not yet, it asks for another pass when that has changed. Raises what went wrong."""
        source = self._origin.source_of(container)
        wanted = source.over if isinstance(source, Binary) else source
        return wanted is None or self._shared.images.request(wanted, self._retry)

    def start(self, container: Object, restarts: int, node: Object) -> RunningContainer:
        """Once for each restart count, however often the status that tells of it must be written."""
        pod, shared, name = self.object, self._shared, container["name"]
        if restarts < len(runs := self.runs.get(name, [])):
            return runs[restarts]
        source = self._origin.source_of(container)
        binary, pulled = (source, source.over) if isinstance(source, Binary) else (None, source)
        image = shared.images.get(pulled) if pulled else None
        user = identity.user_of(pod, container, image)
        variables = invocation.variables_of(pod, container, node, shared.services_for(pod), self.find)
        environment, loan = _inherited(pod, image, user) | variables, self._origin.loans.get(name)
        environment = environment | (loan.variables(environment) if loan else {})
        environment = {key: value.partition("\0")[0] for key, value in environment.items()}
        words = invocation.command_of(container, image.config if image else {}, variables)
        if binary and not image:
            words = [str(binary.path), *words[bool(container.get("command")) :]]
        if not words:
            raise BadInput("neither the container nor its image names a command")
        usual = image.config.get("WorkingDir") if image else binary and str(binary.folder)
        workdir, mounts = container.get("workingDir") or usual or "/", self._mounts(container, variables, user)
        is_read_only = dig(container, "securityContext", "readOnlyRootFilesystem", default=False)
        if image:
            mounts += (
                [filesystem.over_program(image.root, binary.path, words[0], workdir, environment)] if binary else []
            )
            layers = [image.root, *([shared.files.owners_of(image)] if self._has_many_users else [])]
            files = filesystem.of_image(
                layers, mounts, workdir, image.config.get("Volumes") or (), is_read_only=is_read_only
            )
        else:
            assert binary
            files = filesystem.of_machine(binary, mounts, workdir, is_read_only=is_read_only)
        options = [*self._isolation(container, user, has_image=bool(image)), *files]
        options += [part for pair in environment.items() for part in ("--setenv", *pair)]
        command = Command(shared.bwrap, words, options, user if self._has_many_users else None)
        settings = self.folder / f"{name}.settings"
        settings.write_bytes(marshal.dumps((environment, workdir, command.user and tuple(command.user))))
        copy = (lambda line: None) if self.is_operand else shared.copy_output
        copy(f"--- Pod {name_of(pod)}, container {name}, restart {restarts}\n".encode())
        log = Log(self.folder / f"{name}.{restarts}.log", copy)
        run = RunningContainer(shared.network, pod, container, command, settings, log, self._retry)
        run.stop_signal = _stop_signal(container, image)
        digest = binary.digest() if binary else image and image.digest
        run.image_id = f"{container['image'].partition('@')[0]}@{digest or 'unknown'}"
        self.runs[name] = [*runs, run]
        return run

    def running(self, container: str) -> RunningContainer:
        if (run := self.latest.get(container)) is None or run.ended.is_set():
            raise BadInput(f'container not found ("{container}")')
        return run

    def open_port(self, port: int) -> socket.socket:
        """On its own loopback."""
        return self._shared.network.connect("127.0.0.1", port, 10, uid_of(self.object))

    def log(self, container: str, query: Mapping[str, str]) -> Iterator[bytes]:
        """As a kubelet serves it. While a container waits for its restart, its last run is the previous one too."""
        runs = self.runs.get(container, [])
        runs = [each for each in runs if each.ended.is_set()] if query.get("previous") == "true" else runs
        if not runs:
            raise BadInput(f'container "{container}" in pod "{name_of(self.object)}" has no such log yet')
        if refused := query.keys() - {"previous", "follow", "tailLines", "stream"}:
            raise BadInput(f"kubeproof's kubelet does not support {', '.join(sorted(refused))} for a log")
        tail = int(query["tailLines"]) if "tailLines" in query else None
        return runs[-1].log.read(tail=tail, follow=query.get("follow") == "true")

    def kill(self) -> None:
        """Returns once its containers are gone."""
        running = self.latest.values()
        for each in running:
            each.kill()
        for each in running:
            each.ended.wait(10)

    def disconnect(self) -> None:
        self.may_restart = False
        self.kill()
        (network, self._network), (api_server, self._api_server) = (self._network, None), (self._api_server, None)
        if api_server:
            shut(api_server)
        if network:
            network.close()

    def remove(self) -> None:
        self.disconnect()
        self.volumes.remove()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _isolation(self, container: Object, user: User, *, has_image: bool) -> list[str]:
        pod = self.object
        hostname = full_name_of(pod) if pod["spec"].get("setHostnameAsFQDN") else hostname_of(pod)
        options = [*_ISOLATED, *_UNATTENDED, "--hostname", hostname, *(["--as-pid-1"] if self.is_operand else [])]
        if not self._has_many_users:
            options += ["--uid", str(user.uid), "--gid", str(user.gid)]
            capabilities = ["DAC_OVERRIDE"] if user.uid == 0 else []
        elif (largest := max(user.uid, *user.groups)) >= MOST_IDS:
            raise BadInput(f"kubeproof cannot run a container with the id {largest}, as it has only {MOST_IDS} ids")
        else:
            capabilities = identity.capabilities_of(container, user)
        capabilities += [] if has_image else ["DAC_OVERRIDE"]  # It lacks the folders that an image has for its user.
        return [*options, *(part for each in capabilities for part in ("--cap-add", f"CAP_{each}"))]

    def _mounts(self, container: Object, variables: dict[str, str], user: User) -> list[Mount]:
        mounts = [Mount(self.folder / name, f"/etc/{name}", False, is_folder=False) for name in resolver.FILES]
        if loan := self._origin.loans.get(container["name"]):
            mounts.append(Mount(loan.folder, loan.target, False))
        for each in container.get("volumeMounts", []):
            part = each.get("subPath") or invocation.expand(each.get("subPathExpr", ""), variables)
            mounts.append(self.volumes.mount_of(self.object, each, part, user))
        return mounts


def _inherited(pod: Object, image: Image | None, user: User) -> dict[str, str]:
    """Of this machine's variables a binary gets only PATH, so that no credentials reach it."""
    usual = {"PATH": _USUAL_PATH, "HOME": identity.home_of(image, user), "HOSTNAME": hostname_of(pod)}
    if image is None:
        return usual | {"PATH": os.environ.get("PATH", _USUAL_PATH)}
    return usual | dict(each.partition("=")[::2] for each in image.config.get("Env") or [])


def _stop_signal(container: Object, image: Image | None) -> int:
    name = str(dig(container, "lifecycle", "stopSignal") or (image and image.config.get("StopSignal")))
    with contextlib.suppress(KeyError):
        return int(name) if name.isdecimal() else signal.Signals[f"SIG{name.upper().removeprefix('SIG')}"]
    return signal.SIGTERM
