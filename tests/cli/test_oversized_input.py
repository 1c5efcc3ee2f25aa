"""Files that are far too large, or were damaged on their way, get a clear refusal under a cap on memory."""

import json
import resource
import shutil
import subprocess
import sys

import pytest

from kubeproof import ApiError, read_manifests
from kubeproof.errors import BadInput
from kubeproof.targets.target import load_target
from tests.certificate.forgery import REJECTED, Bundle
from tests.project import ROOT, Finished
from tests.samples import config_map

TARGET = "version: 1\nimplementation:\n  name: x\nrun:\n  installed: {}\n"
MANIFEST = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: x\n"
SAMPLE = ROOT / "tests/certificate/sample-v1"


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))

    command = [sys.executable, "-m", "kubeproof", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert len(done.stderr) < 4000
    return Finished(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("filler", "count", "complaint"),
    [
        ("{},", 1_000_000, "specs.0.id: Field required"),
        ("[],", 20_000_000, "has more than 4,000,000 values"),
        (" ", 65 << 20, "is larger than the limit of 64 MiB"),
    ],
    ids=["empty specs", "values", "bytes"],
)
def test_results(tmp_path, filler, count, complaint):
    bundle = Bundle(shutil.copytree(SAMPLE, tmp_path / "bundle"))
    file = bundle.folder / "results.json"
    rest = json.dumps(json.loads(file.read_text()) | {"specs": "SPECS"})
    file.write_text(rest.replace('"SPECS"', f"[{filler * count}{{}}]"))
    bundle.recompute_checksums()
    capped("verify", bundle.folder).expect(REJECTED, complaint)
    capped("compare", bundle.folder).expect(4, complaint)
    capped("merge", bundle.folder, f"--out={tmp_path / 'merged'}").expect(4, complaint)


@pytest.mark.parametrize(
    ("count", "complaint"), [(3_000_000, "larger than 1 MiB"), (60_000, "50,000 values"), (5000, "and 4980 more")]
)
def test_a_target_file_with_a_long_list(tmp_path, count, complaint):
    (tmp_path / "target.yaml").write_text(f"{TARGET}install: [{'0,' * count}]\n")
    capped("run", f"--target={tmp_path / 'target.yaml'}", f"--out={tmp_path / 'out'}").expect(4, complaint)


@pytest.mark.parametrize("item", ["- 0\n", "-\n", "[],"])
def test_a_manifest_with_too_many_values(tmp_path, item):
    (tmp_path / "long.yaml").write_text(item * 4_000_001)
    with pytest.raises(BadInput, match="more than 4,000,000 values"):
        read_manifests(tmp_path / "long.yaml")


@pytest.mark.parametrize("prefix", ["", "0x", "0"])
def test_a_number_with_thousands_of_digits(tmp_path, prefix):
    (tmp_path / "target.yaml").write_text(TARGET.replace("1", prefix + "7" * 9000))
    with pytest.raises(BadInput, match=r"line 1: .* more than 1000 digits"):
        load_target(tmp_path / "target.yaml")


@pytest.mark.parametrize(("clean", "read"), [(TARGET, load_target), (MANIFEST, read_manifests)], ids=["target", "pod"])
@pytest.mark.parametrize(
    ("damaged", "complaint"),
    [
        (b"\tname: x", "indent with spaces, not tabs"),
        ("\xa0\xa0name: x".encode(), "no-break space"),
        (" \xa0name: x".encode(), "no-break space"),
        ("  name:\xa0x".encode(), "no-break space"),
        ("  name: café".encode("cp1252"), "the byte 0xe9 is not utf-8"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, clean, read, damaged, complaint):
    (tmp_path / "file.yaml").write_bytes(clean.encode().replace(b"  name: x", damaged))
    with pytest.raises(BadInput, match=f"line {clean.splitlines().index('  name: x') + 1}: .*{complaint}"):
        read(tmp_path / "file.yaml")


def test_a_no_break_space_within_a_text_stays(tmp_path):
    (tmp_path / "file.yaml").write_text(f"{MANIFEST}data:\n  a: \xa0kB\n  b: |\n    \xa0x\n", encoding="utf-8")
    assert read_manifests(tmp_path / "file.yaml")[0]["data"] == {"a": "\xa0kB", "b": "\xa0x\n"}


@pytest.mark.parametrize("head", ["", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"])
def test_a_kustomization_among_manifests(kube, tmp_path, head):
    (tmp_path / "kustomization.yaml").write_text(f"{head}resources: [a.yaml]\n")
    with pytest.raises(BadInput, match="a kustomization is no manifest"):
        kube.create(tmp_path)


@pytest.mark.parametrize("mebibytes", [4, 16])
def test_an_object_that_is_too_large_for_the_server(kube, mebibytes):
    with pytest.raises(ApiError) as refused:
        kube.create(config_map("large", text="x" * (mebibytes << 20)))
    assert refused.value.code == 413
