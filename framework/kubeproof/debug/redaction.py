"""What of an object, and of the surroundings, is not to be shown."""

import os
from typing import Any

from kubeproof.api import Object
from kubeproof.supervisor.secrecy import secrets_of
from kubeproof.system.redaction.finding import holds_secret, secrets_in_environment
from kubeproof.system.redaction.redactor import REDACTED, Redactor
from kubeproof.targets.target import Target


def redactor_for(target: Target | None) -> Redactor:
    """One that knows the secrets that the operator was started with, and may print."""
    return Redactor([*secrets_in_environment(os.environ), *(secrets_of(target) if target else ())])


def without_secrets(obj: Object) -> Object:
    """An object fit to show: a Secret, and a variable named like a password, lose their values however short."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    shown = {**obj, "metadata": metadata}
    if obj["kind"] == "Secret":
        if "annotations" in metadata:  # kubectl keeps a copy of the whole Secret in one.
            metadata["annotations"] = dict.fromkeys(metadata["annotations"], REDACTED)
        return shown | {"data": dict.fromkeys(obj.get("data") or {}, REDACTED)}
    if obj["kind"] == "ConfigMap":
        for field in obj.keys() & {"data", "binaryData"}:
            shown[field] = {key: REDACTED if holds_secret(key, value) else value for key, value in obj[field].items()}
        return shown
    return {key: _without_variables(value) for key, value in shown.items()}


def _without_variables(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_variables(each) for each in value]
    if not isinstance(value, dict):
        return value
    if holds_secret(value.get("name"), value.get("value")):
        return value | {"value": REDACTED}
    return {key: _without_variables(each) for key, each in value.items()}
