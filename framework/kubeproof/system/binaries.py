"""Kubernetes' programs: from a folder that the user names, or fetched once."""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from filelock import FileLock
from platformdirs import user_cache_path

from kubeproof.errors import BadInput, ClusterError
from kubeproof.system import releases
from kubeproof.system.console import say
from kubeproof.system.downloads import without_secrets
from kubeproof.system.platform import ARCHITECTURE
from kubeproof.system.processes import run

if TYPE_CHECKING:
    from rattler import RepoDataRecord

Version: TypeAlias = tuple[int, ...]

# These come from conda-forge, and `nox -s versions` has run them. Oldest first.
TESTED_KUBERNETES = ("1.29.4", "1.30.3", "1.31.4", "1.32.2", "1.32.3", "1.33.4", "1.34.0", "1.34.3")
TESTED_ETCD = "3.4.16"
MAINTAINED_KUBERNETES = ("1.35", "1.36", "1.37")
DEFAULT_KUBERNETES = TESTED_KUBERNETES[-1]
OLDEST_KUBERNETES = "1.29"
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
CHANNEL = "conda-forge"
FETCH_SECONDS = 900
_SOLVE_SECONDS = 120
_TOOL_PACKAGES = {"kind": "kubernetes-kind=0.31", "kubectl": "kubernetes-client=1.34", "helm": "kubernetes-helm=4"}
_TOOL_PACKAGES |= {"bwrap": "bubblewrap=0.11", "crane": "crane=0.21"}


def assets_folder(assets: str | None, version: str | None = None) -> Path | None:
    """KUBEBUILDER_ASSETS is mostly set for envtest, whose folder has too little. It is then passed over."""
    if assets:
        return Path(assets).absolute()
    folder = Path(os.environ.get("KUBEBUILDER_ASSETS") or os.devnull).absolute()
    if not _missing_in(folder):
        with contextlib.suppress(ClusterError):
            found, wanted = program_version(folder / "kube-apiserver"), numbers(version) if version else ()
            return folder if found >= numbers(OLDEST_KUBERNETES) and found[: len(wanted)] == wanted else None
    return None


def control_plane(version: str | None, assets: str | None, *, fetch: bool = True) -> Path | None:
    """The folder that holds the control plane's binaries; None if they would have to be fetched but may not be."""
    if folder := assets_folder(assets, version):
        if missing := _missing_in(folder):
            raise BadInput(f"{folder} (from --assets) has no executable {', '.join(missing)}")
        return folder
    if packaged := packaged_version(version):
        return _packages(_control_plane_packages(packaged), fetch)
    if (release := _cached_release(version)) is None and not fetch:
        return None
    release = release or _release_for(version)
    what = f"Kubernetes {release} and etcd {releases.ETCD}"
    prefix, host = _release_folder(release), without_secrets(releases.host_of(releases.KUBERNETES_MIRROR))
    return _fetched_once(prefix, what, host, lambda: releases.fetch(release, prefix / "bin", FETCH_SECONDS))


def check_control_plane(version: str | None) -> str:
    """That it could be fetched. Returns which release, and from where."""
    if packaged := packaged_version(version):
        check_fetchable(_control_plane_packages(packaged))
        return f"Kubernetes {packaged} from conda-forge"
    require_writable_cache()
    releases.check(release := _release_for(version))
    return f"Kubernetes {release} from {without_secrets(releases.host_of(releases.KUBERNETES_MIRROR))}"


def packaged_version(version: str | None) -> str | None:
    """The release to take from conda-forge for, say, 1.32 or 1.32.2. None if it must come from its project."""
    version = version or DEFAULT_KUBERNETES
    if numbers(version) < numbers(OLDEST_KUBERNETES):
        raise BadInput(f"Kubernetes {version} is too old; the oldest supported version is {OLDEST_KUBERNETES}")
    matching = [each for each in TESTED_KUBERNETES if f"{each}.".startswith(f"{version}.")]
    return matching[-1] if matching and not os.environ.get(releases.KUBERNETES_MIRROR) else None


def _control_plane_packages(version: str) -> list[str]:
    return [f"kubernetes-server={version}", f"etcd={TESTED_ETCD}"]


def _release_for(version: str | None) -> str:
    version = version or DEFAULT_KUBERNETES
    return version if version.count(".") == 2 else releases.newest_patch(version)


def _cached_release(version: str | None) -> str | None:
    """For a minor version, the newest that is there, so that later runs need no network."""
    version = version or DEFAULT_KUBERNETES
    folders = cache_folder().glob(
        f"{_release_folder(version if version.count('.') == 2 else f'{version}.*').name}/complete"
    )
    return max((each.parent.name.split("-")[1] for each in folders), key=numbers, default=None)


def _release_folder(version: str) -> Path:
    return cache_folder() / f"kubernetes-{version}-etcd-{releases.ETCD}-{ARCHITECTURE}"


def _missing_in(folder: Path) -> list[str]:
    return [name for name in CONTROL_PLANE if not shutil.which(name, path=folder)]


def program_version(program: Path) -> Version:
    """Of etcd, bubblewrap or a part of Kubernetes."""
    output = run([program, "--version"], seconds=60).decode(errors="replace")
    if found := re.search(r"\d+\.\d+\.\d+", output):
        return numbers(found[0])
    raise ClusterError(f"`{program} --version` names no version")


def scheduler(version: str | None, assets: str | None) -> Path:
    folder = control_plane(version, assets)
    assert folder
    return folder / "kube-scheduler"


def nearest_version(of_cluster: str) -> str | None:
    """What to fetch for a cluster of, say, v1.31.2, as no part may be newer than its server. None is the default."""
    minor = ".".join(of_cluster.removeprefix("v").split(".")[:2])
    return minor if numbers(minor) < numbers(DEFAULT_KUBERNETES)[:2] else None


def tool(name: str, assets: str | None) -> Path:
    """Such as kind, kubectl or helm: the user's own if there is one."""
    found = find_tool(name, assets) or packaged_tool(name, fetch=True)
    assert found
    return found


def packaged_tool(name: str, *, fetch: bool) -> Path | None:
    folder = _packages([_TOOL_PACKAGES[name]], fetch)
    return folder and folder / name


def find_tool(name: str, assets: str | None) -> Path | None:
    folders = [assets_folder(assets), os.environ.get("PATH"), _packages([_TOOL_PACKAGES[name]], fetch=False)]
    found = shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder))
    return Path(found).absolute() if found else None


def check_tool(name: str, assets: str | None) -> Path | None:
    """As `tool`, but it only makes sure that a missing one could be fetched."""
    if (found := find_tool(name, assets)) is None:
        check_fetchable([_TOOL_PACKAGES[name]])
    return found


def check_fetchable(specs: list[str]) -> None:
    """Asks the channel, and leaves the cache as it is."""
    require_writable_cache()
    try:
        with tempfile.TemporaryDirectory() as index:
            asyncio.run(asyncio.wait_for(_solve(specs, Path(index)), _SOLVE_SECONDS))
    except Exception as error:  # The library's errors share no base class.
        cause = str(error).strip() or f"it did not answer within {_SOLVE_SECONDS} s"
        raise ClusterError(
            f"cannot fetch {specs[0]} from conda-forge: {cause}\nName a folder of binaries with --assets."
        ) from None


def cache_folder() -> Path:
    return user_cache_path("kubeproof")


def require_writable_cache() -> None:
    cache = cache_folder()
    nearest = next(each for each in (cache, *cache.parents) if os.access(each, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ClusterError(f"{cache} cannot be written; set XDG_CACHE_HOME, or name binaries with --assets")


def _packages(specs: list[str], fetch: bool) -> Path | None:
    def install() -> None:
        try:
            asyncio.run(asyncio.wait_for(_install(specs, prefix), FETCH_SECONDS))
        except TimeoutError:
            raise ClusterError(f"it did not end within {FETCH_SECONDS} s") from None

    prefix = cache_folder() / specs[0].replace("=", "-")
    if not (fetch or os.access(prefix / "complete", os.F_OK)):
        return None
    return _fetched_once(prefix, " and ".join(specs), "conda-forge", install)


def _fetched_once(prefix: Path, what: str, source: str, fetch: Callable[[], None]) -> Path:
    """Nothing in the folder is used unless all of it has come."""
    if not os.access(complete := prefix / "complete", os.F_OK):
        require_writable_cache()
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with FileLock(cache_folder() / "fetch.lock"):
                if not complete.exists():
                    say(f"fetching {what} from {source} into {prefix}, once")
                    shutil.rmtree(prefix, ignore_errors=True)
                    try:
                        fetch()
                    except BaseException:
                        shutil.rmtree(prefix, ignore_errors=True)
                        raise
                    complete.touch()
        except Exception as error:  # The library's errors share no base class.
            raise ClusterError(
                f"cannot fetch {what} from {source}: {str(error).strip()}\n"
                "The next run tries again. To run without fetching, name a folder of binaries with --assets."
            ) from None
    return prefix / "bin"


async def _solve(specs: list[str], index: Path) -> list["RepoDataRecord"]:
    import rattler

    gateway = rattler.Gateway(cache_dir=index, show_progress=True)
    return await rattler.solve([CHANNEL], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())


async def _install(specs: list[str], prefix: Path) -> None:
    import rattler

    records = await _solve(specs, cache_folder() / "index")
    await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=True)


def numbers(version: str) -> Version:
    return tuple(int(part) for part in version.split("."))
