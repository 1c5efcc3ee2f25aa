"""`kubeproof clean`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from kubeproof import labels
from kubeproof.api import Client, Connection, describe, namespace_of
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.errors import BadInput, ClusterError
from kubeproof.settings import Settings
from kubeproof.supervisor import heartbeat, leftovers
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import FOR_FAILED_SPECS, kept_clusters
from kubeproof.system.binaries import tool
from kubeproof.system.processes import run


class _Cleaner:
    def __init__(self, settings: Settings, dry_run: bool) -> None:
        self.found = 0
        self.problems: list[str] = []
        self._settings = settings
        self._dry_run = dry_run
        self._dead_runs: set[str] = set()

    def clean_machine(self) -> None:
        for kept in kept_clusters():
            if kept.reason == FOR_FAILED_SPECS:
                self._remove_folder(kept.folder, f"what --keep-failed kept on its {kept.cluster} cluster")
        for folder in RunFolder.all():
            if folder.is_abandoned():
                self._dead_runs.add(folder.run)
                pids = ", ".join(str(orphan.pid) for orphan in folder.orphans()) or "none"
                self._remove_folder(folder, f"{folder.path}, any kind cluster of its own, and its processes ({pids})")

    def clean_cluster(self, kubeconfig: Path) -> None:
        client = Client(Connection(kubeconfig))
        # Objects before heartbeats: a run announces itself before it creates anything.
        objects = leftovers.find_objects(client, labels=labels.RUN)
        beats = heartbeat.heartbeats(client)
        live = {name for name, lease in beats.items() if heartbeat.is_beating(lease)} - self._dead_runs
        for name in sorted(live):
            print(f"sparing the live run {name} on {client.connection.server}")
        stale = [obj for obj in (*objects, *beats.values()) if heartbeat.run_of(obj) not in live]
        for obj in stale:
            place = f" in {namespace_of(obj)}" if namespace_of(obj) else ""
            self._announce(heartbeat.run_of(obj), f"{describe(obj)}{place}")
        if not self._dry_run:
            leftovers.remove(client, stale, self._settings.timeouts)
            leftovers.remove_stranded_pods(client, {heartbeat.run_of(obj) for obj in stale})

    def _remove_folder(self, folder: RunFolder, what: str) -> None:
        self._announce(folder.run, what)
        if not self._dry_run and (problem := folder.remove()):
            self.problems.append(problem)

    def _announce(self, run_id: str, what: str) -> None:
        self.found += 1
        print(f"{'would remove' if self._dry_run else 'removing'} from run {run_id}: {what}", flush=True)


def main(arguments: Namespace) -> int:
    settings = Settings.parsed(arguments)
    if (settings.kubeconfig or settings.context) and arguments.cluster != "existing":
        raise BadInput("--kubeconfig and --context need --cluster existing")
    cleaner = _Cleaner(settings, arguments.dry_run)
    cleaner.clean_machine()
    with tempfile.TemporaryDirectory() as scratch:
        kubeconfig = Path(scratch, "kubeconfig")
        if arguments.cluster == "existing":
            write_kubeconfig(kubeconfig, *chosen_entries(settings.kubeconfig, settings.context))
        elif arguments.cluster_name:
            kubeconfig.write_bytes(run([tool("kind", None), "get", "kubeconfig", f"--name={arguments.cluster_name}"]))
        named = [kubeconfig] if kubeconfig.exists() else []
        for each in named or [kept.kubeconfig for kept in kept_clusters() if kept.reason != FOR_FAILED_SPECS]:
            cleaner.clean_cluster(each)
    if cleaner.problems:
        raise ClusterError("not all was removed: " + "\n".join(cleaner.problems))
    if not cleaner.found:
        print("nothing to remove")
    return 0
