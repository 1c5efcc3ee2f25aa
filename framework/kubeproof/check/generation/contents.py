"""What is in the objects that kubeproof makes for a spec to refer to."""

from functools import cache

from kubeproof.api import Object, reference
from kubeproof.check.scenario import Supply
from kubeproof.system import certificates

_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def manifest_of(step: Supply) -> Object:
    values = {key: _value(key, step.revision) for key in step.keys}
    fields: dict[str, Object] = {
        "Secret": {"stringData": values},
        "ConfigMap": {"data": values},
        "PersistentVolumeClaim": {"spec": _CLAIM},
    }
    return reference("v1", step.kind, step.name) | fields.get(step.kind, {})


def plain_value(key: str, revision: int) -> str:
    return f"made-up-{'user' if 'user' in key.lower() else 'value'}-{revision}"


def _value(key: str, revision: int) -> str:
    files = _certificate(revision).files
    if key.endswith((".crt", ".pem", ".key")):
        return files.get(key) or files["tls.key" if "key" in key else "ca.crt"]
    return plain_value(key, revision)


@cache
def _certificate(revision: int) -> certificates.Certificate:
    return certificates.issue(f"revision-{revision}.example.com")
