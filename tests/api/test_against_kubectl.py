"""kubectl and kubeproof read the same generated files. KUBEPROOF_MANIFEST_CASES asks for more of them."""

import json
import os
import re
import subprocess
from collections import Counter, defaultdict
from random import Random

import pytest

from kubeproof.api.documents import parse_documents, read_manifests, to_yaml
from kubeproof.errors import BadInput
from kubeproof.system.binaries import tool
from tests.api import generated

CASES = int(os.environ.get("KUBEPROOF_MANIFEST_CASES", "2000"))
BATCH = 2000


@pytest.fixture
def kubectl_reads(kube, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:  # The one that kubeproof fetches: versions differ on broken JSON.
        patched.setenv("PATH", str(tmp_path))
        patched.delenv("KUBEBUILDER_ASSETS", raising=False)
        kubectl = tool("kubectl", None)

    def read(folder, dry_run="client"):
        """For each file, its objects; None if it is refused. One kubectl reads them all."""
        options = [f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={tmp_path}/cache", f"--namespace={kube.namespace}"]
        command = [kubectl, "create", f"--dry-run={dry_run}", "--validate=false", "--output=json"]
        done = subprocess.run([*command, *options, f"--filename={folder}"], capture_output=True, timeout=600)
        found = defaultdict(list)
        for text in re.findall(r"^\{$.*?^\}$", done.stdout.decode(), re.MULTILINE | re.DOTALL):
            obj = json.loads(text)
            found[obj["metadata"]["name"].partition("-")[0]].append(obj)
        refused = set(re.findall(r"(case\d+)\.yaml", done.stderr.decode(errors="replace")))
        return {file.stem: None if file.stem in refused else found[file.stem] for file in folder.iterdir()}

    return read


def kubeproof_reads(file, **options):
    try:
        return read_manifests(file, may_be_empty=True, **options)
    except BadInput:
        return None


def meaning(objects):
    """As text, in which 1, 1.0 and true differ. Go prints a large float without a point, which reads back as an int."""

    def number(text):
        return int(text) if -(2**63) <= int(text) < 2**63 else float(text)

    essence = objects and [[obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["data"]] for obj in objects]
    return json.dumps(json.loads(json.dumps(essence), parse_int=number), sort_keys=True)


def write_cases(folder, numbers, content):
    folder.mkdir()
    for number in numbers:
        (folder / f"case{number}.yaml").write_bytes(content(Random(number), f"case{number}"))
    return folder


def test_a_file_means_what_it_means_to_kubectl(kubectl_reads, tmp_path):
    collector, differences = Counter(), []
    for first in range(0, CASES, BATCH):
        folder = write_cases(tmp_path / str(first), range(first, min(first + BATCH, CASES)), generated.manifest)
        for name, theirs in kubectl_reads(folder).items():
            file = folder / f"{name}.yaml"
            ours, strictly = kubeproof_reads(file, strict=False), kubeproof_reads(file)
            collector["refused" if theirs is None else "read"] += 1
            collector["refused only if strict"] += strictly is None and ours is not None
            if meaning(ours) != meaning(theirs) or strictly not in (None, ours):
                differences.append(f"{file}\n  kubectl:   {meaning(theirs)}\n  kubeproof: {meaning(ours)}")
    print(dict(collector))
    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:40])
    assert collector["read"] > CASES / 2 > collector["refused"] > collector["refused only if strict"] > 0


def test_the_server_is_sent_what_kubectl_sends(kube, kubectl_reads, tmp_path):
    folder = write_cases(tmp_path / "cases", range(60), generated.manifest)
    for file in folder.iterdir():
        if not kubeproof_reads(file):
            file.unlink()
    created = kubectl_reads(folder, dry_run="server")
    assert len(created) > 30
    for name, theirs in created.items():
        ours = kube.create(folder / f"{name}.yaml", dry_run=True)
        assert meaning(ours if isinstance(ours, list) else [ours]) == meaning(theirs), name


def test_what_kubeproof_writes_is_read_back_as_it_was(kubectl_reads, tmp_path):
    written = {}

    def content(random, name):
        texts = [
            "y",
            "1e3",
            "0o7",
            "---",
            "a\n---\nb\n",
            "\N{ROCKET}\x85\u2028",
            *(generated.bare(random) for _ in range(30)),
        ]
        data = {
            "texts": dict(zip(texts, texts, strict=True)),
            "others": [10 ** random.uniform(-9, 9), 1e22, None, True],
        }
        written[name] = [generated.revision(f"{name}-0") | {"data": data}]
        assert parse_documents(to_yaml(data).encode(), name) == [data]
        return to_yaml(*written[name]).encode()

    read = kubectl_reads(write_cases(tmp_path / "cases", range(CASES // 30), content))
    assert {name: meaning(each) for name, each in read.items()} == {name: meaning(written[name]) for name in written}
