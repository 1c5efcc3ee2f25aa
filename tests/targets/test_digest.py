import hashlib

import pytest

from kubeproof.targets.digest import artifact_digest, image_digest, process_digest
from kubeproof.targets.target import load_target
from kubeproof.targets.variables import Variables

IMAGE = "sha256:" + "a" * 64


def target_running(folder, command):
    run = f"run: {{process: {{command: [{command}], env: {{PATH: '{folder}/bin'}}, ready: {{log: up}}}}}}"
    (folder / "target.yaml").write_text(f"version: 1\nimplementation: {{name: mine}}\n{run}")
    return load_target(folder / "target.yaml")


@pytest.mark.parametrize("command", ["bin/manager", "manager"])
def test_a_binary_is_known_by_its_content_also_once_rebuilt(tmp_path, command):
    target, binary = target_running(tmp_path, command), tmp_path / "bin/manager"
    binary.parent.mkdir()
    binary.touch(mode=0o755)
    for content in (b"first", b"the second"):
        binary.write_bytes(content)
        digest = process_digest(target, target.file.run.process, Variables(target))
        assert digest == f"sha256:{hashlib.sha256(content).hexdigest()}"


def test_a_folder_is_known_by_its_sources_and_not_by_what_running_leaves(tmp_path):
    target = target_running(tmp_path, "python")

    def digest_with(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        return artifact_digest(target, "artifact", ".")

    first = digest_with("src/main.py")
    assert digest_with("src/__pycache__/main.pyc", ".git/index", "out/.kubeproof", "out/results.json") == first
    (tmp_path / "src/main.py").rename(tmp_path / "src/other.py")
    assert digest_with() != first


@pytest.mark.parametrize(
    ("status", "digest"),
    [
        ({"imageID": f"registry.example/operator@{IMAGE}", "containerID": "containerd://1"}, IMAGE),
        ({"imageID": IMAGE, "containerID": "containerd://1"}, IMAGE),
        ({"imageID": f"operator@{IMAGE}", "containerID": "simulated://1"}, None),
        ({"imageID": "", "image": f"operator@{IMAGE}"}, None),
    ],
)
def test_an_image_is_known_by_what_the_node_reports(status, digest):
    assert image_digest(status) == digest
