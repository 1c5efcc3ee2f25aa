"""What a `binary`, and the commands of its probes, get of the user's credentials."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from kubeproof.runtime import bubblewrap, filesystem
from kubeproof.runtime.filesystem import Mount
from kubeproof.runtime.sources import Binary
from tests.runtime.test_local_pods import write_deployment

PRIVATE = [
    *("home/.kube/config", "home/.aws/credentials", "home/.ssh/id", "home/.netrc", "home/.m2/settings.xml"),
    *("home/.local/share/keyrings/login", "home/dotfiles/azure/token", "home/project/admin.conf", "cloud/key.json"),
    "scratch/kubeproof-run-abcdef/kubeconfig",
]
NEEDED = [
    *("home/project/code.py", "home/notes.txt", "home/.m2/repository/a.jar", "home/.pyenv/versions/3/lib/os.py"),
    *("home/.tools/lib/library", "cloud/readme"),
]


@pytest.mark.parametrize("folder", ["home/project", "home"])
@pytest.mark.parametrize("base", ["/tmp", "/var/tmp"])
def test_a_binary_sees_what_it_needs_and_no_credentials(monkeypatch, base, folder):
    bwrap = bubblewrap.find(None)
    with tempfile.TemporaryDirectory(dir=base) as made:
        root = Path(made)
        for name in (*PRIVATE, *NEEDED, "volume/mounted"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{name}\n")
        (root / "home/.azure").symlink_to("dotfiles/azure")
        (shell := root / "home/.tools/bin/sh").parent.mkdir()
        shell.symlink_to("/bin/sh")
        (program := root / "home/project/manager").write_text(f'#!{shell}\ncat "$@"\ntouch ~/new && echo wrote')
        program.chmod(0o755)
        monkeypatch.setenv("HOME", str(root / "home"))
        monkeypatch.setenv("KUBECONFIG", f"/absent:{root}/home/project/admin.conf")
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(root / "cloud/key.json"))
        monkeypatch.setattr(tempfile, "tempdir", str(root / "scratch"))
        mounts = [Mount(root / "volume", str(root / "home/.aws/of-the-pod"), True)]
        binary = Binary(program, root / folder, lambda: None)
        options = filesystem.of_machine(binary, mounts, str(binary.folder), is_read_only=False)
        files = [root / name for name in (*PRIVATE, *NEEDED, "home/.azure/token", "home/.aws/of-the-pod/mounted")]
        command = [bwrap, "--unshare-user", "--unshare-pid", *options, "--", program, *files]
        done = subprocess.run(command, capture_output=True, text=True)
    seen = {*done.stdout.split()}
    assert seen - {*NEEDED} <= {"volume/mounted", *["wrote"] * (base == "/tmp")}
    # Of /tmp a binary gets only its own folders.
    assert seen >= {"volume/mounted", *(NEEDED if base != "/tmp" else NEEDED[:1])}, done.stderr


@pytest.mark.nightly
def test_a_probes_command_gets_the_containers_variables_and_nothing_outside_it_does(project):
    # The loader of each program that is given these variables writes a file, in the file system that it sees.
    variables = f"[{{name: LD_DEBUG, value: files}}, {{name: LD_DEBUG_OUTPUT, value: {project.scratch}/loaded}}]"
    test = "test $LD_DEBUG = files -a $(id -u) = 1234 && ! grep -q CLOUD_PASSWORD /proc/1/environ"
    container = f"env: {variables}, readinessProbe: {{exec: {{command: [sh, -c, 'test -e /tmp/up && {test}']}}}},"
    script = f"mkdir -p {project.scratch} && touch /tmp/up && exec sleep 600"
    arguments = write_deployment(project, script, spec="securityContext: {runAsUser: 1234},", container=container)
    project.write("test_it.py", "def test_it(kube): ...")
    project.env["CLOUD_PASSWORD"] = "not for pods"
    project.run(*arguments).expect(0)
    assert [*project.scratch.glob("loaded*")] == []
