"""What the agent does with the files of volumes, which may belong to any of its ids.

They lie in memory, in a mount of the agent's own, so none outlasts it.
"""

import contextlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

Files: TypeAlias = dict[str, tuple[bytes, int]]
"""By path: the content and the mode."""
_CURRENT = "..data"
_LARGE_FILE = 2**20


def prepare(folder: Path, group: int | None, only_on_mismatch: bool) -> None:
    """A writable volume. `group` is the pod's fsGroup."""
    if not folder.exists():
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    is_done = only_on_mismatch and folder.stat().st_gid == group and folder.stat().st_mode & stat.S_ISGID
    if group is not None and not is_done:
        _give_to(group, folder, 0o660)


def project(folder: Path, files: Files, group: int | None) -> None:
    """All at once, by the links that a kubelet uses, which programs that watch their files rely on."""
    folder.mkdir(parents=True, exist_ok=True)
    version, current = Path(tempfile.mkdtemp(prefix="..", dir=folder)), folder / _CURRENT
    version.chmod(0o755)
    for path, (content, mode) in files.items():
        (version / path).parent.mkdir(parents=True, exist_ok=True)
        (version / path).write_bytes(content)
        (version / path).chmod(mode)
        if not mode:
            with contextlib.suppress(OSError):  # An owner that a container does not know stops its capabilities too.
                os.chown(version / path, 1, 1)
    if group is not None:
        _give_to(group, version, 0o440)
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


def part_of(folder: Path, part: str) -> tuple[Path, bool] | None:
    """A subPath, and whether it is a folder. None if it leads out of the volume."""
    if not (path := (folder / part).resolve()).is_relative_to(folder.resolve()):
        return None
    for missing in reversed([each for each in (path, *path.parents) if not each.exists()]):
        missing.mkdir()
        missing.chmod(folder.stat().st_mode)
    return path, path.is_dir()


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def entries_of(folder: Path) -> dict[int, bool]:
    """For each file and folder in it, by its inode, whether it is a folder. A tmpfs gives no inode out twice."""
    entries = {}
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(FileNotFoundError):
                entries[Path(parent, name).lstat().st_ino] = name in folders
    return entries


def restore_owners(root: Path, owners: Path, layer: Path) -> None:
    """Make a layer that gives an unpacked image its owners and modes back. A large file that all may read is spared."""
    wanted: dict[str, tuple[int, int, int]] = json.loads(owners.read_bytes())
    layer.mkdir(parents=True)
    root = root.resolve()
    for name, (uid, gid, mode) in sorted(wanted.items()):
        source = root / name
        if source.resolve() != source or not (source.is_dir() or source.is_file()):
            continue
        if source.is_file() and source.stat().st_size > _LARGE_FILE and mode & stat.S_IROTH:
            continue
        (copy := layer / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            copy.mkdir(exist_ok=True)
        else:
            shutil.copy2(source, copy)
        os.chown(copy, uid, gid)
        copy.chmod(mode)


def _give_to(group: int, folder: Path, rights: int) -> None:
    for path in _all_in(folder):
        mode = path.stat().st_mode
        os.chown(path, -1, group)
        path.chmod(mode | rights | (stat.S_ISGID | 0o110 if path.is_dir() else 0))


def _all_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield Path(parent)
        yield from (path for name in names if not (path := Path(parent, name)).is_symlink())
