"""Turning --run-as into a way to run the operator."""

from kubeproof.targets.base import Installation, Runner
from kubeproof.targets.installed import InstalledRunner
from kubeproof.targets.pods import PodsRunner
from kubeproof.targets.process import ManualRunner, ProcessRunner

# An existing cluster never gets `installed` unasked while there is another way: it could test the wrong build.
_PREFERRED = {"kind": ("pods", "process", "installed")}
_OTHERWISE = ("process", "pods", "installed")


def choose_runner(installation: Installation) -> tuple[str, Runner]:
    run = installation.target.file.run
    offered = [way for way in _PREFERRED.get(installation.cluster.kind, _OTHERWISE) if getattr(run, way)]
    settings = installation.setup.settings
    way = settings.run_as or ("process" if settings.injects_faults and run.process else offered[0])
    if way in ("process", "manual") and run.process:
        return way, (ProcessRunner if way == "process" else ManualRunner)(installation, run.process)
    if way == "pods" and run.pods:
        return way, PodsRunner(installation, run.pods)
    if way == "installed" and run.installed:
        return way, InstalledRunner(installation, run.installed)
    raise installation.target.wrong("run", f"--run-as {way} is not offered; the file has {', '.join(offered)}")
