"""Turning the arguments of `kube.select` into a selection, and refusing those that could never match."""

import re
import warnings
from collections.abc import Mapping

from kubeproof.api import Object, Resource, describe, dig, labels_of, name_of
from kubeproof.api.discovery import ambiguity
from kubeproof.api.schemas import Schema
from kubeproof.errors import BadInput
from kubeproof.expect.history import History
from kubeproof.expect.matching import Match
from kubeproof.expect.ownership import Descent
from kubeproof.expect.subjects import Selection

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_LABEL_VALUE = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([-a-z0-9.]+/)?{_LABEL_VALUE}", re.ASCII)
_POD_OWNERS = ("apps/v1/ReplicaSet", "batch/v1/Job")


def of_kind(history: History, kind: str, namespace: str) -> Selection:
    """All of one kind. A bare one that a CRD shares with a built-in kind will do only while the CRD has no objects."""
    client = history.client
    if not isinstance(kind, str):
        raise BadInput(f'a kind is a string such as "Pod" or "apps/v1/Deployment", not a {type(kind).__name__}')
    if not (isinstance(namespace, str) and _NAMESPACE.fullmatch(namespace)):
        raise BadInput(f"no namespace can be named {namespace!r}")
    resource, *namesakes = [client.resource(kind)] if "/" in kind else client.discovery.named(kind)
    streams = [history.stream(each, namespace) for each in namesakes if "watch" in each.verbs]

    def ambiguous() -> str | None:
        return ambiguity([resource, *namesakes]) if any(map(history.see_present, streams)) else None

    if namesakes:
        warnings.warn(f"{ambiguity([resource, *namesakes])}. The first was taken", stacklevel=3)
    place = namespace if resource.namespaced else None
    return Selection(resource, place, f"the {resource.plural}", schema=Schema(client, resource), mistakes=(ambiguous,))


def named(selection: Selection, name: str) -> Selection:
    if not isinstance(name, str) or not _is_legal_name(name, selection.resource):
        raise BadInput(f"no {selection.resource.kind} can be named {name!r}; a name is compared whole")
    return selection.within(lambda obj: Match.of(name_of(obj) == name), f"named {name}")


def labelled(selection: Selection, labels: Mapping[str, str]) -> Selection:
    if not isinstance(labels, Mapping):
        raise BadInput(f'labels are a mapping such as {{"app": "web"}}, not a {type(labels).__name__}')
    wanted = dict(labels)
    for key, value in wanted.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise BadInput(f"labels are strings, so no object has {key!r}: {value!r}")
    shown = ",".join(f"{key}={value}" for key, value in wanted.items())
    return selection.within(lambda obj: Match.of(wanted.items() <= labels_of(obj).items()), f"with {shown}")


def refuse_illegal_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        if not (_LABEL_KEY.fullmatch(key) and re.fullmatch(f"({_LABEL_VALUE})?", value, re.ASCII)):
            raise BadInput(f"no object can have the label {key!r}: {value!r}; for a richer test, use .where(function)")


def owned(selection: Selection, history: History, owner: Object) -> Selection:
    descent = Descent(history, _stored(owner, "owner"))
    narrower = selection.within(descent.is_child, f"of {describe(owner)}")
    return narrower.unless_mistaken(lambda: descent.why_not_owner(selection.resource, selection.namespace))


def descended(selection: Selection, history: History, ancestor: Object) -> Selection:
    descent = Descent(history, _stored(ancestor, "ancestor"))
    if selection.resource.kind == "Pod":  # From now on, as these may be gone before a check looks.
        for kind in _POD_OWNERS:
            history.stream(history.client.resource(kind), selection.namespace)
    return selection.within(descent.is_descendant, f"under {describe(ancestor)}")


def _stored(obj: Object, argument: str) -> Object:
    if not dig(obj, "metadata", "uid"):
        raise BadInput(f"the {argument} must be an object with a uid, as kube.create and kube.get return")
    return obj


def _is_legal_name(name: str, resource: Resource) -> bool:
    takes_any = resource.group in ("rbac.authorization.k8s.io", "certificates.k8s.io") or resource.kind == "Event"
    return bool(re.fullmatch(r"[^/%]+" if takes_any else r"[\w.:-]+", name))
