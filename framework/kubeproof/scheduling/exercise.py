"""Whose scheduler a spec has exercised: the target's own, its dialect's, or only the stock one."""

import shutil
import sys
from pathlib import Path

from kubeproof.kube.changes import parts_of
from kubeproof.kube.context import SpecContext
from kubeproof.scheduling.scheduler import Scheduler
from kubeproof.system import binaries
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables
from kubeproof_reports.results import Exercised


def exercised_by(scheduler: Scheduler, context: SpecContext, target: Target, suite: str) -> Exercised:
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
