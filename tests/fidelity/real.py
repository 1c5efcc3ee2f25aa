"""What a scenario with real pods is written with. It runs the same image here and on kind."""

import re
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import dns.message
from filelock import FileLock

from kubeproof import name_of
from tests.fidelity.scenario import READY
from tests.runtime.archives import programs, write_archive

IMAGE = "example.com/tools:1"
_PROGRAMS = "bash perl sleep id cat stat touch chown getent uname ls rm head wc tty mkdir"
_FOLDER = (tarfile.DIRTYPE, "")
_FILES = [
    ("etc/passwd", b"root:x:0:0::/root:/bin/bash\napp:x:70:71::/home/app:/bin/bash\n", {"mode": 0o644}),
    ("etc/group", b"root:x:0:\napp:x:71:\nextra:x:72:app\n", {"mode": 0o644}),
    ("etc/nsswitch.conf", b"hosts: files dns\n", {"mode": 0o644}),
    ("tmp", _FOLDER, {"mode": 0o1777}),
    ("home", _FOLDER),
    ("home/app", _FOLDER, {"uid": 70, "gid": 71, "mode": 0o700}),
    ("home/app/key", b"its own", {"uid": 70, "gid": 71, "mode": 0o600}),
    ("etc/shadow", b"root's", {"mode": 0o600}),
]
IDLE = "trap 'exit 0' TERM; sleep 3600 & wait"
SERVER = r"""exec perl -e '
    $SIG{TERM} = sub { exit }; socket(S, 2, 1, 0); bind(S, pack("S n a4 x8", 2, 8080, "")); listen(S, 9);
    open(F, ">/tmp/listening");
    while ($peer = accept(C, S)) { syswrite(C, "$ENV{HOSTNAME} " . join(".", unpack("x4 C4", $peer))); close(C) }'"""
_ASK = r"""
    open(F, "</etc/resolv.conf"); ($server) = join("", <F>) =~ /nameserver (\S+)/; socket(S, 2, 2, 0);
    send(S, pack("H*", $ARGV[0]), 0, pack("S n C4 x8", 2, 53, split(/\./, $server)));
    recv(S, $answer, 4096, 0); print unpack("H*", $answer)"""


def write_image(path):
    config = {"Env": ["PATH=/bin", "FROM_IMAGE=yes"], "WorkingDir": "/tmp"}
    write_archive(path, programs(*_PROGRAMS.split()), _FILES, config=config, name=IMAGE)
    return path


@cache
def _load(archive, node):
    with FileLock(Path(tempfile.gettempdir(), f"{node}.lock")), archive.open("rb") as file:  # Imports at once clash.
        line = ["docker", "exec", "-i", node, "ctr", "--namespace=k8s.io", "images", "import", "-"]
        subprocess.run(line, stdin=file, check=True, capture_output=True)


class RealPods:
    def __init__(self, scenario, archive):
        self.kube, self.until, self.until_gone = scenario.kube, scenario.until, scenario.until_gone
        self._scenario = scenario
        self._names = {}
        self.kube.pods.run_for_real({IMAGE: archive})
        for node in self.kube.list("v1/Node") if scenario.is_real else ():
            _load(archive, name_of(node))

    def container(self, script=IDLE, name="main", **fields):
        return {"name": name, "image": IMAGE, "imagePullPolicy": "Never", "command": ["bash", "-c", script], **fields}

    def create(self, *containers, name="app", labels=None, **spec):
        spec = {"containers": [*containers] or [self.container()], **spec}
        metadata = {"name": name, "labels": labels or {}}
        return self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def started(self, *containers, wanted=READY, **fields):
        pod = self.until(self.create(*containers, **fields), wanted)
        self._names[pod["status"]["podIP"]] = f"<{name_of(pod)}>"
        return pod

    def server(self, name, *, is_ready=True, **spec):
        probe = {"exec": {"command": ["ls", "/tmp/listening" if is_ready else "/absent"]}, "periodSeconds": 1}
        container = self.container(SERVER, readinessProbe=probe, ports=[{"name": "web", "containerPort": 8080}])
        wanted = READY if is_ready else {"status": {"phase": "Running"}}
        return self.started(container, name=name, labels={"app": "db"}, wanted=wanted, **spec)

    def service(self, name="db", **spec):
        spec = {"selector": {"app": "db"}, "ports": [{"name": "web", "port": 80, "targetPort": "web"}], **spec}
        made = self.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
        self._names[made["spec"].get("clusterIP", "None")] = f"<Service {name}>"
        self._names.pop("None", None)
        return made

    def run(self, pod, script, **options):
        done = self.kube.pods.exec(pod, "bash", "-c", script, **options)
        return done.stdout.strip() if done.exit_code == 0 else f"status {done.exit_code}"

    def ask(self, pod, name, kind):
        query = dns.message.make_query(name, kind).to_wire().hex()
        answer = dns.message.from_wire(bytes.fromhex(self.kube.pods.exec(pod, "perl", "-e", _ASK, query).stdout))
        return [answer.rcode().name, *sorted(self._plain(str(each)) for group in answer.answer for each in group)]

    def spread(self):
        """On kind, until kube-proxy and CoreDNS have heard of the latest change, and no earlier answer is cached."""
        if self._scenario.is_real:
            self.kube.quiet(5)
        else:
            self.started(name=self.kube.name())  # Each pod's start brings its namespace's Services up to date.

    def log(self, pod, **query):
        return self.kube.request("GET", pod, "log", query=query)

    def note(self, aspect, value):
        self._scenario.note(aspect, self._plain(str(value)))

    def _plain(self, text):
        """Addresses become names."""
        return re.sub(r"\b\d+(?:[.-]\d+){3}\b", lambda x: self._names.get(x[0].replace("-", "."), "<address>"), text)
