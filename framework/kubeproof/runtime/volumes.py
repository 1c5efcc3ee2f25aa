"""A real pod's volumes, as folders that follow their Secrets and ConfigMaps."""

import base64
import contextlib
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from kubeproof.api import Cache, Client, Event, Object, dig, name_of, uid_of
from kubeproof.errors import BadInput
from kubeproof.runtime import storage
from kubeproof.runtime.command import User
from kubeproof.runtime.filesystem import Mount
from kubeproof.runtime.images import Image
from kubeproof.runtime.invocation import Find, downward
from kubeproof.runtime.network import PodNetwork
from kubeproof.runtime.users import MOST_IDS

WRITABLE = ("emptyDir", "persistentVolumeClaim", "ephemeral")
PROJECTED = ("configMap", "secret", "downwardAPI", "projected")
_ANYONE = 0o7777
_RENEW_AT = 0.8  # Of a token's life.


class SharedFiles:
    """Those that outlast a pod."""

    def __init__(self, client: Client, network: PodNetwork) -> None:
        self.network = network
        self._client = client
        self._volumes: Cache | None = None
        self._images: set[str] = set()
        self._lock = threading.Lock()

    def of_claim(self, claim: Object) -> Path:
        """It lasts as long as the volume that the claim is bound to."""
        with self._lock:
            if self._volumes is None:
                self._volumes = Cache(self._client, "v1/PersistentVolume")
                self._volumes.listen(self._on_volume)
                self._volumes.start()
        return self.network.storage / "persistent" / str(claim["spec"]["volumeName"])

    def owners_of(self, image: Image) -> Path:
        """A layer to lay over it."""
        layer = self.network.storage / "owners" / image.root.parent.name
        with self._lock:
            if image.digest not in self._images:
                self.network.with_files(storage.restore_owners, image.root, image.owners, layer)
                self._images.add(image.digest)
        return layer

    def stop(self) -> None:
        if self._volumes:
            self._volumes.stop()

    def _on_volume(self, event: Event) -> None:
        if event.deleted:
            self.network.with_files(storage.remove, self.network.storage / "persistent" / name_of(event.object))


class Volumes:
    def __init__(self, client: Client, shared: SharedFiles, pod_uid: str, *, has_many_users: bool) -> None:
        self._client = client
        self._shared = shared
        self._call = shared.network.with_files
        self._folder = shared.network.storage / pod_uid
        self._has_many_users = has_many_users
        self._folders: dict[str, Path] = {}
        self._written: dict[str, storage.Files] = {}
        self._views: dict[Path, tuple[str, int]] = {}
        """Further copies of volumes, each with the bits of a mode that let its users read."""
        self._tokens: dict[tuple[str, str], tuple[bytes, float]] = {}

    def mount_of(self, pod: Object, mount: Object, part: str, user: User) -> Mount:
        """`part` is its subPath."""
        volume = next(each for each in pod["spec"]["volumes"] if each["name"] == mount["name"])
        folder = self._folders[mount["name"]]
        if mount["name"] in self._written and not self._has_many_users:
            folder = self._view_for(pod, mount["name"], user)
        if (found := self._call(storage.part_of, folder, part) if part else (folder, True)) is None:
            raise BadInput(f"the subPath {part} leads out of the volume {mount['name']}")
        is_read_only = mount.get("readOnly") or dig(volume, "persistentVolumeClaim", "readOnly")
        return Mount(found[0], mount["mountPath"], bool(is_read_only or volume.keys() & PROJECTED), found[1])

    def refresh(self, pod: Object, node: Object, find: Find) -> float:
        """Returns the seconds until a token must be renewed."""
        security = pod["spec"].get("securityContext", {})
        group = security.get("fsGroup") if self._has_many_users and security.get("fsGroup", 0) < MOST_IDS else None
        for volume in pod["spec"].get("volumes", []):
            name, folder = volume["name"], self._folder / volume["name"]
            if kind := next((kind for kind in PROJECTED if kind in volume), None):
                with contextlib.suppress(LookupError):  # As with a real kubelet, the files outlast their source.
                    self._project(name, folder, dict(self._files(pod, node, find, volume, kind)), group)
            elif name not in self._folders:
                claimed = dig(volume, "persistentVolumeClaim", "claimName")
                claim = find("PersistentVolumeClaim", claimed) if claimed else None
                folder = self._shared.of_claim(claim) if claim and claim["spec"].get("volumeName") else folder
                self._call(storage.prepare, folder, group, security.get("fsGroupChangePolicy") == "OnRootMismatch")
            self._folders.setdefault(name, folder)
        return min((due - time.monotonic() for _, due in self._tokens.values()), default=math.inf)

    def remove(self) -> None:
        with contextlib.suppress(OSError, EOFError):  # The agent has gone, and all volumes with it.
            self._call(storage.remove, self._folder)

    def _project(self, name: str, folder: Path, files: storage.Files, group: int | None) -> None:
        if files != self._written.get(name):
            self._written[name] = files
            self._call(storage.project, folder, files if self._has_many_users else _as_read_by(_ANYONE, files), group)
            for view, (volume, bits) in self._views.items():
                if volume == name:
                    self._call(storage.project, view, _as_read_by(bits, files), None)

    def _view_for(self, pod: Object, name: str, user: User) -> Path:
        """The files are root's. Here the container's one user owns them, so what it could not read has no rights."""
        bits = 0o044 if 0 in user.groups else 0o004
        is_open = user.uid == 0 or "fsGroup" in pod["spec"].get("securityContext", {})
        if is_open or all(mode & bits for _, mode in self._written[name].values()):
            return self._folders[name]
        if (view := self._folder / f"{name}.{bits:o}") not in self._views:
            self._call(storage.project, view, _as_read_by(bits, self._written[name]), None)
            self._views[view] = name, bits
        return view

    def _files(
        self, pod: Object, node: Object, find: Find, volume: Object, kind: str
    ) -> Iterator[tuple[str, tuple[bytes, int]]]:
        usual = volume[kind].get("defaultMode", 0o644)
        for source in volume[kind].get("sources", []) if kind == "projected" else [volume]:
            if token := source.get("serviceAccountToken"):
                yield token["path"], (self._token(pod, volume["name"], token), usual | 0o444 * _names_a_user(pod))
            for item in dig(source, "downwardAPI", "items", default=[]):
                yield item["path"], (downward(pod, None, node, item).encode(), item.get("mode", usual))
            if wanted := source.get("secret") or source.get("configMap"):
                found = find(
                    "Secret" if "secret" in source else "ConfigMap", wanted.get("secretName") or wanted["name"]
                )
                if found is None and not wanted.get("optional"):
                    raise LookupError
                data = _contents(found)
                for item in wanted.get("items") or [{"key": key, "path": key} for key in data]:
                    if item["key"] in data or not wanted.get("optional"):
                        yield item["path"], (data[item["key"]], item.get("mode", usual))

    def _token(self, pod: Object, volume: str, wanted: Object) -> bytes:
        key, seconds = (volume, wanted["path"]), wanted.get("expirationSeconds", 3600)
        if key not in self._tokens or self._tokens[key][1] <= time.monotonic():
            account, namespace = pod["spec"].get("serviceAccountName") or "default", pod["metadata"]["namespace"]
            bound = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid_of(pod)}
            audiences = [wanted["audience"]] if wanted.get("audience") else None
            spec = {"expirationSeconds": seconds, "boundObjectRef": bound, "audiences": audiences}
            path = self._client.resource("v1/ServiceAccount").path(namespace, account, "token")
            answer = self._client.call("POST", path, what=f"issue a token for {account}", body={"spec": spec})
            self._tokens[key] = answer["status"]["token"].encode(), time.monotonic() + seconds * _RENEW_AT
        return self._tokens[key][0]


def _as_read_by(bits: int, files: storage.Files) -> storage.Files:
    return {
        path: (content, mode | 0o400 if mode & bits or bits == _ANYONE else 0)
        for path, (content, mode) in files.items()
    }


def _names_a_user(pod: Object) -> bool:
    """A kubelet then gives the token to that user."""
    return any("runAsUser" in each.get("securityContext", {}) for each in (pod["spec"], *pod["spec"]["containers"]))


def _contents(obj: Object | None) -> dict[str, bytes]:
    is_secret = dig(obj, "kind") == "Secret"
    encoded = dig(obj, "data" if is_secret else "binaryData", default={})
    texts = {} if is_secret else dig(obj, "data", default={})
    return {key: base64.b64decode(value) for key, value in encoded.items()} | {k: v.encode() for k, v in texts.items()}
