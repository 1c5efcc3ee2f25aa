import base64
import shutil
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

from kubeproof.api import reference
from kubeproof.errors import BadInput
from kubeproof.targets.cert_manager.controller import CertManager

SELF_SIGNED = reference("cert-manager.io/v1", "ClusterIssuer", "self") | {"spec": {"selfSigned": {}}}
BY_ITSELF = {"kind": "ClusterIssuer", "name": "self"}
PASSWORD = reference("v1", "Secret", "word", "a") | {"stringData": {"key": "open sesame"}}
STORE = {"create": True, "passwordSecretRef": {"name": "word", "key": "key"}}


def certificate(name="it", **spec):
    spec = {"secretName": f"{name}-tls", "dnsNames": ["it.a.svc"], "issuerRef": BY_ITSELF} | spec
    return reference("cert-manager.io/v1", "Certificate", name, "a") | {"spec": spec}


def files(*others, **spec):
    secret = CertManager().secrets_for([certificate(**spec), SELF_SIGNED, *others])[0]
    texts = {key: text.encode() for key, text in secret["stringData"].items()}
    return texts | {key: base64.b64decode(each) for key, each in secret["data"].items()}


def issued(**spec):
    return x509.load_pem_x509_certificate(files(**spec)["tls.crt"])


def webhook(**annotations):
    hook = reference("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "it")
    hook["metadata"]["annotations"] = {f"cert-manager.io/{key.replace('_', '-')}": x for key, x in annotations.items()}
    return hook | {"webhooks": [{"clientConfig": {"service": {"name": "it"}}}]}


def test_by_default_it_has_an_rsa_key_and_may_serve_any_purpose():
    made = files()
    assert made["tls.key"].startswith(b"-----BEGIN RSA PRIVATE KEY")
    assert made["ca.crt"] == made["tls.crt"]
    assert {type(each.value) for each in issued().extensions} == {
        x509.BasicConstraints,
        x509.KeyUsage,
        x509.SubjectAlternativeName,
    }


def test_it_has_the_subject_usages_and_life_that_were_asked_for():
    made = issued(commonName="me", subject={"organizations": ["us"]}, usages=["client auth"], duration="1h30m")
    assert made.subject.rfc4514_string() == "CN=me,O=us"
    assert [*made.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value] == [ExtendedKeyUsageOID.CLIENT_AUTH]
    assert (made.not_valid_after_utc - made.not_valid_before_utc).total_seconds() == 95 * 60


@pytest.mark.parametrize(
    ("key", "heading"),
    [
        ({"encoding": "PKCS8"}, b"PRIVATE"),
        ({"algorithm": "ECDSA", "size": 384}, b"EC"),
        ({"algorithm": "Ed25519"}, b"PRIVATE"),
    ],
)
def test_the_key_has_the_form_that_was_asked_for(key, heading):
    assert files(privateKey=key)["tls.key"].split()[1] == heading


def test_an_issuer_signs_with_the_authority_that_a_later_certificate_makes():
    issuer = reference("cert-manager.io/v1", "Issuer", "own", "a") | {"spec": {"ca": {"secretName": "root-tls"}}}
    made = files(issuer, certificate("root", isCA=True, commonName="root"), issuerRef={"name": "own"})
    root = x509.load_pem_x509_certificate(made["ca.crt"])
    x509.load_pem_x509_certificate(made["tls.crt"]).verify_directly_issued_by(root)
    assert root.subject.rfc4514_string() == "CN=root"


def test_an_upgrade_keeps_a_certificate_until_its_spec_changes():
    manager = CertManager()
    first, same, other = (manager.secrets_for([certificate(commonName=each), SELF_SIGNED]) for each in "aab")
    assert first == same != other


def test_a_pkcs12_keystore_opens_with_its_password():
    made = files(PASSWORD, keystores={"pkcs12": STORE})
    store = pkcs12.load_pkcs12(made["keystore.p12"], b"open sesame")
    assert store.cert.certificate == x509.load_pem_x509_certificate(made["tls.crt"])


@pytest.mark.skipif(not shutil.which("keytool"), reason="it needs Java")
@pytest.mark.parametrize(
    ("form", "name"), [("jks", "keystore.jks"), ("jks", "truststore.jks"), ("pkcs12", "truststore.p12")]
)
def test_java_reads_a_store(tmp_path, form, name):
    (tmp_path / "store").write_bytes(files(PASSWORD, commonName="me", keystores={form: STORE})[name])
    options = [
        "-srckeystore",
        "store",
        "-srcstorepass",
        "open sesame",
        "-destkeystore",
        "copy",
        "-deststorepass",
        "123456",
    ]
    done = subprocess.run(
        ["keytool", "-J-Duser.language=en", "-importkeystore", *options],
        cwd=tmp_path,
        input="",
        capture_output=True,
        text=True,
    )
    assert f"{1 + (name == 'keystore.jks')} entries successfully imported, 0 entries failed" in done.stderr


def test_each_webhook_gets_the_authority_that_it_names():
    secret = reference("v1", "Secret", "ca", "a") | {"stringData": {"ca.crt": "theirs"}}
    manager, hooks = CertManager(), [webhook(inject_ca_from="a/it"), webhook(inject_ca_from_secret="a/ca")]
    ours, _ = manager.secrets_for([certificate(), certificate("other"), SELF_SIGNED, secret])
    assert "allow-direct-injection" in manager.inject(hooks[1])
    secret["metadata"]["annotations"] = {"cert-manager.io/allow-direct-injection": "true"}
    assert [*map(manager.inject, hooks)] == [None, None]
    bundles = [base64.b64decode(each["webhooks"][0]["clientConfig"]["caBundle"]).decode() for each in hooks]
    assert bundles == [ours["stringData"]["ca.crt"], "theirs"]
    assert "no such Certificate" in manager.inject(webhook(inject_ca_from="b/it"))


@pytest.mark.parametrize(
    "spec",
    [{"secretName": ""}, {"duration": "90d"}, {"privateKey": {"algorithm": "DSA"}}, {"keystores": {"jks": STORE}}],
)
def test_what_cannot_be_issued_is_named(spec):
    with pytest.raises(BadInput, match="Certificate it cannot be issued"):
        files(**spec)
