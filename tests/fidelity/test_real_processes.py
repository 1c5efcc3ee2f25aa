"""Users, signals, probes, exec and logs in real pods."""

import socket

import pytest

from kubeproof import dig
from kubeproof.errors import ClusterError
from tests.fidelity.real import IDLE
from tests.fidelity.scenario import READY

WHO = "echo $(id -u) $(id -g) $(id -G) $HOME"
ENDED = {"status": {"containerStatuses": [{"state": {"terminated": {}}}]}}
RESTARTED = {"status": {"containerStatuses": [{"restartCount": 1, "ready": True}]}}
HELD = {"metadata": {"finalizers": ["example.com/held"]}}


def stopped(real, pod):
    """Returns the status with which its container has ended."""
    real.kube.delete(real.kube.patch(pod, HELD))
    ended = real.until(pod, ENDED)
    real.kube.patch(pod, {"metadata": {"finalizers": None}})
    return ended["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]


@pytest.mark.parametrize(
    "security",
    [
        {},
        {"runAsUser": 70},
        {"runAsUser": 1234},
        {"runAsUser": 70, "runAsGroup": 5, "fsGroup": 6, "supplementalGroups": [7]},
    ],
    ids=["root", "an account", "no account", "groups"],
)
def test_a_container_runs_as_its_user(real, security):
    pod = real.started(
        real.container(
            f"{WHO}; touch up; {IDLE}", readinessProbe={"exec": {"command": ["ls", "up"]}, "periodSeconds": 1}
        ),
        securityContext=security,
    )
    real.note("its program", real.log(pod).strip())
    real.note("a further command", real.run(pod, WHO))


def test_an_images_files_keep_their_owners(real):
    pod = real.started(securityContext={"runAsUser": 70})
    real.note(
        "owners", real.run(pod, "stat -c '%u %g %a' /home/app /home/app/key /tmp /etc/shadow /bin/cat").splitlines()
    )
    for script in (
        "cat /home/app/key",
        "touch /home/app/new /tmp/new /dev/shm/new",
        "cat /etc/shadow",
        "touch /etc/new",
    ):
        real.note(script, real.run(pod, script))


def test_root_can_give_files_away_and_become_another_user(real):
    become = """perl -e '$( = $) = "71 71"; $< = $> = 70; exec @ARGV'"""
    pod = real.started()
    real.note(
        "then", real.run(pod, f"mkdir -m 700 /data; chown 70:71 /data; {become} bash -c 'touch /data/file; id -u'")
    )
    real.note("owner", real.run(pod, "stat -c '%u %g' /data/file"))


def test_root_without_capabilities_cannot(real):
    pod = real.started(real.container(securityContext={"capabilities": {"drop": ["ALL"]}}))
    for script in ("touch file; chown 70 file", "cat /home/app/key"):
        real.note(script, real.run(pod, script))


def test_a_read_only_root_leaves_volumes_writable(real):
    fields = {"securityContext": {"readOnlyRootFilesystem": True}, "volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    pod = real.started(real.container(**fields), volumes=[{"name": "v", "emptyDir": {}}])
    real.note("written", [real.run(pod, f"touch {folder}/new") for folder in ("/tmp", "/v", "/dev/shm")])


def up_when(real, script, **fields):
    return real.container(script, readinessProbe={"exec": {"command": ["ls", "up"]}, "periodSeconds": 1}, **fields)


def test_the_program_is_process_1_and_ignores_what_it_does_not_handle(real):
    pod = real.started(up_when(real, "echo $BASHPID; touch up; exec sleep 3600"), terminationGracePeriodSeconds=2)
    real.note("pid", real.log(pod).strip())
    real.note("status", stopped(real, pod))


def test_the_pre_stop_hook_comes_before_the_signal(real):
    hook = {"preStop": {"exec": {"command": ["bash", "-c", "echo 7 > status"]}}}
    pod = real.started(up_when(real, "trap 'exit $(cat status)' TERM; touch up; sleep 3600 & wait", lifecycle=hook))
    real.note("status", stopped(real, pod))


def test_a_post_start_hook_runs_in_the_container(real):
    pod = real.started(
        real.container(lifecycle={"postStart": {"exec": {"command": ["bash", "-c", "echo $PWD > said"]}}})
    )
    real.note("said", real.run(pod, "cat said"))


def test_a_failing_liveness_probe_restarts_a_container_on_a_fresh_root(real):
    probe = {"exec": {"command": ["bash", "-c", "! ls sick"]}, "periodSeconds": 1, "failureThreshold": 1}
    script = f"echo run $(ls /v); touch /v/before up; {IDLE}"
    container = up_when(real, script, livenessProbe=probe, volumeMounts=[{"name": "v", "mountPath": "/v"}])
    pod = real.started(container, volumes=[{"name": "v", "emptyDir": {}}])
    real.run(pod, "touch sick")
    status = real.until(pod, RESTARTED)["status"]["containerStatuses"][0]
    real.note("status", dig(status, "lastState", "terminated", "exitCode"))
    real.note("logs", [real.log(pod, previous="true"), real.log(pod)])


def test_each_container_has_its_own_log_and_processes(real):
    pod = real.started(*(up_when(real, f"echo {name}; echo more >&2; touch up; {IDLE}", name=name) for name in "ab"))
    real.note("logs", [sorted(real.log(pod, container=name).split()) for name in "ab"])
    real.note("first", [real.run(pod, "cat /proc/1/cmdline", container=name).count(f"echo {name}") for name in "ab"])


def test_a_command_has_its_own_streams_and_status(real):
    pod = real.started()
    real.note("outcome", tuple(real.kube.pods.exec(pod, "bash", "-c", "cat; echo wrong >&2; exit 3", stdin="given")))
    real.note("without input", real.run(pod, "cat; tty"))


def test_a_command_takes_and_gives_megabytes(real):
    text = "".join(f"{number}\n" for number in range(700_000))
    real.note("the same", real.kube.pods.exec(real.started(), "cat", stdin=text).stdout == text)


def test_a_command_starts_as_the_container_did(real):
    script = f"cd /; touch /tmp/up; exec perl -e '$SIG{{TERM}} = sub {{ exit }}; $0 = \"x\" x 9999; sleep'"  # noqa: F541
    pod = real.started(up_when(real, script, env=[{"name": "FROM_POD", "value": "too"}]))
    real.note("it has", real.run(pod, "echo $PWD $FROM_IMAGE $FROM_POD"))


def test_a_command_needs_a_running_container(real):
    pod = real.started(real.container("exit 0", name="brief"), real.container(), wanted=ENDED, restartPolicy="Never")
    with pytest.raises(ClusterError) as raised:
        real.kube.pods.exec(pod, "id")
    real.note("refused", 'container not found ("brief")' in str(raised.value))


def test_a_port_is_forwarded_to_the_pods_loopback(real):
    pod = real.until(real.server("server"), READY)
    with real.kube.pods.port_forward(pod, 8080) as port:
        for turn in ("first", "second"):
            with socket.create_connection(("127.0.0.1", port)) as connection:
                real.note(turn, connection.makefile().read().replace("127.0.0.1", "loopback"))
