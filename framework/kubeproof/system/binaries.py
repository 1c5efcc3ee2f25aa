"""Kubernetes' programs: from a folder that the user names, or fetched once from conda-forge."""

import asyncio
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from filelock import FileLock
from platformdirs import user_cache_path

from kubeproof.errors import BadInput, ClusterError
from kubeproof.system.console import say
from kubeproof.system.processes import run

if TYPE_CHECKING:
    from rattler import RepoDataRecord

Version: TypeAlias = tuple[int, ...]

# Only what `nox -s versions` has run is fetched. Oldest first.
TESTED_KUBERNETES = ("1.29.4", "1.30.3", "1.31.4", "1.32.2", "1.32.3", "1.33.4", "1.34.0", "1.34.3")
TESTED_ETCD = "3.4.16"
DEFAULT_KUBERNETES = TESTED_KUBERNETES[-1]
OLDEST_KUBERNETES = "1.29"
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
CHANNEL = "conda-forge"
FETCH_SECONDS = 900
_SOLVE_SECONDS = 120
_TOOL_PACKAGES = {"kind": "kubernetes-kind=0.31", "kubectl": "kubernetes-client=1.34", "helm": "kubernetes-helm=4"}
_TOOL_PACKAGES |= {"bwrap": "bubblewrap=0.11", "crane": "crane=0.21"}


def assets_folder(assets: str | None) -> Path | None:
    named = assets or os.environ.get("KUBEBUILDER_ASSETS")
    return Path(named).absolute() if named else None


def control_plane(version: str | None, assets: str | None, *, fetch: bool = True) -> Path | None:
    """The folder that holds the control plane's binaries; None if they would have to be fetched but may not be."""
    if folder := assets_folder(assets):
        if missing := [name for name in CONTROL_PLANE if not shutil.which(name, path=folder)]:
            named_by = "--assets" if assets else "KUBEBUILDER_ASSETS"
            raise BadInput(f"{folder} (from {named_by}) has no executable {', '.join(missing)}")
        return folder
    return _packages(control_plane_packages(version), fetch)


def control_plane_packages(version: str | None) -> list[str]:
    return [f"kubernetes-server={tested_version(version)}", f"etcd={TESTED_ETCD}"]


def tested_version(version: str | None) -> str:
    """The release to fetch for, say, 1.32 or 1.32.2."""
    version = version or DEFAULT_KUBERNETES
    if numbers(version) < numbers(OLDEST_KUBERNETES):
        raise BadInput(f"Kubernetes {version} is too old; the oldest supported version is {OLDEST_KUBERNETES}")
    if matching := [each for each in TESTED_KUBERNETES if f"{each}.".startswith(f"{version}.")]:
        return matching[-1]
    raise BadInput(
        f"kubeproof fetches only the versions of Kubernetes that it was tested with: {', '.join(TESTED_KUBERNETES)}. "
        f"For {version}, name a folder of its binaries with --assets, or use --cluster kind with --node-image"
    )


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
    prefix = cache_folder() / specs[0].replace("=", "-")
    complete = prefix / "complete"
    if not os.access(complete, os.F_OK):
        if not fetch:
            return None
        require_writable_cache()
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with FileLock(cache_folder() / "fetch.lock"):
                if not complete.exists():
                    say(f"fetching {' and '.join(specs)} from conda-forge into {prefix}, once")
                    shutil.rmtree(prefix, ignore_errors=True)
                    asyncio.run(asyncio.wait_for(_install(specs, prefix), FETCH_SECONDS))
                    complete.touch()
        except Exception as error:  # The library's errors share no base class.
            cause = f"it did not end within {FETCH_SECONDS} s" if isinstance(error, TimeoutError) else str(error)
            raise ClusterError(
                f"cannot fetch {specs[0]} from conda-forge: {cause.strip()}\n"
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
