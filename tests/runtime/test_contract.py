"""What a container of the install gets from its image, its volumes and its probes."""

import shutil
import sys
import tarfile

from kubeproof.api import reference
from kubeproof.api.documents import to_yaml
from kubeproof.runtime.images import _folder_of
from tests.runtime.archives import programs, write_archive
from tests.runtime.test_images import TARGET
from tests.runtime.test_local_pods import write_deployment
from tests.samples import controller

SCRIPT = """
read first < /data/first && echo "volume has $first" && echo > /data/new && echo "volume is writable"
(echo > /other) 2>/dev/null || echo "root is read-only"
(read line < /keys/private) 2>/dev/null || echo "private is denied"
read line < /keys/public && echo "public is $line, at home in $HOME"
echo > /data/second
exec sleep 600
"""
SPEC = """
    import pathlib

    def test_it(kube):
        [pod] = kube.list("Pod", namespace="system")
        log = b"".join(kube._context.client.logs(pod))
        pathlib.Path("operator.log").write_bytes(log)
"""
REDIRECTING = """
import http.server

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print("asked for", self.path, flush=True)
        self.send_response(302 if self.path == "/old" else 200)
        self.send_header("Location", "new?full")
        self.end_headers()

http.server.HTTPServer(("", 8080), Handler).serve_forever()
"""


def operators_log(project):
    project.write("test_it.py", SPEC)
    project.run("test_it.py", "--target=target.yaml").expect(0)
    return (project.folder / "operator.log").read_text()


def test_an_images_volume_and_user_and_a_secrets_mode_count(project):
    files = [
        ("etc/passwd", b"app:x:77:88::/home/app:/bin/sh\n"),
        ("data", (tarfile.DIRTYPE, "")),
        ("data/first", b"this\n"),
    ]
    config = {"Env": ["PATH=/bin"], "User": "app", "Volumes": {"/data": {}, "/absent": {}}}
    digest = write_archive(project.folder / "it.tar", programs("sh", "sleep", "test"), files, config=config)
    operator = controller(
        "default",
        command=["sh", "-c", SCRIPT],
        env=[{"name": "FILE", "value": "/data/second"}],
        readinessProbe={"exec": {"command": ["test", "-e", "$(FILE)"]}},
        securityContext={"readOnlyRootFilesystem": True},
        volumeMounts=[{"name": "keys", "mountPath": "/keys"}],
    )
    items = [{"key": "key", "path": "private", "mode": 0o440}, {"key": "key", "path": "public"}]
    operator["spec"]["template"]["spec"]["volumes"] = [
        {"name": "keys", "secret": {"secretName": "keys", "items": items}}
    ]
    project.write(
        "all.yaml", to_yaml(reference("v1", "Secret", "keys", "system") | {"stringData": {"key": "a\n"}}, operator)
    )
    project.write("target.yaml", TARGET)
    log = operators_log(project)
    shutil.rmtree(_folder_of(digest))
    assert log.splitlines()[:5] == [
        "volume has this",
        "volume is writable",
        "root is read-only",
        "private is denied",
        "public is a, at home in /home/app",
    ]


def test_a_probe_follows_a_redirect_and_must_succeed_as_often_as_it_says(project):
    project.write("server.py", REDIRECTING)
    probe = "readinessProbe: {httpGet: {path: /old, port: 8080}, periodSeconds: 1, successThreshold: 3},"
    write_deployment(project, f"exec {sys.executable} -IS server.py", container=probe)
    assert operators_log(project).count("asked for /new?full") >= 3
