"""Turning --run-as into a way to run the operator."""

from kubeproof.api import Client
from kubeproof.clusters.base import Cluster, EnvironmentSetup
from kubeproof.targets.base import AnyRunner
from kubeproof.targets.installed import InstalledRunner
from kubeproof.targets.local_pods import LocalPodsRunner
from kubeproof.targets.pods import PodsRunner
from kubeproof.targets.process import ManualRunner, ProcessRunner
from kubeproof.targets.target import Target

# An existing cluster never gets `installed` unasked while there is another way: it could test the wrong build.
_PREFERRED = {"kind": ("pods", "process", "installed")}
_OTHERWISE = ("process", "pods", "installed")


def choose_runner(target: Target, setup: EnvironmentSetup, cluster: Cluster, client: Client) -> tuple[str, AnyRunner]:
    run, settings = target.file.run, setup.settings
    offered = [way for way in _PREFERRED.get(cluster.kind, _OTHERWISE) if getattr(run, way)]
    way = settings.run_as or ("process" if settings.injects_faults and run.process else offered[0])
    if way in ("process", "manual") and run.process:
        return way, (ProcessRunner if way == "process" else ManualRunner)(run.process, target, setup, cluster, client)
    if way == "pods" and run.pods:
        return way, (LocalPodsRunner if cluster.kind == "local" else PodsRunner)(
            run.pods, target, setup, cluster, client
        )
    if way == "installed" and run.installed:
        return way, InstalledRunner(run.installed, target, setup, cluster, client)
    raise target.wrong("run", f"--run-as {way} is not offered; the file has {', '.join(offered)}")
