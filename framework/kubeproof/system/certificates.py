"""Throwaway keys and certificates."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


@dataclass(frozen=True)
class ServingCertificate:
    """PEM texts, under the file names that Kubernetes' TLS secrets use."""

    files: dict[str, str]

    @property
    def authority(self) -> str:
        return self.files["ca.crt"]

    def write(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_text(content)


def issue(*hosts: str) -> ServingCertificate:
    """A certificate for these names and addresses, from an authority whose key is then forgotten."""
    authority_key, key = _new_key(), _new_key()
    signing = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    authority = (
        _draft("kubeproof-ca", authority_key, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signing, critical=True)
    )
    serving = (
        _draft("kubeproof", key, authority_key)
        .add_extension(x509.SubjectAlternativeName(_host(host) for host in dict.fromkeys(hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    signed = {
        name: draft.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
        for name, draft in (("ca.crt", authority), ("tls.crt", serving))
    }
    return ServingCertificate({**signed, "tls.key": private_key(key)})


def private_key(key: ec.EllipticCurvePrivateKey | None = None) -> str:
    pem, traditional = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return (key or _new_key()).private_bytes(pem, traditional, serialization.NoEncryption()).decode()


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _draft(name: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "kubeproof-ca")]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
