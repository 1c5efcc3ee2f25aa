"""An operator that is already in the cluster. Nothing about it is changed."""

from kubeproof.api import reference
from kubeproof.targets.base import Installation
from kubeproof.targets.deployment import DeploymentFollower, operator_container
from kubeproof.targets.digest import artifact_digest
from kubeproof.targets.schema import Installed


class InstalledRunner:
    def __init__(self, installation: Installation, installed: Installed) -> None:
        self._installation = installation
        self._installed = installed
        self._follower: DeploymentFollower | None = None
        self.fixed_configuration: str | None = installed.configuration

    def install(self) -> None:
        installation, named = self._installation, self._installed.deployment
        if named is None:
            return
        deployment = installation.client.find(reference("apps/v1", "Deployment", named.name, named.namespace))
        if deployment is None:
            problem = f"the cluster has no Deployment {named.name} in {named.namespace}"
            raise installation.target.wrong("run.installed.deployment", problem)
        container = operator_container(deployment, self._installed.container)
        if container is None:
            raise installation.target.wrong(
                "run.installed.container", f"{named.name} has no {self._installed.container}"
            )
        self._follower = installation.setup.exits.enter_context(
            DeploymentFollower(installation, deployment, container["name"])
        )

    def start(self, configuration: str) -> None:
        installation = self._installation
        if self._follower:
            self._follower.await_available(0, installation.setup.settings.timeouts.seconds("operator_start"))
        elif artifact := installation.variables.expand(self._installed.artifact):
            installation.builds.add(artifact_digest(installation.target, "run.installed.artifact", artifact))

    def stop(self) -> None:
        """It is not ours to stop."""
