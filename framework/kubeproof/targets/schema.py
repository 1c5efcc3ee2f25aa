"""The target file, version 1. The docstrings become the descriptions in the published JSON Schema."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)


class Implementation(_Section):
    name: str = Field(min_length=1)
    version: str | None = None
    organization: str | None = None
    url: str | None = None
    contact: str | None = None


class Parameter(_Section):
    description: str
    """Shown when the environment variable of this name is needed and not set."""
    default: str | None = None
    path: bool = False
    """The value is a path that must exist. One from the environment resolves against the working directory."""


class Helm(_Section):
    chart: str
    """A chart's folder or archive, or a reference with :// in it."""
    release: str
    namespace: str = "default"
    values: dict[str, Any] = {}
    values_files: list[str] = []
    """Later ones win, and `values` wins over all."""


class InstallStep(_Section):
    manifests: str | None = None
    """A YAML or JSON file, a folder of them, an OLM bundle's folder, or the URL of a file."""
    kustomize: str | None = None
    """A folder with a kustomization."""
    helm: Helm | None = None
    """A chart, rendered as `helm install` would on the run's cluster. Its hooks run only with local pods."""
    namespace: str | None = None
    """For the objects of `manifests` or `kustomize` that name none."""
    omit: list[str] = []
    """Objects to leave out, as Kind or Kind/name."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.manifests, self.kustomize, self.helm)) != 1:
            raise ValueError("expected exactly one of manifests, kustomize and helm")
        if self.helm and self.namespace:
            raise ValueError("a chart's namespace belongs under helm")
        return self


class Named(_Section):
    namespace: str
    name: str


class Configuration(_Section):
    args: list[str] = []
    """Added to the operator's command line."""
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    """File names and their contents, put in the folder ${files}."""


class Ready(_Section):
    http: str | None = None
    """A URL that answers 2xx once the operator is ready."""
    log: re.Pattern[str] | None = None
    """A regular expression that its output then matches."""

    @model_validator(mode="after")
    def _some_sign(self) -> Self:
        if self.http is None and self.log is None:
            raise ValueError("expected http, log or both")
        return self


class Process(_Section):
    command: list[str] = Field(min_length=1)
    """Run in the target file's folder, with KUBECONFIG set."""
    artifact: str | None = None
    """The file or folder that is the operator, for its digest. The default is the command's program."""
    env: dict[str, str] = {}
    ready: Ready
    service_account: Named | None = None
    """Run with this account's permissions instead of kubeproof's own."""
    certificate_secret: Named | None = None
    """Also store the webhook certificate in this Secret, for an operator that reads it from there."""
    side_by_side: bool = False
    """Copies can run at once, on a cluster each: all its ports are ${port.NAME}, and it writes only under ${files}."""


class Pods(_Section):
    operator: str | None = None
    """The Deployment or StatefulSet that is the operator, as KIND/NAME. It is needed only if several could be."""
    deployment: Named | None = None
    """The same, by its namespace and name."""
    container: str | None = None
    """The operator's container. The default is kubectl's, or else the first that is not kube-rbac-proxy."""
    image: str | None = None
    """An image in a registry, to use instead of the Deployment's own."""
    build: list[str] | None = Field(default=None, min_length=1)
    """On kind, unless `image` is set: a command that builds ${image}, which is then loaded into the cluster."""
    binary: str | None = None
    """On the local cluster: a program of this machine's, which takes the place of the container's own."""
    artifact: str | None = None
    """With `binary`: the file or folder that is the operator, for its digest. The default is the binary."""
    image_archive: str | None = None
    """On the local cluster: a file from `docker save`, to use instead of the Deployment's own image."""
    images: dict[str, str] = {}
    """Replacements for images that the install or its operands name: copies in a mirror, or .tar archives."""
    allow: list[Annotated[str, Field(pattern=r"^[^\s:/]+:(\d{1,5}|\$\{.+\})$")]] = []
    """On the local cluster: what else the pods may reach, each as HOST:PORT."""

    @model_validator(mode="after")
    def _one_name(self) -> Self:
        if self.operator and self.deployment:
            raise ValueError("expected operator or deployment, not both")
        return self


class Installed(_Section):
    deployment: Named | None = None
    """It may be a StatefulSet too. It must be available, and its logs go into failure dumps."""
    container: str | None = None
    artifact: str | None = None
    """Without a Deployment: the file or folder under test, such as a scheduler that the specs start, for its digest."""
    configuration: str = "default"
    """The configuration that is in force."""

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        if self.deployment and self.artifact is not None:
            raise ValueError("expected deployment or artifact, not both: a Deployment's digest is its image's")
        return self


class Run(_Section):
    process: Process | None = None
    pods: Pods | None = None
    installed: Installed | None = None

    @model_validator(mode="after")
    def _some_way(self) -> Self:
        if self.process is None and self.pods is None and self.installed is None:
            raise ValueError("expected at least one of process, pods and installed (which may be {})")
        return self


class KnownFailure(_Section):
    reason: str = Field(min_length=1)
    match: re.Pattern[str] | None = None
    """Only a failure whose message or step matches is this one; any other still fails the run."""


class Claim(_Section):
    features: list[str] | Literal["all"] = []
    """The extended features that the operator supports. Core features are always claimed."""
    dialect: dict[str, Any] = {}
    known_failures: dict[str, KnownFailure] = {}
    """By spec id."""


class TargetFile(_Section):
    """A kubeproof target: an operator, how to run it, and what it claims."""

    version: Literal[1]
    implementation: Implementation
    parameters: dict[str, Parameter] = {}
    """Environment variables that the user supplies, written ${NAME} in this file."""
    install: list[InstallStep] = []
    run: Run
    configurations: dict[str, Configuration] = {}
    """Named ways to start the operator. A spec that names none gets `default`."""
    suites: dict[str, Claim] = {}
    coverage: bool | list[str] = False
    """Measure which of the operator's own statements run. A list names a Python operator's packages or folders."""
