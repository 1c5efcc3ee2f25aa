import base64

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kubeproof import ApiError, name_of
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.system.certificates import private_key
from tests.project import client_for
from tests.samples import config_map


def approved(kube, key, subject, signer, usages, host=None):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
    if host:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    spec = {"request": base64.b64encode(pem).decode(), "signerName": f"kubernetes.io/{signer}", "usages": usages}
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    request = kube.create(kind | {"metadata": {"name": kube.name(cluster_wide=True)}, "spec": spec})
    approval = {"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "Test"}]}}
    kube.request("PATCH", request, "approval", body=approval)
    return request


def issued(scenario, request):
    return scenario.until(request, lambda fresh: "certificate" in fresh["status"])["status"]["certificate"]


def test_an_issued_client_certificate_authenticates(scenario, kube, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    request = approved(kube, key, "CN=tenant,O=tenants", "kube-apiserver-client", ["client auth"])
    user = {"client-certificate-data": issued(scenario, request)}
    user["client-key-data"] = base64.b64encode(private_key(key).encode()).decode()
    cluster, _ = chosen_entries(str(kube._context.reservation.facts.kubeconfig))
    write_kubeconfig(tmp_path / "config", cluster, user)
    client = client_for(tmp_path / "config")
    who = client.create({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "metadata": {}})
    client.connection.close()
    scenario.note("user", [who["status"]["userInfo"][field] for field in ("username", "groups")])


def test_a_serving_certificate_is_signed_by_the_authority_that_pods_trust(scenario, kube):
    key, usages = ec.generate_private_key(ec.SECP256R1()), ["digital signature", "server auth"]
    request = approved(kube, key, "CN=system:node:db,O=system:nodes", "kubelet-serving", usages, "db.example.svc")
    certificate = x509.load_pem_x509_certificate(base64.b64decode(issued(scenario, request)))
    [trusted] = kube.eventually(kube.select("ConfigMap", name="kube-root-ca.crt")).count(1)
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(trusted["data"]["ca.crt"].encode()))
    scenario.note("subject", certificate.subject.rfc4514_string())


def test_a_request_that_breaks_its_signers_rules_fails(scenario, kube):
    key = ec.generate_private_key(ec.SECP256R1())
    request = approved(kube, key, "CN=tenant", "kube-apiserver-client", ["server auth"])
    failed = scenario.until(request, {"status": {"conditions": [{"type": "Failed"}]}})
    scenario.note("conditions", [(each["type"], each["reason"]) for each in failed["status"]["conditions"]])


def test_extension_servers_find_how_to_authenticate(scenario, kube):
    published = kube.select("ConfigMap", name="extension-apiserver-authentication", namespace="kube-system")
    [found] = kube.eventually(published).count(1)
    for key, value in found["data"].items():
        scenario.note(key, value.partition("\n")[0])


def test_the_kubernetes_service_has_endpoints(scenario, kube):
    [endpoints] = kube.eventually(kube.select("v1/Endpoints", name="kubernetes", namespace="default")).count(1)
    [slice_] = kube.eventually(kube.select("EndpointSlice", name="kubernetes", namespace="default")).count(1)
    [subset], [endpoint] = endpoints["subsets"], slice_["endpoints"]
    assert [each["ip"] for each in subset["addresses"]] == endpoint["addresses"]
    scenario.note("slice", (endpoint["conditions"], [(each["name"], each["protocol"]) for each in slice_["ports"]]))


def test_a_service_has_endpoints_for_its_ready_pods(scenario, kube):
    spec = {"selector": {"app": "web"}, "ports": [{"port": 80}]}
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
    pod = scenario.until(scenario.pod(labels=spec["selector"]), {"status": {"phase": "Running"}})
    wanted = {"endpoints": [{"addresses": [pod["status"]["podIP"]], "conditions": {"ready": True}}]}
    slices = kube.select("EndpointSlice", labels={"kubernetes.io/service-name": name_of(service)})
    kube.eventually(slices).count(1, wanted)


def test_a_service_without_a_load_balancer_has_no_address(scenario, kube):
    """kind has no load balancer at all."""
    spec = {"type": "LoadBalancer", "loadBalancerClass": "example.com/other", "ports": [{"port": 80}]}
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
    kube.quiet(0.3)
    scenario.note("status", kube.get(service)["status"])


def test_managers_conflict_in_a_server_side_apply(scenario, kube):
    kube.apply(config_map("settings", colour="red", size="1"), manager="first")
    with pytest.raises(ApiError) as refusal:
        kube.apply(config_map("settings", colour="blue"), manager="second")
    scenario.note("refusal", (refusal.value.code, refusal.value.message))
    kube.apply(config_map("settings", colour="blue"), manager="second", force=True)
    scenario.note("data", kube.apply(config_map("settings"), manager="first")["data"])
