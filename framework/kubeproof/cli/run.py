"""`kubeproof run`: a thin front over pytest."""

import contextlib
import dataclasses
import os
import sys
from argparse import Namespace
from pathlib import Path

from kubeproof.cli.collection import ONLY_OUR_PLUGIN, suite_arguments
from kubeproof.errors import BadInput
from kubeproof.settings import Settings
from kubeproof.suites import registered_suites, vendors_suites
from kubeproof.supervisor.client import join, launch
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import kept_clusters
from kubeproof.supervisor.location import STARTED_RUN, new_run_id
from kubeproof.system.processes import Identity
from kubeproof.targets.inputs import inputs_of
from kubeproof.targets.target import Target, load_target, locate_target, with_dialects
from kubeproof_reports import output

# Specs often wait, so more workers than cores pay off; each one costs over a second of CPU to start.
_WORKERS = 6
CHECK = "operator"
"""The suite behind `kubeproof check`."""


def main(arguments: Namespace) -> int:
    settings = Settings.parsed(arguments)
    settings = dataclasses.replace(settings, out=settings.out or str(output.default_folder(Path.cwd())))
    if arguments.kube_out:  # Before anything can go wrong, so that an old pass is never read as this run's.
        prepare_out(Path(arguments.kube_out), settings, [*arguments.selection, *arguments.after_dashes])
    suites = [name for name in arguments.selection if name in registered_suites()]
    paths = [name for name in arguments.selection if name not in suites]
    for path in paths:
        if not Path(path.partition("::")[0]).exists():
            raise BadInput(f"{path} is neither a suite ({', '.join(registered_suites())}) nor a path that exists")
    target = with_dialects(load_target(locate_target(settings.target or "bundled")), settings.dialect)
    if settings.target or not paths:
        suites = claimed_suites(suites, target, by_default=not paths)

    # A user's own tests may not be written to run in parallel, and a focused run is too short to gain from it.
    is_short = settings.focus and settings.repeat == 1
    is_check = suites == [CHECK]  # Its engine runs trials side by side itself.
    workers = (0 if paths or is_short or is_check else _WORKERS) if arguments.workers is None else arguments.workers
    if workers < 0:
        raise BadInput(f"-n {workers} is not a number of workers")
    if workers and sys.platform == "linux":
        # All that the run starts inherits it. A woken process then waits its turn, and finds more to do at once.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    selection = (
        [*(str(registered_suites()[name].folder) for name in suites), *paths] if paths else suite_arguments(suites)
    )
    options = ["--no-header", "-rN", f"-n{workers}", "--maxschedchunk=1", *settings.flags(prefix="kube-")]
    if not paths and not arguments.after_dashes:  # Each worker would import every plugin that is installed.
        options += [*ONLY_OUR_PLUGIN, "-pxdist"]
        folder = RunFolder(new_run_id())
        os.environ[STARTED_RUN] = folder.run
        if workers:  # For them pytest makes a temporary folder, which it would keep.
            folder.create()
            options.append(f"--basetemp={folder.path / 'pytest'}")
        # `check` looks into a cluster that others may use before anything is put there.
        must_look = CHECK in suites and (settings.cluster == "existing" or settings.cluster_name or kept_clusters())
        if not (settings.focus or settings.skip or must_look):  # Its cluster can start while pytest does.
            folder.create()
            folder.write("own_suites", not {*suites} & {CHECK, *vendors_suites()} and not settings.keep_failed)
            start = _start_afresh if arguments.for_certificate else join
            start(folder.run, Identity.of(os.getpid()), dataclasses.replace(settings, target=str(target.path)))
    if arguments.for_certificate:
        options += ["-mnot real_containers", "--color=no"]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", *selection, *options, *arguments.after_dashes])


def prepare_out(folder: Path, settings: Settings, paths: list[str]) -> None:
    try:
        output.prepare(folder, lambda: inputs_of(settings, paths))
    except OSError as error:
        raise BadInput(f"cannot write reports to {folder}: {error.strerror}") from None


def _start_afresh(run: str, owner: Identity, settings: Settings) -> None:
    """Passes over any kept cluster, which has the image, manifests and timers of the day that it came up."""
    folder = RunFolder(run)
    folder.create()
    folder.write("owner", str(owner))
    launch(folder, settings)


def claimed_suites(suites: list[str], target: Target, *, by_default: bool) -> list[str]:
    claimed = list(target.file.suites)
    if unclaimed := [name for name in suites if name not in claimed]:
        raise target.wrong("suites", f"{target.name} does not claim {', '.join(unclaimed)}")
    if by_default and not claimed:
        raise target.wrong("suites", "it claims none, so name the path of your own tests")
    return suites or (claimed if by_default else [])
