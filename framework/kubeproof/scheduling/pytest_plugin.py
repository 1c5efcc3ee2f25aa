"""`kube.scheduler`, and the pytest plugin that its first use registers."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from kubeproof.api import Object
from kubeproof.debug.dump import Dump
from kubeproof.kube.context import SpecContext
from kubeproof.scheduling.annotations import PREFIXES
from kubeproof.scheduling.exercise import exercised_by
from kubeproof.scheduling.scheduler import Host, Scheduler
from kubeproof.supervisor.folder import RunFolder
from kubeproof.system import binaries
from kubeproof.targets.target import Target
from kubeproof_reports.results import Exercised

_NAME = "kubeproof-scheduling"


class SchedulingPlugin:
    def __init__(self) -> None:
        self.running: dict[Scheduler, SpecContext] = {}
        """The present spec's."""

    @pytest.hookimpl(tryfirst=True)  # A hook that raises keeps the later ones from running.
    def pytest_kubeproof_after_failure(self, dump: Dump) -> None:
        if decisions := [decision for scheduler in self.running for decision in scheduler.decisions]:
            dump.attach("decisions.txt", "".join(f"{decision}\n\n" for decision in decisions))

    def pytest_kubeproof_exercised(self, target: Target, suite: str) -> set[Exercised]:
        return {exercised_by(scheduler, context, target, suite) for scheduler, context in self.running.items()}


def start_scheduler(
    context: SpecContext,
    create: Callable[[Object], Object],
    plugins: Sequence[object],
    config: Mapping[str, Any] | str | os.PathLike[str] | None,
    binary: str | os.PathLike[str] | None,
    probe: bool,
) -> Scheduler:
    client, facts, history, settings = context.client, context.reservation.facts, context.history, context.settings
    children = RunFolder(facts.simulator).children
    host = Host(
        client, facts.kubeconfig, children, history.timeouts, context.namespace, create, context.token, history.wake
    )

    def beside_the_spec(path: str | os.PathLike[str]) -> str | Path:
        return context.folder / path if (context.folder / path).is_file() else os.fspath(path)

    version = settings.kubernetes_version or binaries.nearest_version(facts.kubernetes)
    scheduler = Scheduler(
        host,
        plugins,
        config=beside_the_spec(config) if isinstance(config, str | os.PathLike) else config,
        binary=beside_the_spec(binary) if binary else binaries.scheduler(version, settings.assets),
        probe=probe,
    )
    context.exits.enter_context(scheduler)
    if not (plugin := context.plugins.get_plugin(_NAME)):
        context.plugins.register(plugin := SchedulingPlugin(), _NAME)
    plugin.running[scheduler] = context
    context.exits.callback(plugin.running.pop, scheduler)
    context.hidden_fields += tuple(f"metadata.annotations.{prefix}" for prefix in PREFIXES)  # They are in the tables.
    history.guards.append(scheduler.raise_errors)
    return scheduler
