"""A certificate in the forms that Java reads."""

import hashlib
import secrets
import struct
import time

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from kubeproof.targets.cert_manager.issuing import Issued

_DER = serialization.Encoding.DER
_JKS_START = bytes.fromhex("feedfeed00000002")
_JKS_SALT = b"Mighty Aphrodite"
_JKS_KEY_ALGORITHM = bytes.fromhex("300e060a2b060104012a021101010500")


def as_pkcs12(issued: Issued, password: str) -> dict[str, bytes]:
    encryption = serialization.BestAvailableEncryption(password.encode())
    others = [each for each in (*issued.chain[1:], issued.authority) if each != issued.chain[0]]
    return {
        "keystore.p12": pkcs12.serialize_key_and_certificates(None, issued.key, issued.chain[0], others, encryption),
        "truststore.p12": pkcs12.serialize_java_truststore(
            [pkcs12.PKCS12Certificate(issued.authority, b"ca")], encryption
        ),
    }


def as_jks(issued: Issued, password: str, alias: str) -> dict[str, bytes]:
    secret = password.encode("utf-16-be")
    chain = struct.pack(">I", len(issued.chain)) + b"".join(map(_certificate, issued.chain))
    own = _entry(1, alias) + _sized(_protected(key_as_der(issued), secret)) + chain
    trusted = _entry(2, "ca") + _certificate(issued.authority)
    return {"keystore.jks": _store([own, trusted], secret), "truststore.jks": _store([trusted], secret)}


def key_as_der(issued: Issued) -> bytes:
    return issued.key.private_bytes(_DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _store(entries: list[bytes], secret: bytes) -> bytes:
    content = _JKS_START + struct.pack(">I", len(entries)) + b"".join(entries)
    return content + hashlib.sha1(secret + _JKS_SALT + content).digest()


def _entry(tag: int, alias: str) -> bytes:
    return struct.pack(">I", tag) + _text(alias.lower()) + struct.pack(">Q", int(time.time() * 1000))


def _protected(key: bytes, secret: bytes) -> bytes:
    """Java's own cipher: the key is mixed with a chain of digests of the password."""
    stream = salt = secrets.token_bytes(20)
    while len(stream) < len(salt) + len(key):
        stream += hashlib.sha1(secret + stream[-20:]).digest()
    mixed = bytes(a ^ b for a, b in zip(key, stream[20:], strict=False))
    return _der(0x30, _JKS_KEY_ALGORITHM + _der(0x04, salt + mixed + hashlib.sha1(secret + key).digest()))


def _der(tag: int, content: bytes) -> bytes:
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8)
    return bytes([tag, *([0x80 + len(length)] if len(content) > 127 else [])]) + length + content


def _certificate(certificate: x509.Certificate) -> bytes:
    return _text("X.509") + _sized(certificate.public_bytes(_DER))


def _text(text: str) -> bytes:
    return struct.pack(">H", len(text.encode())) + text.encode()


def _sized(content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + content
