"""A kept cluster after a run whose operator did not start."""

import psutil
import pytest

from tests.project import finish

TARGET = """
    version: 1
    implementation: {name: fickle}
    run: {process: {command: [./operator], artifact: build, ready: {log: up}}}
"""
SPECS = """
    def test_with_the_operator(kube):
        assert kube.namespace
"""


@pytest.mark.nightly
def test_only_an_error_of_the_cluster_outlasts_its_run(project):
    project.write("target.yaml", TARGET)
    project.write("test_it.py", SPECS)
    operator, build = project.write("operator", "#!/bin/sh\necho up\nexec sleep 600"), project.write("build", "1")
    operator.chmod(0o755)
    project.cluster_up("--target=target.yaml")

    def run():
        return project.run("test_it.py", "--target=target.yaml")

    operator.chmod(0o644)
    run().expect(3, "cannot start the operator")
    operator.chmod(0o755)
    build.unlink()
    run().expect(4, "run.process.artifact: cannot read")
    build.write_text("2")
    run().expect(0, "kept by `kubeproof cluster up`", "1 passed")

    [scheduler] = [process for process in project.processes() if process.name() == "kube-scheduler"]
    scheduler.kill()
    psutil.wait_procs([scheduler], timeout=60)
    run().expect(3, "the local cluster broke")


def test_a_stop_that_lands_in_a_finalizer_still_ends_the_supervisor(project):
    project.write(
        "stopped.py",
        """
        import io, signal
        from kubeproof.supervisor.__main__ import Environments, RunFolder, main

        class Response(io.IOBase):
            def close(self):
                signal.raise_signal(signal.SIGTERM)

        Environments.start_next = lambda *_: Response()
        (folder := RunFolder("abcdef")).create()
        folder.write("settings", {})
        main(folder)
        """,
    )
    finish(project.start("stopped")).expect(0)
