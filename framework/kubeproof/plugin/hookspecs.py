"""The hooks that a suite's conftest.py may implement."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubeproof.debug.dump import Dump
    from kubeproof.kube.kube import Kube


def pytest_kubeproof_after_failure(kube: "Kube", dump: "Dump") -> None:
    """Add to the evidence about a failed spec under this conftest's folder, before anything is torn down."""
