"""Which pods beyond the install's really run, and from what."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.api import Object
from kubeproof.runtime.sources import Source


@dataclass(frozen=True, eq=False)
class Scope:
    """What one spec has asked for."""

    tokens: tuple[str, ...]
    """It applies in the namespaces whose names hold one of these,"""
    namespaces: tuple[str, ...] = ()
    """and in these."""
    images: Mapping[str, str | Path] = field(default_factory=dict)
    """Replacements, which come before the target's."""

    def covers(self, namespace: str) -> bool:
        return namespace in self.namespaces or any(each in namespace for each in self.tokens)


class Operands:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.source_by_target: Callable[[Object], Source] = lambda container: container["image"]

    def scope_of(self, namespace: str) -> Scope | None:
        return next((each for each in self.scopes[:] if each.covers(namespace)), None)

    def source_of(self, scope: Scope, container: Object) -> Source:
        return scope.images.get(container["image"]) or self.source_by_target(container)
