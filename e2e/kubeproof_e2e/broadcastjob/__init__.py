"""BroadcastJob (apps.kruise.io/v1alpha1): one pod on every eligible node."""

from pathlib import Path

import kubeproof
from kubeproof import Level, Suite


class Feature(kubeproof.Feature):
    DISPATCH = "dispatch"
    ELIGIBILITY = "eligibility"
    PARALLELISM = "parallelism"
    PAUSE = "pause"
    COMPLETION = "completion"
    DEADLINE = "deadline"
    TTL = "ttl"
    FAILURE_POLICY = "failure-policy"
    OWNERSHIP = "ownership"
    ADMISSION = "admission"

    RESOURCE_FIT = "resource-fit", Level.EXTENDED
    NODE_LOSS = "node-loss", Level.EXTENDED
    LIVE_EDITS = "live-edits", Level.EXTENDED
    PAUSED_DEADLINE = "paused-deadline", Level.EXTENDED
    FOREIGN_PODS = "foreign-pods", Level.EXTENDED
    RESTART = "restart", Level.EXTENDED
    STRICT_ADMISSION = "strict-admission", Level.EXTENDED
    POD_QUOTA = "pod-quota", Level.EXTENDED


SUITE = Suite(Path(__file__).parent, Feature)
