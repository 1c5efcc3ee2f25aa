import base64
import json
import socket
import ssl

import pytest
import urllib3

from kubeproof.api import KubeproofError
from kubeproof_operator.queueing.jobs import QUEUE_LABEL, suspend_if_queued
from kubeproof_operator.runtime.self_signed import self_signed_tls
from kubeproof_operator.runtime.webhooks import serve_webhooks, tls_context


def test_a_second_replica_serves_the_certificate_that_the_first_published(kube, client):
    service = {"namespace": kube.namespace, "name": "hook"}
    hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    name = kube.name(cluster_wide=True)
    registered = kube.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [hook | {"clientConfig": {"service": service}}],
        }
    )
    self_signed_tls(client, name)
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    bundle = kube.get(registered)["webhooks"][0]["clientConfig"]["caBundle"]
    trusting.load_verify_locations(cadata=base64.b64decode(bundle).decode())
    server = serve_webhooks("127.0.0.1", 0, self_signed_tls(client, name), {"/job": suspend_if_queued})
    pool = urllib3.HTTPSConnectionPool(
        *server.server_address, ssl_context=trusting, server_hostname=f"hook.{kube.namespace}.svc", timeout=30
    )

    def review(labels):
        request = {"uid": "7", "object": {"metadata": {"labels": labels}, "spec": {}}}
        return pool.request("POST", "/job?timeout=10s", json={"request": request}).json()["response"]

    with server, pool, socket.create_connection(server.server_address):  # This one never shakes hands.
        try:
            assert pool.request("POST", "/job", body="[").status == 400
            assert pool.request("POST", "/other").status == 404
            assert review({}) == review({QUEUE_LABEL: ""}) == {"uid": "7", "allowed": True}
            patch = json.loads(base64.b64decode(review({QUEUE_LABEL: "q"})["patch"]))
            assert patch == [{"op": "add", "path": "/spec/suspend", "value": True}]
        finally:
            server.shutdown()


def test_a_missing_certificate_is_named(tmp_path):
    with pytest.raises(KubeproofError, match=r"cannot serve webhooks with .*tls\.crt"):
        tls_context(tmp_path / "tls.crt", tmp_path / "tls.key")
