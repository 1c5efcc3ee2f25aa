"""An operator that runs in the cluster, as a Deployment that kubeproof installs."""

import contextlib
import copy

from kubeproof import labels
from kubeproof.api import Object, dig, reference, with_labels
from kubeproof.errors import BadInput, ClusterError
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.system.processes import run
from kubeproof.targets.base import Runner
from kubeproof.targets.deployment import DeploymentFollower, operator_container
from kubeproof.targets.installer import Installer
from kubeproof.targets.manifests import preview, render
from kubeproof.targets.schema import Pods

_FILES = "/etc/kubeproof"
_FILES_NAME = "kubeproof-files"


class PodsRunner(Runner[Pods]):
    def check(self, *, is_cluster_up: bool) -> None:
        if build := self._build_command():
            with self.target.blaming("run.pods.build"):
                check_command(build, self.target.path.parent, {})
        self.variables.expand([each.model_dump() for each in self.target.configurations.values()])
        objects, is_all = preview(self)
        if is_all:
            self._find(objects)

    def install(self) -> None:
        build = self._build_command()
        image = self._build(build) if build else self.variables.expand(self.section.image)
        installer = Installer(self.client, self.setup)
        objects = render(self, installer)
        deployment, container = self._find(objects)
        if image:
            container |= {"image": image, "imagePullPolicy": "IfNotPresent"}
        self._spec = copy.deepcopy(deployment["spec"])
        deployment["spec"]["replicas"] = 0  # Until `start` knows the configuration.
        named = self.section.deployment
        self._files = reference("v1", "ConfigMap", _FILES_NAME, named.namespace)
        self._deployment = reference("apps/v1", "Deployment", named.name, named.namespace)
        installer.install([*objects, self._files])
        self._follower = DeploymentFollower(self, self.client.get(self._deployment), container["name"])
        if not self.cluster.disposable:
            self.setup.exits.callback(self.stop)

    def start(self, configuration: str) -> None:
        chosen, expand = self.target.configurations[configuration], self.variables.expand
        spec = copy.deepcopy(self._spec)
        spec["replicas"] = spec.get("replicas") or 1
        spec["template"] = with_labels(spec["template"], {labels.RUN: self.setup.name})
        container = operator_container({"spec": spec}, self.section.container)
        container["args"] = [*container.get("args", []), *expand(chosen.args)]
        kept = [each for each in container.get("env", []) if each["name"] not in chosen.env]
        container["env"] = kept + [{"name": name, "value": value} for name, value in expand(chosen.env).items()]
        if chosen.files:
            self.client.update(self._files, lambda files: files.update(data=expand(chosen.files)))
            volume = {"name": _FILES_NAME, "configMap": {"name": _FILES_NAME}}
            spec["template"]["spec"].setdefault("volumes", []).append(volume)
            container.setdefault("volumeMounts", []).append({"name": _FILES_NAME, "mountPath": _FILES})
        updated = self.client.update(self._deployment, lambda deployment: deployment.update(spec=spec))
        self._follower.await_available(updated["metadata"]["generation"])

    def stop(self) -> None:
        self._follower.expects_exits = True
        self.client.patch(self._deployment, {"spec": {"replicas": 0}})
        self._follower.await_no_pods()

    def own_variables(self) -> dict[str, str]:
        return {"files": _FILES}

    def _build_command(self) -> list[str] | None:
        """None if there is no image to build."""
        if not self.cluster.real_containers:
            raise BadInput(
                f"the {self.cluster.kind} cluster runs no containers; use --cluster kind, or --run-as process"
            )
        if self.variables.expand(self.section.image) or self.section.build is None:
            return None
        if self.cluster.kind != "kind":
            raise self.target.wrong("run.pods.image", "only kind can take a built image; name one in a registry")
        self.variables.given["image"] = f"kubeproof.local/operator:{self.setup.name}"
        return self.variables.expand(self.section.build)

    def _build(self, command: list[str]) -> str:
        say(f"building the image of {self.target.name}")
        run(command, cwd=self.target.path.parent, seconds=3600)
        self.setup.exits.callback(_untag, image := self.variables.given["image"])
        self.cluster.load_image(image)
        return image

    def _find(self, objects: list[Object]) -> tuple[Object, Object]:
        """The operator's Deployment and container."""
        deployments = {
            f"{dig(obj, 'metadata', 'namespace', default='default')}/{dig(obj, 'metadata', 'name')}": obj
            for obj in objects
            if obj["kind"] == "Deployment"
        }
        if (key := f"{self.section.deployment.namespace}/{self.section.deployment.name}") not in deployments:
            problem = f"{key} is not among the Deployments that it installs: {', '.join(deployments) or 'none'}"
            raise self.target.wrong("run.pods.deployment", problem)
        with self.target.blaming("run.pods.container"):
            return deployments[key], operator_container(deployments[key], self.section.container)


def _untag(image: str) -> None:
    with contextlib.suppress(ClusterError):
        run(["docker", "rmi", "--no-prune", image])  # The layers stay, as the next build's cache.
