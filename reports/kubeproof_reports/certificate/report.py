"""conformance.yaml, version 1."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AwareDatetime, Field

from kubeproof_reports.certificate.documents import Section

Result: TypeAlias = Literal["success", "partial", "failure"]
Digest: TypeAlias = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]


class Implementation(Section):
    organization: str | None = None
    project: str
    version: str | None = None
    url: str | None = None
    contact: str | None = None
    run_as: str
    digest: Digest
    """Of the binary, folder or image that ran."""


class Cluster(Section):
    kind: str
    kubernetes_version: str
    nodes: Literal["simulated", "mixed"]
    """The specs bring simulated nodes to any cluster, so none has only real ones."""


class Timeouts(Section):
    scale: float = Field(default=1, gt=0, allow_inf_nan=False)
    overrides: dict[str, float] = Field(default_factory=dict)


class Statistics(Section):
    passed: int
    failed: int
    skipped: int
    unexercised: int | None = None
    """They passed, and were not seen to exercise what is certified."""


class Core(Section):
    result: Result
    statistics: Statistics
    failed_tests: list[str] | None = None
    skipped_tests: list[str] | None = None
    unexercised_tests: list[str] | None = None


class Extended(Core):
    supported_features: list[str]
    """Those of which every spec passed."""
    unsupported_features: list[str]
    """Those that the target does not claim. Their specs are not counted."""


class SuiteReport(Section):
    name: str
    version: str
    """Of the package that held the suite."""
    catalogue: Digest
    dialect: dict[str, Any] | None = None
    exercised: Literal["dialect"] | None = None
    """Set if passes exercised what the dialect gives, and not the build that has the digest."""
    result: Result
    core: Core
    extended: Extended | None = None


class Report(Section):
    api_version: Literal["kubeproof.dev/v1"] = "kubeproof.dev/v1"
    kind: Literal["ConformanceReport"] = "ConformanceReport"
    date: AwareDatetime
    run: str
    kubeproof: str
    result: Result
    implementation: Implementation
    cluster: Cluster
    timeouts: Timeouts | None = None
    """Only if any was changed."""
    suites: list[SuiteReport] = Field(min_length=1)
