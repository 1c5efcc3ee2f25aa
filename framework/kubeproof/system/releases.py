"""A control plane from the Kubernetes and etcd projects' own downloads, or from mirrors with their layout."""

import hashlib
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

from kubeproof.errors import ClusterError
from kubeproof.system.downloads import chunks_of, download, without_secrets
from kubeproof.system.platform import ARCHITECTURE

ETCD = "3.6.12"
KUBERNETES_MIRROR = "KUBEPROOF_KUBERNETES_MIRROR"
ETCD_MIRROR = "KUBEPROOF_ETCD_MIRROR"
_USUAL = {KUBERNETES_MIRROR: "https://dl.k8s.io", ETCD_MIRROR: "https://github.com/etcd-io/etcd/releases/download"}
_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_SMALL = 1 << 20


def host_of(variable: str) -> str:
    return (os.environ.get(variable) or _USUAL[variable]).rstrip("/")


def newest_patch(minor: str) -> str:
    answer = download(url := f"{host_of(KUBERNETES_MIRROR)}/release/stable-{minor}.txt", _SMALL).decode("latin-1")
    if not re.fullmatch(rf"v{re.escape(minor)}\.\d+", answer.strip()):
        raise ClusterError(f"{without_secrets(url)} names no release of Kubernetes {minor}")
    return answer.strip().removeprefix("v")


def check(version: str) -> None:
    """That all of it could be fetched."""
    _files_of(version)


def fetch(version: str, folder: Path, seconds: float) -> None:
    folder.mkdir(parents=True)
    for name, (url, checksum) in _files_of(version).items():
        digest = hashlib.sha256()
        with (folder / name).open("wb") as file:
            for chunk in chunks_of(url, seconds):
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != checksum:
            raise ClusterError(f"{without_secrets(url)} is damaged: it does not have the published SHA-256 checksum")
    with tarfile.open(folder / "etcd.tar.gz") as archive, (folder / "etcd").open("wb") as file:
        if (program := archive.extractfile(f"{_etcd_release()}/etcd")) is None:
            raise ClusterError("etcd's archive has no program")
        shutil.copyfileobj(program, file)
    (folder / "etcd.tar.gz").unlink()
    for each in folder.iterdir():
        each.chmod(0o755)


def _files_of(version: str) -> dict[str, tuple[str, str]]:
    """By name, the URL and the checksum."""
    if sys.platform != "linux":
        raise ClusterError("Kubernetes publishes its control plane only for Linux; run kubeproof in a container")
    programs = f"{host_of(KUBERNETES_MIRROR)}/release/v{version}/bin/linux/{ARCHITECTURE}"
    etcd, archive = f"{host_of(ETCD_MIRROR)}/v{ETCD}", f"{_etcd_release()}.tar.gz"
    files = {name: (f"{programs}/{name}", _checksum(f"{programs}/{name}.sha256", "")) for name in _PROGRAMS}
    return files | {"etcd.tar.gz": (f"{etcd}/{archive}", _checksum(f"{etcd}/SHA256SUMS", archive))}


def _checksum(url: str, name: str) -> str:
    beside = rf" [ *]{re.escape(name)}\s*$" if name else r"\b"
    if not (found := re.search(rf"^([0-9a-f]{{64}}){beside}", download(url, _SMALL).decode("latin-1"), re.MULTILINE)):
        raise ClusterError(f"{without_secrets(url)} has no checksum {name and f'of {name}'}".rstrip())
    return found[1]


def _etcd_release() -> str:
    return f"etcd-v{ETCD}-linux-{ARCHITECTURE}"
