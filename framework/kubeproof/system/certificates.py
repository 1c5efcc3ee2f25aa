"""Throwaway keys and certificates."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeAlias

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_Key: TypeAlias = ec.EllipticCurvePrivateKey


@dataclass(frozen=True)
class Certificate:
    """PEM texts, under the file names that Kubernetes' TLS secrets use."""

    files: dict[str, str]

    @property
    def authority(self) -> str:
        return self.files["ca.crt"]

    def write(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_text(content)


class Authority:
    def __init__(self, name: str = "kubeproof-ca") -> None:
        self._name = name
        self._key = _new_key()
        signing = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.certificate = self._sign(
            self._draft(name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing, critical=True)
        )

    @property
    def key(self) -> str:
        return private_key(self._key)

    def issue(self, *hosts: str) -> Certificate:
        """A server's, for these names and addresses."""
        key, names = _new_key(), x509.SubjectAlternativeName(_host(host) for host in dict.fromkeys(hosts))
        draft = self._draft("kubeproof", key).add_extension(names, critical=False)
        return self._issued(draft, key, ExtendedKeyUsageOID.SERVER_AUTH)

    def issue_to_client(self, name: str) -> Certificate:
        key = _new_key()
        return self._issued(self._draft(name, key), key, ExtendedKeyUsageOID.CLIENT_AUTH)

    def _issued(self, draft: x509.CertificateBuilder, key: _Key, usage: x509.ObjectIdentifier) -> Certificate:
        signed = self._sign(draft.add_extension(x509.ExtendedKeyUsage([usage]), critical=False))
        return Certificate({"ca.crt": self.certificate, "tls.crt": signed, "tls.key": private_key(key)})

    def _draft(self, name: str, key: _Key) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder()
            .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
            .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, self._name)]))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )

    def _sign(self, draft: x509.CertificateBuilder) -> str:
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def issue(*hosts: str) -> Certificate:
    """A server's certificate, from an authority whose key is then forgotten."""
    return Authority().issue(*hosts)


def private_key(key: _Key | None = None) -> str:
    pem, traditional = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return (key or _new_key()).private_bytes(pem, traditional, serialization.NoEncryption()).decode()


def _new_key() -> _Key:
    return ec.generate_private_key(ec.SECP256R1())


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
