"""Starting a private scheduler for one spec."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kubeproof.api import Object
from kubeproof.kube.context import SpecContext
from kubeproof.scheduling.scheduler import Host, Scheduler
from kubeproof.supervisor.folder import RunFolder
from kubeproof.system import binaries


def start_scheduler(
    context: SpecContext,
    create: Callable[[Object], Object],
    plugins: Sequence[object],
    config: Mapping[str, Any] | str | os.PathLike[str] | None,
    binary: str | os.PathLike[str] | None,
    probe: bool,
) -> Scheduler:
    facts, history, settings = context.reservation.facts, context.history, context.settings
    children = RunFolder(facts.simulator).children
    host = Host(
        context.client,
        facts.kubeconfig,
        children,
        history.timeouts,
        context.namespace,
        create,
        context.token,
        history.wake,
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
    context.schedulers.append(context.exits.enter_context(scheduler))
    history.guards.append(scheduler.raise_faults)
    return scheduler
