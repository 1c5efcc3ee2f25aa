"""`kubeproof clean`."""

from argparse import Namespace
from dataclasses import replace

from kubeproof import labels
from kubeproof.api import Client, Connection
from kubeproof.clusters.ownership import located
from kubeproof.errors import BadInput, ClusterError
from kubeproof.settings import Settings
from kubeproof.supervisor import heartbeat, leftovers
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import FOR_FAILED_SPECS, kept_clusters
from kubeproof.supervisor.shared import named_cluster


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

    def clean_cluster(self, client: Client) -> None:
        # Objects before heartbeats: a run announces itself before it creates anything.
        objects = leftovers.find_objects(client, labels=labels.RUN)
        beats = heartbeat.heartbeats(client)
        live = {name for name, lease in beats.items() if heartbeat.is_beating(lease)} - self._dead_runs
        for name in sorted(live):
            print(f"sparing the live run {name} on {client.connection.server}")
        found = leftovers.sort_out(client, [obj for obj in objects if heartbeat.run_of(obj) not in live])
        stale = [*found.own, *(lease for name, lease in beats.items() if name not in live)]
        for obj in stale:
            self._announce(heartbeat.run_of(obj), located(obj))
        for line in found.spared:
            print(f"leaving {line}")
        if not self._dry_run:
            self.problems += leftovers.remove(client, stale, self._settings.timeouts)

    def _remove_folder(self, folder: RunFolder, what: str) -> None:
        self._announce(folder.run, what)
        if not self._dry_run and (problem := folder.remove()):
            self.problems.append(problem)

    def _announce(self, run_id: str, what: str) -> None:
        self.found += 1
        print(f"{'would remove' if self._dry_run else 'removing'} from run {run_id}: {what}", flush=True)


def main(arguments: Namespace) -> int:
    named_in_options = {"cluster": arguments.cluster or "local", "cluster_name": arguments.cluster_name}
    settings = replace(Settings.parsed(arguments), **named_in_options)
    if (settings.kubeconfig or settings.context) and arguments.cluster != "existing":
        raise BadInput("--kubeconfig and --context need --cluster existing")
    cleaner = _Cleaner(settings, arguments.dry_run)
    cleaner.clean_machine()
    with named_cluster(settings) as named:
        if settings.cluster_name and not named:
            raise BadInput(f"there is no kind cluster {settings.cluster_name}")
        kept = (each.kubeconfig for each in kept_clusters() if each.reason != FOR_FAILED_SPECS)
        for client in [named] if named else [Client(Connection(each)) for each in kept]:
            cleaner.clean_cluster(client)
    if cleaner.problems:
        raise ClusterError("not all was removed: " + "\n".join(cleaner.problems))
    if not cleaner.found:
        print("nothing to remove")
    return 0
