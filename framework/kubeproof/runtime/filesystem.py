"""What a container sees of the file system, as options for bubblewrap."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kubeproof.errors import BadInput
from kubeproof.runtime import credentials
from kubeproof.runtime.sources import Binary

# /run holds the sockets of this machine's daemons, and programs expect a /tmp of their own.
_NOT_MIRRORED = tuple(map(Path, ("/dev", "/proc", "/run", "/sys", "/tmp")))
_MOST_LINKS = 40
_RUN_FOLDER = "kubeproof-run-"


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    is_read_only: bool
    is_folder: bool = True


def of_image(
    layers: Sequence[Path], mounts: Sequence[Mount], workdir: str, volumes: Iterable[str], *, is_read_only: bool
) -> list[str]:
    """The image lies under a layer in memory, so that no container changes the cache. Its `volumes` stay writable."""
    root = layers[0]
    options = [*_overlay(layers, Path("/")), *_kernel(), "--dir", str(resolved(root, workdir))]
    for volume in sorted({resolved(root, each) for each in volumes if is_read_only} - {Path("/")}):
        options += _overlay([each for each in layers if (each / volume.relative_to("/")).is_dir()], volume)
    return [*options, *_bound(_resolved_mounts(root, mounts)), *_finish(workdir, is_read_only=is_read_only)]


def _overlay(layers: Sequence[Path], place: Path) -> list[str]:
    sources = [part for each in layers for part in ("--overlay-src", str(each / place.relative_to("/")))]
    return [*sources, "--tmp-overlay" if sources else "--tmpfs", str(place)]


def over_program(root: Path, binary: Path, program: str, workdir: str, variables: Mapping[str, str]) -> Mount:
    """The binary, in the place of that program of the image."""
    folders = [workdir] if "/" in program else variables["PATH"].split(":")
    places = [str(PurePosixPath(each, program)) for each in folders]
    found = (each for each in places if (root / resolved(root, each).relative_to("/")).is_file())
    return Mount(binary, next(found, places[0]), True, is_folder=False)


def of_machine(binary: Binary, mounts: Sequence[Mount], workdir: str, *, is_read_only: bool) -> list[str]:
    targets, start = _resolved_mounts(Path("/"), mounts), resolved(Path("/"), workdir)
    missing = [target for target, each in targets if not (target.is_dir() if each.is_folder else target.is_file())]
    missing += [] if start.is_dir() else [start]
    view = _View(binary, missing)
    options = [*_mirrored(Path("/"), missing, view.is_private), *_kernel(), "--dir", "/run"]
    options += ["--perms", "1777", "--dir", "/tmp", *view.options(targets)]
    options += ["--dir", str(start)] if start in missing or not view.shows(start) else []
    options += [part for path in view.read_only for part in ("--remount-ro", str(path))]
    return [*options, *_finish(workdir, is_read_only=is_read_only)]


class _View:
    """What lies over the mirror of this machine: volumes, covers for credentials, and the program's own files."""

    def __init__(self, binary: Binary, missing: Sequence[Path]) -> None:
        self.read_only: list[Path] = []
        """To be made so last, as a later mount may need a mount point in an earlier one."""
        self._missing = missing
        self._homes = credentials.homes()
        self._temporary = credentials.real(tempfile.gettempdir())
        python = [Path(each) for each in (sys.prefix, *sys.path) if Path(each).is_absolute() and Path(each).is_dir()]
        self._own = self._both_ways([binary.folder, *python, binary.path.parent, binary.path])
        self._tools = self._both_ways([Path(sys.base_prefix), *credentials.needed_to_run(binary.path)])
        private = [each for home in self._homes for each in _entries(home) if self.is_private(each)]
        # A dotfile manager keeps the real files elsewhere.
        linked = (credentials.real(each) for each in private if each.is_symlink())
        secret = {each for each in (*linked, *credentials.named_by_variables()) if credentials.exists(each)}
        self._secret = {each for each in secret if not self._is_too_wide(each)} - self._own - self._tools
        self._states = {Path("/"): "shown", **dict.fromkeys(_NOT_MIRRORED, "covered")}
        self._states |= {each: "private" for each in private if each.parent == Path("/")}

    def is_private(self, entry: Path) -> bool:
        is_of_a_run = entry.parent == self._temporary and entry.name.startswith(_RUN_FOLDER)
        return is_of_a_run or (entry.parent in self._homes and credentials.is_private(entry))

    def shows(self, path: Path) -> bool:
        return self._state_of(path) != "private"

    def options(self, targets: list[tuple[Path, Mount]]) -> Iterator[str]:
        volumes, sifted = dict(targets), {*self._homes, self._temporary} - {Path("/")}
        paths = {*volumes, *sifted, *self._secret, *self._own, *self._tools}
        for path in sorted(paths, key=lambda each: (len(each.parts), each)):
            state = self._state_of(path)
            if path in volumes:
                yield from ("--bind", str(volumes[path].source), str(path))
                self.read_only += [path] * volumes[path].is_read_only
                self._states[path] = "covered"
                continue
            is_tool = path in self._tools and (
                state == "private" or any(map(path.is_relative_to, sifted & self._homes))
            )
            is_needed = state != "shown" and (is_tool or path in self._own)
            if path in _NOT_MIRRORED or not (is_needed or state == "shown"):
                continue
            if path in sifted or path in self._secret:
                yield from self._hidden(path)
            elif is_needed:
                yield from ("--ro-bind-try", str(path), str(path))
                self._states[path] = "shown"

    def _hidden(self, path: Path) -> Iterator[str]:
        self._states[path] = "private"
        if not path.is_dir():
            yield from ("--ro-bind", os.devnull, str(path))
            return
        yield from ("--tmpfs", str(path))
        self.read_only.append(path)
        if path in self._homes or path in self._own:
            yield from _mirrored(path, self._missing, self.is_private)
            self._states |= {each: "private" if self.is_private(each) else "shown" for each in _entries(path)}

    def _state_of(self, path: Path) -> str:
        return next(self._states[each] for each in (path, *path.parents) if each in self._states)

    def _is_too_wide(self, path: Path) -> bool:
        return (len(path.parts) <= 2 and path.is_dir()) or any(home.is_relative_to(path) for home in self._homes)

    def _both_ways(self, paths: list[Path]) -> set[Path]:
        """Those that exist, as they are named and without links. The way to a home folder has none in either."""
        found = set()
        for path in (Path(os.path.normpath(each)) for each in paths if credentials.exists(each)):
            home = next((each for each in path.parents if credentials.real(each) in self._homes), None)
            found |= {credentials.real(path), credentials.real(home) / path.relative_to(home) if home else path}
        return found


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


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) and folder.is_dir() else []


def _mirrored(folder: Path, missing: Sequence[Path], is_private: Callable[[Path], bool]) -> Iterator[str]:
    """Read-only. A folder in which a mount point must be made is rebuilt from its entries."""
    for entry in _entries(folder):
        if entry in _NOT_MIRRORED or entry in missing or is_private(entry):
            continue
        if entry.is_symlink():
            yield from ("--symlink", str(entry.readlink()), str(entry))
        elif any(each.is_relative_to(entry) for each in missing):
            yield from ("--dir", str(entry), *(_mirrored(entry, missing, is_private) if entry.is_dir() else ()))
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
    return ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm", "--ro-bind-try", "/sys", "/sys"]


def _finish(workdir: str, *, is_read_only: bool) -> list[str]:
    return [*(["--remount-ro", "/"] if is_read_only else []), "--chdir", workdir]
