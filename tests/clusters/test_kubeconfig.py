import base64
import json
import os
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kubeproof.api import ApiError, Unreachable, reference
from kubeproof.api.documents import to_yaml
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.errors import BadInput, ClusterError
from kubeproof.system import certificates
from kubeproof_operator.runtime import self_signed
from tests.project import client_for

PLUGIN = """
import json, pathlib, sys
answers = pathlib.Path(sys.argv[1])
status, *rest = json.loads(answers.read_text())
answers.write_text(json.dumps(rest or [status]))
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def config(name, **more):
    return {
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}}],
        "clusters": [
            {"name": name, "cluster": {"server": f"https://{name}.invalid", "certificate-authority": "ca.crt"}}
        ],
        "users": [{"name": "me", "user": {"token": name}}],
        **more,
    }


@pytest.fixture
def listed(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config").write_text(to_yaml(config(name, **{"current-context": name})))
    names = [str(tmp_path / name / "config") for name in ("absent", "first", "second")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(names))


@pytest.mark.usefixtures("listed")
def test_in_a_list_the_first_file_wins_and_paths_follow_their_own_file(tmp_path):
    assert chosen_entries(None)[0]["server"] == "https://first.invalid"
    cluster, user = chosen_entries(None, "second")
    assert (cluster["certificate-authority"], user) == (str(tmp_path / "second/ca.crt"), {"token": "first"})


@pytest.mark.usefixtures("listed")
def test_an_unknown_context_lists_the_known_ones():
    with pytest.raises(BadInput, match="no context 'prod'; there are: first, second"):
        chosen_entries(None, "prod")


def test_a_missing_kubeconfig_says_where_it_was_looked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(BadInput, match=f"looked for {tmp_path}/.kube/config, and this is not a pod"):
        chosen_entries(None)


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"proxy-url": "socks5://127.0.0.1:1"}, {}, "proxy-url must start with https:// or http://"),
        ({"server": "127.0.0.1:1"}, {}, "server must start with"),
        ({"insecure-skip-tls-verify": "false"}, {}, "insecure-skip-tls-verify must be true or false"),
        ({"insecure-skip-tls-verify": True, "certificate-authority": "ca"}, {}, "cannot be used together"),
        ({}, {"as": "me", "as-group": ["s3cret"]}, "as-group is not a field that kubeproof knows"),
        ({}, {"as-groups": ["viewers"]}, "as-groups needs `as`"),
        ({}, {"as": "me", "as-groups": "viewers"}, "as-groups must be a list"),
        ({}, {"as": "me", "as-user-extra": {"a": "b"}}, "as-user-extra must hold a list"),
        ({}, {"as": "me\r\nImpersonate-Group: more"}, "only text, of one line"),
        ({}, {"token": "s3cret", "username": "me"}, "token and username cannot be used together"),
        ({}, {"client-certificate-data": "s3cret"}, "client-certificate needs `client-key`"),
        ({}, {"auth-provider": {"name": "azure"}}, "auth-provider 'azure' is not supported"),
        ({}, {"exec": {"command": "login", "interactiveMode": "Always"}}, "interactiveMode is Always"),
        ({"certificate-authority": "absent"}, {}, "No such file"),
        (
            {},
            {"client-certificate-data": "s3cretAA", "client-key-data": "s3cretAA"},
            "is not in PEM",
        ),
        ({}, {"tokenFile": "absent"}, "absent does not exist"),
    ],
)
def test_a_field_that_would_not_be_honoured_is_refused_by_name(cluster, user, message, tmp_path):
    write_kubeconfig(tmp_path / "config", {"server": "https://127.0.0.1:1"} | cluster, user)
    with pytest.raises(BadInput, match=re.escape(message)) as error:
        client_for(tmp_path / "config")
    assert "s3cret" not in str(error.value)


def token_for(kube, client, account):
    kube.create(reference("v1", "ServiceAccount", account))
    path = client.resource("v1/ServiceAccount").path(kube.namespace, account, "token")
    return client.call("POST", path, what="issue a token", body={"spec": {}})["status"]["token"]


def who(client):
    review = client.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", what="ask who I am", body={})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


def with_plugin(kube, folder, *answers):
    (folder / "answers").write_text(json.dumps(answers))
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    plugin |= {"args": ["-c", PLUGIN, str(folder / "answers")], "interactiveMode": "Never"}
    write_kubeconfig(folder / "config", chosen_entries(str(kube.kubeconfig))[0], {"exec": plugin})
    return client_for(folder / "config")


def test_an_exec_plugin_is_asked_again_when_its_token_expires(kube, client, tmp_path, monkeypatch):
    monkeypatch.setattr("kubeproof.api.connection._TOKEN_CHECK_SECONDS", 0)
    old = {"token": token_for(kube, client, "old"), "expirationTimestamp": "2001-01-01T00:00:00Z"}
    new = {"token": token_for(kube, client, "new"), "expirationTimestamp": "2999-01-01T00:00:00Z"}
    renewing = with_plugin(kube, tmp_path, *[old] * 4, new, old)
    seen = [who(renewing) for _ in range(6)]
    assert (seen[0], seen[-2:]) == ("old", ["new", "new"])


def test_an_exec_plugin_is_asked_again_when_its_token_is_refused(kube, client, tmp_path):
    valid = {"token": token_for(kube, client, "valid")}
    assert who(with_plugin(kube, tmp_path, {"token": "revoked"}, valid)) == "valid"
    with pytest.raises(ApiError, match="401"):
        who(with_plugin(kube, tmp_path, {"token": "revoked"}))


def test_an_exec_plugin_that_gives_nothing_does_not_leave_the_client_anonymous(kube, tmp_path):
    with pytest.raises(ClusterError, match="gave no credentials"):
        with_plugin(kube, tmp_path, {})


def test_a_token_file_is_followed_and_comes_before_a_token(kube, client, tmp_path, monkeypatch):
    monkeypatch.setattr("kubeproof.api.connection._TOKEN_CHECK_SECONDS", 0)
    cluster, admin = chosen_entries(str(kube.kubeconfig))
    write_kubeconfig(tmp_path / "config", cluster, admin | {"tokenFile": "token"})
    (tmp_path / "token").write_text(token_for(kube, client, "first") + "\n")
    following = client_for(tmp_path / "config")
    assert who(following) == "first"
    (tmp_path / "token").write_text(token_for(kube, client, "second") + "\r\n")
    assert who(following) == "second"
    (tmp_path / "token").write_text("")
    assert who(following) == "second"


def test_a_pods_own_credentials_are_used_where_there_is_no_kubeconfig(kube, client, tmp_path, monkeypatch):
    cluster, _ = chosen_entries(str(kube.kubeconfig))
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    (tmp_path / "token").write_text(token_for(kube, client, "in-a-pod"))
    monkeypatch.setattr("kubeproof.api.kubeconfig._POD_CREDENTIALS", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster["server"].rpartition(":")[2])
    write_kubeconfig(tmp_path / "config", *chosen_entries(None))
    assert who(client_for(tmp_path / "config")) == who(client_for(None)) == "in-a-pod"


@pytest.mark.parametrize("inline", [True, False])
def test_a_client_certificate_is_shown_to_the_server(inline, tmp_path):
    certificates.issue("127.0.0.1").write(tmp_path / "server")
    certificates.Certificate(self_signed._issue("client")).write(tmp_path / "client")  # Good for any purpose.
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "client/tls.crt")
    tls.load_cert_chain(tmp_path / "server/tls.crt", tmp_path / "server/tls.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    user = {"client-certificate": "client/tls.crt", "client-key": "client/tls.key"}
    if inline:
        user = {f"{key}-data": base64.b64encode((tmp_path / file).read_bytes()).decode() for key, file in user.items()}
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        cluster = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": "server/ca.crt"}
        write_kubeconfig(tmp_path / "config", cluster, user)
        with pytest.raises(ApiError, match="501"):  # Past the handshake: this server knows no method.
            client_for(tmp_path / "config").call("GET", "/", what="greet")


def test_the_servers_certificate_is_checked_unless_the_kubeconfig_says_not_to(kube, tmp_path):
    cluster, user = chosen_entries(str(kube.kubeconfig))

    def connect(cluster):
        write_kubeconfig(tmp_path / "config", cluster, user)
        return who(client_for(tmp_path / "config"))

    assert connect(cluster | {"tls-server-name": "127.0.0.1"})
    assert connect({"server": cluster["server"], "insecure-skip-tls-verify": True})
    for wrong in (cluster | {"tls-server-name": "other"}, {"server": cluster["server"]}):
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            connect(wrong)
