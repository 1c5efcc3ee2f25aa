"""Waiting for a new or changed CustomResourceDefinition to be usable."""

import contextlib
import time

from kubeproof.api.client import Client
from kubeproof.api.errors import NotFound, UnknownKind
from kubeproof.api.objects import Object, condition, dig, name_of
from kubeproof.api.schemas import published_schema
from kubeproof.errors import BadInput, ClusterError


def is_definition(obj: Object) -> bool:
    return bool(obj["kind"] == "CustomResourceDefinition")


def await_served(client: Client, definition: Object, seconds: float, *, is_changed: bool = False) -> None:
    """Discovery follows the Established condition after a moment and sends no event, so this asks repeatedly.

    A changed CRD stays Established, so the sign that its new fields are taken is that OpenAPI describes them.
    """
    spec, deadline = definition["spec"], time.monotonic() + seconds

    def is_served(kind: str, schema: Object) -> bool:
        with contextlib.suppress(UnknownKind, NotFound):
            resource = client.resource(kind)
            return not is_changed or _field_names(published_schema(client, resource).node) == _field_names(schema)
        return False

    client.discovery.forget()
    for version in spec["versions"]:
        kind = f"{spec['group']}/{version['name']}/{spec['names']['kind']}"
        while version["served"] and not is_served(kind, dig(version, "schema", "openAPIV3Schema")):
            names = condition(client.get(definition), "NamesAccepted")
            if dig(names, "status") == "False":
                raise BadInput(f"the CRD {name_of(definition)} was not accepted: {dig(names, 'message')}")
            if time.monotonic() > deadline:
                raise ClusterError(f"{kind} is not served {seconds:g} s after its CRD was installed")
            time.sleep(0.02)


def _field_names(schema: object) -> Object:
    """Without those that all kinds share, which the server describes in its own way."""
    fields = dig(schema, "properties", default={})
    names = {name: _field_names(fields[name]) for name in fields.keys() - {"apiVersion", "kind", "metadata"}}
    inner = dig(schema, "items") or dig(schema, "additionalProperties")
    return names | (_field_names(inner) if inner else {})
