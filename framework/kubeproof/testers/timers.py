"""Waiting for a timer of the operator's, which runs by the clock whatever --timeout-scale is."""

from kubeproof.kube.kube import Kube


def unscaled(kube: Kube, seconds: float) -> float:
    """What to give `timeout=` or `quiet`, which scale it, for a wait of this many seconds by the clock."""
    return seconds / kube.seconds(1)


def reaction_after(kube: Kube, timer: float) -> float:
    """A `timeout=` that lets a timer of this many seconds run out, and the operator then react."""
    return unscaled(kube, timer + kube.seconds("reaction"))
