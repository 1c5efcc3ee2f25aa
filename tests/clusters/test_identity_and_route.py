"""A kubeconfig's impersonation and proxy hold on every way to the API server."""

import base64
import contextlib
import http.client
import json
from urllib.parse import urlsplit

import pytest
from kubernetes import client as library

from kubeproof.api import ApiError, Connection, Forbidden, Unreachable
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.faults.proxy import Proxy
from kubeproof.system import certificates
from tests.clusters.forward_proxy import forward_proxy
from tests.project import client_for

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
EXTRA = {"example.com/reason": ["one", "two"]}
IMPERSONATION = {"as": "zoë", "as-uid": "42", "as-groups": ["a, b", "viewers"], "as-user-extra": EXTRA}
IMPERSONATED = {"username": "zoë", "uid": "42", "groups": ["a, b", "viewers", "system:authenticated"], "extra": EXTRA}


@pytest.fixture
def edited(kube, tmp_path):
    def edit(cluster=(), user=()):
        own_cluster, own_user = chosen_entries(str(kube.kubeconfig))
        write_kubeconfig(tmp_path / "config", own_cluster | dict(cluster), own_user | dict(user))
        return tmp_path / "config"

    return edit


@contextlib.contextmanager
def as_the_operator(kubeconfig):
    with Proxy(Connection(kubeconfig), kubeconfig.with_name("proxy")) as proxy:
        cluster = {"server": proxy.url, "certificate-authority": str(proxy.authority)}
        write_kubeconfig(kubeconfig.with_name("operator"), cluster, {"token": proxy.token})
        yield client_for(kubeconfig.with_name("operator"))


def who(client):
    return client.call("POST", REVIEWS, what="ask who I am", body={})["status"]["userInfo"]


def upgrade(connection):
    """The answer to a request such as `kubectl exec` makes, for a pod that is not there."""
    url = urlsplit(connection.server)
    with contextlib.closing(http.client.HTTPSConnection(url.netloc, timeout=60, context=connection.tls)) as to:
        headers = {"Authorization": connection.authorization(), "Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
        to.request("POST", "/api/v1/namespaces/default/pods/absent/exec", headers=headers)
        return json.load(to.getresponse())["message"]


def test_every_request_impersonates(edited):
    kubeconfig = edited(user=IMPERSONATION)
    assert who(client_for(kubeconfig)) == IMPERSONATED
    with as_the_operator(kubeconfig) as operator:
        assert who(operator) == IMPERSONATED
        assert 'User "zoë" cannot' in upgrade(operator.connection)
        with pytest.raises(Forbidden, match='User "zoë" cannot watch'):
            operator.stream("/api/v1/pods", what="watch", query={"watch": "true"})


def test_the_operator_cannot_impersonate_its_way_out(edited):
    headers = {"Impersonate-User": "root", "Impersonate-Group": "system:masters", "Content-Type": "application/json"}
    with as_the_operator(edited()) as operator:
        answer = operator.connection.send("POST", REVIEWS, what="ask", headers=headers, body={})
        assert answer.json()["status"]["userInfo"]["username"] == "root"
    with as_the_operator(edited(user=IMPERSONATION)) as operator, pytest.raises(Forbidden, match="impersonates zoë"):
        operator.connection.send("POST", REVIEWS, what="ask", headers=headers, body={})


def test_the_client_of_leader_election_impersonates(kube, edited):
    leases = library.CoordinationV1Api(Connection(edited(user=IMPERSONATION)).library_client())
    with pytest.raises(library.ApiException, match="cannot get resource"):
        leases.read_namespaced_lease("leader", kube.namespace)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_request_goes_by_the_proxy_url(scheme, kube, edited, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    cluster, _ = chosen_entries(str(kube.kubeconfig))
    server, own = urlsplit(cluster["server"]), certificates.issue("127.0.0.1")
    own.write(tmp_path / "certs")
    both = base64.b64encode(base64.b64decode(cluster["certificate-authority-data"]) + own.authority.encode()).decode()
    with forward_proxy((server.hostname, server.port), tmp_path / "certs" if scheme == "https" else None) as proxy:
        kubeconfig = edited({"proxy-url": proxy.url, "certificate-authority-data": both}, IMPERSONATION)
        assert (who(client_for(kubeconfig)), proxy.tunnels) == (IMPERSONATED, 1)
        with as_the_operator(kubeconfig) as operator:
            assert (who(operator), proxy.tunnels) == (IMPERSONATED, 2)
            assert 'User "zoë" cannot' in upgrade(operator.connection)
            assert proxy.tunnels == 3


def test_a_proxy_that_refuses_is_not_gone_round_and_its_password_is_not_shown(edited):
    with forward_proxy(None) as proxy:
        kubeconfig = edited({"proxy-url": proxy.url.replace("p%40ss", "s3cret")})
        with pytest.raises(Unreachable, match="407") as direct:
            who(client_for(kubeconfig))
        with as_the_operator(kubeconfig) as operator:
            with pytest.raises(ApiError, match="407") as relayed:
                who(operator)
            tunnelled = upgrade(operator.connection)
    assert "407" in tunnelled
    assert "s3cret" not in f"{direct.value} {relayed.value} {tunnelled}"


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxy"),
    [
        ("https://cluster.invalid", "", "http://proxy.invalid:3128"),
        ("https://cluster.invalid", ".invalid", None),
        ("https://127.0.0.2", "", None),
        ("https://localhost", "", None),
    ],
)
def test_the_shells_proxy_is_chosen_as_kubectl_does(server, no_proxy, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    write_kubeconfig(tmp_path / "config", {"server": server}, {})
    assert Connection(tmp_path / "config").http_proxy == proxy  # Nothing is sent.
