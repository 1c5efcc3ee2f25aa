"""An operator that runs in the cluster, as a Deployment that kubeproof installs."""

import contextlib
import copy

from kubeproof import labels
from kubeproof.api import Object, dig, reference, with_labels
from kubeproof.errors import BadInput, ClusterError
from kubeproof.system.console import say
from kubeproof.system.processes import run
from kubeproof.targets.base import Installation
from kubeproof.targets.deployment import DeploymentFollower, operator_container
from kubeproof.targets.manifests import render
from kubeproof.targets.schema import Pods

_FILES = "/etc/kubeproof"
_FILES_NAME = "kubeproof-files"


class PodsRunner:
    fixed_configuration: str | None = None

    def __init__(self, installation: Installation, pods: Pods) -> None:
        self._installation = installation
        self._pods = pods
        self._follower: DeploymentFollower | None = None
        self._reference = reference("apps/v1", "Deployment", pods.deployment.name, pods.deployment.namespace)
        self._files = reference("v1", "ConfigMap", _FILES_NAME, pods.deployment.namespace)
        installation.variables.given["files"] = _FILES

    def install(self) -> None:
        installation = self._installation
        if not installation.cluster.real_containers:
            raise BadInput("this cluster runs no containers; use --cluster kind, or --run-as process")
        image = installation.variables.expand(self._pods.image) or self._build()
        objects = render(installation)
        deployment = self._find_deployment(objects)
        container = operator_container(deployment, self._pods.container)
        if container is None:
            raise installation.target.wrong(
                "run.pods.container", f"the Deployment has no container {self._pods.container}"
            )
        if image:
            container |= {"image": image, "imagePullPolicy": "IfNotPresent"}
        self._spec = copy.deepcopy(deployment["spec"])
        deployment["spec"]["replicas"] = 0  # Until `start` knows the configuration.
        installation.installer.install([*objects, self._files])
        installed = installation.client.get(self._reference)
        self._follower = installation.setup.exits.enter_context(
            DeploymentFollower(installation, installed, container["name"])
        )

    def start(self, configuration: str) -> None:
        installation = self._installation
        assert self._follower
        chosen, expand = installation.target.configurations[configuration], installation.variables.expand
        spec = copy.deepcopy(self._spec)
        spec["replicas"] = spec.get("replicas") or 1
        spec["template"] = with_labels(spec["template"], {labels.RUN: installation.setup.name})
        container = operator_container({"spec": spec}, self._pods.container)
        assert container
        container["args"] = [*container.get("args", []), *expand(chosen.args)]
        kept = [each for each in container.get("env", []) if each["name"] not in chosen.env]
        container["env"] = kept + [{"name": name, "value": value} for name, value in expand(chosen.env).items()]
        if chosen.files:
            installation.client.update(self._files, lambda files: files.update(data=expand(chosen.files)))
            volume = {"name": _FILES_NAME, "configMap": {"name": _FILES_NAME}}
            spec["template"]["spec"].setdefault("volumes", []).append(volume)
            container.setdefault("volumeMounts", []).append({"name": _FILES_NAME, "mountPath": _FILES})
        updated = installation.client.update(self._reference, lambda deployment: deployment.update(spec=spec))
        seconds = installation.setup.settings.timeouts.seconds("operator_start")
        self._follower.await_available(updated["metadata"]["generation"], seconds)

    def stop(self) -> None:
        if self._follower:
            self._follower.expects_exits = True
            self._installation.client.patch(self._reference, {"spec": {"replicas": 0}})
            self._follower.await_no_pods(self._installation.setup.settings.timeouts.seconds("operator_start"))

    def _build(self) -> str | None:
        installation = self._installation
        if self._pods.build is None:
            return None
        if installation.cluster.kind != "kind":
            raise installation.target.wrong(
                "run.pods.image", "only kind can take a built image; name one in a registry"
            )
        image = installation.variables.given["image"] = f"kubeproof.local/operator:{installation.setup.name}"
        say(f"building the image of {installation.target.name}")
        run(installation.variables.expand(self._pods.build), cwd=installation.target.path.parent, seconds=3600)
        installation.setup.exits.callback(_untag, image)
        installation.cluster.load_image(image)
        return image

    def _find_deployment(self, objects: list[Object]) -> Object:
        wanted = self._pods.deployment
        deployments = {
            f"{dig(obj, 'metadata', 'namespace', default='default')}/{dig(obj, 'metadata', 'name')}": obj
            for obj in objects
            if obj["kind"] == "Deployment"
        }
        if (key := f"{wanted.namespace}/{wanted.name}") not in deployments:
            installed = ", ".join(deployments) or "none"
            raise self._installation.target.wrong(
                "run.pods.deployment", f"{key} is not installed; there are: {installed}"
            )
        return deployments[key]


def _untag(image: str) -> None:
    with contextlib.suppress(ClusterError):
        run(["docker", "rmi", "--no-prune", image])  # The layers stay, as the next build's cache.
