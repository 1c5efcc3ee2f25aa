"""Fetching programs, from a channel on loopback that holds one small package."""

import hashlib
import io
import json
import random
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubeproof.errors import ClusterError
from kubeproof.system import binaries

PROGRAM = random.Random(1).randbytes(200_000)
RECORD = {"name": "kubernetes-helm", "version": "4.0", "build": "0", "build_number": 0, "subdir": "noarch"}
PACKAGE_NAME = "kubernetes-helm-4.0-0.tar.bz2"


def package():
    paths = {"paths_version": 1, "paths": [{"_path": "bin/helm", "path_type": "hardlink"}]}
    files = {"info/index.json": json.dumps(RECORD).encode(), "info/paths.json": json.dumps(paths).encode()}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for name, content in (files | {"bin/helm": PROGRAM}).items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Channel(BaseHTTPRequestHandler):
    def do_GET(self):
        content, server = self.server.files.get(self.path), self.server
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        server.downloads += self.path.endswith(PACKAGE_NAME)
        trouble = server.trouble if self.path.endswith(PACKAGE_NAME) else None
        self.wfile.write(content[: len(content) // 2] if trouble else content)
        return server.closing.wait() if trouble == "stalls" else None

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(tmp_path, monkeypatch):
    content = package()
    index = {"packages": {PACKAGE_NAME: RECORD | {"sha256": hashlib.sha256(content).hexdigest()}}}
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.files = {"/noarch/repodata.json": json.dumps(index).encode(), f"/noarch/{PACKAGE_NAME}": content}
        server.trouble, server.downloads, server.closing = None, 0, threading.Event()
        monkeypatch.setattr(binaries, "CHANNEL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(binaries, "cache_folder", lambda: tmp_path / "cache")
        monkeypatch.setenv("PATH", "")
        monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_a_download_that_is_cut_short_is_not_used_and_the_next_run_mends_it(channel):
    channel.trouble = "is cut"
    with pytest.raises(ClusterError, match=r"(?s)cannot fetch kubernetes-helm.*The next run tries again"):
        binaries.tool("helm", None)
    assert binaries.find_tool("helm", None) is None
    channel.trouble = None
    assert binaries.tool("helm", None).read_bytes() == PROGRAM


def test_a_download_that_stalls_ends(channel, monkeypatch):
    channel.trouble = "stalls"
    monkeypatch.setattr(binaries, "FETCH_SECONDS", 1)
    with pytest.raises(ClusterError, match="did not end within 1 s"):
        binaries.tool("helm", None)


def test_two_first_runs_at_once_fetch_once(channel):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: binaries.tool("helm", None).read_bytes(), range(2))) == [PROGRAM] * 2
    assert channel.downloads == 1


def test_asking_whether_a_program_can_be_fetched_fetches_nothing(channel, tmp_path):
    assert binaries.check_tool("helm", None) is None
    with pytest.raises(ClusterError, match="cannot fetch kubernetes-kind"):
        binaries.check_tool("kind", None)
    assert (channel.downloads, (tmp_path / "cache").exists()) == (0, False)


def test_a_cache_that_cannot_be_written_is_named_with_the_ways_out(channel, tmp_path):
    (tmp_path / "cache").touch()  # Permissions would not stop root.
    with pytest.raises(ClusterError, match=r"cache cannot be written; set XDG_CACHE_HOME, or name binaries"):
        binaries.tool("helm", None)
    assert channel.downloads == 0
