"""What one spec has been given to work with."""

import re
import secrets
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from kubeproof import labels
from kubeproof.api import Client, Object, labels_of
from kubeproof.expect.history import History
from kubeproof.faults.fault import Firing
from kubeproof.faults.traffic import Traffic
from kubeproof.faults.write_lock import WriteLock
from kubeproof.kube.findings import FindingsSink
from kubeproof.kube.steps import Steps
from kubeproof.settings import Settings
from kubeproof.supervisor.client import Reservation
from kubeproof.supervisor.location import folder_of
from kubeproof.system.redaction.shared import SharedSecrets


def new_token(run: str) -> str:
    """Unique to one spec of one run, and legal in any name or label."""
    return run + secrets.token_hex(3)


def namespace_name(title: str, token: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", title.lower())[:30].strip("-")
    # Kubernetes reserves the prefix kube-, and some kinds take only names that start with a letter.
    return f"{slug if slug[:1].isalpha() and not slug.startswith('kube') else f'spec-{slug}'.rstrip('-')}-{token}"


@dataclass
class SpecContext:
    """The plugin and the failure dump read this; a spec sees it only through `kube`."""

    run: str
    token: str
    namespace: str
    seed: str
    folder: Path
    settings: Settings
    client: Client
    reservation: Reservation
    history: History
    dialect: Any
    plugins: pytest.PytestPluginManager
    module: "SpecContext | None" = None
    """That of `module_kube`, while the spec's module has one."""
    exits: ExitStack = field(default_factory=ExitStack)
    """Unwound before the spec's objects are deleted."""
    hidden_fields: tuple[str, ...] = ()
    """The timeline leaves out the changes of fields whose paths start like this."""
    findings: FindingsSink | None = None
    """None for a module."""
    steps: Steps = field(default_factory=Steps)
    judges_requests: bool = False
    """It reads them itself, and may provoke loops on purpose."""
    armed: list[int] = field(default_factory=list)
    """The numbers of the faults that are still armed."""
    firings: list[Firing] = field(default_factory=list)
    traffic: Traffic | None = None
    """The operator's, read when the spec's body has ended."""
    created: list[Object] = field(default_factory=list)
    """Oldest first."""
    deleted: dict[str, float] = field(default_factory=dict)
    """The uids that the spec itself deleted, and when."""
    secrets: list[Object] = field(default_factory=list)
    """Objects, or parts of them, that may hold secrets and do not pass through the client: what a check wants."""
    known_secrets: SharedSecrets = field(init=False)
    """The secrets in all that the client sends and receives."""

    def __post_init__(self) -> None:
        self.known_secrets = SharedSecrets(self.run_folder)
        self.client.on_sent, self.client.on_received = self.known_secrets.sent, self.known_secrets.received

    @property
    def run_folder(self) -> Path:
        """The supervisor's."""
        return folder_of(self.reservation.facts.simulator)

    @property
    def labels(self) -> dict[str, str]:
        return {labels.RUN: self.run, labels.SPEC: self.token}

    @property
    def write_lock(self) -> WriteLock | None:
        """None unless the operator runs behind the proxy."""
        return self.reservation.facts.operator.write_lock if self.reservation.facts.operator else None

    @property
    def namespaces(self) -> list[str]:
        return [obj["metadata"]["name"] for obj in self.created if obj["kind"] == "Namespace"]

    @property
    def with_module(self) -> "list[SpecContext]":
        """Those whose objects the spec works with."""
        return [self, self.module] if self.module else [self]

    @property
    def all_namespaces(self) -> list[str]:
        return [name for each in self.with_module for name in each.namespaces]

    def owns(self, obj: Object) -> bool:
        """Whether the spec or its module has created it."""
        return any(labels_of(obj).get(labels.SPEC) == each.token for each in self.with_module)
