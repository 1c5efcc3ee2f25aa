"""End-to-end conformance testing of Kubernetes operators."""

from importlib import import_module
from typing import TYPE_CHECKING

from kubeproof.system.imports import lasting_objects

if TYPE_CHECKING:
    from kubeproof.api import (
        ApiError,
        Object,
        condition,
        controller_of,
        dig,
        is_terminating,
        labels_of,
        name_of,
        owner_reference,
        parse_time,
        quantity,
        timestamp,
        uid_of,
    )
    from kubeproof.api.documents import read_manifests, to_yaml
    from kubeproof.debug.dump import Dump
    from kubeproof.errors import BadTarget, ClusterError, KubeproofError, OperatorExited
    from kubeproof.expect.failure import ExpectationFailed
    from kubeproof.expect.matching import exactly
    from kubeproof.expect.subjects import Selection
    from kubeproof.faults.journal import OperatorRequest
    from kubeproof.kube.expectations import refused
    from kubeproof.kube.findings import Finding
    from kubeproof.kube.kube import Kube
    from kubeproof.plugin.collection.marker import conformance
    from kubeproof.suites import Feature, Level, Suite

__all__ = ["ApiError", "Dump", "Feature", "Kube", "Level", "Object", "Selection", "Suite", "conformance", "exactly"]
__all__ += ["ClusterError", "ExpectationFailed", "condition", "controller_of", "dig", "is_terminating", "labels_of"]
__all__ += ["name_of", "owner_reference", "parse_time", "quantity", "refused", "timestamp", "uid_of"]
__all__ += ["BadTarget", "Finding", "KubeproofError", "OperatorExited", "OperatorRequest", "read_manifests", "to_yaml"]

# Every pytest run on the machine imports this package, so its names load on first use. The quickest modules come first.
_MODULES = ["errors", "suites", "api", "expect.matching", "expect.subjects", "expect.failure"]
_MODULES += ["plugin.collection.marker", "kube.expectations", "kube.kube", "debug.dump"]
_MODULES += ["api.documents", "faults.journal"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'kubeproof' has no attribute {name!r}")
        modules = (import_module(f"kubeproof.{each}") for each in _MODULES)
        with lasting_objects():
            return next(getattr(module, name) for module in modules if hasattr(module, name))
