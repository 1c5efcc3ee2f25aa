"""The key and the certificate that cert-manager issues for a Certificate's spec."""

import ipaddress
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubeproof.api import Object, dig

Key: TypeAlias = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

_CURVES = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
# In the order of KeyUsage's arguments.
_KEY_USAGES = (
    *("digital signature", "content commitment", "key encipherment", "data encipherment", "key agreement"),
    *("cert sign", "crl sign", "encipher only", "decipher only"),
)
_EXTENDED_USAGES = {
    "any": ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE,
    "server auth": ExtendedKeyUsageOID.SERVER_AUTH,
    "client auth": ExtendedKeyUsageOID.CLIENT_AUTH,
    "code signing": ExtendedKeyUsageOID.CODE_SIGNING,
    "email protection": ExtendedKeyUsageOID.EMAIL_PROTECTION,
    "s/mime": ExtendedKeyUsageOID.EMAIL_PROTECTION,
    "timestamping": ExtendedKeyUsageOID.TIME_STAMPING,
    "ocsp signing": ExtendedKeyUsageOID.OCSP_SIGNING,
}
_SUBJECT = {
    "countries": NameOID.COUNTRY_NAME,
    "provinces": NameOID.STATE_OR_PROVINCE_NAME,
    "localities": NameOID.LOCALITY_NAME,
    "streetAddresses": NameOID.STREET_ADDRESS,
    "postalCodes": NameOID.POSTAL_CODE,
    "organizations": NameOID.ORGANIZATION_NAME,
    "organizationalUnits": NameOID.ORGANIZATIONAL_UNIT_NAME,
}
_UNITS = {"h": "hours", "m": "minutes", "s": "seconds", "ms": "milliseconds"}


@dataclass(frozen=True)
class Issued:
    key: Key
    chain: list[x509.Certificate]
    """The certificate itself comes first."""
    authority: x509.Certificate


def issue(spec: Object, issuer: Issued | None) -> Issued:
    """Without an issuer it signs itself."""
    key, subject, now = _new_key(spec.get("privateKey") or {}), _subject_of(spec), datetime.now(UTC)
    signer = issuer.key if issuer else key
    draft = x509.CertificateBuilder(
        issuer.chain[0].subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(minutes=5),  # A node's clock may lag.
        now + _duration(spec.get("duration") or "2160h"),
    )
    for extension, is_critical in _extensions(spec, subject):
        draft = draft.add_extension(extension, is_critical)
    if spec.get("isCA"):
        draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    if issuer and (
        known := [x.value for x in issuer.chain[0].extensions if isinstance(x.value, x509.SubjectKeyIdentifier)]
    ):
        draft = draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(known[0]), False)
    signed = draft.sign(signer, None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256())
    if issuer is None:
        return Issued(key, [signed], signed)
    return Issued(key, [signed, *(each for each in issuer.chain if each != issuer.authority)], issuer.authority)


def files_of(issued: Issued, spec: Object) -> dict[str, str]:
    is_pkcs8 = dig(spec, "privateKey", "encoding") == "PKCS8" or isinstance(issued.key, ed25519.Ed25519PrivateKey)
    form = serialization.PrivateFormat.PKCS8 if is_pkcs8 else serialization.PrivateFormat.TraditionalOpenSSL
    pem = serialization.Encoding.PEM
    return {
        "ca.crt": issued.authority.public_bytes(pem).decode(),
        "tls.crt": "".join(each.public_bytes(pem).decode() for each in issued.chain),
        "tls.key": issued.key.private_bytes(pem, form, serialization.NoEncryption()).decode(),
    }


def load(certificates: bytes, key: bytes) -> Issued:
    """An authority of the install's own, from PEM."""
    chain, loaded = x509.load_pem_x509_certificates(certificates), serialization.load_pem_private_key(key, None)
    if not isinstance(loaded, Key):
        raise ValueError("its issuer's key is of a kind that cannot sign")
    return Issued(loaded, chain, chain[-1])


def _new_key(wanted: Object) -> Key:
    match wanted.get("algorithm") or "RSA", wanted.get("size"):
        case "RSA", size:
            return rsa.generate_private_key(65537, size or 2048)
        case "ECDSA", size if (size or 256) in _CURVES:
            return ec.generate_private_key(_CURVES[size or 256])
        case "Ed25519", _:
            return ed25519.Ed25519PrivateKey.generate()
    raise ValueError(f"there is no privateKey such as {wanted}")


def _subject_of(spec: Object) -> x509.Name:
    if literal := spec.get("literalSubject"):
        return x509.Name.from_rfc4514_string(literal)
    parts = [(oid, each) for field, oid in _SUBJECT.items() for each in dig(spec, "subject", field, default=[])]
    parts += [
        (NameOID.COMMON_NAME, spec.get("commonName")),
        (NameOID.SERIAL_NUMBER, dig(spec, "subject", "serialNumber")),
    ]
    return x509.Name(x509.NameAttribute(oid, value) for oid, value in parts if value)


def _extensions(spec: Object, subject: x509.Name) -> list[tuple[x509.ExtensionType, bool]]:
    given = spec.get("usages") or ["digital signature", "key encipherment"]
    usages = {"digital signature" if each == "signing" else each for each in given} | (
        {"cert sign"} if spec.get("isCA") else set()
    )
    names: list[x509.GeneralName] = [*map(x509.DNSName, spec.get("dnsNames") or [])]
    names += [x509.IPAddress(ipaddress.ip_address(each)) for each in spec.get("ipAddresses") or []]
    names += [*map(x509.UniformResourceIdentifier, spec.get("uris") or [])]
    names += [*map(x509.RFC822Name, spec.get("emailAddresses") or [])]
    extensions: list[tuple[x509.ExtensionType, bool]] = [(x509.BasicConstraints(bool(spec.get("isCA")), None), True)]
    if usages & {*_KEY_USAGES}:
        extensions.append((x509.KeyUsage(*(each in usages for each in _KEY_USAGES)), True))
    if extended := dict.fromkeys(oid for name, oid in _EXTENDED_USAGES.items() if name in usages):
        extensions.append((x509.ExtendedKeyUsage(extended), False))
    if names:
        extensions.append((x509.SubjectAlternativeName(names), not subject.rdns))
    return extensions


def _duration(text: str) -> timedelta:
    if not re.fullmatch(r"([\d.]+(ms|[hms]))+", text):
        raise ValueError(f"{text!r} is not a duration such as 2160h")
    parts = re.findall(r"([\d.]+)(ms|[hms])", text)
    return sum((timedelta(**{_UNITS[unit]: float(amount)}) for amount, unit in parts), timedelta())
