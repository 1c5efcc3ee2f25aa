"""Detached signatures, in the forms that openssl makes and checks by default."""

import hashlib
from pathlib import Path
from typing import TypeAlias

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

PrivateKey: TypeAlias = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
PublicKey: TypeAlias = ed25519.Ed25519PublicKey | ec.EllipticCurvePublicKey | rsa.RSAPublicKey

PASSWORD_VARIABLE = "KUBEPROOF_KEY_PASSWORD"
_KINDS = "Ed25519, ECDSA of at least 256 bits, or RSA of at least 2048"


class BadKey(Exception):
    """Its message never quotes the key."""


def load_private_key(file: Path, password: str | None = None) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(_read(file), password.encode() if password else None)
    except TypeError:
        advice = "is not encrypted, so unset" if password else "is encrypted; put its password in"
        raise BadKey(f"{file} {advice} {PASSWORD_VARIABLE}") from None
    except (ValueError, UnsupportedAlgorithm):
        wrong_password = f", or {PASSWORD_VARIABLE} is wrong" if password else ""
        raise BadKey(
            f"{file} is not a PEM private key, such as `openssl genpkey -algorithm ed25519` writes{wrong_password}"
        ) from None
    if not isinstance(key, PrivateKey) or _is_weak(key.public_key()):
        raise BadKey(f"{file} is not a key of these kinds: {_KINDS}")
    return key


def load_public_key(file: Path) -> PublicKey:
    try:
        key = serialization.load_pem_public_key(_read(file))
    except (ValueError, UnsupportedAlgorithm):
        raise BadKey(f"{file} is not a PEM public key, such as `openssl pkey -in PRIVATE -pubout` writes") from None
    if not isinstance(key, PublicKey) or _is_weak(key):
        raise BadKey(f"{file} is not a key of these kinds: {_KINDS}")
    return key


def sign(key: PrivateKey, content: bytes) -> bytes:
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(content, padding.PKCS1v15(), hashes.SHA256())
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return key.sign(content, ec.ECDSA(hashes.SHA256()))
    return key.sign(content)


def is_signed_by(key: PublicKey, content: bytes, signature: bytes) -> bool:
    try:
        if isinstance(key, rsa.RSAPublicKey):
            key.verify(signature, content, padding.PKCS1v15(), hashes.SHA256())
        elif isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, content, ec.ECDSA(hashes.SHA256()))
        else:
            key.verify(signature, content)
    except InvalidSignature:
        return False
    return True


def fingerprint(key: PublicKey) -> str:
    encoded = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return f"sha256:{hashlib.sha256(encoded).hexdigest()}"


def _is_weak(key: PublicKey) -> bool:
    if isinstance(key, ed25519.Ed25519PublicKey):
        return False
    return key.key_size < (2048 if isinstance(key, rsa.RSAPublicKey) else 256)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        # Someone may have given the key itself in place of its file's name.
        named = "the key: --key takes a file's name" if "-----" in str(file) else str(file)
        raise BadKey(f"cannot read {named}: {error.strerror}") from None
