"""TFJob and PyTorchJob: a pod and a headless service for each replica of a distributed training job."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

import kubeproof
from kubeproof import Level, Suite
from kubeproof_e2e import DialectModel

RestartPolicy: TypeAlias = Literal["Always", "OnFailure", "Never", "ExitCode"]
ExitCode: TypeAlias = Annotated[int, Field(ge=1, le=255)]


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


class LabelKeys(DialectModel):
    job_name: str = "training.kubeflow.org/job-name"
    replica_type: str = "training.kubeflow.org/replica-type"
    replica_index: str = "training.kubeflow.org/replica-index"
    job_role: str = "training.kubeflow.org/job-role"


class KindDialect(DialectModel):
    labels: dict[str, str]
    """The labels that are the same on every pod and service of this kind."""
    leader_restart_policy: RestartPolicy
    worker_restart_policy: RestartPolicy
    clean_pod_policy: Literal["None", "Running", "All"] = "None"
    worker_services: bool = True
    leader_suffices: bool = True
    """Whether the job succeeds with its Chief or Master alone, or needs every worker too."""


class TFJobDialect(KindDialect):
    labels: dict[str, str] = Field(default={"training.kubeflow.org/operator-name": "tfjob-controller"})
    leader_restart_policy: RestartPolicy = "Never"
    worker_restart_policy: RestartPolicy = "Never"


class PyTorchJobDialect(KindDialect):
    labels: dict[str, str] = Field(default={"training.kubeflow.org/operator-name": "pytorchjob-controller"})
    leader_restart_policy: RestartPolicy = "OnFailure"
    worker_restart_policy: RestartPolicy = "OnFailure"


class Dialect(DialectModel):
    """What differs between operators. The defaults are those of Kubeflow's training-operator v1.9."""

    api_version: str = Field(default="kubeflow.org/v1", pattern=r"^[^/]+/[^/]+$")
    label_keys: LabelKeys = LabelKeys()
    run_policy_at: Literal["spec.runPolicy", "spec"] = "spec.runPolicy"
    retryable_exit_codes: frozenset[ExitCode] = Field(default=frozenset(range(128, 256)), min_length=1)
    retries_any_eviction: bool = False
    """Whether ExitCode replaces an evicted pod even if its exit code is not retryable."""
    cleans_pending_pods: bool = True
    """Whether cleanPodPolicy Running takes Pending pods too."""
    starts_in_order: bool = False
    """Whether, even by default, the other pods wait for a TFJob's PS or a PyTorchJob's Master to run."""
    tf_job: TFJobDialect = Field(default=TFJobDialect(), alias="TFJob")
    pytorch_job: PyTorchJobDialect = Field(default=PyTorchJobDialect(), alias="PyTorchJob")


SUITE = Suite(Path(__file__).parent, Feature, Dialect.model_validate)
