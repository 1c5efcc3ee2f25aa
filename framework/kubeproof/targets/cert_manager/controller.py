"""Turning an install's Certificates into Secrets, and injecting their authorities where that is asked for."""

import base64
import copy
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from cryptography import x509

from kubeproof.api import Object, dig, namespace_of, reference
from kubeproof.errors import BadInput
from kubeproof.targets.cert_manager import issuing, keystores
from kubeproof.targets.webhooks import client_configs

GROUP = "cert-manager.io"
_FROM_CERTIFICATE = "cert-manager.io/inject-ca-from"
_FROM_SECRET = "cert-manager.io/inject-ca-from-secret"
_ALLOWS_INJECTION = "cert-manager.io/allow-direct-injection"
_OWN_NAMESPACE = "cert-manager"  # Where a ClusterIssuer's Secret lies.
_Key: TypeAlias = tuple[str, str, str]
"""A kind, a namespace and a name."""


class CertManager:
    def __init__(self) -> None:
        self._known: dict[_Key, Object] = {}
        self._issued: dict[_Key, tuple[Object, Object]] = {}
        """By Certificate, its spec and its Secret. An upgrade that leaves the spec alone gets the same Secret."""
        self._under_way: set[_Key] = set()

    def secrets_for(self, objects: list[Object]) -> list[Object]:
        """It remembers the issuers and Secrets for later steps."""
        wanted = (obj for obj in objects if obj["kind"] == "Secret" or obj["apiVersion"].startswith(f"{GROUP}/"))
        present = {_key_of(obj): obj for obj in wanted}
        self._known |= present
        return [copy.deepcopy(self._secret_of(obj)) for obj in present.values() if obj["kind"] == "Certificate"]

    def inject(self, obj: Object) -> str | None:
        """Returns why it cannot, if the object asks for it."""
        annotations = dig(obj, "metadata", "annotations", default={})
        if named := annotations.get(_FROM_CERTIFICATE):
            if (certificate := self._known.get(("Certificate", *_split(named)))) is None:
                return f"{_FROM_CERTIFICATE} names {named}, and the install has no such Certificate"
            secret: Object | None = self._secret_of(certificate)
        elif named := annotations.get(_FROM_SECRET):
            secret = self._secret_named(*_split(named))
            if dig(secret, "metadata", "annotations", _ALLOWS_INJECTION) != "true":
                return f"{_FROM_SECRET} names {named}, and the install has no such Secret with {_ALLOWS_INJECTION}"
        else:
            return None
        for config in filter(None, [obj.get("spec")] if obj["kind"] == "APIService" else client_configs(obj)):
            config["caBundle"] = base64.b64encode(_value_of(secret, "ca.crt")).decode()
        return None

    @cached_property
    def _elsewhere(self) -> issuing.Issued:
        """It stands for every issuer that the install does not have, or that asks a service."""
        return issuing.issue({"isCA": True, "commonName": "kubeproof-issuer", "duration": "8760h"}, None)

    def _secret_of(self, certificate: Object) -> Object:
        key, spec = _key_of(certificate), certificate.get("spec") or {}
        if key not in self._issued or self._issued[key][0] != spec:
            if key in self._under_way:
                raise BadInput(f"Certificate {key[2]} is needed by its own issuer")
            self._under_way.add(key)
            try:
                self._issued[key] = spec, self._issue(key, spec)
            except (ValueError, TypeError) as error:
                raise BadInput(f"Certificate {key[2]} cannot be issued: {error}") from None
            finally:
                self._under_way.remove(key)
        return self._issued[key][1]

    def _issue(self, certificate: _Key, spec: Object) -> Object:
        _, namespace, name = certificate
        if not spec.get("secretName"):
            raise ValueError("it needs a secretName")
        issued = issuing.issue(spec, self._issuer_of(namespace, spec.get("issuerRef") or {}))
        texts, more = issuing.files_of(issued, spec), dict[str, bytes]()
        formats = {each.get("type") for each in spec.get("additionalOutputFormats") or []}
        if "CombinedPEM" in formats:
            texts["tls-combined.pem"] = f"{texts['tls.key']}\n{texts['tls.crt']}"
        if "DER" in formats:
            more["key.der"] = keystores.key_as_der(issued)
        if dig(store := dig(spec, "keystores", "pkcs12"), "create"):
            more |= keystores.as_pkcs12(issued, self._password(namespace, store))
        if dig(store := dig(spec, "keystores", "jks"), "create"):
            more |= keystores.as_jks(issued, self._password(namespace, store), store.get("alias") or "certificate")
        secret: Object = reference("v1", "Secret", spec["secretName"], namespace) | {"type": "kubernetes.io/tls"}
        own = {"labels": {f"controller.{GROUP}/fao": "true"}, "annotations": {f"{GROUP}/certificate-name": name}}
        secret["metadata"] |= {key: {**dig(spec, "secretTemplate", key, default={}), **own[key]} for key in own}
        return secret | {"stringData": texts, "data": {key: base64.b64encode(x).decode() for key, x in more.items()}}

    def _issuer_of(self, namespace: str, named: Object) -> issuing.Issued | None:
        kind = named.get("kind") or "Issuer"
        spec = dig(
            self._known.get((kind, namespace if kind == "Issuer" else "", named.get("name", ""))), "spec", default={}
        )
        if "selfSigned" in spec:
            return None
        place = namespace if kind == "Issuer" else _OWN_NAMESPACE
        if secret := self._secret_named(place, dig(spec, "ca", "secretName", default="")):
            issuer = issuing.load(_value_of(secret, "tls.crt"), _value_of(secret, "tls.key"))
            root = _value_of(secret, "ca.crt")
            return replace(issuer, authority=x509.load_pem_x509_certificate(root)) if root else issuer
        return self._elsewhere

    def _secret_named(self, namespace: str, name: str) -> Object | None:
        for (kind, place, _), obj in self._known.items():
            if (kind, place, dig(obj, "spec", "secretName")) == ("Certificate", namespace, name):
                return self._secret_of(obj)
        return self._known.get(("Secret", namespace, name))

    def _password(self, namespace: str, store: Object) -> str:
        named = store.get("passwordSecretRef") or {}
        stored = _value_of(self._known.get(("Secret", namespace, named.get("name", ""))), named.get("key", ""))
        if not (password := store.get("password") or stored.decode()):
            raise ValueError("the install does not have the password of its keystore")
        return str(password)


def _key_of(obj: Object) -> _Key:
    namespace = "" if obj["kind"] == "ClusterIssuer" else namespace_of(obj) or "default"
    return obj["kind"], namespace, dig(obj, "metadata", "name", default="")


def _split(named: str) -> tuple[str, str]:
    namespace, _, name = named.partition("/")
    return namespace, name


def _value_of(secret: Object | None, key: str) -> bytes:
    text = dig(secret, "stringData", key)
    return str(text).encode() if text else base64.b64decode(dig(secret, "data", key, default=""))
