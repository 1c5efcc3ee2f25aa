"""What an INSTALL of `kubeproof check` is: its step in a target file, and its operator's name."""

import contextlib
import hashlib
import os
import re
import shutil
import sys
import tarfile
import time
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_state_path

from kubeproof.api import Object, dig, name_of
from kubeproof.api.documents import KUSTOMIZATIONS, LARGEST_MIB, parse_documents, read_documents, read_file
from kubeproof.errors import BadInput, ClusterError, KubeproofError
from kubeproof.system.binaries import tool
from kubeproof.system.downloads import download, is_url, without_secrets
from kubeproof.targets import inference, olm
from kubeproof.targets.manifests import read_install

_GZIP = b"\x1f\x8b"
_KEPT_SECONDS = 7 * 24 * 3600
_PLAIN = {"config", "default", "deploy", "dist", "install", "installation", "manifests", "kustomization", "bundle"}
_PLAIN |= {"chart", "helm", "crd", "crds", "rbac", "manager"}


class Install:
    def __init__(self, given: str, *, is_saved: bool) -> None:
        """What can be read only once is copied, and so is what has a secret in its URL, unless the user saves that."""
        self.given = self.place = given
        if is_url(given) and not urlsplit(given).path.endswith(".tgz"):
            content = _download(given)
            self.is_chart = content.startswith(_GZIP)
        else:
            self.place = readable_again(given, is_saved=is_saved)
            self.is_chart = "://" in given or given.endswith(".tgz") or Path(given, "Chart.yaml").is_file()
        if is_url(given) and given != without_secrets(given) and not is_saved:
            self.place = _copy(_download(given), "chart.tgz" if self.is_chart else "install.yaml")
        path = Path(self.place)
        self.is_kustomization = not self.is_address and (
            path.name in KUSTOMIZATIONS or any((path / name).is_file() for name in KUSTOMIZATIONS)
        )
        if self.is_kustomization and path.is_file():
            self.place = str(path.parent)

    @property
    def is_address(self) -> bool:
        return "://" in self.place

    @property
    def is_target(self) -> bool:
        is_file = not (self.is_chart or self.is_address) and Path(self.place).is_file()
        documents = read_documents(Path(self.place), strict=False) if is_file else []
        return len(documents) == 1 and isinstance(documents[0], dict) and "implementation" in documents[0]

    @property
    def plain_name(self) -> str:
        """By its file or folder, without a version."""
        parts = Path(urlsplit(self.given).path if "://" in self.given else self.given).absolute().parts[::-1]
        names = (_as_name(part.partition(".")[0]) for part in parts)
        return next((name for name in names if name and name not in _PLAIN), "operator")

    def objects(self, assets: str | None) -> list[Object]:
        place = self.place if self.is_address else Path(self.place)
        return read_install(place, assets, tool, is_kustomization=self.is_kustomization) or []

    @property
    def release(self) -> str:
        """A chart's own name, as its manual would have it."""
        with contextlib.suppress(KubeproofError, tarfile.TarError, OSError):  # Helm will say what is wrong.
            return _as_name(self._chart_name()) or self.plain_name
        return self.plain_name

    def _chart_name(self) -> str:
        if self.is_address:
            return self.plain_name
        if Path(self.place).is_dir():
            content = read_file(Path(self.place, "Chart.yaml"))
        else:
            with tarfile.open(self.place) as archive:
                files = (archive.extractfile(x) for x in archive if re.fullmatch(r"[^/]+/Chart\.yaml", x.name))
                content = next((each.read() for each in files if each), b"")
        return next((str(dig(x, "name", default="")) for x in parse_documents(content, "Chart.yaml", strict=False)), "")


def operator_name(installs: list[Install], named: str | None, samples: list[Object], assets: str | None) -> str:
    """That of its workload, or else of its chart or bundle."""
    name = ""
    with contextlib.suppress(KubeproofError):  # The run will say what is wrong.
        objects = [obj for each in installs if not each.is_chart for obj in each.objects(assets)]
        if versions := [*filter(olm.is_service_version, objects)]:
            name = name_of(versions[0]).partition(".")[0]
        elif chart := next((each for each in installs if each.is_chart), None):
            name = named.rpartition("/")[2] if named else chart.release
        else:
            found = (
                [inference.named_operator(objects, named)]
                if named
                else inference.inferred_operator(objects, samples)[0]
            )
            name = _name_of_workloads([inference.Controller.of(each) for each in found])
    return _as_name(name) or installs[0].plain_name


def readable_again(given: str, *, is_saved: bool) -> str:
    """Standard input or a pipe is copied."""
    path = Path("/dev/stdin" if given == "-" else given)
    is_inherited = path == Path("/dev/stdin") or path.is_relative_to("/dev/fd")
    if not (is_inherited or path.is_fifo()):
        return given
    if is_saved:
        raise BadInput(f"a saved target cannot name {given}, which can be read only once; put it in a file")
    content = sys.stdin.buffer.read((LARGEST_MIB << 20) + 1) if path == Path("/dev/stdin") else read_file(path)
    if not content.strip():
        raise BadInput(f"nothing came from {'standard input' if given == '-' else given}")
    return _copy(content, "input.yaml")


def _download(url: str) -> bytes:
    try:
        return download(url, LARGEST_MIB << 20)
    except ClusterError as error:
        raise BadInput(str(error)) from None


def _copy(content: bytes, name: str) -> str:
    """Not among the reports, as it may hold secrets. It stays for a week, so that replay commands work."""
    (copies := user_state_path("kubeproof") / "inputs").mkdir(0o700, parents=True, exist_ok=True)
    for each in copies.iterdir():
        if each.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(each, ignore_errors=True)
    (folder := copies / hashlib.sha256(content).hexdigest()[:16]).mkdir(exist_ok=True)
    (partial := folder / f"{os.getpid()}.partial").write_bytes(content)
    return str(partial.replace(folder / name))


def _name_of_workloads(candidates: list[inference.Controller]) -> str:
    """Of several, what their names share. kubebuilder calls every operator controller-manager."""
    columns = zip(*(each.name.split("-") for each in candidates), strict=False)
    words = [each[0] for each in takewhile(lambda column: len({*column}) == 1, columns)]
    name = re.sub(r"(^|-)controller-manager$", "", "-".join(words))
    return name or re.sub(r"(^|-)system$|^default$", "", candidates[0].namespace)


def _as_name(text: str) -> str:
    return re.sub(r"-v?[0-9]+$", "", re.sub(r"[^a-z0-9]+", "-", text.lower())).strip("-")[:40].rstrip("-")
