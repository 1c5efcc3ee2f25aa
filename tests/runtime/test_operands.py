"""Real operands, where the local cluster does more than kind or does it otherwise."""

import os
import signal
import subprocess

import psutil
import pytest
from kubernetes import client, config
from kubernetes.stream import portforward, stream

from kubeproof import name_of
from kubeproof.errors import BadInput
from kubeproof.runtime import bubblewrap
from kubeproof.system import binaries
from kubeproof.system.processes import poll
from tests.fidelity.real import IMAGE, RealPods, write_image
from tests.fidelity.scenario import Scenario
from tests.project import PATIENCE, finish
from tests.runtime.test_local_pods import write_deployment

CONNECT = "exec 3<> /dev/tcp/{}/{} && cat <&3"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_image(tmp_path_factory.mktemp("image") / "tools.tar")


@pytest.fixture
def real(kube, archive):
    return RealPods(Scenario(kube), archive)


def kubectl(real, *arguments, **variables):
    given = f"--kubeconfig={real.kube._context.reservation.facts.kubeconfig}", f"--namespace={real.kube.namespace}"
    line = [binaries.tool("kubectl", None), *given, *arguments]
    return subprocess.run(line, env=os.environ | variables, input="in", capture_output=True, text=True)


def test_exec_speaks_spdy_and_the_older_websockets_too(real):
    command = ["bash", "-c", "echo out; echo err >&2; exit 4"]
    pod = real.started()
    done = kubectl(real, "exec", "app", "--", *command, KUBECTL_REMOTE_COMMAND_WEBSOCKETS="false")
    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (4, "out\n", "err")
    api = client.CoreV1Api(config.new_client_from_config(str(real.kube._context.reservation.facts.kubeconfig)))
    asked = {"command": command, "stdout": True, "stderr": True, "_preload_content": False}
    older = {"_headers": {"sec-websocket-protocol": "v4.channel.k8s.io"}}
    session = stream(api.connect_get_namespaced_pod_exec, name_of(pod), real.kube.namespace, **asked, **older)
    session.run_forever(timeout=PATIENCE)
    assert (session.read_stdout(), session.read_stderr(), session.returncode) == ("out\n", "err\n", 4)
    asked |= {"command": ["bash", "-c", "test -t 0 && echo a terminal"], "stdin": True, "tty": True}
    session = stream(api.connect_get_namespaced_pod_exec, name_of(pod), real.kube.namespace, **asked)
    session.run_forever(timeout=PATIENCE)
    assert session.read_stdout() == "a terminal\r\n"


def test_a_port_is_forwarded_over_a_plain_websocket(real):
    real.server("server")
    api = client.CoreV1Api(config.new_client_from_config(str(real.kube._context.reservation.facts.kubeconfig)))
    session = portforward(api.connect_get_namespaced_pod_portforward, "server", real.kube.namespace, ports="8080")
    assert session.socket(8080).recv(100) == b"server 127.0.0.1"


def test_a_pod_that_is_cut_off_reaches_only_the_node_and_later_all_again(real):
    real.service()
    server, other = real.server("server"), real.started(name="other")
    address = server["status"]["podIP"]
    briefly = f"perl -e 'alarm 1; exec @ARGV' bash -c '{CONNECT}'"
    with real.kube.pods.cut_off(server):
        assert real.run(other, briefly.format(address, 8080)) == "status 142"
        assert real.run(other, briefly.format("db", 80)) == "status 142"
        assert real.run(server, "exec 3<> /dev/tcp/kubernetes.default/443") == ""
    assert real.run(other, CONNECT.format("db", 80)).startswith("server ")


def test_the_memory_of_operands_includes_what_they_write_outside_a_volume(real):
    pod, reservation = real.started(), real.kube._context.reservation
    assert real.run(pod, "perl -e 'print q(x) x 2e8' > /tmp/large") == ""
    assert reservation.memory_of_operands() > 2e8
    assert real.run(pod, ": > /tmp/large") == ""


def test_an_operand_reaches_nothing_of_this_machine(real):
    port = real.kube._client.connection.server.rpartition(":")[2]
    pod = real.started()
    for host in ("127.0.0.1", "169.254.1.1", pod["status"]["hostIP"]):
        assert "Connection refused" in real.kube.pods.exec(pod, "bash", "-c", CONNECT.format(host, port)).stderr


def test_an_image_that_cannot_be_pulled_is_named_and_holds_up_no_other(real):
    lacking = real.create(real.container() | {"image": "localhost:1/absent:1"}, name="lacking")
    started = real.started()
    waiting = {"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}
    assert "cannot pull the image localhost:1/absent:1" in str(real.until(lacking, waiting)["status"])
    with pytest.raises(BadInput, match="really runs"):
        real.kube.pods.unready(started)


def test_the_pods_of_a_spec_that_has_not_asked_stay_simulated(kube):
    pod = Scenario(kube).pod({"name": "main", "image": IMAGE})
    kube.eventually(pod).has({"status": {"phase": "Running"}})
    with pytest.raises(BadInput, match="only a pod that really runs"), kube.pods.cut_off(pod):
        pass


SPECS = """
    import pathlib
    from tests.fidelity.scenario import READY

    def operand(kube, script, wanted=READY, **spec):
        kube.pods.run_for_real()
        main = {"name": "main", "image": "example.com/db:1", "command": ["bash", "-c", script]}
        main |= {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
        spec |= {"containers": [main], "volumes": [{"name": "v", "emptyDir": {}}], "terminationGracePeriodSeconds": 0}
        pod = kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}, "spec": spec})
        return kube.eventually(pod, timeout="pod_start").has(wanted)

    def test_init(kube):
        init = {"name": "init", "image": "it", "command": ["/manager", "copy"]}
        init |= {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
        script = "echo 'panic: of the database'; exec sleep 600"
        pod = operand(kube, script, initContainers=[init], securityContext={"runAsUser": 70})
        assert kube.pods.exec(pod, "cat", "/v/copied").stdout == "70 {SEES}\\n"
        assert "of the database" in kube.request("GET", pod, "log")
        assert "of the database" not in kube.operator.log()

    def test_chown(kube):
        refused = {"status": {"containerStatuses": [{"state": {"waiting": {"reason": "CreateContainerConfigError"}}}]}}
        status = str(operand(kube, "chown 70 /v", refused)["status"])
        assert "main needs more than one user id" in status and "/etc/subuid" in status

    def test_kill(kube):
        operand(kube, "exec perl -e '$< = $> = 70; sleep' {MARKER}")
        pathlib.Path("up").touch()
        kube.quiet(600)
"""


def write_operator(project, archive, more=""):
    script = 'if [ "$1" = copy ]; then echo $(id -u) ${FROM_IMAGE:-no} > /v/copied; else exec sleep 600; fi'
    arguments = write_deployment(project, script)
    project.write("operator", f"#!/bin/bash\n{script}\n")
    (project.folder / "db.tar").symlink_to(archive)
    pods = f"{{binary: ./operator, images: {{'example.com/db:1': db.tar}}, {more}}}"
    project.write(
        "target.yaml",
        f"{{version: 1, implementation: {{name: it}}, install: [{{manifests: all.yaml}}], run: {{pods: {pods}}}}}",
    )
    project.write(
        "test_it.py", SPECS.replace("{SEES}", "yes" if more else "no").replace("{MARKER}", str(project.scratch))
    )
    return arguments


@pytest.mark.parametrize("more", ["", "imageArchive: db.tar"])
def test_the_binary_stands_in_for_its_image_in_an_operand_whose_log_is_its_own(project, archive, more):
    arguments = write_operator(project, archive, more)
    if more:
        manifest = (project.folder / "all.yaml").read_text()
        project.write("all.yaml", manifest.replace("image: it", "image: it, command: [/manager]"))
    project.run(*arguments, "--focus=test_init").expect(0, "1 passed")


def test_without_subordinate_ids_a_pod_that_changes_its_user_is_refused_by_name(project, archive):
    arguments = write_operator(project, archive)
    one_user = [bubblewrap.find(None), "--unshare-user", "--uid", "1500", "--gid", "1500", *bubblewrap.WHOLE_MACHINE]
    line = [*one_user, project.python, "-m", "kubeproof"]
    options = {"cwd": project.folder, "env": project.env, "capture_output": True, "text": True, "timeout": PATIENCE}
    done = subprocess.run([*line, "run", "--out=out", *arguments, "--focus=test_chown"], **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_operand_that_has_changed_its_user_does_not_survive_a_killed_run(project, archive):
    run = project.start_run(*write_operator(project, archive), "--focus=test_kill")
    project.await_file("up", run)

    def operands():
        every = (each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"])
        return [x for x in every if x.info["cmdline"][:1] == ["perl"] and str(project.scratch) in x.info["cmdline"]]

    assert poll(lambda: [each for each in operands() if each.uids().real != os.getuid()], PATIENCE)
    for process in project.processes():
        if "kubeproof.supervisor" in process.cmdline():
            process.kill()
    os.kill(run.pid, signal.SIGKILL)
    finish(run)
    assert poll(lambda: not operands(), PATIENCE)
