"""Waiting for a new CustomResourceDefinition to be usable."""

import time

from kubeproof.api.client import Client
from kubeproof.api.errors import UnknownKind
from kubeproof.api.objects import Object, condition, dig, name_of
from kubeproof.errors import BadInput, ClusterError


def is_definition(obj: Object) -> bool:
    return bool(obj["kind"] == "CustomResourceDefinition")


def await_served(client: Client, definition: Object, seconds: float) -> None:
    """Discovery follows the Established condition after a moment and sends no event, so this asks repeatedly."""
    spec = definition["spec"]
    kinds = [f"{spec['group']}/{each['name']}/{spec['names']['kind']}" for each in spec["versions"] if each["served"]]
    deadline = time.monotonic() + seconds
    client.discovery.forget()
    while kinds:
        try:
            client.resource(kinds[-1])
            kinds.pop()
        except UnknownKind:
            names = condition(client.get(definition), "NamesAccepted")
            if dig(names, "status") == "False":
                raise BadInput(f"the CRD {name_of(definition)} was not accepted: {dig(names, 'message')}") from None
            if time.monotonic() > deadline:
                raise ClusterError(f"{kinds[-1]} is not served {seconds:g} s after its CRD was installed") from None
            time.sleep(0.02)
