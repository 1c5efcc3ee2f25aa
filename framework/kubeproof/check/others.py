"""Keeping away from an operator on which other people depend."""

from collections.abc import Iterable

from kubeproof.api import Client, Connection, Object
from kubeproof.settings import Settings
from kubeproof.supervisor.kept import kept_cluster_for
from kubeproof.supervisor.shared import named_cluster
from kubeproof.targets import rivals
from kubeproof.targets.inference import service_account_of
from kubeproof.targets.installed import find_controller
from kubeproof.targets.target import Target

DANGER = "`check` kills the operator, and sends it inputs that may crash it."
_DEFINITION = "apiextensions.k8s.io/v1/CustomResourceDefinition"


def refuse_if_in_use(settings: Settings, target: Target, run_id: str, samples: Iterable[Object]) -> None:
    """Call it before the run's cluster is started, or joined."""
    kept = kept_cluster_for(settings)
    groups = {obj["apiVersion"].rpartition("/")[0] for obj in samples}
    with named_cluster(settings) as named:
        client = named or (Client(Connection(kept.kubeconfig)) if kept else None)
        if client is None:
            return
        definitions, run = rivals.definitions_in(client, groups), target.file.run
        is_installed = settings.run_as == "installed" or not (run.process or run.pods)
        is_running = is_installed or (kept is not None and kept.target == str(target.path))
        if not is_running:
            rivals.refuse_second_copy(client, run_id, [], definitions)
        if is_installed and run.installed and (place := run.installed.deployment):
            deployment = find_controller(client, place)
            roles = rivals.roles_of(client, service_account_of(deployment)) if deployment else []
            others = (each for each in client.list(_DEFINITION) if each["spec"]["group"] not in groups)
            definitions += [each for each in others if any(rivals.controls(role, each) for role in roles)]
        rivals.refuse_others_resources(rivals.others_resources(client, definitions), DANGER)
