"""A control plane from servers on loopback that are laid out as the projects' own downloads are."""

import gzip
import hashlib
import sys

import pytest

from kubeproof.errors import ClusterError
from kubeproof.system import binaries, releases
from kubeproof.system.platform import ARCHITECTURE
from tests.runtime.archives import packed
from tests.serving import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there are such downloads only for Linux")
SERVER = f"/release/v1.36.2/bin/linux/{ARCHITECTURE}/kube-apiserver"
ETCD = f"/v{releases.ETCD}/etcd-v{releases.ETCD}-linux-{ARCHITECTURE}.tar.gz"


def layout(version, content_of, architecture=ARCHITECTURE):
    files = {f"/release/stable-{version.rpartition('.')[0]}.txt": f"v{version}".encode()}
    for name in binaries.CONTROL_PLANE[1:]:
        files[path := f"/release/v{version}/bin/linux/{architecture}/{name}"] = content_of(name)
        files[f"{path}.sha256"] = hashlib.sha256(files[path]).hexdigest().encode()
    name = f"etcd-v{releases.ETCD}-linux-{architecture}"
    archive = gzip.compress(packed([(f"{name}/README.md", b""), (f"{name}/etcd", content_of("etcd"))]), 1)
    sums = f"{'0' * 64}  etcd-other.tar.gz\n{hashlib.sha256(archive).hexdigest()}  {name}.tar.gz\n"
    return files | {f"/v{releases.ETCD}/{name}.tar.gz": archive, f"/v{releases.ETCD}/SHA256SUMS": sums.encode()}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with serving(layout("1.36.2", str.encode)) as server:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
        monkeypatch.setenv(releases.KUBERNETES_MIRROR, server.url)
        monkeypatch.setenv(releases.ETCD_MIRROR, f"{server.url}/")
        yield server


def test_a_minor_version_is_its_newest_patch_and_is_fetched_once(mirror):
    folder = binaries.control_plane("1.36", None)
    assert {each.name: each.read_text() for each in folder.iterdir()} == {x: x for x in binaries.CONTROL_PLANE}
    mirror.asked.clear()
    assert binaries.control_plane("1.36", None) == binaries.control_plane("1.36.2", None) == folder
    assert (mirror.asked, binaries.control_plane("1.36.1", None, fetch=False)) == ([], None)


def test_arm_gets_its_own_programs(mirror, monkeypatch):
    mirror.files |= layout("1.36.2", lambda name: f"{name} for Arm".encode(), "arm64")
    for module in (binaries, releases):
        monkeypatch.setattr(module, "ARCHITECTURE", "arm64")
    assert {each.read_text().partition(" ")[2] for each in binaries.control_plane("1.36", None).iterdir()} == {
        "for Arm"
    }


@pytest.mark.parametrize("path", [SERVER, ETCD])
@pytest.mark.parametrize(("trouble", "said"), [("cut", "cut short"), ("changed", "is damaged"), ("absent", "404")])
def test_nothing_of_a_bad_download_is_used_and_the_next_run_mends_it(mirror, tmp_path, path, trouble, said):
    whole = mirror.files[path]
    mirror.files[path] = {"cut": whole, "changed": whole[:-1] + b"?", "absent": None}[trouble]
    mirror.cut = {path} if trouble == "cut" else set()
    with pytest.raises(ClusterError, match=said):
        binaries.control_plane("1.36", None)
    assert [each.name for each in tmp_path.rglob("*") if each.is_file() and each.suffix != ".lock"] == []
    mirror.files[path], mirror.cut = whole, set()
    assert (binaries.control_plane("1.36", None) / "kube-apiserver").read_text() == "kube-apiserver"


@pytest.mark.parametrize("path", [f"{SERVER}.sha256", f"/v{releases.ETCD}/SHA256SUMS", "/release/stable-1.36.txt"])
def test_a_page_in_the_place_of_a_checksum_or_a_version_is_refused(mirror, path):
    mirror.files[path] = b"<html>Please log in</html>"
    with pytest.raises(ClusterError, match=r"has no checksum|names no release"):
        binaries.control_plane("1.36", None)


def test_a_mirrors_password_is_not_shown(mirror, monkeypatch, capsys):
    monkeypatch.setenv(releases.KUBERNETES_MIRROR, mirror.url.replace("//", "//me:hunter2@"))
    with pytest.raises(ClusterError, match="404") as raised:
        binaries.control_plane("1.36.9", None)
    assert "hunter2" not in f"{raised.value}{capsys.readouterr()}"


def test_a_run_uses_what_a_mirror_serves(project):
    real = binaries.control_plane(None, None)
    scripts = layout(binaries.DEFAULT_KUBERNETES, lambda name: f'#!/bin/sh\nexec {real / name} "$@"\n'.encode())
    project.write("test_it.py", "def test_it(kube):\n    assert kube.list('ServiceAccount', namespace='default')")
    with serving(scripts) as server:
        project.env |= dict.fromkeys((releases.KUBERNETES_MIRROR, releases.ETCD_MIRROR), server.url)
        project.env |= {"XDG_CACHE_HOME": str(project.folder / "cache"), "KUBEBUILDER_ASSETS": str(project.folder)}
        project.run("test_it.py").expect(0, f"from {server.url}", "1 passed")
