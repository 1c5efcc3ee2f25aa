"""Looking into a cluster that outlives its runs, before a run has put anything there."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kubeproof.api import Client, Connection
from kubeproof.clusters.kind import kubeconfig_of
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.settings import Settings


@contextlib.contextmanager
def named_cluster(settings: Settings) -> Iterator[Client | None]:
    """The existing or the kind cluster that the options name, if they name one and it is there."""
    with tempfile.TemporaryDirectory() as scratch:
        kubeconfig = Path(scratch, "kubeconfig")
        if settings.cluster == "existing":
            write_kubeconfig(kubeconfig, *chosen_entries(settings.kubeconfig, settings.context))
        elif settings.cluster_name and (content := kubeconfig_of(settings.cluster_name, settings.assets)):
            kubeconfig.write_bytes(content)
        yield Client(Connection(kubeconfig)) if kubeconfig.exists() else None
