"""Which kinds the server serves, and at which paths."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from kubeproof.api.documents import NOT_A_MANIFEST
from kubeproof.api.errors import NotFound, UnknownKind

# All groups in one answer. Kubernetes 1.29 knows the format as v2beta1.
_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...] = field(compare=False)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        scope = ["namespaces", namespace] if namespace and self.namespaced else []
        parts = [part for part in (*scope, self.plural, name, subresource) if part is not None]
        return "/".join([_root(self.api_version), *(quote(part, safe=":") for part in parts)])


class Discovery:
    def __init__(self, read: Callable[[str, str], Any]) -> None:
        self._read = read
        self._known: dict[str, Resource] = {}

    def find(self, kind: str) -> Resource:
        """Resolve "Pod", or with its API version "apps/v1/Deployment"."""
        if kind not in self._known:
            api_version, _, bare = kind.rpartition("/")
            if api_version:
                self._known |= {f"{api_version}/{each.kind}": each for each in self._in_version(api_version)}
            else:
                self._known[kind] = self.named(bare)[0]
            if kind not in self._known:
                raise self._unknown(kind, bare)
        return self._known[kind]

    def named(self, kind: str) -> list[Resource]:
        """What a bare kind means now: the one group's that has it, or else the built-in one and then its namesakes."""
        candidates = [each for each in self.served() if each.kind == kind and each.group != "events.k8s.io"]
        if not candidates:
            raise self._unknown(kind, kind)
        candidates.sort(key=lambda each: "." in each.group)
        if len(candidates) > 1 and "." in candidates[0].group:
            raise UnknownKind(ambiguity(candidates))
        return candidates

    def has_status(self, resource: Resource) -> bool:
        listed = self._read(_root(resource.api_version), "application/json").get("resources", [])
        return any(each["name"] == f"{resource.plural}/status" for each in listed)

    def forget(self) -> None:
        self._known = {}

    def served(self) -> list[Resource]:
        """Every kind, each at its group's preferred version, core kinds first."""
        found: dict[tuple[str, str], Resource] = {}
        for root in ("/api", "/apis"):
            for group in self._read(root, _AGGREGATED).get("items", []):
                name = group["metadata"].get("name", "")
                for version in group.get("versions", []):
                    api_version = f"{name}/{version['version']}".lstrip("/")
                    for each in version.get("resources", []):
                        if kind := each.get("responseKind", {}).get("kind"):
                            namespaced = each["scope"] == "Namespaced"
                            resource = Resource(api_version, kind, each["resource"], namespaced, tuple(each["verbs"]))
                            found.setdefault((name, kind), resource)
        return list(found.values())

    def _in_version(self, api_version: str) -> list[Resource]:
        try:
            listed = self._read(_root(api_version), "application/json").get("resources", [])
        except NotFound:
            return []
        return [
            Resource(api_version, each["kind"], each["name"], each["namespaced"], tuple(each["verbs"]))
            for each in listed
            if "/" not in each["name"]
        ]

    def _unknown(self, kind: str, bare: str) -> UnknownKind:
        served = {each.kind.lower(): each for each in reversed(self.served())}
        close = difflib.get_close_matches(bare.lower(), served, n=1, cutoff=0.8)
        hint = NOT_A_MANIFEST if kind.startswith("kustomize.config.k8s.io/") else "is its CRD installed?"
        if close:
            hint = f"did you mean {served[close[0]].api_version}/{served[close[0]].kind}?"
        return UnknownKind(f"the cluster serves no kind {kind}; {hint}")


def ambiguity(candidates: list[Resource]) -> str:
    choices = " or ".join(f"{each.api_version}/{each.kind}" for each in candidates)
    return f"more than one group has a kind {candidates[0].kind}; say {choices}"


def _root(api_version: str) -> str:
    return f"/apis/{quote(api_version)}" if "/" in api_version else f"/api/{quote(api_version)}"
