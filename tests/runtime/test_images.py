import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from kubeproof.errors import BadInput, ClusterError
from kubeproof.runtime import bubblewrap
from kubeproof.runtime.images import _ARCHITECTURE, Images
from kubeproof.system import binaries
from kubeproof.system.ports import reserve_port
from kubeproof.system.processes import poll

SHELL_IMAGE = {"Entrypoint": ["sh", "-c"], "Env": ["PATH=/bin", "GREETING=hello"], "User": "app", "WorkingDir": "/work"}
TARGET = """
    version: 1
    implementation: {name: it}
    install: [{manifests: all.yaml}]
    run: {pods: {imageArchive: it.tar}}
"""
MANIFEST = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: it, namespace: system}
    spec:
      selector: {matchLabels: {app: it}}
      template:
        metadata: {labels: {app: it}}
        spec:
          containers:
            - name: main
              image: registry.invalid/it:1
              args:
                - |
                  read namespace < /var/run/secrets/kubernetes.io/serviceaccount/namespace
                  echo $GREETING $PWD $namespace $(id -u):$(id -g) > /said
                  exec sleep 600
              readinessProbe:
                exec: {command: [sh, -c, 'read said < /said && test "$said" = "hello /work system 77:88"']}
"""


def packed(entries):
    """Each is bytes, or a link's type and target."""
    with tarfile.open(fileobj=(result := io.BytesIO()), mode="w") as archive:
        for name, content in entries:
            member = tarfile.TarInfo(name)
            member.mode, member.size = 0o755, len(content) if isinstance(content, bytes) else 0
            if not isinstance(content, bytes):
                member.type, member.linkname = content
            archive.addfile(member, io.BytesIO(content) if isinstance(content, bytes) else None)
    return result.getvalue()


def write_archive(path, *layers, config=None, architecture=_ARCHITECTURE):
    """Returns the image's id."""
    layers = {f"{number}.tar": packed(entries) for number, entries in enumerate(layers)}
    ids = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers.values()]
    described = {"architecture": architecture, "os": "linux", "config": config or {}}
    described = json.dumps(described | {"rootfs": {"type": "layers", "diff_ids": ids}}).encode()
    manifest = json.dumps([{"Config": "config.json", "RepoTags": ["it:1"], "Layers": [*layers]}]).encode()
    path.write_bytes(packed([*layers.items(), ("config.json", described), ("manifest.json", manifest)]))
    return f"sha256:{hashlib.sha256(described).hexdigest()}"


def programs(*names):
    """Of this machine, with their libraries."""
    files = {}
    for name in names:
        files[f"bin/{name}"] = Path(shutil.which(name)).read_bytes()
        libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", shutil.which(name)], text=True))
        files |= {library[1:]: Path(library).read_bytes() for library in libraries}
    return [*files.items()]


@pytest.fixture
def images(tmp_path, monkeypatch):
    bwrap, crane = bubblewrap.find(None), binaries.tool("crane", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("PATH", f"{crane.parent}:{os.environ['PATH']}")
    return Images(bwrap, None)


@pytest.fixture
def registry():
    address, crane = f"127.0.0.1:{reserve_port()}", binaries.tool("crane", None)
    with subprocess.Popen([crane, "registry", "serve", f"--address={address}"], stderr=subprocess.DEVNULL) as server:
        assert poll(lambda: not subprocess.run([crane, "catalog", address], capture_output=True).returncode, 60)

        def push(archive):
            subprocess.run([crane, "push", archive, f"{address}/it:1"], check=True, capture_output=True)
            return f"{address}/it:1"

        yield push
        server.kill()


def test_a_tag_that_has_moved_is_fetched_again_and_a_digest_is_not(images, registry, tmp_path, capsys):
    for content in (b"one", b"two", b"one"):
        write_archive(tmp_path / "it.tar", [("file", b"old"), ("gone", b"")], [("file", content), (".wh.gone", b"")])
        images.forget()
        image = images.get(registry(tmp_path / "it.tar"))
        assert {file.name: file.read_bytes() for file in image.root.iterdir()} == {"file": content}
    assert capsys.readouterr().err.count("fetching the image") == 2


def test_an_image_that_the_registry_lacks_is_named(images, registry, tmp_path):
    write_archive(tmp_path / "it.tar", [("file", b"")])
    with pytest.raises(ClusterError, match=r"cannot pull the image .*it:12: .*MANIFEST_UNKNOWN"):
        images.get(registry(tmp_path / "it.tar") + "2")


@pytest.mark.parametrize("way", ["dots", "absolute", "symbolic link", "hard link"])
def test_an_image_cannot_write_outside_its_folder(images, tmp_path, way):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("mine")
    entries = {
        "dots": [(f"{'../' * 20}{outside}/file", b"theirs")],
        "absolute": [(f"{outside}/file", b"theirs")],
        "symbolic link": [("door", (tarfile.SYMTYPE, str(outside))), ("./door/file", b"theirs")],
        "hard link": [("door", (tarfile.LNKTYPE, f"{outside}/file")), ("./door", b"theirs")],
    }
    write_archive(tmp_path / "it.tar", entries[way])
    with contextlib.suppress(ClusterError):
        images.get(tmp_path / "it.tar")
    assert [(each.read_text(), each.stat().st_nlink) for each in outside.iterdir()] == [("mine", 1)]


def test_what_is_no_usable_archive_is_refused(images, tmp_path):
    (tmp_path / "text.tar").write_text("no archive")
    write_archive(tmp_path / "other.tar", [("file", b"")], architecture="s390x")
    for name, message in (("text.tar", "is not an image archive"), ("other.tar", "is built for s390x")):
        with pytest.raises(BadInput, match=message):
            images.get(tmp_path / name)


@pytest.mark.nightly
def test_an_operator_runs_from_its_image_as_that_says(project):
    accounts = [("etc/passwd", b"app:x:77:88::/:/bin/sh\n"), ("var/run", (tarfile.SYMTYPE, "/run"))]
    digest = write_archive(project.folder / "it.tar", programs("sh", "sleep", "id"), accounts, config=SHELL_IMAGE)
    project.write("all.yaml", MANIFEST)
    project.write(
        "target.yaml",
        TARGET,
    )
    project.write("test_it.py", "def test_it(kube):\n    assert kube.list('Pod', namespace='system')")
    project.run("test_it.py", "--target=target.yaml").expect(0, "1 passed")
    assert project.results.environment.operator.digest == digest
    root = binaries.cache_folder() / "images" / digest.replace(":", "-") / "root"
    assert not (root / "said").exists()
    shutil.rmtree(root.parent)
