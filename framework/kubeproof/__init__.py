"""End-to-end conformance testing of Kubernetes operators."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubeproof.api import ApiError, Object
    from kubeproof.debug.dump import Dump
    from kubeproof.expect.matching import exactly
    from kubeproof.expect.subjects import Selection
    from kubeproof.kube.kube import Kube
    from kubeproof.plugin.collection.marker import conformance
    from kubeproof.suites import Feature, Level, Suite

__all__ = ["ApiError", "Dump", "Feature", "Kube", "Level", "Object", "Selection", "Suite", "conformance", "exactly"]

# Every pytest run on the machine imports this package, so its names load on first use.
_HOMES = {
    "ApiError": "api",
    "Dump": "debug.dump",
    "Feature": "suites",
    "Kube": "kube.kube",
    "Level": "suites",
    "Object": "api",
    "Selection": "expect.subjects",
    "Suite": "suites",
    "conformance": "plugin.collection.marker",
    "exactly": "expect.matching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kubeproof' has no attribute {name!r}")
        return getattr(import_module(f"kubeproof.{_HOMES[name]}"), name)
