"""`kube.scheduler`, and the pytest plugin that its first use registers."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from kubeproof.api import Object
from kubeproof.debug.dump import Dump
from kubeproof.kube.changes import parts_of
from kubeproof.kube.context import SpecContext
from kubeproof.scheduling.decision import PREFIXES
from kubeproof.scheduling.profiles import ConfigSource, PathLike
from kubeproof.scheduling.scheduler import Host, Scheduler
from kubeproof.supervisor.folder import RunFolder
from kubeproof.system import binaries
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables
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
        return {_exercised_by(scheduler, context, target, suite) for scheduler, context in self.running.items()}


def start_scheduler(
    context: SpecContext,
    create: Callable[[Object], Object],
    plugins: Sequence[object],
    config: ConfigSource,
    binary: PathLike | None,
    probe: bool,
) -> Scheduler:
    client, facts, history, settings = context.client, context.reservation.facts, context.history, context.settings
    children, timeouts = RunFolder(facts.simulator).children, history.timeouts
    host = Host(client, facts.kubeconfig, children, timeouts, context.namespace, create, context.token, history.wake)

    def beside_the_spec(path: PathLike) -> str | Path:
        return context.folder / path if (context.folder / path).is_file() else os.fspath(path)

    version = settings.kubernetes_version or binaries.nearest_version(facts.kubernetes)
    config = beside_the_spec(config) if isinstance(config, str | os.PathLike) else config
    binary = beside_the_spec(binary) if binary else binaries.scheduler(version, settings.assets)
    scheduler = context.exits.enter_context(Scheduler(host, plugins, config=config, binary=binary, probe=probe))
    if not (plugin := context.plugins.get_plugin(_NAME)):
        context.plugins.register(plugin := SchedulingPlugin(), _NAME)
    plugin.running[scheduler] = context
    context.exits.callback(plugin.running.pop, scheduler)
    context.hidden_fields += tuple(f"metadata.annotations.{prefix}" for prefix in PREFIXES)  # They are in the tables.
    history.guards.append(scheduler.raise_errors)
    return scheduler


def _exercised_by(scheduler: Scheduler, context: SpecContext, target: Target, suite: str) -> Exercised:
    """Whose scheduler a spec has exercised: the target's own, its dialect's, or only the stock one."""
    operator, run, expand = context.reservation.facts.operator, target.file.run, Variables(target).expand
    files = {file.resolve() for file in scheduler.files}
    artifact = expand(run.installed.artifact) if operator and operator.run_as == "installed" and run.installed else None
    if artifact and any(file.is_relative_to(target.resolve(artifact).resolve()) for file in files):
        return "operator"
    given = list(parts_of(expand(target.file.suites[suite].dialect)))
    assets = binaries.assets_folder(context.settings.assets)
    stock = [binaries.cache_folder(), assets and assets / "kube-scheduler", Path(__file__).parents[1]]
    own = {file for file in files if not any(each and file.is_relative_to(each.resolve()) for each in stock)}
    named = [file for text in given if isinstance(text, str) for file in _files_named_by(text, context.folder)]
    is_named = any(_is_within(own, file) for file in named)
    return "dialect" if is_named or any(setting in given for setting in scheduler.settings) else "nothing"


def _is_within(files: set[Path], named: Path) -> bool:
    """A package may export a class from any of its modules."""
    return any(file == named or (named.name == "__init__.py" and file.is_relative_to(named.parent)) for file in files)


def _files_named_by(text: str, beside: Path) -> set[Path]:
    """What it may be the name of: a file, a program, or a plugin as file.py:Class or package.module:Class."""
    source = text.rpartition(":")[0]
    module = getattr(sys.modules.get(source), "__file__", None)
    return {Path(each).resolve() for each in (text, beside / text, shutil.which(text), source, module) if each}
