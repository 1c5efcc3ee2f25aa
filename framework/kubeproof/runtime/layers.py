"""Applying an image's layers to a folder, as the OCI specification says. No path or link leads out of the folder."""

import gzip
import hashlib
import os
import posixpath
import shutil
import sys
import tarfile
import zlib
from pathlib import Path
from typing import IO, TypeAlias, cast

from kubeproof.runtime.filesystem import resolved

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Owner: TypeAlias = tuple[int, int, int]
"""A user, a group and a mode."""
DAMAGED = (tarfile.TarError, EOFError, ValueError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


class Layers:
    def __init__(self, root: Path) -> None:
        self.owners: dict[Path, Owner] = {}
        """Of the files and folders. On disk all belong to this user, and anyone may read them."""
        self._root = root
        self._folders: dict[str, Path] = {}
        """Where those that entries name really are."""
        self._added: set[Path] = set()

    def apply(self, layer: IO[bytes], wanted_digest: str) -> None:
        """`wanted_digest` is that of the layer without its compression."""
        algorithm, _, wanted = wanted_digest.partition(":")
        content, self._added = _Hashed(_decompressed(layer), algorithm), set()
        with tarfile.open(fileobj=cast(IO[bytes], content), mode="r|") as entries:
            for entry in entries:
                self._apply(entry, entries)
        while content.read(1 << 20):
            pass
        if content.digest.hexdigest() != wanted:
            raise ValueError("a layer does not have the digest that the image gives for it")

    def _apply(self, entry: tarfile.TarInfo, entries: tarfile.TarFile) -> None:
        parent, name = _split(entry.name)
        if not name or f"{parent}/".startswith("/dev/") or entry.isdev():
            return
        folder = self._folder(parent)
        if name == _OPAQUE:
            self._remove_lower(list(folder.iterdir()))
        elif name.startswith(_WHITEOUT):
            if name.removeprefix(_WHITEOUT) not in ("", ".", ".."):
                self._remove_lower([folder / name.removeprefix(_WHITEOUT)])
        else:
            self._add(folder / name, entry, entries)

    def _add(self, path: Path, entry: tarfile.TarInfo, entries: tarfile.TarFile) -> None:
        if not (entry.isdir() and _is_folder(path)):
            self._remove(path)
        if entry.isdir():
            path.mkdir(exist_ok=True)
            path.chmod(0o755)
        elif entry.issym():
            path.symlink_to(entry.linkname)
            self._folders.clear()
        elif entry.islnk():
            parent, name = _split(entry.linkname)
            os.link(self._folder(parent) / name, path, follow_symlinks=False)
            self._folders.clear()  # It may be a link to a link.
        elif source := entries.extractfile(entry):
            with path.open("xb") as file:
                shutil.copyfileobj(source, file)
            path.chmod(0o755 if entry.mode & 0o111 else 0o644)
            os.utime(path, (entry.mtime, entry.mtime))  # Python's compiled modules go by it.
        if not path.is_symlink():
            self.owners[path] = entry.uid, entry.gid, entry.mode & 0o7777
        while path not in self._added and path != self._root:
            self._added.add(path)
            path = path.parent

    def _remove_lower(self, paths: list[Path]) -> None:
        """A whiteout does not hide what its own layer brings."""
        for path in paths:
            if path not in self._added:
                self._remove(path)
            elif _is_folder(path):
                self._remove_lower(list(path.iterdir()))

    def _remove(self, path: Path) -> None:
        if _is_folder(path):
            for each in list(path.iterdir()):
                self._remove(each)
            path.rmdir()
            self._folders.clear()
        elif os.path.lexists(path):
            if path.is_symlink():
                self._folders.clear()
            path.unlink()
        self.owners.pop(path, None)

    def _folder(self, name: str) -> Path:
        if name not in self._folders:
            folder = self._root / resolved(self._root, name).relative_to("/")
            for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
                missing.mkdir()
                missing.chmod(0o755)
            self._folders[name] = folder
        return self._folders[name]


class _Hashed:
    def __init__(self, source: IO[bytes], algorithm: str) -> None:
        self.digest = hashlib.new(algorithm)
        self._source = source

    def read(self, size: int) -> bytes:
        self.digest.update(content := self._source.read(size))
        return content


def _decompressed(layer: IO[bytes]) -> IO[bytes]:
    start = layer.read(4)
    layer.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=layer))
    return cast(IO[bytes], zstd.ZstdFile(layer)) if start == b"\x28\xb5\x2f\xfd" else layer


def _split(name: str) -> tuple[str, str]:
    return posixpath.split(posixpath.normpath(f"/{name.lstrip('/')}"))


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
