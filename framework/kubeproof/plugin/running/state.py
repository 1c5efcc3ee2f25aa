"""What the worker knows of a spec while it runs."""

from dataclasses import dataclass

import pytest

from kubeproof.kube.context import SpecContext
from kubeproof.kube.kube import Kube
from kubeproof.plugin.running.findings import SpecFindings

STATE = pytest.StashKey["SpecState"]()


@dataclass
class SpecState:
    kube: Kube | None = None
    context: SpecContext | None = None
    began: float | None = None
    """When it got its environment: the wait for that is not the spec's own time."""
    findings: SpecFindings | None = None
    failed: bool = False
    unsupported: bool = False
    aborts_run: bool = False
