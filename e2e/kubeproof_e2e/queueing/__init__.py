"""Queueing (kueue.x-k8s.io): batch/v1 Jobs start only once they have quota."""

from pathlib import Path
from typing import Literal

import kubeproof
from kubeproof import Level, Suite
from kubeproof_e2e import DialectModel


class Feature(kubeproof.Feature):
    SUSPENSION = "suspension"
    QUOTA = "quota"
    FLAVORS = "flavors"
    DEACTIVATION = "deactivation"
    ORDERING = "ordering"
    PREEMPTION = "preemption"
    PODS_READY = "pods-ready"
    BLOCK_ADMISSION = "block-admission"
    TIMEOUT = "timeout"

    STOP_POLICY = "stop-policy", Level.EXTENDED
    RECLAIMABLE_PODS = "reclaimable-pods", Level.EXTENDED
    BACKOFF_LIMIT = "backoff-limit", Level.EXTENDED
    RECOVERY_TIMEOUT = "recovery-timeout", Level.EXTENDED
    REQUEUE_ORDER = "requeue-order", Level.EXTENDED
    REACTIVATION = "reactivation", Level.EXTENDED
    RESTART = "restart", Level.EXTENDED
    BACKOFF_DEFAULTS = "backoff-defaults", Level.EXTENDED
    ORPHANED_WORKLOADS = "orphaned-workloads", Level.EXTENDED


class Dialect(DialectModel):
    version: Literal["v1beta1", "v1beta2"] = "v1beta2"
    backoff_limit_alone: bool = False
    """Whether the requeuingStrategy of pods-ready-block-timeout is backoffLimitCount 1 and nothing else."""


SUITE = Suite(Path(__file__).parent, Feature, Dialect.model_validate)
