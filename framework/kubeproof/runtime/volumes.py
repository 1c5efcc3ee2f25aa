"""A real pod's volumes, as folders that follow their Secrets and ConfigMaps."""

import base64
import itertools
import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from kubeproof.api import Client, Object, dig, name_of, uid_of
from kubeproof.runtime.invocation import Find, downward

Files: TypeAlias = dict[str, tuple[bytes, int]]
"""By path: the content and the mode."""
WRITABLE = ("emptyDir", "persistentVolumeClaim", "ephemeral")
PROJECTED = ("configMap", "secret", "downwardAPI", "projected")
_CURRENT = "..data"
_RENEW_AT = 0.8  # Of a token's life.


class Volumes:
    def __init__(self, client: Client, folder: Path, claims: Path) -> None:
        self._client = client
        self._folder = folder
        self._claims = claims
        self._written: dict[str, Files] = {}
        self._tokens: dict[tuple[str, str], tuple[bytes, float]] = {}
        self._versions = itertools.count()

    def folder_of(self, pod: Object, volume: Object) -> Path:
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            return self._claims / str(pod["metadata"]["namespace"]) / str(claim)
        return self._folder / str(volume["name"])

    def refresh(self, pod: Object, node: Object, find: Find) -> float:
        """Returns the seconds until a token must be renewed."""
        for volume in pod["spec"].get("volumes", []):
            (folder := self.folder_of(pod, volume)).mkdir(parents=True, exist_ok=True)
            if kind := next((kind for kind in PROJECTED if kind in volume), None):
                try:
                    files = dict(self._files(pod, node, find, volume, kind))
                except LookupError:  # As with a real kubelet, the files outlast their source.
                    continue
                if files != self._written.get(volume["name"]):
                    self._write(folder, files)
                    self._written[volume["name"]] = files
        return min((due - time.monotonic() for _, due in self._tokens.values()), default=math.inf)

    def _files(
        self, pod: Object, node: Object, find: Find, volume: Object, kind: str
    ) -> Iterator[tuple[str, tuple[bytes, int]]]:
        usual = volume[kind].get("defaultMode", 0o644)
        for source in volume[kind].get("sources", []) if kind == "projected" else [volume]:
            if token := source.get("serviceAccountToken"):
                yield token["path"], (self._token(pod, volume["name"], token), usual)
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

    def _write(self, folder: Path, files: Files) -> None:
        """All at once, by the links that a kubelet uses, which programs that watch their files rely on."""
        version, current = folder / f"..{next(self._versions)}", folder / _CURRENT
        version.mkdir()
        for path, (content, mode) in files.items():
            (version / path).parent.mkdir(parents=True, exist_ok=True)
            (version / path).write_bytes(content)
            (version / path).chmod(mode | 0o400)
        earlier = folder / current.readlink() if current.is_symlink() else None
        (link := folder / f"{_CURRENT}_tmp").symlink_to(version.name)
        link.replace(current)
        names = {entry.name for entry in version.iterdir()}
        for entry in folder.iterdir():
            if entry.is_symlink() and entry != current and entry.name not in names:
                entry.unlink()
        for name in names - {entry.name for entry in folder.iterdir()}:
            (folder / name).symlink_to(Path(_CURRENT, name))
        if earlier:
            shutil.rmtree(earlier)


def _contents(obj: Object | None) -> dict[str, bytes]:
    is_secret = dig(obj, "kind") == "Secret"
    encoded = dig(obj, "data" if is_secret else "binaryData", default={})
    texts = {} if is_secret else dig(obj, "data", default={})
    return {key: base64.b64decode(value) for key, value in encoded.items()} | {k: v.encode() for k, v in texts.items()}
