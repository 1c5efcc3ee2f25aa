"""One real pod: its network, its files and the runs of its containers."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from kubeproof.api import Client, Object, dig, name_of, reference, uid_of
from kubeproof.errors import BadInput
from kubeproof.runtime import filesystem, invocation
from kubeproof.runtime.container import RunningContainer
from kubeproof.runtime.filesystem import Mount
from kubeproof.runtime.images import Image, Images
from kubeproof.runtime.logs import Log
from kubeproof.runtime.network import NAME_SERVER, Line, PodNetwork
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.volumes import PROJECTED, Volumes

_ISOLATED = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")
_UNATTENDED = ("--die-with-parent", "--new-session", "--clearenv")
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_NON_ROOT = 65532  # As in distroless images.


@dataclass(frozen=True)
class Machinery:
    """What all the real pods of an environment share."""

    client: Client
    bwrap: Path
    network: PodNetwork
    images: Images
    folder: Path
    services_for: Callable[[Object], list[Object]]
    """Those whose addresses a pod finds in its environment."""
    copy_output: Callable[[bytes], None]


class RealPod:
    def __init__(
        self,
        pod: Object,
        sources: Mapping[str, Source],
        loans: Mapping[str, Loan],
        shared: Machinery,
        retry: Callable[[], None],
    ) -> None:
        self.object = pod
        """As of the kubelet's last pass."""
        self.runs: dict[str, list[RunningContainer]] = {}
        """By the container's name, and then by its restart count."""
        self.may_restart = True
        self.problem: str | None = None
        """What it is waiting for, if anything."""
        self.folder = shared.folder / uid_of(pod)
        self.hosts_file = self.folder / "hosts"
        self.volumes = Volumes(shared.client, self.folder / "volumes", shared.folder / "claims")
        self._sources = sources
        self._loans = loans
        self._shared = shared
        self._retry = retry
        self._network: Line | None = None
        self.folder.mkdir(parents=True)
        self.hosts_file.touch()

    @property
    def address(self) -> str | None:
        return dig(self.object, "status", "podIP") if self._network else None

    @property
    def latest(self) -> dict[str, RunningContainer]:
        return {name: runs[-1] for name, runs in self.runs.copy().items()}

    def connect(self) -> None:
        if self._network is None and self.may_restart:
            search = f"{self.object['metadata']['namespace']}.svc.cluster.local svc.cluster.local cluster.local"
            (self.folder / "resolv.conf").write_text(f"search {search}\nnameserver {NAME_SERVER}\noptions ndots:5\n")
            self._network = self._shared.network.add_pod(uid_of(self.object), self.object["status"]["podIP"])

    def find(self, kind: str, name: str) -> Object | None:
        return self._shared.client.find(reference("v1", kind, name, self.object["metadata"]["namespace"]))

    def source_of(self, container: Object) -> Binary | Image:
        source = self._sources.get(container["name"], container["image"])
        return source if isinstance(source, Binary) else self._shared.images.get(source)

    def start(self, container: Object, restarts: int, node: Object) -> RunningContainer:
        """Once for each restart count, however often the status that tells of it must be written."""
        runs = self.runs.get(container["name"], [])
        if restarts < len(runs):
            return runs[restarts]
        pod, source, shared = self.object, self.source_of(container), self._shared
        variables = invocation.variables_of(pod, container, node, shared.services_for(pod), self.find)
        options = [*_ISOLATED, *_UNATTENDED, "--hostname", hostname_of(pod), *self._files(container, source, variables)]
        user, group = user_of(pod, container, source)
        options += ["--uid", str(user), "--gid", str(group)]
        if user == 0 or isinstance(source, Binary):  # A binary lacks the folders that its image prepares for its user.
            options += ["--cap-add", "CAP_DAC_OVERRIDE"]
        environment, loan = _inherited(pod, source) | variables, self._loans.get(container["name"])
        for name, value in (environment | (loan.variables(environment) if loan else {})).items():
            options += ["--setenv", name, value.partition("\0")[0]]
        if isinstance(source, Binary):
            words = invocation.command_of(container, {}, variables)
            command, digest = [str(source.path), *words[bool(container.get("command")) :]], source.digest()
        elif command := invocation.command_of(container, source.config, variables):
            digest = source.digest
        else:
            raise BadInput("neither the container nor its image names a command")
        shared.copy_output(f"--- Pod {name_of(pod)}, container {container['name']}, restart {restarts}\n".encode())
        log = Log(self.folder / f"{container['name']}.{restarts}.log", shared.copy_output)
        run = RunningContainer(
            shared.network, pod, container, (shared.bwrap, options, ["--", *command]), log, self._retry
        )
        run.image_id = f"{container['image'].partition('@')[0]}@{digest or 'unknown'}"
        self.runs[container["name"]] = [*runs, run]
        return run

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
        if self._network:
            self._network.close()
            self._network = None

    def remove(self) -> None:
        self.disconnect()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _files(self, container: Object, source: Binary | Image, variables: dict[str, str]) -> list[str]:
        mounts = [Mount(self.folder / name, f"/etc/{name}", False) for name in ("hosts", "resolv.conf")]
        if loan := self._loans.get(container["name"]):
            mounts.append(Mount(loan.folder, loan.target, False))
        volumes = {each["name"]: each for each in self.object["spec"].get("volumes", [])}
        for each in container.get("volumeMounts", []):
            volume = volumes[each["name"]]
            folder = self.volumes.folder_of(self.object, volume)
            part = each.get("subPath") or invocation.expand(each.get("subPathExpr", ""), variables)
            if not (path := (folder / part).resolve()).is_relative_to(folder.resolve()):
                raise BadInput(f"the subPath {part} leads out of the volume {each['name']}")
            if not path.exists():
                path.mkdir(parents=True)
            is_projected = any(kind in volume for kind in PROJECTED)
            mounts.append(Mount(path, each["mountPath"], each.get("readOnly", False) or is_projected))
        is_read_only = dig(container, "securityContext", "readOnlyRootFilesystem", default=False)
        if isinstance(source, Binary):
            workdir = container.get("workingDir") or str(source.folder)
            return filesystem.of_machine(source, mounts, workdir, is_read_only=is_read_only)
        workdir = container.get("workingDir") or source.config.get("WorkingDir") or "/"
        return filesystem.of_image(source.root, mounts, workdir, is_read_only=is_read_only)


def hostname_of(pod: Object) -> str:
    return str(pod["spec"].get("hostname") or name_of(pod)[:63].rstrip("-."))


def user_of(pod: Object, container: Object, source: Binary | Image) -> tuple[int, int]:
    """The user and the group. Raises what a kubelet would refuse."""
    security = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    must_not_be_root = security.get("runAsNonRoot")
    if isinstance(source, Binary):
        user, group = str(_NON_ROOT if must_not_be_root else 0), ""
    else:
        user, _, group = (source.config.get("User") or "0").partition(":")
    user, group = str(security.get("runAsUser", user)), str(security.get("runAsGroup", group))
    if must_not_be_root and user == "0":
        raise BadInput("container has runAsNonRoot and image will run as root")
    if must_not_be_root and not user.isdecimal():
        raise BadInput(f"container has runAsNonRoot and image has non-numeric user ({user}), cannot verify it")
    account = _entry(source, "/etc/passwd", user)
    if not (user.isdecimal() or account):
        raise BadInput(f"the image has no user {user}")
    group = (_entry(source, "/etc/group", group) or ["", "", group])[2] if group else account[3] if account else "0"
    if not group.isdecimal():
        raise BadInput(f"the image has no group {group}")
    return int(account[2] if account else user), int(group)


def _entry(source: Binary | Image, table: str, name_or_number: str) -> list[str] | None:
    if isinstance(source, Binary):
        return None
    file = source.root / filesystem.resolved(source.root, table).relative_to("/")
    rows = (line.split(":") for line in file.read_text(errors="replace").splitlines()) if file.is_file() else ()
    return next((row for row in rows if len(row) > 3 and name_or_number in (row[0], row[2])), None)


def _inherited(pod: Object, source: Binary | Image) -> dict[str, str]:
    """Of this machine's variables a binary gets only PATH, so that no credentials reach it."""
    usual = {"PATH": _USUAL_PATH, "HOME": "/", "HOSTNAME": hostname_of(pod)}
    if isinstance(source, Binary):
        return usual | {"PATH": os.environ.get("PATH", _USUAL_PATH)}
    return usual | dict(each.partition("=")[::2] for each in source.config.get("Env") or [])
