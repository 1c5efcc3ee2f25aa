"""The hooks that a suite's conftest.py, or another pytest plugin, may implement."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubeproof.debug.dump import Dump
    from kubeproof.kube.kube import Kube
    from kubeproof.targets.target import Target
    from kubeproof_reports.results import Exercised


def pytest_kubeproof_after_failure(kube: "Kube", dump: "Dump") -> None:
    """Add to the evidence about a failed spec under this conftest's folder, before anything is torn down."""


def pytest_kubeproof_exercised(target: "Target", suite: str) -> "set[Exercised] | None":
    """Internal. What a passed spec has reached in ways that only its suite can see, such as its own programs."""
