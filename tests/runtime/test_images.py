import contextlib
import gzip
import os
import shutil
import subprocess
import tarfile

import pytest

from kubeproof.errors import BadInput, ClusterError
from kubeproof.runtime import layers
from kubeproof.runtime.images import Images, _folder_of
from kubeproof.system import binaries
from kubeproof.system.ports import reserve_port
from kubeproof.system.processes import poll
from tests.runtime.archives import programs, write_archive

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


@pytest.fixture
def images(tmp_path, monkeypatch):
    crane = binaries.tool("crane", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("PATH", f"{crane.parent}:{os.environ['PATH']}")
    return Images(None)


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


FOLDER = (tarfile.DIRTYPE, "")


@pytest.mark.parametrize(
    ("layers", "files"),
    [
        ([[("d/old", b"1"), ("d/e/old", b"1")], [("d/e/new", b"2"), ("d/.wh..wh..opq", b"")]], {"d/e/new": b"2"}),
        ([[("a", b"1"), ("b", (tarfile.LNKTYPE, "a"))], [(".wh.a", b"")]], {"b": b"1"}),
        ([[("a", b"1"), ("b", (tarfile.LNKTYPE, "a"))], [("a", b"2")]], {"a": b"2", "b": b"1"}),
        ([[("a", b"1")], [("b", (tarfile.LNKTYPE, "./a"))]], {"a": b"1", "b": b"1"}),
        ([[("a", b"1")], [("a", b"2"), (".wh.a", b"")]], {"a": b"2"}),
        ([[("d/a", b"1"), ("f", b"1")], [("d", b"2"), ("f", FOLDER), ("f/a", b"3")]], {"d": b"2", "f/a": b"3"}),
        ([[("run", FOLDER), ("link", (tarfile.SYMTYPE, "/run"))], [("link/a", b"1")]], {"run/a": b"1"}),
        ([[("a", b"1"), ("d/b", b"2")], [("d/.wh...", b""), (".wh..", b"")]], {"a": b"1", "d/b": b"2"}),
    ],
    ids=["opaque", "link kept", "link replaced", "link below", "own layer", "other type", "through a link", "dots"],
)
def test_layers_are_applied_as_the_specification_says(images, tmp_path, layers, files):
    write_archive(tmp_path / "it.tar", *layers)
    root = images.get(tmp_path / "it.tar").root
    assert {str(each.relative_to(root)): each.read_bytes() for each in root.rglob("*") if each.is_file()} == files


@pytest.mark.parametrize("compress", [gzip.compress, layers.zstd.compress])
def test_a_layer_may_be_compressed(images, tmp_path, compress):
    write_archive(tmp_path / "it.tar", [("a", b"1")], compress=compress)
    assert (images.get(tmp_path / "it.tar").root / "a").read_bytes() == b"1"


def test_a_damaged_layer_is_not_cached_under_the_images_id(images, tmp_path):
    write_archive(archive := tmp_path / "it.tar", [("a", b"right")])
    (tmp_path / "damaged.tar").write_bytes(archive.read_bytes().replace(b"right", b"wrong"))
    with pytest.raises(ClusterError, match="does not have the digest"):
        images.get(tmp_path / "damaged.tar")
    assert (images.get(archive).root / "a").read_bytes() == b"right"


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
    root = _folder_of(digest) / "root"
    assert not (root / "said").exists()
    shutil.rmtree(root.parent)
