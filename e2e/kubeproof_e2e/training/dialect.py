"""What differs between operators of training jobs. The defaults are those of Kubeflow's training-operator v1.9."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

RestartPolicy: TypeAlias = Literal["Always", "OnFailure", "Never", "ExitCode"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)


class LabelKeys(_Section):
    job_name: str = "training.kubeflow.org/job-name"
    replica_type: str = "training.kubeflow.org/replica-type"
    replica_index: str = "training.kubeflow.org/replica-index"
    job_role: str = "training.kubeflow.org/job-role"


class KindDialect(_Section):
    labels: dict[str, str]
    """The labels that are the same on every pod and service of this kind."""
    leader_restart_policy: RestartPolicy
    worker_restart_policy: RestartPolicy
    clean_pod_policy: Literal["None", "Running", "All"] = "None"
    worker_services: bool = True
    leader_suffices: bool = True
    """Whether the job succeeds with its Chief or Master alone, or needs every worker too."""


class TFJobDialect(KindDialect):
    labels: dict[str, str] = {"training.kubeflow.org/operator-name": "tfjob-controller"}
    leader_restart_policy: RestartPolicy = "Never"
    worker_restart_policy: RestartPolicy = "Never"


class PyTorchJobDialect(KindDialect):
    labels: dict[str, str] = {"training.kubeflow.org/operator-name": "pytorchjob-controller"}
    leader_restart_policy: RestartPolicy = "OnFailure"
    worker_restart_policy: RestartPolicy = "OnFailure"


class Dialect(_Section):
    api_version: str = Field(default="kubeflow.org/v1", pattern=r"^[^/]+/[^/]+$")
    label_keys: LabelKeys = LabelKeys()
    run_policy_at: Literal["spec.runPolicy", "spec"] = "spec.runPolicy"
    retryable_exit_codes: frozenset[Annotated[int, Field(ge=1, le=255)]] = Field(
        default=frozenset(range(128, 256)), min_length=1
    )
    retries_any_eviction: bool = False
    """Whether ExitCode replaces an evicted pod even if its exit code is not retryable."""
    cleans_pending_pods: bool = True
    """Whether cleanPodPolicy Running takes Pending pods too."""
    starts_in_order: bool = False
    """Whether, even by default, the other pods wait for a TFJob's PS or a PyTorchJob's Master to run."""
    tf_job: TFJobDialect = Field(default=TFJobDialect(), alias="TFJob")
    pytorch_job: PyTorchJobDialect = Field(default=PyTorchJobDialect(), alias="PyTorchJob")
