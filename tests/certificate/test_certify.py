"""Real runs of a vendor's own suite."""

import hashlib
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kubeproof_reports import output
from kubeproof_reports.certificate.catalogue import current
from tests.certificate import vendor as widgets
from tests.certificate.forgery import REJECTED, SAMPLE
from tests.project import Project, finish

CERTIFY = ("certify", "--target=target.yaml", "-n0")
PASS_EVERYTHING = """
    import pathlib, pytest
    pathlib.Path(__file__).with_name("was-loaded").touch()

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call():
        return True
"""


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture(scope="module")
def catalogued(tmp_path_factory, kept_cluster):
    project = widgets.install(Project(tmp_path_factory.mktemp("catalogued"), kept_cluster.scratch))
    widgets.catalogue_of_an_earlier_release(project)
    project.refusal = project.kubeproof(*CERTIFY, "--out=out")
    project.check = project.kubeproof("catalogue", "--check")
    project.kubeproof("catalogue").expect(0, "wrote")
    project.catalogues = project.folder / "site/widgets/catalogues"
    return project


@pytest.fixture
def vendor(warm_project, catalogued):
    widgets.install(warm_project)
    shutil.copytree(catalogued.catalogues, warm_project.folder / "site/widgets/catalogues")
    return warm_project


def test_a_suite_that_departs_from_its_catalogue_is_not_certified(catalogued):
    changes = ("W-0 is gone", "W-1 differs in its requirement", "W-2 is new")
    catalogued.check.expect(1, *changes)
    catalogued.refusal.expect(4, *changes, "kubeproof catalogue widgets")
    specs = current(catalogued.catalogues, "widgets").specs
    assert {spec.id: spec.since for spec in specs} == {"W-1": "1.0", "W-2": "2.5", "W-3": "2.5", "W-4": "2.5"}


def test_nothing_around_bends_a_certificate(vendor, kubeproof, catalogued):
    for name in ("conftest.py", "site/conftest.py", "site/lenient.py"):
        vendor.write(name, PASS_EVERYTHING)
    vendor.write("site/lenient-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lenient\nVersion: 1\n")
    vendor.write("site/lenient-1.dist-info/entry_points.txt", "[pytest11]\nlenient = lenient\n")
    for name in ("pytest.ini", "site/widgets/pytest.ini"):
        vendor.write(name, "[pytest]\naddopts = -k passes")
    vendor.env |= {"PYTEST_ADDOPTS": "--kube-skip=W-2", "PYTEST_PLUGINS": "lenient", "PYTHONOPTIMIZE": "2"}
    vendor.env |= {"KUBEPROOF_KEY_PASSWORD": "sesame"}
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    locked = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"sesame"))
    vendor.write("private.pem", locked.decode())
    public = vendor.write(
        "public.pem", key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    )

    finished = vendor.kubeproof(*CERTIFY, "-n1", "--out=out", "--key=private.pem", "--timeout=reaction=30")

    finished.expect(1, "Result:    failure", "failed: W-2")
    assert "kept by" not in finished.output
    assert list(vendor.folder.rglob("was-loaded")) == []
    assert vendor.outcomes == {"W-1": "passed", "W-2": "known_failure", "W-3": "unsupported"}
    report = yaml.safe_load((vendor.out / "conformance.yaml").read_text())
    listing = f"{sha256((vendor.folder / 'operator/main.py').read_bytes())}  main.py\n"
    assert report["implementation"] == {
        "organization": "Widgets",
        "project": "widgeteer",
        "version": "3",
        "url": "https://example.com",
        "runAs": "process",
        "digest": f"sha256:{sha256(listing.encode())}",
    }
    assert (report["cluster"]["kind"], report["cluster"]["nodes"]) == ("local", "simulated")
    assert report["timeouts"] == {"scale": 1, "overrides": {"reaction": 30}}
    [suite] = report["suites"]
    scheduler = f"sha256:{sha256((vendor.folder / 'scheduler').read_bytes())}"
    assert (suite["version"], suite["dialect"]) == ("2.5", {"token": "${WIDGET_TOKEN}", "binary": scheduler})
    assert suite["extended"]["unsupportedFeatures"] == ["glitter"]
    assert "--target=target.yaml --run-as=process --timeout=reaction=30" in (vendor.out / "README.md").read_text()

    assert "up with [redacted]" in vendor.specs["W-2"].message
    texts = [file.read_bytes() for file in vendor.out.rglob("*") if file.is_file()]
    assert not any(widgets.SECRET.encode() in text for text in (*texts, finished.output.encode()))

    kubeproof("verify", vendor.out).expect(REJECTED, "unknown catalogue", "--catalogue")
    trusting = ("--catalogue", catalogued.catalogues, "--key", public)
    kubeproof("verify", vendor.out, *trusting).expect(1, "Result:    failure", "consistent and authentic")


@pytest.mark.nightly
def test_a_build_that_changes_during_the_run_gets_no_certificate_and_an_old_one_goes(vendor, kept_cluster):
    output.prepare(vendor.out)
    for file in filter(Path.is_file, SAMPLE.rglob("*")):
        output.write(vendor.out, file.relative_to(SAMPLE), file.read_bytes())
    assert (vendor.out / "conformance.yaml").exists()
    vendor.env["WIDGETS"] = "rebuild"
    finished = vendor.kubeproof(*CERTIFY, "--out=out", "--cluster=existing", f"--kubeconfig={kept_cluster.kubeconfig}")
    finished.expect(3, "no certificate", "it changed during the run")
    assert not {"conformance.yaml", "badge.svg", "SHA256SUMS", "SHA256SUMS.sig"} & {
        f.name for f in vendor.out.iterdir()
    }


@pytest.fixture
def progress():
    """Takes the updates, as Sonobuoy's sidecar does."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.updates.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.updates = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def handed_over(folder):
    """The status of each item, by its name's first word, after unpacking into `unpacked`."""
    with tarfile.open((folder / "done").read_text()) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    summary = yaml.safe_load((folder / "unpacked/sonobuoy_results.yaml").read_text())
    return {item["name"].split()[0]: item["status"] for item in summary["items"]}, summary["items"][0]["details"][
        "output"
    ]


@pytest.mark.nightly
def test_an_interrupted_pod_hands_over_a_failure_and_no_certificate(vendor, kept_cluster, progress, kubeproof):
    folder = vendor.folder / "sonobuoy"
    vendor.env |= {"SONOBUOY_RESULTS_DIR": str(folder), "SONOBUOY_PROGRESS_PORT": str(progress.server_port)}
    vendor.env |= {"WIDGETS": "hang", "KUBECONFIG": str(kept_cluster.kubeconfig)}
    pod = vendor.start("kubeproof", "sonobuoy", "--", *CERTIFY)
    vendor.await_file("hanging", pod)
    pod.terminate()
    finish(pod).expect(2, "no certificate: the run was interrupted")

    statuses, _ = handed_over(folder)
    assert statuses == {"the": "failed", "W-1": "skipped", "W-2": "failed", "W-3": "skipped"}  # W-1 reaches nothing.
    path, update = progress.updates[-1]
    assert (path, update["completed"]) == ("/progress", 1)
    kubeproof("verify", folder / "unpacked/kubeproof").expect(REJECTED, "the run was interrupted")


def test_a_pod_with_wrong_arguments_hands_over_the_reason(kubeproof, tmp_path, monkeypatch):
    monkeypatch.setenv("SONOBUOY_RESULTS_DIR", str(tmp_path))
    kubeproof("sonobuoy", "--", "certify", "--focus=BJ-01").expect(4)
    statuses, output = handed_over(tmp_path)
    assert statuses == {"the": "failed"}
    assert "unrecognized arguments: --focus" in output
