"""What a container sees of the file system, as options for bubblewrap."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kubeproof.errors import BadInput
from kubeproof.runtime.sources import Binary

# /run holds the sockets of this machine's daemons, and programs expect a /tmp of their own.
_NOT_MIRRORED = tuple(map(Path, ("/dev", "/proc", "/run", "/sys", "/tmp")))
_MOST_LINKS = 40


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    is_read_only: bool


def of_image(root: Path, mounts: Sequence[Mount], workdir: str, *, is_read_only: bool) -> list[str]:
    """The image lies under a layer in memory, so that no container changes the cache."""
    options = ["--overlay-src", str(root), "--tmp-overlay", "/", *_kernel(), "--dir", str(resolved(root, workdir))]
    return [*options, *_bound(_resolved_mounts(root, mounts)), *_finish(workdir, is_read_only=is_read_only)]


def of_machine(binary: Binary, mounts: Sequence[Mount], workdir: str, *, is_read_only: bool) -> list[str]:
    targets, start = _resolved_mounts(Path("/"), mounts), resolved(Path("/"), workdir)
    missing = [
        target for target, each in targets if not (target.is_dir() if each.source.is_dir() else target.is_file())
    ]
    missing += [] if start.is_dir() else [start]
    options = [*_mirrored(Path("/"), missing), *_kernel(), "--dir", "/run", "--perms", "1777", "--dir", "/tmp"]
    options += [*_bound(targets), *(["--dir", str(start)] if start in missing else [])]
    covers = [*_NOT_MIRRORED, *(target for target, _ in targets)]
    python = [Path(each) for each in (sys.prefix, *sys.path) if Path(each).is_absolute() and Path(each).is_dir()]
    for path in dict.fromkeys((binary.folder, *python, binary.path.parent, binary.path, binary.path.resolve())):
        if path not in covers and any(map(path.is_relative_to, covers)):
            options += ["--ro-bind", str(path), str(path)]
    return [*options, *_finish(workdir, is_read_only=is_read_only)]


def resolved(root: Path, path: str) -> Path:
    """The path without links, as seen from inside `root`. bubblewrap would follow an absolute one out of it."""
    done, left, links = PurePosixPath("/"), [*PurePosixPath(path).parts], 0
    while left:
        part = left.pop(0)
        step = done.parent if part == ".." else done / part
        if (real := root / step.relative_to(step.anchor)).is_symlink():
            if (links := links + 1) > _MOST_LINKS:
                raise BadInput(f"the links on the way to {path} form a loop")
            left[:0] = PurePosixPath(real.readlink()).parts
        else:
            done = step
    return Path(done)


def _mirrored(folder: Path, missing: Sequence[Path]) -> Iterator[str]:
    """Read-only. A folder in which a mount point must be made is rebuilt from its entries."""
    for entry in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else ():
        if entry in _NOT_MIRRORED or entry in missing:
            continue
        if entry.is_symlink():
            yield from ("--symlink", str(entry.readlink()), str(entry))
        elif any(each.is_relative_to(entry) for each in missing):
            yield from ("--dir", str(entry), *(_mirrored(entry, missing) if entry.is_dir() else ()))
        elif entry.is_dir() or entry.is_file():
            yield from ("--ro-bind-try", str(entry), str(entry))


def _resolved_mounts(root: Path, mounts: Sequence[Mount]) -> list[tuple[Path, Mount]]:
    """Outer ones first."""
    return sorted(((resolved(root, each.target), each) for each in mounts), key=lambda pair: len(pair[0].parts))


def _bound(targets: list[tuple[Path, Mount]]) -> list[str]:
    """Made read-only last, as a later one may need a mount point in an earlier one."""
    options = [part for target, each in targets for part in ("--bind", str(each.source), str(target))]
    return options + [part for target, each in targets if each.is_read_only for part in ("--remount-ro", str(target))]


def _kernel() -> list[str]:
    return ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/sys", "/sys"]


def _finish(workdir: str, *, is_read_only: bool) -> list[str]:
    return [*(["--remount-ro", "/"] if is_read_only else []), "--chdir", workdir]
