"""TFJob and PyTorchJob: a pod and a headless service for each replica of a distributed training job."""

from pathlib import Path

import kubeproof
from kubeproof import Level, Suite
from kubeproof_e2e.training.dialect import Dialect


class Feature(kubeproof.Feature):
    REPLICAS = "replicas"
    SERVICES = "services"
    ENVIRONMENT = "environment"
    STATUS = "status"
    OWNERSHIP = "ownership"
    RESTART_POLICY = "restart-policy"
    SUCCESS_POLICY = "success-policy"
    RUN_POLICY = "run-policy"

    WORKER_LEADER = "worker-leader", Level.EXTENDED
    EVALUATOR = "evaluator", Level.EXTENDED
    PYTORCH_ENVIRONMENT = "pytorch-environment", Level.EXTENDED
    TORCHRUN = "torchrun", Level.EXTENDED
    ADOPTION = "adoption", Level.EXTENDED
    RELEASE = "release", Level.EXTENDED
    STRAY_PODS = "stray-pods", Level.EXTENDED
    POD_LOSS = "pod-loss", Level.EXTENDED
    PARTIAL_RETRY = "partial-retry", Level.EXTENDED
    FAILED_POD_REPLACEMENT = "failed-pod-replacement", Level.EXTENDED
    NO_NUDGE = "no-nudge", Level.EXTENDED
    SUSPEND = "suspend", Level.EXTENDED
    MANAGED_BY = "managed-by", Level.EXTENDED
    DYNAMIC_WORKERS = "dynamic-workers", Level.EXTENDED
    GANG_SCHEDULING = "gang-scheduling", Level.EXTENDED
    START_ORDER = "start-order", Level.EXTENDED
    WORKLOAD_SELECTION = "workload-selection", Level.EXTENDED
    VALIDATION = "validation", Level.EXTENDED
    TEMPLATE_VALIDATION = "template-validation", Level.EXTENDED
    RESTART = "restart", Level.EXTENDED
    ADDRESSING = "addressing", Level.EXTENDED
    EVICTION_RETRY = "eviction-retry", Level.EXTENDED
    SCALE_DOWN = "scale-down", Level.EXTENDED


SUITE = Suite(Path(__file__).parent, Feature, Dialect.model_validate)
