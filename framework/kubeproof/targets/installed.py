"""An operator that is already in the cluster. Nothing about it is changed."""

from kubeproof.api import reference
from kubeproof.targets.base import Stage
from kubeproof.targets.deployment import DeploymentFollower, operator_container
from kubeproof.targets.digest import artifact_digest
from kubeproof.targets.schema import Installed


class InstalledRunner:
    def __init__(self, stage: Stage, installed: Installed) -> None:
        self._stage = stage
        self._installed = installed
        self._follower: DeploymentFollower | None = None
        self.fixed_configuration: str | None = installed.configuration

    def install(self) -> None:
        stage, named = self._stage, self._installed.deployment
        if named is None:
            return
        deployment = stage.client.find(reference("apps/v1", "Deployment", named.name, named.namespace))
        if deployment is None:
            problem = f"the cluster has no Deployment {named.name} in {named.namespace}"
            raise stage.target.wrong("run.installed.deployment", problem)
        container = operator_container(deployment, self._installed.container)
        if container is None:
            raise stage.target.wrong("run.installed.container", f"{named.name} has no {self._installed.container}")
        self._follower = stage.site.exits.enter_context(DeploymentFollower(stage, deployment, container["name"]))

    def start(self, configuration: str) -> None:
        stage = self._stage
        if self._follower:
            self._follower.await_available(0, stage.site.settings.timeouts.seconds("operator_start"))
        elif artifact := stage.variables.expand(self._installed.artifact):
            stage.builds.add(artifact_digest(stage.target, "run.installed.artifact", artifact))

    def stop(self) -> None:
        """It is not ours to stop."""
