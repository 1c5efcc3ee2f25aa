"""Queueing (kueue.x-k8s.io): batch/v1 Jobs start only once they have quota."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

import kubeproof
from kubeproof import Level, Suite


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


class Dialect(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal["v1beta1", "v1beta2"] = "v1beta2"


SUITE = Suite(Path(__file__).parent, Feature, Dialect.model_validate)
