"""An operator that is already in the cluster. Nothing about it is changed."""

from kubeproof.api import Client, Object, reference
from kubeproof.targets.base import Runner
from kubeproof.targets.digest import artifact_digest
from kubeproof.targets.follower import Follower
from kubeproof.targets.inference import CONTROLLER_KINDS, Controller, operator_container, service_account_of
from kubeproof.targets.schema import Installed, Named


class InstalledRunner(Runner[Installed]):
    _follower: Follower | None = None

    def check(self, *, is_cluster_up: bool) -> None:
        self._note_artifact()
        named = self.section.deployment
        if named and self.cluster.kind != "existing" and not self.setup.settings.cluster_name:
            problem = f"a new cluster has no {named.name}; use --cluster existing"
            raise self.target.wrong("run.installed.deployment", problem)
        if named and is_cluster_up:
            self._find(named)

    def install(self) -> None:
        self.fixed_configuration = self.section.configuration
        if self.section.deployment:
            deployment, container = self._find(self.section.deployment)
            self.controller, self.service_account = Controller.of(deployment), service_account_of(deployment)
            self._follower = Follower(self, deployment, container, is_operator=True)

    def start(self, configuration: str) -> None:
        if self._follower:
            self._follower.await_available(0)
        self._note_artifact()

    def stop(self) -> None:
        """It is not ours to stop."""

    def _note_artifact(self) -> None:
        if artifact := self.variables.expand(self.section.artifact):
            self.builds.add(artifact_digest(self.target, "run.installed.artifact", artifact))

    def _find(self, named: Named) -> tuple[Object, str]:
        """The workload, and the name of the operator's container."""
        deployment = find_controller(self.client, named)
        if deployment is None:
            problem = f"the cluster has no Deployment or StatefulSet {named.name} in {named.namespace}"
            raise self.target.wrong("run.installed.deployment", problem)
        with self.target.blaming("run.installed.container"):
            return deployment, operator_container(deployment, self.section.container)["name"]


def find_controller(client: Client, named: Named) -> Object | None:
    found = (client.find(reference("apps/v1", kind, named.name, named.namespace)) for kind in CONTROLLER_KINDS)
    return next(filter(None, found), None)
