"""Images, fetched by crane and kept unpacked in the cache under their digests."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock

from kubeproof.api import Object, dig
from kubeproof.errors import BadInput, ClusterError
from kubeproof.runtime.layers import DAMAGED, Layers
from kubeproof.runtime.users import MOST_IDS
from kubeproof.system import binaries
from kubeproof.system.console import say
from kubeproof.system.platform import ARCHITECTURE
from kubeproof.system.processes import last_lines, run

_PLATFORM = f"--platform=linux/{ARCHITECTURE}"
_PROGRESS_SECONDS = 5
_FETCH_SECONDS = 3600
_OWNERS = "owners.json"
_USUAL_MODES = (0o644, 0o755, 0o555, 0o444)


@dataclass(frozen=True)
class Image:
    digest: str
    root: Path
    config: Object
    """Its Entrypoint, Cmd, Env, User, WorkingDir, Volumes and StopSignal."""

    @property
    def owners(self) -> Path:
        """All in `root` belongs to this user. That file has the owner, group and mode of what should not, by path."""
        return self.root.with_name(_OWNERS)


class Images:
    def __init__(self, assets: str | None) -> None:
        self._assets = assets
        self._lock = threading.Lock()
        self._known: dict[str | Path, Future[Image]] = {}

    def get(self, source: str | Path) -> Image:
        """From a registry, or from an archive. The registry is asked once in each run, as a tag may have moved."""
        return self._fetching(source).result()

    def request(self, source: str | Path, on_done: Callable[[], None]) -> bool:
        """Whether `get` would return at once. Raises what it would."""
        if not (fetching := self._fetching(source)).done():
            fetching.add_done_callback(lambda _: on_done())
            return False
        return bool(fetching.result())

    def forget(self) -> None:
        with self._lock:
            self._known.clear()

    def _fetching(self, source: str | Path) -> Future[Image]:
        def fetch(result: Future[Image]) -> None:
            try:
                result.set_result(self._load(source) if isinstance(source, Path) else self._pull(source))
            except Exception as error:
                result.set_exception(error)

        with self._lock:
            if source not in self._known:
                self._known[source] = Future()
                threading.Thread(target=fetch, args=[self._known[source]], name="pull", daemon=True).start()
            return self._known[source]

    def _pull(self, name: str) -> Image:
        repository, _, digest = name.partition("@")
        try:
            digest = digest or run([self._crane, "digest", "--", name], seconds=120).decode().strip()
            pinned = f"{repository}@{digest}"
            with _locked(folder := _folder_of(digest)):
                if not folder.exists():
                    say(f"fetching the image {name} into {folder.parent}, once")
                    try:
                        self._download(name, pinned, archive := folder.with_suffix(".tar"))
                        _unpack(name, archive, folder)
                    finally:
                        archive.unlink(missing_ok=True)
        except ClusterError as error:
            raise ClusterError(f"cannot pull the image {name}: {_cause(error)}") from None
        return _cached(name, digest, folder)

    def _load(self, archive: Path) -> Image:
        config = _config_in(archive)
        digest = f"sha256:{hashlib.sha256(config).hexdigest()}"  # The image's id, which names its layers too.
        with _locked(folder := _folder_of(digest)):
            if not folder.exists():
                say(f"unpacking the image {archive} into {folder.parent}, once")
                _unpack(str(archive), archive, folder)
        return _cached(str(archive), digest, folder)

    def _download(self, name: str, pinned: str, files: Path) -> None:
        began, line = time.monotonic(), [str(self._crane), "pull", _PLATFORM, "--", pinned, str(files)]
        with tempfile.TemporaryFile() as errors:
            crane = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors)
            try:
                while crane.poll() is None and time.monotonic() < began + _FETCH_SECONDS:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        crane.wait(_PROGRESS_SECONDS)
                    if crane.returncode is None and files.exists():
                        say(f"{name}: {files.stat().st_size >> 20} MiB so far")
            finally:
                crane.kill()
            if crane.wait():
                errors.seek(0)
                raise ClusterError(f"crane could not pull {name}{last_lines(errors.read().decode(errors='replace'))}")

    @property
    def _crane(self) -> Path:
        return binaries.tool("crane", self._assets)


def _folder_of(digest: str) -> Path:
    if not re.fullmatch(r"sha\d+:[0-9a-f]+", digest):
        raise ClusterError(f"{digest!r} is not a digest")
    return binaries.cache_folder() / "images" / f"3-{digest.replace(':', '-')}"


def _unpack(name: str, archive: Path, folder: Path) -> None:
    config = _config_in(archive)
    shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
    (root := partial / "root").mkdir(parents=True)
    root.chmod(0o755)
    layers = Layers(root)
    try:
        with tarfile.open(archive, "r:") as packed:
            files = json.load(_member(packed, "manifest.json"))[0]["Layers"]
            for file, digest in zip(files, json.loads(config)["rootfs"]["diff_ids"], strict=True):
                layers.apply(_member(packed, file), digest)
    except (OSError, LookupError, *DAMAGED) as error:
        shutil.rmtree(partial)
        raise ClusterError(f"the image {name} cannot be unpacked: {error}") from None
    odd = {path: each for path, each in layers.owners.items() if each[:2] != (0, 0) or each[2] not in _USUAL_MODES}
    owners = {str(path.relative_to(root)): each for path, each in odd.items() if max(each[:2]) < MOST_IDS}
    (partial / _OWNERS).write_text(json.dumps(owners))
    (partial / "config.json").write_bytes(config)
    partial.rename(folder)


def _member(packed: tarfile.TarFile, name: str) -> IO[bytes]:
    return packed.extractfile(name) or io.BytesIO()


def _locked(folder: Path) -> contextlib.AbstractContextManager[object]:
    if folder.exists():
        return contextlib.nullcontext()
    binaries.require_writable_cache()
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_suffix(".lock"))


def _cached(name: str, digest: str, folder: Path) -> Image:
    config = json.loads((folder / "config.json").read_bytes())
    with contextlib.suppress(OSError):  # The cache may be read-only.
        os.utime(folder)  # So that whoever prunes it can tell what is in use.
    if (architecture := config.get("architecture") or ARCHITECTURE) != ARCHITECTURE:
        raise BadInput(f"the image {name} is built for {architecture}, and this machine is {ARCHITECTURE}")
    return Image(digest, folder / "root", dig(config, "config", default={}))


def _config_in(archive: Path) -> bytes:
    advice = "make it with `docker save` or `crane pull`, and do not compress it"
    try:
        with tarfile.open(archive, "r:") as packed:
            images = json.load(_member(packed, "manifest.json"))
            if len(images) != 1:
                raise BadInput(f"{archive} holds {len(images)} images, and must hold one")
            return _member(packed, images[0]["Config"]).read()
    except OSError as error:
        raise BadInput(f"cannot read {archive}: {error.strerror}") from None
    except (tarfile.TarError, LookupError, TypeError, ValueError):
        raise BadInput(f"{archive} is not an image archive; {advice}") from None


def _cause(error: ClusterError) -> str:
    """The tool's last line, which follows those about its retries."""
    return str(error).splitlines()[-1].removeprefix("  | ").removeprefix("Error: ")
