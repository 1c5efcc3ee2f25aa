"""The labels by which kubeproof knows what it made."""

RUN = "kubeproof.dev/run"
"""On everything that a run creates; the value is the run's id."""

SPEC = "kubeproof.dev/spec"
"""On everything that a spec creates, and the key of the taint on its fake nodes."""

SIMULATOR = "kubeproof.dev/simulator"
"""On a simulated node; the value names the one kubelet that may touch it."""

BARRIER = "kubeproof.dev/barrier"
"""An annotation that is rewritten only to cause a watch event."""

RUNS_FOR_REAL = "kubeproof.dev/runs-for-real"
"""An annotation on the target's pods on the local cluster, whose containers are not simulated."""
