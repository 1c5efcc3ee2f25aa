"""Pointing an operator's webhooks at a process on this machine."""

import base64
from collections.abc import Iterator

from kubeproof.api import Object, dig
from kubeproof.targets.installer import WEBHOOK_KINDS


def service_hooks(objects: list[Object]) -> list[Object]:
    """The client configuration of each admission and conversion webhook that expects a Service."""
    return [config for obj in objects for config in client_configs(obj) if "service" in config]


def redirect(config: Object, host: str, port: int, authority: str) -> None:
    path = config.pop("service").get("path", "")
    config["url"] = f"https://[{host}]:{port}{path}" if ":" in host else f"https://{host}:{port}{path}"
    config["caBundle"] = base64.b64encode(authority.encode()).decode()


def client_configs(obj: Object) -> Iterator[Object]:
    if obj["kind"] in WEBHOOK_KINDS:
        yield from (hook.get("clientConfig", {}) for hook in obj.get("webhooks") or [])
    elif obj["kind"] == "CustomResourceDefinition":
        yield dig(obj, "spec", "conversion", "webhook", "clientConfig", default={})
