"""Doing without the add-ons that an install expects and the cluster lacks."""

import base64
from collections import Counter

from kubeproof.api import Client, Object, dig, name_of, namespace_of, reference
from kubeproof.api.definitions import is_definition
from kubeproof.errors import BadInput
from kubeproof.system.certificates import Authority, Certificate
from kubeproof.system.console import say
from kubeproof.targets.webhooks import client_configs

_CERT_MANAGER = "cert-manager.io"
_FROM_CERTIFICATE = "cert-manager.io/inject-ca-from"
_FROM_SECRET = "cert-manager.io/inject-ca-from-secret"


class AddOns:
    """One authority stands for every issuer of cert-manager's."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._authority = Authority("kubeproof-issuer")
        self._issued: set[str] = set()
        """Certificates, as namespace/name."""
        self._wanted: set[str] = set()

    def adapt(self, objects: list[Object]) -> list[Object]:
        """Certificates become their Secrets, and the authority is injected where it is asked for."""
        if _CERT_MANAGER in self._groups(objects):
            return objects
        others = [obj for obj in objects if _group(obj) != _CERT_MANAGER]
        secrets = [
            self._secret(obj) for obj in objects if _group(obj) == _CERT_MANAGER and obj["kind"] == "Certificate"
        ]
        for obj in others:
            annotations = dig(obj, "metadata", "annotations", default={})
            self._wanted |= {annotations[_FROM_CERTIFICATE]} if _FROM_CERTIFICATE in annotations else set()
            if _FROM_CERTIFICATE in annotations or _FROM_SECRET in annotations:
                for config in filter(None, [obj.get("spec")] if obj["kind"] == "APIService" else client_configs(obj)):
                    config["caBundle"] = base64.b64encode(self._authority.certificate.encode()).decode()
        return [*secrets, *others]

    def without_absent(self, objects: list[Object]) -> list[Object]:
        """Call it once all of an install has been adapted."""
        if missing := sorted(self._wanted - self._issued):  # cert-manager would inject nothing.
            problem = f"{_FROM_CERTIFICATE} names {missing[0]}, and the install has no such Certificate"
            if self._issued:  # Our one authority would make it work here, and nowhere else.
                raise BadInput(problem)
            say(problem)
        groups = self._groups(objects)
        absent = [obj for obj in objects if "." in _group(obj) and _group(obj) not in groups]
        if absent:
            kinds = Counter(f"{obj['kind']} ({_group(obj)})" for obj in absent)
            say(f"left out, as the cluster has no such add-on: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}")
        return [obj for obj in objects if not any(obj is each for each in absent)]

    def _groups(self, objects: list[Object]) -> set[str]:
        served = self._client.call("GET", "/apis", what="list the API groups")["groups"]
        defined = (obj for obj in objects if is_definition(obj) or obj["kind"] == "APIService")
        return {each["name"] for each in served} | {dig(obj, "spec", "group") for obj in defined}

    def _secret(self, certificate: Object) -> Object:
        spec, namespace = certificate.get("spec", {}), namespace_of(certificate) or "default"
        if not spec.get("secretName") or spec.get("keystores"):
            raise BadInput(f"Certificate {name_of(certificate)} needs a secretName, and keystores need cert-manager")
        hosts = [*spec.get("dnsNames", []), *spec.get("ipAddresses", [])] or [spec.get("commonName", "localhost")]
        own = {"ca.crt": self._authority.certificate, "tls.crt": self._authority.certificate}
        issued = (
            Certificate(own | {"tls.key": self._authority.key}) if spec.get("isCA") else self._authority.issue(*hosts)
        )
        secret = reference("v1", "Secret", spec["secretName"], namespace) | {"type": "kubernetes.io/tls"}
        secret["metadata"] |= spec.get("secretTemplate", {})
        self._issued.add(f"{namespace}/{name_of(certificate)}")
        return secret | {"stringData": issued.files}


def _group(obj: Object) -> str:
    return str(obj["apiVersion"].rpartition("/")[0])
