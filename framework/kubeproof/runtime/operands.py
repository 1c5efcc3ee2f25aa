"""Which pods beyond the install's really run, and from what."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kubeproof.api import Object
from kubeproof.errors import ClusterError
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
    made_up: str | None = None
    """A pattern for what no real image has in its name. At the end of a name it is left out."""

    def covers(self, namespace: str) -> bool:
        return namespace in self.namespaces or any(each in namespace for each in self.tokens)


class Operands:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.source_by_target: Callable[[Object], Source] = lambda container: container["image"]

    def scope_of(self, namespace: str) -> Scope | None:
        return next((each for each in self.scopes[:] if each.covers(namespace)), None)

    def source_of(self, scope: Scope, container: Object) -> Source:
        image = re.sub(f"-(?:{scope.made_up})$", "", container["image"]) if scope.made_up else container["image"]
        source = scope.images.get(image) or self.source_by_target(container | {"image": image})
        # Anyone could publish an image under such a name.
        if scope.made_up and isinstance(source, str) and re.search(scope.made_up, source):
            raise ClusterError(f"the image {source} is not pulled, as kubeproof has made its name up")
        return source
