"""Each run gets a small disk of its own, in a mount namespace."""

import shutil
import subprocess
import sys

import pytest

from tests.project import PATIENCE, Finished

UNSHARE = ["unshare", "--mount", "--map-root-user"]
FILLS = """
    import contextlib, os, pathlib
    from tests.samples import config_map

    def test_fills_the_disk(kube):
        with contextlib.suppress(OSError), pathlib.Path(os.environ["SMALL"], "filler").open("wb", 0) as filler:
            while True:
                filler.write(bytes(2**20))
        if os.environ["SMALL"] == os.environ["TMPDIR"]:
            kube.quiet(3600)
"""


@pytest.fixture
def run_with_small(project):
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "none", project.scratch]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    project.write("test_it.py", FILLS)

    def run(folder, size):
        folder.mkdir(exist_ok=True)
        script = f'mount -t tmpfs -o size={size} none "$SMALL" && "$@"; s=$?; echo left: $(ls "$SMALL"); exit $s'
        command = [*UNSHARE, "sh", "-c", script, "sh", sys.executable, "-mkubeproof", "run", "test_it.py", "--out=out"]
        options = {"cwd": project.folder, "env": project.env | {"SMALL": str(folder)}, "timeout": PATIENCE}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert project.processes() == []
        return Finished(done.returncode, done.stdout, done.stderr)

    return run


@pytest.mark.nightly
@pytest.mark.parametrize("size", ["64k", "50m"])
def test_a_run_does_not_start_without_room(project, run_with_small, size):
    run_with_small(project.scratch, size).expect(3, "MiB free; make room, or set TMPDIR", "left:\n")


@pytest.mark.nightly
def test_scratch_space_that_fills_ends_the_run(project, run_with_small):
    run_with_small(project.scratch, "320m").expect(3, "has only 0 MiB free; make room", "left: filler\n")
    assert project.outcomes == {"test_fills_the_disk": "error"}


@pytest.mark.nightly
def test_reports_that_cannot_be_written_are_no_pass(project, run_with_small):
    finished = run_with_small(project.out, "1m").expect(3, "cannot write reports to", "No space left on device")
    assert "results.json" not in finished.stdout.rpartition("left:")[2].split()
