"""A chart's pods, run for real from a program of this machine's."""

import http.server
import os
import re
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

from kubeproof.system.processes import poll
from tests.conftest import project_in
from tests.project import PATIENCE, finish
from tests.runtime import inspector

HERE = Path(__file__).parent
SPECS = re.findall(r"^def (test_\w+)", (HERE / "specs.py").read_text(), re.MULTILINE)
TARGET = f"""
    version: 1
    implementation: {{name: inspector}}
    parameters: {{ALLOWED_PORT: {{description: a port}}}}
    install: [{{helm: {{chart: {HERE}/chart, release: mine, namespace: system, values: {{version: VERSION}}}}}}]
    run: {{pods: {{binary: ./inspector, operator: inspector-operator, allow: ["localhost:${{ALLOWED_PORT}}"]}}}}
"""


def write_inspector(project):
    project.write("inspector", f"#!{sys.executable} -IS\n{Path(inspector.__file__).read_text()}").chmod(0o755)


def write_deployment(project, script, spec="", container=""):
    project.write("operator", f"#!/bin/sh\n{script}\n").chmod(0o755)
    project.write(
        "target.yaml",
        "{version: 1, implementation: {name: it}, install: [{manifests: all.yaml}], run: {pods: {binary: ./operator}}}",
    )
    project.write(
        "all.yaml",
        f"""
        apiVersion: apps/v1
        kind: Deployment
        metadata: {{name: it, namespace: system}}
        spec:
          selector: {{matchLabels: {{app: it}}}}
          template:
            metadata: {{labels: {{app: it}}}}
            spec: {{{spec} containers: [{{{container} name: main, image: it}}]}}
        """,
    )
    project.write(
        "test_it.py", "import pathlib\ndef test_it(kube):\n    pathlib.Path('up').touch()\n    kube.quiet(600)"
    )
    return "test_it.py", "--target=target.yaml"


@pytest.fixture(scope="module")
def inspected(tmp_path_factory):
    servers = [http.server.ThreadingHTTPServer(("127.0.0.1", 0), inspector.Handler) for _ in range(2)]
    with project_in(tmp_path_factory.mktemp("pods")) as project:
        for name, server in zip(("ALLOWED_PORT", "OTHER_PORT"), servers, strict=True):
            project.env[name] = str(server.server_port)
            threading.Thread(target=server.serve_forever, daemon=True).start()
        project.env["CLOUD_PASSWORD"] = "not for pods"
        write_inspector(project)
        project.write("target.yaml", TARGET.replace("VERSION", "one"))
        project.write("next.yaml", TARGET.replace("VERSION", "two"))
        project.write("test_it.py", (HERE / "specs.py").read_text())
        finished = project.pytest("--kube-target=target.yaml", "-rA")
        yield finished, project.processes()
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.nightly
@pytest.mark.parametrize("name", SPECS)
def test_in_the_pods(inspected, name):
    finished, _ = inspected
    assert set(re.findall(rf"^(\w+) test_it.py::{name}\b", finished.output, re.MULTILINE)) == {"PASSED"}, (
        finished.output
    )


@pytest.mark.nightly
def test_what_is_left_out_is_named_and_no_process_stays(inspected):
    finished, processes = inspected
    assert "1 ServiceMonitor (monitoring.coreos.com)" in finished.output
    assert processes == []


@pytest.mark.nightly
def test_a_failure_to_start_shows_its_last_lines(project):
    project.run(
        *write_deployment(project, "echo no such flag; exit 2", container="readinessProbe: {tcpSocket: {port: 1}},")
    ).expect(3, "exited with status 2", "| no such flag")


@pytest.mark.nightly
def test_a_missing_secret_is_named_without_waiting_for_the_timeout(project):
    arguments = write_deployment(project, "sleep 600", container="envFrom: [{secretRef: {name: login}}],")
    project.run(*arguments, "--timeout=operator_start=3600").expect(3, 'secret "login" not found')


def test_what_is_not_supported_is_refused_by_name(project):
    arguments = write_deployment(project, "", spec="hostNetwork: true, volumes: [{name: d, hostPath: {path: /}}],")
    project.kubeproof("doctor", arguments[1]).expect(3, "hostNetwork, volumes[d].hostPath")


@pytest.mark.nightly
@pytest.mark.parametrize("victims", ["pytest", "the supervisor too"])
def test_no_container_survives_a_killed_run(project, victims):
    marker = f"{project.scratch}-container"
    run = project.start_run(*write_deployment(project, f"trap '' TERM; setsid sh -c 'sleep 600; : {marker}' & wait"))
    project.await_file("up", run)

    def containers():
        return [each for each in psutil.process_iter(["cmdline"]) if marker in " ".join(each.info["cmdline"] or [])]

    assert poll(containers, PATIENCE)
    for process in project.processes() if victims != "pytest" else ():
        if "kubeproof.supervisor" in process.cmdline():
            process.kill()
    os.kill(run.pid, signal.SIGKILL)
    finish(run)
    assert poll(lambda: not containers(), PATIENCE)
