"""The API server's own connections, to kubelets and to Services."""

import http.server
import subprocess
import threading

import pytest

from kubeproof import ApiError
from kubeproof.system import binaries
from kubeproof.system.processes import poll
from tests.samples import pod, service

RUNNING = {"status": {"phase": "Running"}}


@pytest.mark.parametrize("command", ["logs pod", "logs -f pod", "exec pod -- ls", "port-forward pod :80"])
def test_kubectl_is_told_that_a_pod_is_simulated(kube, command):
    kube.eventually(kube.create(pod())).has(RUNNING)
    kubectl = [binaries.tool("kubectl", None), f"--kubeconfig={kube.kubeconfig}", f"--namespace={kube.namespace}"]
    done = subprocess.run([*kubectl, *command.split()], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert "this pod is simulated by kubeproof" in done.stderr


def test_a_simulated_address_is_refused_at_once(kube):
    running = kube.eventually(kube.create(pod())).has(RUNNING)
    with pytest.raises(ApiError, match="pods are simulated by kubeproof"):
        kube.request("POST", running, "proxy/metrics")


def test_a_webhook_behind_an_external_name_is_still_called(kube):
    calls = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            calls.append(self.request.recv(1))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        kube.create(service("hook", type="ExternalName", externalName="localhost"))
        hook = {
            "name": "hook.example.com",
            "clientConfig": {"service": {"namespace": kube.namespace, "name": "hook", "port": server.server_port}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}},
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        kube.create(kind | {"metadata": {"name": kube.namespace}, "webhooks": [hook]})
        # No event tells when the API server has taken up a webhook.
        assert poll(lambda: kube.create(pod(), dry_run=True) and calls, 60)
        server.shutdown()
    assert calls[0] == b"\x16"  # A TLS handshake.
